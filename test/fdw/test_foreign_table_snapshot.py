"""The snapshot of a table, and the changes after it, with no gap and no repeat."""

import collections
import concurrent.futures
import contextlib
import functools
import random
import threading

import pymysql
import pytest

from harness import Position
from harness.reading import OP, PLACE, create_log, global_settings, starting_at
from harness.seeds import SEED

TABLES = ("t_1", "t_2", "t_3")
COLUMNS = f"{OP}, origin text OPTIONS (metadata 'table_name'), id int, n int, {PLACE}"


@contextlib.contextmanager
def repeating(mysql, jobs):
    """Runs each job(session, dice) over and over, in a thread of its own."""
    stop = threading.Event()

    def repeat(seed, job):
        dice = random.Random(f"{SEED} {seed}")
        with mysql.connect() as session:
            while not stop.wait(0.001):
                job(session, dice)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        runs = [pool.submit(repeat, seed, job) for seed, job in enumerate(jobs)]
        try:
            yield
        finally:
            stop.set()
    for run in runs:
        run.result()


def write(tables, parity, session, dice):
    table, key = dice.choice(tables), dice.randrange(20) * 2 + parity
    try:
        session.execute(dice.choice([
            f"INSERT INTO {table} (id, n) VALUES ({key}, 0) ON DUPLICATE KEY UPDATE n = n + 1",
            f"UPDATE {table} SET n = n + 1 WHERE id = {key}",
            f"DELETE FROM {table} WHERE id = {key}"]))
    except pymysql.OperationalError as error:
        assert error.args[0] == pymysql.constants.ER.LOCK_DEADLOCK


def fold(rows):
    """The rows that a changelog leaves. No row may come twice, or go without being there."""
    held = collections.Counter()
    for op, *row in rows:
        held[tuple(row[:3])] += 1 if op in ("+I", "+U") else -1
        assert held[tuple(row[:3])] in (0, 1), (op, row)
    return sorted(+held)


def check_no_gap_or_repeat(mysql, pg, tables, scans, more_work=()):
    for table in tables:
        mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, n INT)",
                  f"INSERT INTO {table} VALUES (-1, 0)")
    create_log(pg, mysql, COLUMNS, table_name="t_*")
    writers = [functools.partial(write, tables, parity) for parity in (0, 1)]
    with repeating(mysql, [*writers, *more_work]):
        results = [pg.query("TABLE log") for _ in range(scans)]

    expected = sorted((table, *row) for table in tables
                      for row in mysql.query(f"SELECT * FROM {table}"))
    for rows in results:
        *_, file, _, _, next_pos = rows[-1]
        create_log(pg, mysql, COLUMNS, table_name="t_*", **starting_at(Position(file, next_pos)))
        assert fold(rows + pg.query("TABLE log")) == expected


@pytest.mark.servers("5.7", "8.0", "mariadb")
def test_one_table(mysql, pg):
    check_no_gap_or_repeat(mysql, pg, TABLES[:1], scans=2)


@pytest.mark.servers("8.4", "mariadb")
def test_several_tables_under_ddl(mysql, pg):
    def ddl(session, dice):
        table = dice.choice(TABLES)
        session.run(f"ALTER TABLE {table} ADD extra INT FIRST", "DO SLEEP(0.1)",
                    f"ALTER TABLE {table} DROP extra", "DO SLEEP(0.2)")

    check_no_gap_or_repeat(mysql, pg, TABLES, scans=2, more_work=[ddl])


@pytest.mark.servers("8.4", "9")
def test_when_commits_show_late(mysql, pg):
    assert mysql.scalar("SELECT @@gtid_mode") == {"8.4": "OFF", "9": "ON"}[mysql.flavor]
    with global_settings(mysql, binlog_group_commit_sync_delay=30000):
        check_no_gap_or_repeat(mysql, pg, TABLES[:1], scans=2)


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_an_open_transaction_neither_shows_nor_blocks(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    end = mysql.position()
    mysql.run("BEGIN", "UPDATE t SET id = 2")
    create_log(pg, mysql, f"id int, {PLACE}")
    assert pg.query("SET statement_timeout = '4s'; TABLE log") == [
        (1, *end, -1_999_999_999, end.pos)]
    mysql.execute("ROLLBACK")


@pytest.mark.servers("any")
@pytest.mark.parametrize("columns", ["id", "id, pos"])
def test_a_table_renamed_before_its_turn(mysql, pg, columns):
    for number, table in enumerate(TABLES):
        mysql.run(f"CREATE TABLE {table} (id INT)", f"INSERT INTO {table} VALUES ({number})")
    create_log(pg, mysql, f"id int, {PLACE}", table_name="t_*")
    rows = pg.query(f"BEGIN; DECLARE c CURSOR FOR SELECT {columns} FROM log; FETCH c")
    unread = [table for number, table in enumerate(TABLES) if number != rows[0][0]]
    mysql.run(f"RENAME TABLE {unread[0]} TO t_8", "RENAME TABLE t_8 TO t_9")
    assert sorted(row[0] for row in rows + pg.query("FETCH ALL c")) == [0, 1, 2]
    assert pg.notices == []
    pg.execute("COMMIT")
