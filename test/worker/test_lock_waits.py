"""The worker gives way to local locks, and pausing or dropping never waits long for it."""

import pytest

from harness.process import wait_until
from harness.syncing import assert_in_sync, command

pytestmark = pytest.mark.servers("any")


@pytest.fixture
def t(mysql):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 1)")
    return f"{mysql.name}.t"


def worker_waits_for(pg, event):
    wait_until(lambda: pg.query(
        "SELECT FROM pg_stat_activity WHERE datname = current_database()"
        " AND backend_type = 'mysql_cdc worker' AND wait_event = %s", (event,)), what=event)


def test_readers_get_past_a_worker_that_waits_for_a_report(mysql, pg, t):
    pg.subscribe(mysql)
    assert pg.status()["blocked_by"] == []
    command(pg, "pause_subscription")
    mysql.run("INSERT INTO t VALUES (2, 2)", "ALTER TABLE t ADD w INT")
    with pg.connect() as report:
        pid = report.connection.get_backend_pid()
        report.execute(f"BEGIN; TABLE {t}")
        command(pg, "resume_subscription")
        worker_waits_for(pg, "relation")
        pg.execute("SET statement_timeout = '20 s'")
        wait_until(lambda: pg.scalar(f"SELECT count(*) FROM {t}") == 2, what="the earlier insert")

        status = pg.wait_for_state("retrying")
        assert status["sqlstate"] == "55P03" and f"processes {pid}." in status["last_error"]
        between_tries = wait_until(lambda: pg.query(
            "SELECT blocked_by FROM mysql_cdc.subscription_status WHERE pid IS NULL"))
        assert between_tries == [([pid],)]
    assert_in_sync(mysql, pg)
    wait_until(lambda: pg.status()["state"] == "streaming")
    assert pg.status()["blocked_by"] == []


def test_pausing_and_dropping_end_a_worker_that_is_stuck_in_a_trigger(mysql, pg, t):
    pg.subscribe(mysql)
    pg.execute(f"""
        CREATE FUNCTION doze() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(600); RETURN NEW; END';
        CREATE TRIGGER doze BEFORE INSERT ON {t} FOR EACH ROW EXECUTE FUNCTION doze();
        ALTER TABLE {t} ENABLE ALWAYS TRIGGER doze; SET statement_timeout = '20 s'""")
    mysql.execute("INSERT INTO t VALUES (2, 2)")
    worker_waits_for(pg, "PgSleep")
    command(pg, "pause_subscription")
    assert pg.status()["state"] == "paused"
    command(pg, "resume_subscription")
    worker_waits_for(pg, "PgSleep")
    command(pg, "drop_subscription")
    assert pg.query(f"TABLE {t}") == [(1, 1)]


def test_a_copy_without_a_key_is_not_thrown_away_for_a_report(mysql, pg):
    mysql.run("CREATE TABLE t (v INT)", "INSERT INTO t VALUES (1)")
    pg.subscribe(mysql)
    worker = pg.status()["pid"]
    with pg.connect() as report:
        report.execute(f"BEGIN; TABLE {mysql.name}.t")
        mysql.execute("ALTER TABLE t MODIFY v TEXT")
        worker_waits_for(pg, "relation")
        assert pg.query(f"SET statement_timeout = '20 s'; TABLE {mysql.name}.t") == [(1,)]
        assert pg.status()["blocked_by"] == [report.connection.get_backend_pid()]
    assert_in_sync(mysql, pg, copies=2)
    assert pg.status()["pid"] == worker
