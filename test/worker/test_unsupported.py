"""Tables that cannot be followed, and writes that the log shows only in part."""

import psycopg2
import pytest

from harness import oracle
from harness.reading import changes, warnings
from harness.syncing import command, stopped_on, table_options

one_server = pytest.mark.servers("any")

MERGE = ["CREATE TABLE jan (id INT PRIMARY KEY, n INT) ENGINE=MyISAM",
         "CREATE TABLE feb LIKE jan", "CREATE TABLE other (id INT PRIMARY KEY)",
         "INSERT INTO jan VALUES (1, 1)",
         "CREATE TABLE whole (id INT PRIMARY KEY, n INT) ENGINE=MERGE UNION=(jan, feb)"
         " INSERT_METHOD=LAST"]


def assert_all_follow_but(mysql, pg, *unsupported):
    """Returns the reasons."""
    pg.wait_for_sync()
    status = pg.table_status()
    assert {table for table in status if status[table]["state"] != "streaming"} == set(unsupported)
    for table in status.keys() - set(unsupported):
        oracle.assert_table_copied(mysql, pg, table)
    assert pg.status()["state"] == "streaming"
    assert ("cannot be followed" in (pg.status()["warning"] or "")) == bool(unsupported)
    assert all(status[table]["state"] == "unsupported" for table in unsupported)
    return " ".join(status[table]["last_error"] for table in unsupported)


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("subscribed", [["*"], ["jan", "feb", "other"]], ids=["all", "parts"])
def test_writes_through_a_merge_table_reach_its_parts(subscribed, mysql, pg):
    mysql.run(*MERGE)
    pg.subscribe([f"{mysql.name}.{table}" for table in subscribed])
    unsupported = ["whole"] if subscribed == ["*"] else []
    for write in ("INSERT INTO whole VALUES (2, 2)", "UPDATE whole SET n = n + 1",
                  "TRUNCATE whole"):
        mysql.execute(write)
        assert_all_follow_but(mysql, pg, *unsupported)
    assert pg.table_status()["other"]["copies"] == 1


@one_server
def test_a_trigger_is_not_taken_for_a_merge_table(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "CREATE TABLE audit (id INT) ENGINE=MyISAM",
              "CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW INSERT INTO audit SET id = 1")
    pg.subscribe([f"{mysql.name}.audit"])
    mysql.execute("INSERT INTO t VALUES (1)")
    assert_all_follow_but(mysql, pg)
    assert pg.table_status()["audit"]["copies"] == 1


@one_server
def test_a_scan_refuses_a_write_through_a_merge_table(mysql, pg):
    mysql.run(*MERGE)
    start = mysql.position()
    mysql.execute("UPDATE whole SET n = 2")
    scan = {"file": start.file, "pos": start.pos, "tables": [f"{mysql.name}.jan"]}
    with pytest.raises(psycopg2.Error, match=f"{start.file}:{start.pos} did to {mysql.name}.jan"):
        changes(pg, **scan)
    assert changes(pg, **scan, options={"on_statement": "warn"}) == []
    assert "does not show" in warnings(pg)[0]


@one_server
def test_a_table_is_followed_again_once_it_can_be(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    pg.subscribe(mysql)
    mysql.run("ALTER TABLE t ENGINE=MERGE")
    assert "MERGE" in assert_all_follow_but(mysql, pg, "t")
    assert pg.query("SELECT missing FROM mysql_cdc.verify('sub')") == [(None,)]
    assert "not in sync" in pg.error("SELECT mysql_cdc.cutover('sub')").pgerror

    mysql.run("ALTER TABLE t ENGINE=InnoDB, ADD n INT", "INSERT INTO t VALUES (2, 2)")
    assert_all_follow_but(mysql, pg)


@pytest.mark.servers("8.4", "mariadb")
def test_tables_that_the_source_cannot_read(mysql, pg):
    mysql.run("CREATE TABLE moving (id INT PRIMARY KEY)", "ALTER TABLE moving DISCARD TABLESPACE",
              "CREATE TABLE broken (id INT PRIMARY KEY) ENGINE=MERGE UNION=(missing)",
              "CREATE TABLE t (id INT PRIMARY KEY)")
    pg.subscribe(mysql)
    mysql.execute("INSERT INTO t VALUES (1)")
    reasons = assert_all_follow_but(mysql, pg, "moving", "broken")
    assert "MySQL error 1814" in reasons and "MySQL error 1168" in reasons

    command(pg, "resync_table", f"{mysql.name}.moving")
    assert_all_follow_but(mysql, pg, "moving", "broken")
    mysql.run("DROP TABLE moving", "CREATE TABLE moving (id INT PRIMARY KEY)",
              "CREATE TABLE mended (id INT PRIMARY KEY, n INT)", "INSERT INTO mended VALUES (1, 2)",
              "RENAME TABLE broken TO old, mended TO broken", "DROP TABLE old")
    assert_all_follow_but(mysql, pg)


@pytest.mark.servers("8.4")
def test_a_history_records_the_writes_of_a_blackhole_table(mysql, pg):
    mysql.execute("CREATE TABLE outbox (id INT PRIMARY KEY) ENGINE=BLACKHOLE")
    pg.subscribe(mysql, options=table_options(mysql, outbox={"mode": "history"}))
    mysql.execute("INSERT INTO outbox VALUES (7)")
    pg.wait_for_sync()
    assert pg.query(f"SELECT _op, id FROM {mysql.name}.outbox") == [("insert", 7)]


@one_server
def test_rows_that_a_repair_removes(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY) ENGINE=MyISAM", "INSERT INTO t VALUES (1), (2)",
              "CREATE TABLE sound (id INT PRIMARY KEY)")
    pg.subscribe(mysql)
    mysql.run("SET sql_log_bin = 0", "DELETE FROM t WHERE id = 1", "SET sql_log_bin = 1",
              "REPAIR TABLE sound, t QUICK")
    assert_all_follow_but(mysql, pg)
    assert pg.table_status()["sound"]["copies"] == 1


@one_server
def test_the_way_out_of_too_many_dropped_columns(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    pg.subscribe(mysql)
    pg.execute(f"ALTER TABLE {mysql.name}.t " + ", ".join(f"ADD c{n} int" for n in range(1599)))
    pg.execute(f"ALTER TABLE {mysql.name}.t " + ", ".join(f"DROP c{n}" for n in range(1599)))
    mysql.execute("ALTER TABLE t ADD n INT DEFAULT 3")
    assert "resync_table()" in stopped_on(pg)
    pg.execute(f"DROP TABLE {mysql.name}.t")
    command(pg, "resync_table", f"{mysql.name}.t")
    assert_all_follow_but(mysql, pg)


@one_server
def test_an_excluded_virtual_column_costs_no_copy(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, kind ENUM('a'),"
                  " code VARCHAR(30) AS (CONCAT(kind, at)))")
    pg.subscribe(mysql, options=table_options(mysql, t={"exclude_columns": ["code"]}))
    mysql.execute("INSERT INTO t (id, at) VALUES (1, NOW())")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id FROM {mysql.name}.t") == [(1,)]
    assert pg.table_status()["t"]["copies"] == 1


@one_server
def test_a_supplied_expression_is_never_sent_to_the_source(mysql, pg):
    mysql.execute("CREATE TABLE t (at TIMESTAMP NULL, day INT AS (DAY(at)))")
    start = mysql.position()
    mysql.run("SET time_zone = '+09:00'", "INSERT INTO t (at) VALUES ('2024-03-02 01:00:00')")
    (row,) = changes(pg, file=start.file, pos=start.pos, options={
        "table_definitions": "CREATE TABLE t (at TIMESTAMP NULL, day INT AS (DAY(at) + 100))"})
    assert [(row["after"]["day"],)] == [
        (day,) for _, day in oracle.expected_rows(mysql, "t")]
