"""What the status tells of copies and of stale tables."""

import datetime

import pytest

from harness import wait_until
from harness.syncing import command, fill

pytestmark = pytest.mark.servers("any")

SLOW = {"copy_rate_limit": 50, "copy_chunk_rows": 10}
ZERO = datetime.timedelta(0)


@pytest.fixture(autouse=True)
def tables(mysql):
    for table in "ab":
        mysql.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY)")
        fill(mysql, table, 5000, "n")
        mysql.execute(f"ANALYZE TABLE {table}")


def assert_lag_counts_from(pg, stale_since):
    least = pg.scalar("SELECT clock_timestamp() - %s", (stale_since,))
    status = wait_until(lambda: found if (found := pg.status())["lag_bytes"] == 0 else None)
    assert status["lag"] >= least > ZERO


def test_the_progress_of_a_first_copy(mysql, pg):
    pg.subscribe(mysql, wait=False, options=SLOW)
    wait_until(lambda: any(table["rows_per_second"] for table in pg.table_status().values()))
    running, waiting = sorted(pg.table_status().values(), key=lambda table: table["copy_phase"])
    assert (running["copy_phase"], waiting["copy_phase"]) == ("running", "waiting")
    assert waiting["percent_copied"] == 0 and 2500 < waiting["rows_estimated"] < 10000
    assert float(running["percent_copied"]) == pytest.approx(
        100 * running["rows_copied"] / running["rows_estimated"], abs=0.06)
    assert running["time_left"] > ZERO
    status = pg.status()
    assert 0 < status["percent_copied"] < 50 and status["time_left"] > ZERO

    command(pg, "alter_subscription", options=dict.fromkeys(SLOW))
    pg.wait_for_sync()
    for status in pg.status(), *pg.table_status().values():
        assert (status["percent_copied"], status["time_left"]) == (100, None)


def test_a_stale_table_counts_in_the_lag(mysql, pg):
    def stale():
        return {name: table["stale_since"] for name, table in pg.table_status().items()
                if table["stale_since"]}

    pg.subscribe(mysql, options={"on_error": "set_aside"})
    pg.execute(f"ALTER TABLE {mysql.name}.a ADD CONSTRAINT positive CHECK (id > 0)")
    assert not stale()
    mysql.execute("INSERT INTO a VALUES (0)")
    since = wait_until(stale)
    assert list(since) == ["a"]
    assert_lag_counts_from(pg, since["a"])

    pg.execute(f"ALTER TABLE {mysql.name}.a DROP CONSTRAINT positive")
    command(pg, "alter_subscription", options=SLOW)
    command(pg, "resync_table", f"{mysql.name}.a")
    wait_until(lambda: pg.table_status()["a"]["copy_phase"] == "running")
    assert stale() == since
    assert_lag_counts_from(pg, since["a"])

    command(pg, "alter_subscription", options=dict.fromkeys(SLOW))
    pg.wait_for_sync()
    assert not stale() and pg.status()["lag"] == ZERO


def test_every_waiting_table_has_an_estimate(mysql, pg):
    mysql.run(*(f"CREATE TABLE later{n} (id INT PRIMARY KEY) ENGINE = MyISAM" for n in range(105)))
    pg.subscribe(mysql, wait=False, options={"copy_rate_limit": 1})
    wait_until(lambda: any(table["rows_copied"] for table in pg.table_status().values()))
    assert [name for name, table in pg.table_status().items()
            if table["rows_estimated"] is None] == []
