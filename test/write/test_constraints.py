"""What a target declares holds on every way by which rows reach it."""

import pytest

from harness.syncing import command, stopped_on

pytestmark = pytest.mark.servers("any")

# A trigger makes the worker write by statements.
WAYS = {"directly": "SELECT",
        "by statements": """CREATE TRIGGER same BEFORE UPDATE ON t FOR EACH ROW
                            EXECUTE FUNCTION suppress_redundant_updates_trigger();
                            ALTER TABLE t ENABLE ALWAYS TRIGGER same"""}


def subscribe(mysql, pg, columns, way="directly"):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)", "INSERT INTO p VALUES (1), (2), (3)",
              "CREATE TABLE t (id INT PRIMARY KEY, v INT,"
              " FOREIGN KEY (id) REFERENCES p (id) ON UPDATE CASCADE)",
              "INSERT INTO t VALUES (1, 10), (2, 20)")
    pg.execute(f"CREATE TABLE t ({columns}); {WAYS[way]}")
    pg.subscribe(mysql, target_schema="public")


def assert_equal(mysql, pg):
    pg.wait_for_sync()
    assert pg.query("SELECT id, v FROM t ORDER BY 1") == mysql.query("SELECT * FROM t ORDER BY 1")


@pytest.mark.parametrize("way, constraint, change", [
    ("directly", "UNIQUE (v) DEFERRABLE", "INSERT INTO t VALUES (3, 10)"),
    ("directly", "EXCLUDE (v WITH =) INITIALLY DEFERRED", "UPDATE t SET v = 10"),
    ("by statements", "UNIQUE (v) INITIALLY DEFERRED", "INSERT INTO t VALUES (3, 10)"),
    ("by statements", "UNIQUE (v) DEFERRABLE", "UPDATE t SET v = 10"),
    ("directly", "EXCLUDE ((id % 10) WITH =) DEFERRABLE", "UPDATE p SET id = 11 WHERE id = 2")])
def test_a_deferrable_constraint_is_checked_after_each_transaction(mysql, pg, way, constraint,
                                                                   change):
    subscribe(mysql, pg, f"id int, v int, CONSTRAINT c {constraint}", way)
    mysql.execute("UPDATE t SET v = 30 - v")
    assert_equal(mysql, pg)

    before, start = pg.query("TABLE t ORDER BY 1"), mysql.position()
    mysql.execute(change)
    error = stopped_on(pg)
    assert 'constraint "c"' in error and f"{mysql.name}.t at {start.file}:{start.pos}" in error
    assert pg.query("TABLE t ORDER BY 1") == before

    pg.execute("ALTER TABLE t DROP CONSTRAINT c")
    assert_equal(mysql, pg)


def test_a_deferrable_constraint_is_checked_in_a_repair_and_a_second_copy(mysql, pg):
    subscribe(mysql, pg, "id int, v int UNIQUE DEFERRABLE, note text")
    mysql.run("SET sql_log_bin = 0", "UPDATE t SET v = 10", "SET sql_log_bin = 1")
    assert pg.error("SELECT mysql_cdc.verify('sub', repair => true)").pgcode == "23505"
    command(pg, "resync_table", f"{mysql.name}.t")
    assert "t_v_key" in stopped_on(pg)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("column, value", [("v", "NULL"), ("note", "30")])
def test_a_not_null_domain(mysql, pg, way, column, value):
    pg.execute("CREATE DOMAIN required AS int NOT NULL")
    subscribe(mysql, pg, "id int, v int, note int DEFAULT 0", way)
    pg.execute(f"ALTER TABLE t ALTER {column} DROP DEFAULT, ALTER {column} TYPE required")
    mysql.execute(f"INSERT INTO t VALUES (3, {value})")
    assert "domain public.required does not allow null" in stopped_on(pg)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("columns", ["id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int",
                                     "id int PRIMARY KEY, v int GENERATED ALWAYS AS IDENTITY"])
def test_generated_always(mysql, pg, way, columns):
    subscribe(mysql, pg, f"{columns}, note text", way)
    pg.execute("UPDATE t SET note = 'mine'")
    mysql.run("UPDATE t SET v = v + 1", "UPDATE t SET id = 3 WHERE id = 1",
              "UPDATE p SET id = 7 WHERE id = 2")
    assert_equal(mysql, pg)

    for repair in ("SELECT mysql_cdc.verify('sub', repair => true)",
                   f"SELECT mysql_cdc.resync_table('sub', '{mysql.name}.t')"):
        mysql.run("SET sql_log_bin = 0", "UPDATE t SET v = v + 100", "SET sql_log_bin = 1")
        pg.execute(repair)
        assert_equal(mysql, pg)
    assert pg.query("SELECT note FROM t") == 2 * [("mine",)]
