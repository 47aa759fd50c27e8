"""DDL and new options reach a target that waits for a copy, is set aside, or has lost its table."""

import pytest

from harness.process import wait_until
from harness.syncing import command, fill, table_options

pytestmark = pytest.mark.servers("any")

COLUMNS = "(id INT PRIMARY KEY, a INT NOT NULL, b INT NOT NULL, secret VARCHAR(20) NOT NULL)"
ROWS = "VALUES (1, 10, 100, 'hush'), (2, 20, 200, 'hush')"


@pytest.fixture(autouse=True)
def u(mysql):
    mysql.run(f"CREATE TABLE u {COLUMNS}", f"INSERT INTO u {ROWS}")
    return f"{mysql.name}.u"


def assert_same(mysql, pg, local, source):
    pg.wait_for_sync()
    assert sorted(pg.query(local)) == sorted(mysql.query(source))


def assert_no_secret(pg, u):
    pg.wait_for_sync()
    assert "hush" not in str(pg.query(f"TABLE {u}"))


def while_set_aside(mysql, pg, u, *clauses):
    pg.execute(f"ALTER TABLE {u} ADD CONSTRAINT positive CHECK (id > 0)")
    mysql.run("INSERT INTO u VALUES (0, 1, 2, '')", *[f"ALTER TABLE u {c}" for c in clauses],
              "CREATE TABLE later (id INT)")
    wait_until(lambda: "later" in pg.table_status())
    pg.execute(f"ALTER TABLE {u} DROP CONSTRAINT positive")


@pytest.mark.parametrize("clauses", [
    ["CHANGE a x INT", "CHANGE b a INT", "CHANGE x b INT"],
    ["DROP secret, DROP b", "CHANGE a b INT"]], ids=["trade", "drop"])
def test_a_view_follows_a_column_of_a_table_that_is_set_aside(mysql, pg, u, clauses):
    pg.subscribe(mysql, options={"on_error": "set_aside"})
    pg.execute(f"CREATE VIEW seen AS SELECT id, a FROM {u}")
    while_set_aside(mysql, pg, u, *clauses)
    assert pg.query(f"SELECT secret FROM {u}") == [("hush",)] * 2
    command(pg, "resync_table", u)
    assert_same(mysql, pg, "TABLE seen", "SELECT id, b FROM u")


def test_a_view_follows_a_column_while_the_key_is_replaced(mysql, pg, u):
    pg.subscribe(mysql)
    pg.execute(f"CREATE VIEW seen AS SELECT a FROM {u}")
    mysql.execute("ALTER TABLE u DROP id, ADD n SERIAL, CHANGE a b INT, CHANGE b a INT")
    assert_same(mysql, pg, "TABLE seen", "SELECT b FROM u")


def test_a_column_is_renamed_before_the_copy_that_an_allow_list_orders(mysql, pg, u):
    pg.subscribe(mysql, options=table_options(mysql, u={"mode": "soft_delete"}))
    command(pg, "pause_subscription")
    command(pg, "alter_subscription",
            options=table_options(mysql, u={"include_columns": ["id", "a"]}))
    mysql.execute("ALTER TABLE u CHANGE secret pin VARCHAR(20)")
    command(pg, "resume_subscription")
    assert_no_secret(pg, u)


@pytest.mark.parametrize("mode, option", [
    ("history", {"exclude_columns": ["pin"]}), ("soft_delete", {"transform": {"pin": "md5(pin)"}})],
    ids=["excluded", "masked"])
def test_a_column_is_renamed_to_a_secret_name(mysql, pg, u, mode, option):
    pg.subscribe(mysql, options=table_options(mysql, u={"mode": mode}))
    command(pg, "pause_subscription")
    mysql.run("DELETE FROM u WHERE id = 1", "ALTER TABLE u CHANGE secret pin VARCHAR(20)")
    command(pg, "alter_subscription", options=table_options(mysql, u=option))
    command(pg, "resume_subscription")
    assert_no_secret(pg, u)


def test_an_excluded_column_takes_a_name_during_the_first_copy(mysql, pg, u):
    fill(mysql, "u", 500, "n + 2, 1, 1, ''")
    pg.subscribe(mysql, wait=False, options={
        "copy_rate_limit": 20, **table_options(mysql, u={"exclude_columns": ["secret"]})})
    wait_until(lambda: pg.table_status().get("u", {}).get("rows_copied"))
    mysql.run("ALTER TABLE u CHANGE b c INT, CHANGE secret b TEXT", "CREATE TABLE later (id INT)")
    wait_until(lambda: "later" in pg.table_status())
    command(pg, "alter_subscription", options={"copy_rate_limit": None})
    assert_same(mysql, pg, f"TABLE {u}", "SELECT id, a, c FROM u")


def test_a_table_is_made_anew_before_the_copy_that_an_exclusion_orders(mysql, pg, u):
    pg.subscribe(mysql)
    pg.execute(f"CREATE VIEW seen AS SELECT id FROM {u}")
    command(pg, "pause_subscription")
    command(pg, "alter_subscription",
            options=table_options(mysql, u={"exclude_columns": ["secret"]}))
    mysql.run("DROP TABLE u", f"CREATE TABLE u {COLUMNS}", f"INSERT INTO u {ROWS}")
    command(pg, "resume_subscription")
    assert_same(mysql, pg, f"TABLE {u}", "SELECT id, a, b FROM u")


@pytest.mark.parametrize("by, option, local, source", [
    ("user", {"transform": {"twice": "a * 2"}}, "twice", "a * 2"),
    ("like", {"transform": {"secret": "md5(secret)"}}, "secret", "MD5(secret)"),
    ("like", {"exclude_columns": ["secret"], "column_names": {"a": "x"}}, "x", "a")],
    ids=["computed", "masked", "excluded"])
def test_options_change_while_a_table_is_dropped(mysql, pg, u, option, local, source, by):
    mysql.execute("CREATE TABLE n LIKE u")
    pg.subscribe(mysql, options=table_options(mysql, n=option))
    pg.execute(f"CREATE VIEW seen AS SELECT id, a FROM {u}")
    mysql.execute("DROP TABLE u")
    if by == "user":
        pg.wait_for_sync()
        command(pg, "alter_subscription", options=table_options(mysql, **{"*": option}))
    mysql.run("CREATE TABLE u LIKE n", f"INSERT INTO u {ROWS}")
    assert_same(mysql, pg, f"SELECT {local} FROM {u}", f"SELECT {source} FROM u")
    assert_same(mysql, pg, "TABLE seen", "SELECT id, a FROM u")


def test_a_swap_brings_its_indexes(mysql, pg, u):
    pg.subscribe(mysql, options={"build_indexes": True})
    mysql.run("CREATE TABLE _u_gho LIKE u", "ALTER TABLE _u_gho ADD KEY (b)",
              "RENAME TABLE u TO _u_del, _u_gho TO u")
    pg.wait_for_sync()
    assert pg.query("SELECT FROM pg_indexes WHERE tablename = 'u' AND indexdef ~ '[(]b[)]'")


def test_a_swap_takes_away_the_rejected_rows(mysql, pg, u):
    pg.subscribe(mysql, options={"on_error": "reject_row"})
    pg.execute(f"ALTER TABLE {u} ADD CHECK (id > 0)")
    mysql.run("INSERT INTO u VALUES (0, 1, 2, '')", "CREATE TABLE n LIKE u",
              "RENAME TABLE u TO o, n TO u")
    pg.wait_for_sync()
    assert pg.table_status()["u"]["rejected_rows"] == 0


def test_an_excluded_column_is_dropped_while_its_table_is_set_aside(mysql, pg, u):
    pg.subscribe(mysql, options={"on_error": "set_aside",
                                 **table_options(mysql, u={"exclude_columns": ["secret"]})})
    while_set_aside(mysql, pg, u, "DROP secret, ADD c INT DEFAULT 3")
    command(pg, "resync_table", u)
    assert_same(mysql, pg, f"TABLE {u}", "SELECT * FROM u")
