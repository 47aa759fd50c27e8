"""
No translation is falsely proved. The proof sees two plain rows, so it is the translator that must
be right on the hard ones, which both sides get after the cutover. MySQL is the judge.
"""

import collections
import datetime
import decimal
import os
import random
import re

import psycopg2
import pymysql
import pytest

from harness.random_expressions import COLUMNS, VALUES, Expressions
from harness.seeds import SEEDS

VIEWS = int(os.environ.get("EXPRESSIONS") or 60)
TABLES = VIEWS // 5
ROWS = 40
NAMES = ", ".join(["id", *VALUES])
PLACES = ", ".join(["%s"] * (len(VALUES) + 1))
STORED_AS = {"I": "BIGINT", "D": "DECIMAL(30, 3)", "F": "DOUBLE", "M": "DATETIME", "B": "INT",
             "T": "VARCHAR(200) CHARSET utf8mb4"}
CHECK_VIOLATED = (3819, 4025)
QUERIES = ["SELECT id, {any} AS v FROM t"] * 6 + [
    "SELECT id, 1 AS v FROM t WHERE {B}",
    "SELECT MIN(id) AS id, COUNT({N}) AS v FROM t GROUP BY {T}",
    "SELECT tiny AS id, SUM({N}) AS v, AVG({N}) AS w, MAX({M}), COUNT(DISTINCT {T}) FROM t"
    " GROUP BY tiny",
    "SELECT tiny AS id, GROUP_CONCAT({I} ORDER BY id DESC) AS v FROM t GROUP BY tiny"]


def plain(value):
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None)
    # MySQL 8 gives NULLIF(YEAR(...), ...) the type of a string.
    if isinstance(value, int) or isinstance(value, str) and re.fullmatch("[1-9][0-9]{3}", value):
        return decimal.Decimal(value)
    return value


def rows_of(session, query):
    return collections.Counter(tuple(map(plain, row)) for row in session.query(query))


def outcome(session, table, row):
    """What an INSERT stores; "refused" by a check; or None if MySQL has another objection."""
    try:
        session.execute(f"INSERT INTO {table} ({NAMES}) VALUES ({PLACES})", row)
        return plain(session.scalar(f"SELECT v FROM {table} WHERE id = {row[0]}"))
    except pymysql.MySQLError as error:
        return "refused" if error.args[0] in CHECK_VIOLATED else error
    except psycopg2.Error as error:
        return "refused" if error.pgcode == "23514" else str(error)


def create_objects(mysql, maker, chance):
    """Returns the definition of each table and view that MySQL accepts."""
    modern = "utf8mb4_" + ("unicode_520_ci" if mysql.flavor in ("5.7", "mariadb") else "0900_ai_ci")
    columns = COLUMNS.format(modern=modern)
    mysql.execute(f"CREATE TABLE t ({columns}) CHARSET utf8mb4")
    made = {}
    for number in range(VIEWS + TABLES):
        kind = chance.choice("IIDDFTTTMBBB")
        if number < VIEWS:
            name = f"v{number}"
            parts = {letter: maker.make(letter, 2) for letter in "BNTMI"}
            query = chance.choice(QUERIES).format(any=maker.make(kind, 3), **parts)
            statement = f"CREATE VIEW {name} AS {query}"
        else:
            name = f"t{number}"
            clause = (f"v INT, CHECK ({maker.make('B', 3)})" if number % 2 else
                      f"v {STORED_AS[kind]} AS ({maker.make(kind, 2)}) STORED")
            statement = f"CREATE TABLE {name} ({columns}, {clause}) CHARSET utf8mb4"
        try:
            mysql.execute(statement)
            made[name] = statement.replace(columns, "...")
        except pymysql.MySQLError:
            pass
    return made


def view_faults(mysql, pg, name):
    """If some rows make MySQL raise an error, as on an overflow, the others still count."""
    try:
        queries = {"": rows_of(mysql, f"SELECT * FROM {name}")}
    except pymysql.MySQLError:
        queries = {}
        for number in range(ROWS if "GROUP BY" not in mysql.query(
                f"SHOW CREATE VIEW {name}")[0][1].upper() else 0):
            try:
                where = f"WHERE id = {number}"
                queries[where] = rows_of(mysql, f"SELECT * FROM {name} {where}")
            except pymysql.MySQLError:
                pass
    for where, expected in queries.items():
        try:
            found = rows_of(pg, f"SELECT * FROM {name} {where}")
        except psycopg2.Error as error:
            return [str(error)]
        if found != expected:
            return [list(expected - found)[:2], list(found - expected)[:2]]
    return []


@pytest.mark.servers("5.7", "8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_proved_holds_for_later_rows(mysql, pg, shows_views, seed):
    chance = random.Random(seed)
    maker = Expressions(chance)
    mysql.execute("SET time_zone = '+00:00'")
    made = create_objects(mysql, maker, chance)
    for number in (-1, -2):
        mysql.execute(f"INSERT INTO t ({NAMES}) VALUES ({PLACES})",
                      [number, *(values[-number % len(values)] for values in VALUES.values())])
    pg.subscribe(mysql, options={"carry_collations": bool(seed % 2)})
    steps = {step["object"].split(".")[1]: step
             for step in pg.records("SELECT * FROM mysql_cdc.cutover('sub')")
             if step["kind"] in ("view", "check", "generated column")
             and not step["object"].endswith(".j_check")}
    for name, step in steps.items():
        assert step["carried_over"] == (step["verdict"] == "proved")
        if step["verdict"] != "proved":
            print(step["verdict"], made[name], step["detail"].split("  On MySQL")[0])
    proved = [name for name, step in steps.items() if step["verdict"] == "proved"]
    assert len(proved) > len(steps) / 2
    print(f"{len(proved)} of {len(steps)} are proved")

    pg.execute(f"DROP EXTENSION mysql_cdc CASCADE; SET search_path = {mysql.name};"
               " SET timezone = UTC")
    rows = [maker.row(number) for number in range(ROWS)]
    if mysql.flavor != "8.4":  # These do not notice the overflow of 0 minus the least BIGINT.
        rows = [[value + 1 if value == -2**63 else value for value in row] for row in rows]
    for row in rows:
        for session in (mysql, pg):
            session.execute(f"INSERT INTO t ({NAMES}) VALUES ({PLACES})", row)
    faults = []
    for name in proved:
        if name.startswith("v"):
            if fault := view_faults(mysql, pg, name):
                number = fault[0][0][0] if fault[0] and isinstance(fault[0], list) else None
                faults.append((made[name], fault, [row for row in rows if row[0] == number]))
            continue
        for row in rows:
            expected = outcome(mysql, name, row)
            if not isinstance(expected, Exception) and (
                    found := outcome(pg, name, row)) != expected:
                faults.append((made[name], expected, found, row))
                break
    assert not faults, "\n".join(map(str, faults))
