"""The binary log as the server lists it, and as changes() returns it."""

from typing import Any, NamedTuple

from . import reading
from .mysql import MySQLDatabase, MySQLSession, Position
from .postgres import PostgresDatabase


class LoggedEvent(NamedTuple):
    start: int
    end: int
    type: str
    info: str


def logged_events(session: MySQLSession, file: str) -> list[LoggedEvent]:
    """The events inside a compressed payload follow it, with its start and end."""
    rows = session.query("SHOW BINLOG EVENTS IN %s", (file,))
    return [LoggedEvent(start, end, kind, info or "") for _, start, kind, _, end, info in rows]


def changes(pg: PostgresDatabase, start: Position | None = None,
            **arguments: Any) -> list[dict[str, Any]]:
    return reading.changes(pg, **(start._asdict() if start else {}), **arguments)


def inserted(pg: PostgresDatabase, start: Position | None = None, **arguments: Any) -> list[int]:
    """The column "id" of each inserted row."""
    return [change["after"]["id"] for change in changes(pg, start, **arguments)
            if change["op"] == "insert"]


def insert(database: MySQLDatabase | MySQLSession, *ids: int) -> None:
    """Inserts into the table "t", with one statement each."""
    for number in ids:
        database.execute("INSERT INTO t (id) VALUES (%s)", (number,))


def reset_log(session: MySQLSession) -> None:
    session.execute("RESET BINARY LOGS AND GTIDS" if session.flavor in ("8.4", "9")
                    else "RESET MASTER")
