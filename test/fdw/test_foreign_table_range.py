"""Conditions on file, pos and commit_time narrow a scan, and never change its result."""

import random

import psycopg2
import pytest

from harness.log import reset_log
from harness.reading import COMMIT_TIME, PLACE, create_log, starting_at
from harness.seeds import SEED

COLUMNS = f"id int, {PLACE}, {COMMIT_TIME}"
FIRST_TIME = 2_000_000_000


@pytest.fixture
def places(mysql, pg):
    """Where each of 12 transactions starts, in three files. On MariaDB, time runs both ways."""
    reset_log(mysql)
    mysql.execute("CREATE TABLE t (id INT)")
    for number in range(12):
        if number % 4 == 0:
            mysql.rotate()
        mysql.execute(f"SET timestamp = {FIRST_TIME + number * 5 % 12}")
        mysql.execute(f"INSERT INTO t VALUES ({number}), ({number})")
    create_log(pg, mysql, COLUMNS, startup_mode="earliest")
    pg.execute("CREATE TABLE everything AS TABLE log")
    found = pg.query("SELECT file, pos, commit_time FROM everything WHERE seq = 1 ORDER BY id")
    assert len(found) == 12
    return found


def scan_node(pg, query, args=None):
    (plan,) = pg.scalar(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}", args)
    return plan["Plan"]


def random_condition(dice, places):
    file, pos, time = dice.choice(places)
    pos += dice.choice([-1, 0, 0, 1, 100000])
    operator = dice.choice(["<", "<=", "=", ">=", ">", "<>"])
    return dice.choice([
        f"file {operator} '{file}'", f"pos {operator} {pos}", f"{pos} {operator} pos",
        f"(file, pos) {operator} ('{file}', {pos})", f"('{file}', {pos}) {operator} (file, pos)",
        f"(file, pos, seq) {operator} ('{file}', {pos}, {dice.randrange(4)})",
        f"commit_time {operator} '{time}'", f"'{time}'::timestamp {operator} commit_time",
        f"file IN ('{file}', 'other')", f"pos {operator} {pos}.5", f"pos {operator} id * 100",
        f"(pos > {pos} OR file = '{file}')", f"pos {operator} (SELECT NULL::int)"])


@pytest.mark.servers("8.4", "mariadb")
def test_results_do_not_change(mysql, pg, places):
    dice = random.Random(SEED)
    file, pos, _ = places[5]
    create_log(pg, mysql, COLUMNS, name="later", source_offset_file=file, source_offset_pos=pos)
    for _ in range(40):
        table, first = dice.choice([("log", 0), ("later", 5)])
        condition = " AND ".join(random_condition(dice, places) for _ in range(dice.randint(1, 3)))
        try:
            assert pg.query(f"SELECT * FROM {table} WHERE {condition}") == pg.query(
                f"SELECT * FROM everything WHERE id >= {first} AND {condition}"), condition
        except psycopg2.errors.ObjectNotInPrerequisiteState as error:
            assert table == "later" and "before its start" in str(error)
    assert pg.notices == []


@pytest.mark.servers("8.4")
def test_only_the_range_is_read(mysql, pg, places):
    (file, first, time), (_, second, _) = places[5:7]
    node = scan_node(pg, "SELECT * FROM log WHERE file = %s AND pos = %s", (file, first))
    assert node["Binlog Start"] == "earliest"
    assert f"pos >= {first}" in node["Binlog Cond"]
    assert node["Binlog Range"] == f"{file}:{first} to {file}:{second}"
    assert node["Bytes Read"] == second - first
    assert node["Events Read"] == len([event for event in mysql.query(
        f"SHOW BINLOG EVENTS IN '{file}'") if first <= event[1] < second])

    node = scan_node(pg, "SELECT * FROM log WHERE commit_time >= %s", (time,))
    assert node["Binlog Range"].startswith(f"{file}:{first} to")
    assert scan_node(pg, "SELECT * FROM log WHERE file = 'other'")["Bytes Read"] == 0


@pytest.mark.servers("8.4")
def test_parameters(pg, places):
    file, pos, _ = places[10]
    pg.execute("SET plan_cache_mode = force_generic_plan;"
               "PREPARE tail AS SELECT id FROM log WHERE (file, pos) >= ($1, $2)")
    assert scan_node(pg, "EXECUTE tail(%s, %s)", (file, pos))["Binlog Range"].startswith(
        f"{file}:{pos} to")
    assert pg.query("EXECUTE tail(%s, %s)", (file, pos)) == [(10,), (10,), (11,), (11,)]
    assert "pos >= $" in scan_node(pg, "SELECT * FROM log WHERE pos >= (SELECT 4)")["Binlog Cond"]
    assert pg.query("SELECT (SELECT sum(id) FROM log WHERE file = e.file AND pos = e.pos)"
                    " FROM everything e WHERE seq = 1 ORDER BY id DESC") == [
        (2 * number,) for number in reversed(range(12))]


@pytest.mark.servers("8.4")
def test_a_purged_start_stays_an_error(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT)")
    create_log(pg, mysql, COLUMNS, **starting_at(mysql.position()))
    mysql.purge()
    assert pg.error("SELECT * FROM log WHERE file = %s", (mysql.position().file,)).pgcode == "58P01"
