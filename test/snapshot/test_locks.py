"""Reads that would make the source's writers wait."""

import collections
import concurrent.futures
import itertools

import psycopg2
import pytest

from harness import Position, oracle
from harness.process import wait_until
from harness.reading import OP, PLACE, create_log, global_settings, starting_at
from harness.syncing import assert_in_sync, command, fill, stopped_on, writing


def locking_reads(mysql):
    return mysql.scalar(
        "SELECT COALESCE(SUM(count_star), 0) FROM performance_schema"
        ".events_statements_summary_by_digest WHERE digest_text LIKE 'SELECT %WHERE TRUE%RAND%'")


def allow_locks(pg):
    pg.execute("ALTER SERVER source OPTIONS (ADD max_lock_time '0')")


serials = itertools.count(1000)
WRITES = {
    "a counter": lambda dice: f"UPDATE t SET n = n + 1 WHERE id = {dice.randrange(1, 4)}",
    "a switch": lambda dice: "UPDATE t SET n = 1 - n WHERE id = 1",
    "inserts": lambda dice: f"INSERT INTO t (id, n) VALUES ({next(serials)}, 0)",
    "a queue": lambda dice: dice.choice([f"INSERT INTO t (id, n) VALUES ({next(serials)}, 0)",
                                         "DELETE FROM t ORDER BY id LIMIT 1"]),
}


@pytest.mark.servers("8.4")
@pytest.mark.parametrize("key", ["PRIMARY KEY (id, code, day)", "KEY (id)"])
@pytest.mark.parametrize("writes", WRITES)
def test_a_snapshot_finds_its_position_without_a_lock(mysql, pg, key, writes):
    """The delay keeps some commit between the log and the table at every moment."""
    mysql.execute("CREATE TABLE t (id INT, n INT, code BINARY(3) DEFAULT 'a',"
                  " day DATETIME(2) DEFAULT '2020-01-02 03:04:05.6', price DECIMAL(5, 2),"
                  f" word CHAR(5) CHARSET latin1 DEFAULT 'É', ratio FLOAT DEFAULT 0.1, {key})")
    fill(mysql, "t (id, n)", 300, "n, 0")
    columns = f"{OP}, id int, n int, code bytea, price numeric, word text, ratio real, {PLACE}"
    create_log(pg, mysql, columns)
    before = locking_reads(mysql)
    with global_settings(mysql, binlog_group_commit_sync_delay=1000), writing(
            mysql, lambda session, dice: session.execute(WRITES[writes](dice)), writers=3, pause=0):
        snapshots = [pg.query("TABLE log") for _ in range(4)]
    assert locking_reads(mysql) == before

    for rows in snapshots:
        *_, file, _, _, next_pos = rows[-1]
        create_log(pg, mysql, columns, **starting_at(Position(file, next_pos)))
        held = collections.Counter()
        for op, id, n, *_ in rows + pg.query("TABLE log"):
            held[id, n] += 1 if op in ("+I", "+U") else -1
            assert held[id, n] in (0, 1), (op, id, n)
        assert sorted(+held) == sorted(mysql.query("SELECT id, n FROM t"))


@pytest.mark.servers("5.7", "9", "mariadb")
def test_a_table_without_a_key_is_copied_under_steady_writes(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT, n INT, KEY (id))")
    fill(mysql, "t", 3000, "n, 0")
    before = locking_reads(mysql)
    with writing(mysql, lambda session, dice: session.execute(
            dice.choice([WRITES["a counter"], WRITES["inserts"]])(dice)), writers=3, pause=0):
        pg.subscribe(mysql)
    assert_in_sync(mysql, pg)
    assert locking_reads(mysql) == before


@pytest.mark.servers("5.7", "8.4")
def test_a_long_statement_elsewhere_needs_no_locking_read(mysql, pg):
    mysql.run("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)", "DO GET_LOCK('held', 0)")
    before = locking_reads(mysql)
    with mysql.connect() as other, concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(other.execute, "DO GET_LOCK('held', 60)")
        try:
            pg.subscribe(mysql)
        finally:
            mysql.execute("DO RELEASE_LOCK('held')")
    assert locking_reads(mysql) == before
    assert_in_sync(mysql, pg)


def make_slow_table(mysql, definition):
    """Reading it takes seconds on the server, though it is small."""
    mysql.execute("CREATE TABLE t (id INT NOT NULL, n INT, slow CHAR(32) AS"
                  f" (MD5(REPEAT('x', 250000 + id))) VIRTUAL{definition}")
    fill(mysql, "t (id, n)", 1500, "n, 0")


def bump(session, dice):
    session.execute("UPDATE t SET n = n + 1 LIMIT 1")


@pytest.mark.servers("8.4", "mariadb")
def test_a_table_whose_reads_lock_is_copied_in_pieces(mysql, pg):
    engine = "Aria" if mysql.flavor == "mariadb" else "MyISAM"
    make_slow_table(mysql, f", PRIMARY KEY (id)) ENGINE = {engine}")
    with writing(mysql, bump, writers=1, pause=0.02):
        pg.subscribe(mysql)
    assert_in_sync(mysql, pg)
    assert pg.query("SELECT * FROM mysql_cdc.verify('sub')"
                    " WHERE missing + extra + different > 0") == []


@pytest.mark.servers("8.4", "mariadb")
def test_one_without_a_key_stops_until_the_lock_is_allowed(mysql, pg):
    make_slow_table(mysql, ") ENGINE = MyISAM")
    create_log(pg, mysql, "id int, slow text")
    assert len(pg.query("TABLE log")) == 1500
    with writing(mysql, bump, writers=1, pause=0.02):
        pg.subscribe(mysql, wait=False)
        assert "without making its writers wait for more than 250 ms" in stopped_on(pg)
        assert "max_lock_time" in pg.error("TABLE log").diag.message_hint
        allow_locks(pg)
        assert len(pg.query("TABLE log")) == 1500
    command(pg, "resume_subscription")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_a_long_read_gives_way_to_ddl(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, filler TEXT)")
    fill(mysql, "t", 4000, "n, REPEAT('x', 8000)")
    create_log(pg, mysql, "id int, filler text")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        read = pool.submit(pg.query, "SELECT length(filler), pg_sleep(0.002) FROM log")
        wait_until(lambda: mysql.scalar("SELECT COUNT(*) FROM information_schema.processlist"
                                        " WHERE user = 'cdc' AND info LIKE '%filler%'"))
        mysql.execute("ALTER TABLE t ADD extra INT")
        with pytest.raises(psycopg2.errors.LockNotAvailable, match="has given way"):
            read.result()
