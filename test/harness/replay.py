"""The rows that a history's records add up to, by the rules of docs/shaping.md."""

import collections
import dataclasses
from typing import Hashable, Optional, Sequence

from . import mysql, oracle
from .mysql import MySQLDatabase
from .oracle import Column, Row
from .postgres import PostgresDatabase

_OP = Column("_op", "_op", "text", oracle.TEXT, False)


def row_key(source: MySQLDatabase, table: str) -> list[str]:
    """The columns of the primary key, or of the first unique key without NULLs; or []."""
    keys: dict[str, list[str]] = collections.defaultdict(list)
    for row in source.query(f"SHOW KEYS FROM {mysql.quote(source.name)}.{mysql.quote(table)}"):
        if not int(row[1]):
            keys[row[2]].append("" if row[9] else row[4] or "")
    return next((names for names in keys.values() if all(names)), [])


def replay(records: Sequence[Row], key: Sequence[int]) -> list[Row]:
    """Each record is an _op and a row. The key lists places in the row, and may be empty."""
    rows: dict[Hashable, list[Row]] = collections.defaultdict(list)
    voids = [place for place, record in enumerate(records) if record[0] in ("truncate", "rekey")]
    for record in records[max(voids, default=-1) + 1:]:
        op, row = record[0], record[1:]
        equal = rows[tuple(row[place] for place in key) if key else row]
        if op == "delete":
            del equal[-1:]
        elif op not in ("copy", "insert", "update") or (op == "update" and not key):
            raise AssertionError(f"unexpected record {record}")
        elif key:
            equal[:] = [row]
        else:
            equal.append(row)
    return [row for equal in rows.values() for row in equal]


def _in_source_type(column: Column) -> Column:
    """A history's column may be wider than the source's: a timestamp for a date, say."""
    if column.local_type != "date":
        return column
    return dataclasses.replace(
        column, kind=dataclasses.replace(column.kind, postgres_expression="{}::date::text"))


def replayed_rows(pg: PostgresDatabase, relation: str, wanted: Sequence[Column],
                  key: Sequence[str]) -> list[Row]:
    """
    Comparable with oracle.expected_rows(). The relation may be followed by a WHERE clause, and
    the key is from row_key().
    """
    names = [column.name for column in wanted]
    records = oracle.found_rows(pg, f"{relation} ORDER BY _id",
                                [_OP, *map(_in_source_type, wanted)])
    return replay(records, [names.index(name) for name in key])


def assert_table_replays(source: MySQLDatabase, pg: PostgresDatabase, table: str,
                         target: Optional[str] = None) -> None:
    """The history's records add up to the MySQL table's rows."""
    target = target or oracle.target_of(source, table)
    wanted = oracle.columns(source, table)
    oracle.assert_same_rows(replayed_rows(pg, target, wanted, row_key(source, table)),
                            oracle.expected_rows(source, table, wanted),
                            f"the replay of {target} ({', '.join(c.name for c in wanted)})")


def assert_replays(source: MySQLDatabase, pg: PostgresDatabase) -> None:
    """The same for every table of the MySQL database."""
    for table in source.tables():
        assert_table_replays(source, pg, table)
