"""The view events: what it records, for whom, and for how long."""

import pytest

from harness import wait_until
from harness.log import insert
from harness.syncing import command, stopped_on

pytestmark = pytest.mark.servers("any")


@pytest.fixture
def t(mysql):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t (id) VALUES (1)")
    return f"{mysql.name}.t"


def events(pg, kind):
    return pg.records("SELECT * FROM mysql_cdc.events WHERE kind = %s ORDER BY recorded_at",
                      (kind,))


def test_an_error_is_recorded_once_and_shows_at_its_table(mysql, pg, t):
    mysql.execute("CREATE TABLE other (id INT PRIMARY KEY)")
    pg.subscribe(mysql)
    assert not events(pg, "copy")
    pg.execute(f"ALTER TABLE {t} ADD CHECK (id < 2)")
    log_start, failing = pg.server.log_size(), mysql.position()
    insert(mysql, 2)
    error = stopped_on(pg)
    wait_until(lambda: pg.server.log(log_start).count("ERROR:") >= 3)
    (event,) = events(pg, "error")
    assert (event["table_name"], event["file"], event["pos"], event["detail"]) == (
        "t", *failing, error)
    assert {name: (table["state"], table["last_error"])
            for name, table in pg.table_status().items()} == {
        "t": ("error", error), "other": ("streaming", None)}

    command(pg, "set_position", *mysql.position())
    (event,) = events(pg, "position")
    assert (event["file"], event["pos"]) == mysql.position()
    assert f"from {failing.file}:{failing.pos}" in event["detail"]
    command(pg, "resync_table", t)
    assert [(event["table_name"], event["detail"]) for event in events(pg, "copy")] == [
        ("t", "a command asked for it")]

    command(pg, "drop_subscription")
    assert pg.scalar("SELECT count(*) FROM mysql_cdc.event_log") == 0


def test_a_flood_of_one_kind_leaves_the_others(mysql, pg, t):
    pg.subscribe(mysql)
    pg.execute(f"ALTER TABLE {t} ADD CHECK (id < 2)")
    failing = mysql.position()
    insert(mysql, 2)
    stopped_on(pg)
    command(pg, "skip_transaction")
    mysql.execute("ALTER TABLE t ADD w INT")
    pg.wait_for_sync()
    pg.execute("SELECT mysql_cdc.resume_subscription('sub') FROM generate_series(1, 1010)")
    assert len(events(pg, "command")) == 1000
    assert [(event["file"], event["pos"]) for event in events(pg, "skip")] == [failing]
    assert [(event["table_name"], event["detail"]) for event in events(pg, "ddl")] == [
        ("t", "ALTER TABLE t ADD w INT")]
