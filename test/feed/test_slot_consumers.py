"""Consumers that overlap either see each other's work, or fail having consumed nothing."""

import concurrent.futures

import psycopg2
import pytest

from harness import wait_until
from harness.reading import OP, create_log

pytestmark = pytest.mark.servers("any")

MERGE = ("MERGE INTO copy USING ({}) c ON copy.id = c.id WHEN MATCHED AND op = '-D' THEN DELETE"
         " WHEN NOT MATCHED AND op = '+I' THEN INSERT VALUES (c.id)")
FUNCTION = ("SELECT CASE op WHEN 'insert' THEN '+I' ELSE '-D' END AS op,"
            " (coalesce(after, before)->'id')::int AS id FROM mysql_cdc.get_changes('s')")


@pytest.fixture(autouse=True)
def slot(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s)", ([f"{mysql.name}.t"],))
    create_log(pg, mysql, f"{OP}, id int", slot="s")
    pg.execute("CREATE TABLE copy (id int); CREATE TABLE total AS SELECT 0 AS n")
    mysql.execute("INSERT INTO t VALUES (1)")


def overlap(pg, second, ending="COMMIT"):
    """Ends the transaction of `pg` once `second` waits for it. Returns the SQLSTATE, or None."""
    with pg.connect() as other, concurrent.futures.ThreadPoolExecutor() as pool:
        run = pool.submit(other.execute, second)
        wait_until(lambda: pg.scalar("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        pg.execute(ending)
        try:
            run.result()
        except psycopg2.Error as error:
            return error.pgcode
    return None


@pytest.mark.parametrize("source", ["TABLE log", FUNCTION], ids=["table", "function"])
@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_a_merge_with_an_old_snapshot_fails(mysql, pg, isolation, source):
    merge = MERGE.format(source)
    pg.execute(f"BEGIN ISOLATION LEVEL {isolation}; {merge}")
    mysql.execute("DELETE FROM t")
    assert overlap(pg, f"BEGIN ISOLATION LEVEL {isolation}; {merge}; COMMIT") == "40001"
    assert pg.query("TABLE copy") == [(1,)]
    pg.execute(merge)
    assert pg.query("TABLE copy") == []


@pytest.mark.parametrize("second", [
    "INSERT INTO copy SELECT id FROM log WHERE NOT is_copied(id)",
    MERGE.format("SELECT * FROM wrapped()")], ids=["stable", "wrapper"])
def test_a_function_does_not_hide_the_old_snapshot(mysql, pg, second):
    pg.execute("CREATE FUNCTION is_copied(key int) RETURNS boolean STABLE LANGUAGE plpgsql"
               " AS 'BEGIN RETURN EXISTS (SELECT FROM copy WHERE id = key); END';"
               "CREATE FUNCTION wrapped() RETURNS SETOF log LANGUAGE plpgsql"
               " AS 'BEGIN RETURN QUERY TABLE log; END'")
    pg.execute("BEGIN; INSERT INTO copy SELECT id FROM log")
    assert overlap(pg, second) == "40001"


PAUSE = "PERFORM pg_advisory_xact_lock(1)"
WRAPPED_MERGE = MERGE.format("SELECT * FROM wrapped()")
PLAIN_MERGE = MERGE.format("TABLE log")


def overtake(mysql, pg, second):
    """Inserts row 1 while `second` is at PAUSE, with the row's delete still to come."""
    pg.execute(f"BEGIN; SELECT pg_advisory_xact_lock(1); {PLAIN_MERGE}")
    mysql.execute("DELETE FROM t")
    return overlap(pg, second)


@pytest.mark.parametrize("volatility", ["VOLATILE", "STABLE"])
@pytest.mark.parametrize("second", [
    WRAPPED_MERGE, f"DO $$BEGIN {WRAPPED_MERGE}; END$$", f"EXPLAIN ANALYZE {WRAPPED_MERGE}"],
    ids=["alone", "block", "explain"])
def test_the_snapshot_of_an_enclosing_statement_counts(mysql, pg, volatility, second):
    pg.execute(f"CREATE FUNCTION wrapped() RETURNS SETOF log {volatility} LANGUAGE plpgsql"
               f" AS 'BEGIN {PAUSE}; RETURN QUERY TABLE log; END'")
    assert overtake(mysql, pg, second) == "40001"
    assert pg.query("TABLE copy") == [(1,)]
    pg.execute(second)
    assert pg.query("TABLE copy") == []


@pytest.mark.parametrize("second", [
    f"DO $$BEGIN {PAUSE}; {PLAIN_MERGE}; END$$", "CALL consume(NULL)"], ids=["block", "procedure"])
def test_each_statement_of_a_loop_has_its_own_snapshot(mysql, pg, second):
    pg.execute("CREATE PROCEDURE consume(OUT turn int) LANGUAGE plpgsql AS $$BEGIN"
               f" FOR turn IN SELECT n FROM total, generate_series(1, 3) LOOP {PAUSE};"
               f" {PLAIN_MERGE}; END LOOP; END$$")
    assert overtake(mysql, pg, second) is None
    assert pg.query("TABLE copy") == []


@pytest.mark.parametrize("source", ["TABLE log", FUNCTION], ids=["table", "function"])
@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_plain_inserts_take_turns(mysql, pg, source, ending):
    insert = f"INSERT INTO copy SELECT id FROM ({source}) c"
    pg.execute(f"BEGIN; {insert}")
    mysql.execute("INSERT INTO t VALUES (2)")
    with pg.connect() as other:
        assert other.scalar("SELECT count(*) FROM mysql_cdc.peek_changes('s')") == 2
    assert overlap(pg, insert, ending) is None
    assert pg.query("TABLE copy") == [(1,), (2,)]


def test_a_read_that_found_nothing_fails_nobody(mysql, pg):
    pg.execute(MERGE.format("TABLE log"))
    pg.execute("BEGIN; TABLE log")
    mysql.execute("DELETE FROM t")
    assert overlap(pg, MERGE.format("TABLE log")) is None
    assert pg.query("TABLE copy") == []


def test_one_statement_may_call_twice(mysql, pg):
    mysql.execute("INSERT INTO t VALUES (2)")
    assert pg.query("SELECT after->'id' FROM total, generate_series(1, 2) g,"
                    " mysql_cdc.get_changes('s', g / g)") == [(1,), (2,)]


@pytest.mark.parametrize("update, sqlstate", [
    ("WITH batch AS (INSERT INTO copy SELECT id FROM log RETURNING *)"
     " UPDATE total SET n = n + (SELECT sum(id) FROM batch)", None),
    ("UPDATE total SET n = n + id FROM log", None),
    ("UPDATE total SET n = n + (SELECT sum(id) FROM log WHERE id > -n)", "40001"),
    (f"UPDATE total SET n = n + (SELECT sum(id) FROM ({FUNCTION}) c WHERE id > -n)", "40001")],
    ids=["manual", "join", "table subquery", "function subquery"])
def test_a_total_whose_row_is_updated_meanwhile(pg, update, sqlstate):
    pg.execute("BEGIN; UPDATE total SET n = 100")
    assert overlap(pg, update) == sqlstate
    if sqlstate:
        pg.execute(update)
    assert pg.query("TABLE total") == [(101,)]
