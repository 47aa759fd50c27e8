"""A table that the source drops and creates again keeps what is built on its target."""

import pytest

from harness import oracle
from harness.syncing import assert_in_sync, stopped_on, table_options

pytestmark = pytest.mark.servers("any")

NEW = "(k INT PRIMARY KEY, id INT, v BIGINT, flag TINYINT)"
ROWS = "VALUES (1, 1, 5, 0), (2, 1, 30000000000, 1)"

SCRIPTS = {
    "drop and create": ["DROP TABLE t", f"CREATE TABLE t {NEW}", f"INSERT INTO t {ROWS}"],
    "drop the database": ["DROP DATABASE {}", "CREATE DATABASE {}", "USE {}",
                          f"CREATE TABLE t {NEW}", f"INSERT INTO t {ROWS}"],
    "drop and rename": [f"CREATE TABLE u {NEW}", f"INSERT INTO u {ROWS}", "DROP TABLE t",
                        "RENAME TABLE u TO t"],
    "swap": [f"CREATE TABLE _t_new {NEW}", f"INSERT INTO _t_new {ROWS}",
             "RENAME TABLE t TO _t_old, _t_new TO t", "DROP TABLE _t_old"],
    "swap in two steps": [f"CREATE TABLE _t_gho {NEW}", f"INSERT INTO _t_gho {ROWS}",
                          "RENAME TABLE t TO _t_del", "RENAME TABLE _t_gho TO t",
                          "DROP TABLE _t_del"]}


@pytest.fixture
def t(mysql):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT, flag TINYINT, gone INT NOT NULL)",
              "INSERT INTO t VALUES (1, 1, 1, 1)")
    return f"{mysql.name}.t"


def build_on(pg, t):
    pg.execute(f"""
        ALTER TABLE {t} ALTER flag TYPE boolean USING flag = 1, ENABLE ROW LEVEL SECURITY;
        CREATE POLICY large ON {t} USING (v > 10);
        CREATE VIEW report WITH (security_invoker) AS SELECT v, flag FROM {t};
        GRANT SELECT ON report, {t} TO pg_monitor""")


def report(pg):
    return pg.query("SET LOCAL ROLE pg_monitor; TABLE report")


def local_tables(mysql, pg):
    return pg.scalar("SELECT array_agg(tablename::text ORDER BY tablename) FROM pg_tables"
                     " WHERE schemaname = %s", (mysql.name,))


@pytest.mark.parametrize("script, pattern", [
    *((script, "*") for script in SCRIPTS), ("drop and rename", "t")])
def test_an_upgrade_script(mysql, pg, t, script, pattern):
    pg.subscribe([f"{mysql.name}.{pattern}"])
    build_on(pg, t)
    mysql.run(*(statement.format(mysql.name) for statement in SCRIPTS[script]))
    pg.wait_for_sync()
    assert report(pg) == list(mysql.query("SELECT v, flag FROM t WHERE v > 10"))
    assert pg.query(f"SELECT k, id, v, flag::int FROM {t} ORDER BY 1") == mysql.query(
        "SELECT * FROM t ORDER BY 1")
    assert oracle.local_types(pg, t)["flag"] == "boolean"
    assert local_tables(mysql, pg) == ["t"]


@pytest.mark.parametrize("script", ["drop and create", "drop and rename"])
def test_under_the_policy_keep_only_the_rows_move_aside(mysql, pg, t, script):
    pg.subscribe(mysql, options={"on_ddl": "keep"})
    build_on(pg, t)
    pg.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO pg_monitor")
    mysql.run(*SCRIPTS[script])
    pg.wait_for_sync()
    assert report(pg) == list(mysql.query("SELECT v, flag FROM t WHERE v > 10"))
    assert pg.query(f"TABLE {t}_dropped") == [(1, 1, True, 1)]
    assert not pg.scalar(f"SELECT has_table_privilege('pg_monitor', '{t}_dropped', 'SELECT')")


def test_a_table_that_stays_away(mysql, pg, t):
    """Only what is built on is kept, also through a dump; default privileges do not count."""
    pg.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO pg_monitor")
    mysql.run("CREATE TABLE bare (id INT PRIMARY KEY)", "CREATE TABLE closed LIKE bare")
    pg.subscribe(mysql)
    pg.execute(f"CREATE VIEW report AS SELECT v FROM {t};"
               f"REVOKE ALL ON {mysql.name}.closed FROM pg_monitor")
    mysql.execute("DROP TABLE t, bare, closed")
    pg.wait_for_sync()
    assert local_tables(mysql, pg) == ["closed_dropped", "t_dropped"]
    assert pg.query("TABLE report") == [] and f"dropped table {t}," in pg.status()["warning"]

    with pg.server.restore(pg.server.dump(pg.name), f"{pg.name}_again") as again:
        try:
            again.execute("SELECT mysql_cdc.resume_subscription('sub')")
            mysql.run(*SCRIPTS["drop and create"][1:], "CREATE TABLE closed (id INT)")
            assert_in_sync(mysql, again)
            assert again.query("TABLE report ORDER BY 1") == mysql.query("SELECT v FROM t")
            assert again.status()["warning"] is None
            assert not again.scalar(
                f"SELECT has_table_privilege('pg_monitor', '{mysql.name}.closed', 'SELECT')")
        finally:
            pg.server.drop_database(again.name)


def test_old_grants_do_not_open_a_secret_under_a_new_name(mysql, pg, t):
    pg.subscribe(mysql, options=table_options(mysql, t={"exclude_columns": ["gone"]}))
    build_on(pg, t)
    mysql.run(*SCRIPTS["drop and create"])
    assert '"gone" may have been renamed to "k"' in stopped_on(pg)
