"""Shorthands for the tests of foreign tables and of the functions that read changes."""

import contextlib
import json
from typing import Any, Iterator

from .mysql import MySQLDatabase, Position
from .postgres import PostgresDatabase

OP = "op text OPTIONS (metadata 'op')"
PLACE = ("file text OPTIONS (metadata 'file'), pos bigint OPTIONS (metadata 'pos'),"
         " seq bigint OPTIONS (metadata 'seq'), next_pos bigint OPTIONS (metadata 'next_pos')")
COMMIT_TIME = "commit_time timestamptz OPTIONS (metadata 'commit_time')"


def starting_at(position: Position) -> dict[str, object]:
    return {"source_offset_file": position.file, "source_offset_pos": position.pos}


def create_log(pg: PostgresDatabase, source: MySQLDatabase, columns: str, name: str = "log",
               **options: object) -> None:
    """Makes or replaces a foreign table, by default over the MySQL table "t"."""
    options = {"database_name": source.name, "table_name": "t", **options}
    pg.execute(f"DROP FOREIGN TABLE IF EXISTS {name};"
               f"CREATE FOREIGN TABLE {name} ({columns}) SERVER source"
               f" OPTIONS ({pg.option_list(options)})")
    pg.notices.clear()


def changes(pg: PostgresDatabase, **arguments: Any) -> list[dict[str, Any]]:
    """The rows of changes() with those named arguments."""
    if "options" in arguments:
        arguments["options"] = json.dumps(arguments["options"])
    named = "".join(f", {key} => %s" for key in arguments)
    return pg.records(f"SELECT * FROM mysql_cdc.changes('source'{named})", (*arguments.values(),))


def warnings(pg: PostgresDatabase) -> list[str]:
    """Those since the last call."""
    found = [notice for notice in pg.notices if notice.startswith("WARNING")]
    pg.notices.clear()
    return found


@contextlib.contextmanager
def global_settings(mysql: MySQLDatabase, **settings: object) -> Iterator[None]:
    """Changes settings of a shared server, and then gives them their defaults again."""
    try:
        for name, value in settings.items():
            mysql.execute(f"SET GLOBAL {name} = %s", (value,))
        yield
    finally:
        mysql.run(*(f"SET GLOBAL {name} = DEFAULT" for name in settings))
