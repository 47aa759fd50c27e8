"""
Runs the SQL of a page of the manual.

Each ```sql block runs on PostgreSQL, or on MySQL if its first line is "-- On MySQL". A ```text
block right after it is the last statement's result as psql prints it, and is compared with the
real one; a cell of "..." matches anything.
"""

import re
from typing import Callable, Mapping, NamedTuple, Optional

import psycopg2.extensions

from .mysql import MySQLSession
from .postgres import PostgresDatabase
from .process import REPOSITORY

ON_MYSQL = "-- On MySQL"
ANY_CELL = "..."

_BLOCK = re.compile(r"^```sql\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    sql: str
    output: Optional[str]


def blocks(page: str, replace: Mapping[str, str] = {}) -> list[Block]:
    """Those of a page such as "docs/pipelines.md", with host names and the like replaced."""
    text = (REPOSITORY / page).read_text(encoding="utf-8")
    for old, new in replace.items():
        assert old in text, f"{page} does not have {old!r}"
        text = text.replace(old, new)
    return [Block(match[1], match[2]) for match in _BLOCK.finditer(text)]


def _statements(sql: str) -> list[str]:
    """A statement ends with a semicolon at the end of a line that is not inside $$."""
    found = re.findall(r"(?:\$\$.*?\$\$|.)*?;[ \t]*(?:--[^\n]*)?$", sql, re.MULTILINE | re.DOTALL)
    return found or [sql]


def _printed_rows(pg: PostgresDatabase, statement: str) -> list[list[str]]:
    """The column names, then each row, in PostgreSQL's own text."""
    with pg.connection.cursor() as cursor:
        as_text = psycopg2.extensions.new_type(  # type: ignore[no-untyped-call]
            tuple(psycopg2.extensions.string_types), "AS_TEXT", lambda value, _: value or "")
        psycopg2.extensions.register_type(as_text, cursor)  # type: ignore[no-untyped-call]
        cursor.execute(statement)
        if cursor.description is None:
            return []
        names = [column[0] for column in cursor.description]
        return [list(row) for row in (names, *cursor.fetchall())]


def _check_output(block: Block, found: list[list[str]]) -> None:
    shown = [[cell.strip() for cell in line.split("|")]
             for line in (block.output or "").splitlines()
             if not re.fullmatch(r"[-+]*|\(\d+ rows?\)", line)]
    same = list(map(len, shown)) == list(map(len, found)) and all(
        cell in (value, ANY_CELL)
        for cells, values in zip(shown, found) for cell, value in zip(cells, values))
    assert same, f"{block.sql}gives {found}\nbut the page shows {shown}"


def run_page(page: str, pg: PostgresDatabase, mysql: MySQLSession,
             replace: Mapping[str, str] = {},
             before: Callable[[Block], object] = lambda block: None) -> None:
    """Runs every block in order. before() may wait for something, or set a block's stage."""
    found = blocks(page, replace)
    assert found, f"{page} has no SQL"
    for block in found:
        before(block)
        if block.sql.startswith(ON_MYSQL):
            mysql.run(*_statements(block.sql))
            continue
        results = [_printed_rows(pg, statement) for statement in _statements(block.sql)]
        if block.output is not None:
            _check_output(block, results[-1])
