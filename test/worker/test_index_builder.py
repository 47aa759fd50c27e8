"""Indexes that are built beside the copy."""

import pytest

from harness.process import wait_until
from harness.syncing import assert_in_sync, command, fill

pytestmark = pytest.mark.servers("any")

BUILDER = "FROM pg_stat_activity WHERE backend_type = 'mysql_cdc index builder'"


def subscribe_with_held_builder(mysql, pg):
    """Returns once a builder has its lock on "big". It ends when the table "gate" has a row."""
    mysql.run("CREATE TABLE big (id INT PRIMARY KEY, v INT, w INT, KEY (v, w), KEY (v), KEY (w))",
              "CREATE TABLE small (id INT PRIMARY KEY)",
              "CREATE TABLE child (id INT PRIMARY KEY,"
              " FOREIGN KEY (id) REFERENCES big (id) ON DELETE CASCADE)")
    fill(mysql, "big", 95, "n, n, n")
    fill(mysql, "child", 5, "n")
    fill(mysql, "small", 300, "n")
    pg.execute(f"""
        CREATE TABLE gate ();
        CREATE FUNCTION hold() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN
            WHILE EXISTS (SELECT {BUILDER} AND pid = pg_backend_pid())
                  AND NOT EXISTS (TABLE public.gate) LOOP
                PERFORM pg_sleep(0.05);
            END LOOP;
        END$$;
        CREATE EVENT TRIGGER hold ON ddl_command_end WHEN TAG IN ('CREATE INDEX')
            EXECUTE FUNCTION hold();
        ALTER EVENT TRIGGER hold ENABLE ALWAYS""")
    pg.subscribe(mysql, wait=False, options={"build_indexes": True, "copy_chunk_rows": 10})
    return wait_until(lambda: held_builders(pg))[0]


def held_builders(pg):
    return [pid for pid, in pg.query(f"SELECT pid {BUILDER} AND wait_event = 'PgSleep'")]


def assert_complete(mysql, pg, table="big"):
    pg.execute("INSERT INTO gate DEFAULT VALUES")
    assert_in_sync(mysql, pg)
    assert pg.query("SELECT indkey::text FROM pg_index WHERE indrelid = %s::regclass ORDER BY 1",
                    (f"{mysql.name}.{table}",)) == [("1",), ("2 3",), ("3",)]


def test_other_tables_go_on(mysql, pg):
    subscribe_with_held_builder(mysql, pg)
    wait_until(lambda: pg.table_status()["small"]["state"] == "streaming")
    mysql.execute("INSERT INTO small VALUES (0)")
    wait_until(lambda: pg.scalar(f"SELECT count(*) FROM {mysql.name}.small") == 301)
    assert pg.table_status()["big"]["state"] == "copying"
    assert pg.table_status()["child"]["rows_copied"] == 0
    assert_complete(mysql, pg)
    assert pg.table_status()["big"]["rows_copied"] == 95


@pytest.mark.parametrize("change, table", [
    ("DELETE FROM big WHERE id IN (1, 94)", "big"), ("ALTER TABLE big ADD x INT", "big"),
    ("RENAME TABLE big TO large", "large")])
def test_a_change_to_its_table_waits(mysql, pg, change, table):
    subscribe_with_held_builder(mysql, pg)
    mysql.execute(change)
    wait_until(lambda: pg.query("SELECT FROM pg_stat_activity WHERE pid = %s"
                                " AND wait_event ILIKE 'BgWorkerShutdown'", (pg.status()["pid"],)))
    assert_complete(mysql, pg, table)


def test_the_worker_builds_what_a_builder_has_not(mysql, pg):
    pg.execute("SELECT pg_terminate_backend(%s)", (subscribe_with_held_builder(mysql, pg),))
    pg.wait_for_sync()
    assert_complete(mysql, pg)


def test_a_builder_ends_with_its_worker(mysql, pg):
    subscribe_with_held_builder(mysql, pg)
    command(pg, "pause_subscription")
    wait_until(lambda: not pg.query(f"SELECT {BUILDER}"))
    command(pg, "resume_subscription")
    wait_until(lambda: held_builders(pg))
    assert_complete(mysql, pg)
