"""What subscription_status, table_status and pg_stat_activity say, against what is so."""

import datetime
import time

import pytest

from harness import wait_until
from harness.log import insert, reset_log
from harness.proxy import Proxy
from harness.syncing import assert_in_sync, command, fill, stopped_on

pytestmark = pytest.mark.servers("any")

NO_TIME = datetime.timedelta(0)
COUNTERS = ("transactions", "inserts", "updates", "deletes", "ddl_statements")


@pytest.fixture
def t(mysql):
    """The name, on both sides, of a source table with the row 1."""
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t (id) VALUES (1)")
    return f"{mysql.name}.t"


def pause(pg):
    command(pg, "pause_subscription")
    wait_until(lambda: pg.status()["pid"] is None, what="the worker to end")


def log_size(mysql):
    return sum(row[1] for row in mysql.query("SHOW BINARY LOGS"))


def now(pg):
    return pg.scalar("SELECT clock_timestamp()")


def lag_began(pg):
    """The earliest and the latest moment from which the lag can be counting."""
    before, lag, after = now(pg), pg.status()["lag"], now(pg)
    return before - lag, after - lag


def activity(pg):
    rows = pg.records("SELECT a.* FROM pg_stat_activity a "
                      "JOIN mysql_cdc.subscription_status USING (pid)")
    return rows[0] if rows else {}


def wait_for_activity(pg, words):
    return wait_until(lambda: seen if words in (seen := activity(pg)).get("query", "") else None,
                      what=f"the worker to be {words}")


def test_no_lag_when_all_is_applied(mysql, pg, t):
    pg.subscribe(mysql)
    insert(mysql, 2)
    pg.wait_for_sync()
    status = wait_until(lambda: seen if (seen := pg.status())["lag_bytes"] == 0 else None)
    assert (status["file"], status["pos"]) == mysql.position()
    assert (status["state"], status["lag"]) == ("streaming", NO_TIME)
    assert status["last_error"] is status["sqlstate"] is status["warning"] is None


def test_lag_grows_while_the_worker_is_down(mysql, pg, t):
    created = now(pg)
    pg.subscribe(mysql)
    pause(pg)
    assert (pg.status()["lag_bytes"], pg.status()["lag"]) == (0, NO_TIME)

    applied, paused = log_size(mysql), now(pg)
    lags = [NO_TIME]
    for number in (2, 3):
        insert(mysql, number)
        mysql.rotate()
        status = pg.status()
        assert status["lag_bytes"] == log_size(mysql) - applied
        assert status["lag"] > lags[-1]
        lags.append(status["lag"])
    earliest, latest = lag_began(pg)
    assert created <= latest and earliest <= paused

    command(pg, "resume_subscription")
    pg.wait_for_sync()
    assert (pg.status()["lag_bytes"], pg.status()["lag"]) == (0, NO_TIME)


@pytest.mark.parametrize("seconds", [3600, -3600])
def test_lag_does_not_depend_on_the_sources_clock(new_mysql, bare_pg, seconds):
    """MariaDB logs a session's timestamp as the commit time, so that can stand for its clock."""
    set_clock = f"SET timestamp = UNIX_TIMESTAMP(NOW(6)) + {seconds}"
    server = new_mysql("mariadb", f"--init-connect={set_clock}")
    bare_pg.add_server(server)
    with server.create_database() as mysql:
        mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
        bare_pg.subscribe(mysql)
        pause(bare_pg)
        bare_pg.execute(f"ALTER TABLE {mysql.name}.t ADD CHECK (id = 1);"
                        "UPDATE mysql_cdc.offsets SET as_of = NULL")
        written = now(bare_pg)
        mysql.run(set_clock, "INSERT INTO t (id) VALUES (1)", "INSERT INTO t (id) VALUES (2)")
        command(bare_pg, "resume_subscription")
        stopped_on(bare_pg)
        wait_until(lambda: bare_pg.status()["lag"] > NO_TIME, timeout=10)
        assert lag_began(bare_pg)[1] > written - datetime.timedelta(minutes=10)


def test_idle_time_is_not_lag_even_after_a_restart(mysql, new_postgres, t):
    pg = new_postgres().create_database(mysql.server)
    pg.subscribe(mysql)
    idle_since = now(pg)
    wait_until(lambda: pg.scalar("SELECT as_of > %s + interval '0.5 s' "
                                 "FROM mysql_cdc.worker_status('sub')", (idle_since,)))
    pause(pg)
    pg.server.restart()
    pg.reconnect()
    insert(mysql, 2)
    assert lag_began(pg)[0] > idle_since


def test_lag_follows_the_position_back(mysql, pg, t):
    start = mysql.rotate()
    insert(mysql, 2)
    inserted = now(pg)
    pg.subscribe(mysql)
    pause(pg)
    command(pg, "set_position", start.file, start.pos)
    assert pg.status()["lag_bytes"] == mysql.position().pos - start.pos
    assert lag_began(pg)[0] <= inserted


def test_counts_by_operation(mysql, pg, t):
    def counters():
        pg.wait_for_sync()
        status = pg.status()
        return tuple(status[name] for name in COUNTERS)

    mysql.execute("CREATE TABLE other (id INT)")
    pg.subscribe([t])
    assert counters() == (0, 0, 0, 0, 0)
    mysql.run("INSERT INTO t (id) VALUES (2), (3), (4), (5)", "INSERT INTO other VALUES (1)",
              "BEGIN", "UPDATE t SET v = 1 WHERE id < 4", "DELETE FROM t WHERE id > 3", "COMMIT",
              "ALTER TABLE t ADD w INT")
    wait_until(lambda: counters() == (3, 4, 3, 2, 1))

    # Rows that are tried again and again count once.
    pg.execute(f"ALTER TABLE {t} ADD CONSTRAINT small CHECK (id < 7)")
    insert(mysql, 6, 7)
    stopped_on(pg)
    pg.execute(f"ALTER TABLE {t} DROP CONSTRAINT small")
    command(pg, "resume_subscription")
    wait_until(lambda: counters()[1:] == (6, 3, 2, 1))

    command(pg, "drop_subscription")
    pg.subscribe([t], target_schema="again")
    assert counters() == (0, 0, 0, 0, 0)


def test_warnings_as_the_log_leaves_the_offset_behind(mysql, pg, t):
    second = mysql.rotate().file
    pg.subscribe(mysql)
    pause(pg)
    mysql.rotate()
    assert pg.status()["warning"] is None

    mysql.purge(second)
    assert "oldest file" in pg.status()["warning"]
    assert pg.status()["lag_bytes"] > 0

    mysql.purge()
    assert "no longer has the offset" in pg.status()["warning"]
    assert pg.status()["lag_bytes"] is None and pg.status()["lag"] > NO_TIME


def test_a_new_log_of_the_same_size_is_not_taken_for_no_lag(mysql, pg, t):
    reset_log(mysql)
    insert(mysql, 2)
    pg.subscribe(mysql)
    pause(pg)
    reset_log(mysql)
    insert(mysql, 3)
    status = pg.status()
    assert (status["file"], status["pos"]) == mysql.position()
    assert status["lag_bytes"] is None and "no longer has the offset" in status["warning"]


def test_progress_and_estimate_of_a_copy(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    fill(mysql, "t", 1000, "n")
    mysql.execute("ANALYZE TABLE t")
    pg.subscribe(mysql, wait=False, options={"copy_rate_limit": 100, "copy_chunk_rows": 10})
    wait_until(lambda: pg.table_status().get("t", {}).get("rows_copied", 0) > 10)
    wait_for_activity(pg, " at mysql-bin.")
    (table,) = pg.records(f"SELECT *, (SELECT count(*) FROM {mysql.name}.t) AS rows_here "
                          "FROM mysql_cdc.table_status")
    assert (table["state"], table["copies"], pg.status()["state"]) == ("copying", 0, "copying")
    assert table["rows_copied"] == table["rows_here"] < 1000
    assert 800 <= table["rows_estimated"] <= 1200

    command(pg, "alter_subscription", options={"copy_rate_limit": None, "copy_chunk_rows": None})
    pg.wait_for_sync()
    table = pg.table_status()["t"]
    assert (table["state"], table["copies"], table["rows_copied"], table["rows_estimated"]) == (
        "streaming", 1, 1000, 1000)


def test_retrying_shows_its_cause_until_it_is_over(mysql, bare_pg, t):
    pg = bare_pg
    with Proxy(mysql.server) as proxy:
        pg.add_server(proxy, connect_timeout=1)
        pg.subscribe(mysql)
        proxy.stall()
        proxy.cut()
        insert(mysql, 2)
        status = pg.wait_for_state("retrying")
        assert status["sqlstate"].startswith("08") and 'server "source"' in status["last_error"]
        assert status["lag_bytes"] is None and "could not connect" in status["warning"]
        assert status["lag"] > NO_TIME

        proxy.resume()
        status = pg.wait_for_state("streaming")
        assert status["last_error"] is status["sqlstate"] is None
        assert_in_sync(mysql, pg)


def test_retries_back_off_and_an_error_shows_all_through_them(mysql, pg, t):
    pg.subscribe(mysql)
    pg.execute(f"ALTER TABLE {t} ADD CHECK (id < 2)")
    log_start = pg.server.log_size()
    insert(mysql, 2)
    stopped_on(pg)
    began = time.monotonic()
    while pg.server.log(log_start).count("ERROR:") < 4:
        assert pg.query("SELECT state, sqlstate FROM mysql_cdc.subscription_status") == [
            ("error", "23514")]
        assert time.monotonic() < began + 60
    failures = [datetime.datetime.fromisoformat(line[:23])
                for line in pg.server.log(log_start).splitlines() if "ERROR:" in line]
    assert failures[3] - failures[2] >= datetime.timedelta(seconds=0.4)


def test_an_unknown_username_is_an_error_whichever_plugin_mysql_picks_for_it(mysql, pg, t):
    pg.subscribe(mysql)
    for number in range(12):
        pg.execute("ALTER USER MAPPING FOR CURRENT_USER SERVER source "
                   f"OPTIONS (SET username 'nobody{number}')")
        command(pg, "resume_subscription")
        assert wait_until(lambda: pg.status()["sqlstate"]) == "28P01"


def test_a_terminated_worker_is_replaced(mysql, pg, t):
    pg.subscribe(mysql)
    first = pg.status()["pid"]
    pg.execute("SELECT pg_terminate_backend(%s, 30000)", (first,))
    insert(mysql, 2)
    assert_in_sync(mysql, pg)
    assert pg.wait_for_state("streaming")["pid"] not in (first, None)


def test_the_source_is_asked_only_for_the_columns_that_need_it(mysql, pg, t):
    def logins():
        return int(mysql.query("SHOW GLOBAL STATUS LIKE 'Connections'")[0][1])

    pg.subscribe(mysql)
    pause(pg)
    before = logins()
    pg.query("SELECT state, pos, last_error, inserts FROM mysql_cdc.subscription_status")
    pg.table_status()
    assert logins() == before
    pg.query("SELECT lag_bytes FROM mysql_cdc.subscription_status")
    assert logins() > before


def test_activity(mysql, pg, t):
    pg.subscribe(mysql)
    file, pos = mysql.position()
    worker = wait_for_activity(pg, f"waiting for changes at {file}:{pos}")
    assert (worker["backend_type"], worker["application_name"], worker["state"]) == (
        "mysql_cdc worker", "sub", "idle")

    with pg.connect() as blocker:
        blocker.execute(f"BEGIN; LOCK {t}")
        insert(mysql, 2)
        wait_until(lambda: activity(pg)["wait_event_type"] == "Lock")
        assert activity(pg)["state"] == "active" and "applying changes" in activity(pg)["query"]
        assert pg.status()["lag_bytes"] > 0
    wait_for_activity(pg, "waiting for changes")


def test_a_wait_warns_a_transaction_that_will_not_see_its_result(mysql, pg, t):
    pg.subscribe(mysql)
    assert not pg.notices
    pg.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT mysql_cdc.wait_for_sync('sub'); END")
    assert "will not see" in pg.notices[0]
