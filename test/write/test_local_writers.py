"""Other sessions write a target's extra columns while the worker writes its rows."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg2.errors
import pytest

from harness.process import wait_until
from harness.syncing import command

pytestmark = pytest.mark.servers("any")

TABLES = {"plain": "",
          "partitioned": "PARTITION BY HASH (id); CREATE TABLE part PARTITION OF t"
                         " FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
          "partitioned by value": "PARTITION BY LIST (v); CREATE TABLE part PARTITION OF t DEFAULT"}


@contextlib.contextmanager
def holding_up(pg, before, after="SELECT"):
    """Runs `before`, the block, and once the worker waits for it, `after`, in one transaction."""
    log_start = pg.server.log_size()
    with pg.connect() as local:
        local.execute(f"BEGIN; {before}")
        yield
        wait_until(lambda: pg.scalar(
            "SELECT count(*) FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))",
            (local.connection.get_backend_pid(),)), what="the worker to wait")
        local.execute(f"{after}; COMMIT")
    pg.wait_for_sync()
    assert "concurrently" not in pg.server.log(log_start)


def subscribe(mysql, pg, key, kind):
    mysql.run(f"CREATE TABLE t (id INT {key}, v INT)", "INSERT INTO t VALUES (1, 10), (2, 20)")
    pg.execute(f"CREATE TABLE t (id int, v int, note text) {TABLES[kind]}")
    pg.subscribe(mysql, target_schema="public")


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_both_writes_arrive(mysql, pg, key, kind):
    subscribe(mysql, pg, key, kind)
    for change in "UPDATE t SET v = 11 WHERE id = 1", "DELETE FROM t WHERE id = 2":
        with holding_up(pg, "SELECT FROM t FOR UPDATE", "UPDATE t SET note = concat(note, 'x')"):
            mysql.execute(change)
    assert pg.query("TABLE t") == [(1, 11, "xx")]
    assert pg.table_status()["t"]["conflicts"] == 0


@pytest.mark.parametrize("kind", TABLES)
def test_a_row_deleted_under_an_update_is_a_conflict(mysql, pg, kind):
    subscribe(mysql, pg, "PRIMARY KEY", kind)
    with holding_up(pg, "SELECT FROM t FOR UPDATE", "DELETE FROM t WHERE id = 1"):
        mysql.execute("UPDATE t SET v = 11 WHERE id = 1")
    assert pg.query("SELECT id, v FROM t ORDER BY 1") == mysql.query("SELECT * FROM t ORDER BY 1")
    assert pg.table_status()["t"]["conflicts"] == 1


def test_a_row_that_is_updated_during_the_index_scan_is_found(mysql, pg):
    """
    Both rows have one index key, since xml has no hash. The scan has read both entries when it
    compares the first row's long name, and a lock on the TOAST index stops it there.
    """
    mysql.execute("CREATE TABLE t (name VARCHAR(700) CHARSET utf8mb4, n INT,"
                  " PRIMARY KEY (name, n))")
    mysql.execute("INSERT INTO t VALUES (%s, 1), (%s, 2)", 2 * ["\N{DOLPHIN}" * 700])
    pg.execute("""CREATE TABLE t (name text, n xml, note text); CREATE INDEX ON t (note);
                  ALTER TABLE t ALTER name SET STORAGE EXTERNAL""")
    pg.subscribe(mysql, target_schema="public")
    toast = pg.scalar("SELECT reltoastrelid::regclass FROM pg_class WHERE oid = 't'::regclass")
    with holding_up(pg, f"REINDEX TABLE {toast}", "UPDATE t SET note = 'x'"):
        mysql.execute("DELETE FROM t WHERE n = 2")
    assert pg.query("SELECT n, note FROM t") == [("1", "x")]
    assert pg.table_status()["t"]["conflicts"] == 0


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_a_second_copy_deletes_a_row_that_is_being_updated(mysql, pg, key):
    subscribe(mysql, pg, key, "plain")
    pg.execute("INSERT INTO t VALUES (3, 30)")
    with holding_up(pg, "UPDATE t SET note = 'x'"):
        command(pg, "resync_table", f"{mysql.name}.t")
    assert pg.query("TABLE t ORDER BY 1") == [(1, 10, "x"), (2, 20, "x")]


def test_a_cascade_reaches_rows_that_are_being_updated(mysql, pg):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)", "INSERT INTO p VALUES (1), (2)",
              "CREATE TABLE t (id INT, FOREIGN KEY (id) REFERENCES p (id)"
              " ON DELETE CASCADE ON UPDATE CASCADE)", "INSERT INTO t VALUES (1), (2)")
    pg.execute("CREATE TABLE t (id int, note text); CREATE INDEX ON t (id)")
    pg.subscribe(mysql, target_schema="public")
    for change in "UPDATE p SET id = 7 WHERE id = 1", "DELETE FROM p WHERE id = 2":
        with holding_up(pg, "UPDATE t SET note = concat(note, 'x')"):
            mysql.execute(change)
    assert pg.query("TABLE t") == [(7, "xx")]


@pytest.mark.parametrize("statements", [
    ["UPDATE t SET v = v + 1", "ALTER TABLE t ADD w INT"],
    ["CREATE TABLE n (k INT PRIMARY KEY)", "RENAME TABLE t TO old, n TO t"]],
    ids=["rows and then DDL", "a swap that replaces all rows"])
def test_ddl_gets_past_a_session_that_keeps_writing(mysql, pg, statements):
    """That session waits for the worker's rows, while the worker needs the table to itself."""
    subscribe(mysql, pg, "PRIMARY KEY", "plain")
    pg.execute("""
        CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_sleep(0.1); RETURN NULL; END';
        CREATE TRIGGER slowly AFTER UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION slowly();
        ALTER TABLE t ENABLE REPLICA TRIGGER slowly""")
    command(pg, "pause_subscription")
    mysql.run(*statements)
    done = threading.Event()

    def write():
        with pg.connect() as local:
            while not done.wait(0.005):
                with contextlib.suppress(psycopg2.errors.DeadlockDetected):
                    local.execute("UPDATE t SET note = 'x'")

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(write)
        try:
            command(pg, "resume_subscription")
            pg.wait_for_sync()
        finally:
            done.set()
        writer.result()
    assert pg.scalar("SELECT count(*) FROM t") == mysql.scalar("SELECT COUNT(*) FROM t")
