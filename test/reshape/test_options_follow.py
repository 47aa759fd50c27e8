"""Table options stay with their table through renames, LIKE, swaps and online schema changes."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.process import wait_until
from harness.syncing import command, stopped_on, table_options

pytestmark = pytest.mark.servers("any")

PRIVATE = {"exclude_columns": ["secret"], "filter": "v > 10"}
COLUMNS = "(id INT PRIMARY KEY, v INT, secret VARCHAR(20))"


@pytest.fixture(autouse=True)
def u(mysql):
    mysql.run(f"CREATE TABLE u {COLUMNS}",
              "INSERT INTO u VALUES (1, 10, 'hush'), (2, 20, 'hush'), (3, 30, 'hush')")
    return f"{mysql.name}.u"


def all_local_rows(pg):
    return str([pg.query(f"SELECT t::text FROM {table} t") for (table,) in pg.query(
        "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND oid >= 16384")])


def assert_private(mysql, pg, *tables, column="v"):
    """The tables have their source's rows that pass the filter, and no local table has a secret."""
    pg.wait_for_sync()
    for table in tables:
        assert pg.query(f"SELECT id, {column} FROM {mysql.name}.{table} ORDER BY id"
                        ) == mysql.query(
            f"SELECT id, {column} FROM {table} WHERE {column} > 10 ORDER BY id")
    assert "hush" not in all_local_rows(pg)


def stored_options(pg):
    return pg.scalar("SELECT options -> 'table_options' FROM mysql_cdc.subscriptions")


@pytest.mark.parametrize("statements, tables", [
    (["RENAME TABLE u TO users"], ["users"]),
    (["ALTER TABLE u ADD w INT, RENAME TO users"], ["users"]),
    (["CREATE TABLE users LIKE u", "INSERT INTO users SELECT * FROM u"], ["u", "users"]),
    (["RENAME TABLE u TO x", "RENAME TABLE x TO users", "DROP TABLE users",
      f"CREATE TABLE users {COLUMNS}"], ["users"]),
    (["CREATE DATABASE away", "RENAME TABLE u TO away.a", "RENAME TABLE away.a TO away.b",
      "RENAME TABLE away.b TO users"], ["users"]),
    ([f"CREATE TABLE users {COLUMNS}", "RENAME TABLE u TO x, users TO u, x TO users"],
     ["u", "users"]),
    ([f"CREATE TABLE x {COLUMNS}", "RENAME TABLE u TO users, x TO u"], ["u", "users"]),
], ids=["rename", "alter", "like", "reload", "out and in", "exchange", "replace"])
def test_exclusions_and_filters(mysql, pg, statements, tables):
    pg.subscribe(mysql, options=table_options(mysql, u=PRIVATE))
    mysql.run(*statements)
    assert_private(mysql, pg, *tables)
    command(pg, "resume_subscription")
    mysql.execute("INSERT INTO users (id, v, secret) VALUES (4, 4, 'hush'), (5, 50, 'hush')")
    assert_private(mysql, pg, *tables)


def test_a_swap_before_the_first_copy_leaves_the_modes(mysql, pg):
    mysql.execute("CREATE TABLE plain LIKE u")
    pg.execute("BEGIN")
    pg.subscribe(mysql, wait=False, options=table_options(mysql, u={"mode": "soft_delete"}))
    mysql.execute("RENAME TABLE u TO x, plain TO u, x TO plain")
    pg.execute("COMMIT")
    pg.wait_for_sync()
    mysql.execute("DELETE FROM plain")
    pg.wait_for_sync()
    assert pg.query(f"TABLE {mysql.name}.plain") == []


@pytest.mark.parametrize("mode", ["mirror", "history"])
def test_a_swap_brings_a_computed_column(mysql, pg, mode):
    mysql.execute("CREATE TABLE plain LIKE u")
    pg.subscribe(mysql, options=table_options(mysql, u={"transform": {"twice": "v * 2"}},
                                              plain={"mode": mode}))
    mysql.run("RENAME TABLE u TO x, plain TO u, x TO plain", "INSERT INTO plain VALUES (4, 4, '')")
    pg.wait_for_sync()
    assert sorted(pg.query(f"SELECT id, twice FROM {mysql.name}.plain")) == mysql.query(
        "SELECT id, v * 2 FROM plain ORDER BY id")


def test_verify_takes_the_options_that_a_table_inherits_meanwhile(mysql, pg):
    pg.subscribe(mysql, options=table_options(mysql, u=PRIVATE))
    with pg.connect() as blocker, ThreadPoolExecutor() as threads:
        blocker.execute(f"BEGIN; LOCK {mysql.name}.u")
        mysql.execute("RENAME TABLE u TO users")
        found = threads.submit(
            pg.query, "SELECT table_name, missing, different FROM mysql_cdc.verify('sub', true)")
        wait_until(lambda: blocker.query(
            "SELECT FROM pg_stat_clear_snapshot(), pg_stat_activity WHERE state = 'active'"
            " AND query LIKE 'SELECT table_name%' AND wait_event IS NOT NULL"))
        blocker.execute("COMMIT")
        assert found.result() == [("users", 0, 0)]
    assert_private(mysql, pg, "users")


@pytest.mark.parametrize("mode", ["mirror", "soft_delete", "history"])
@pytest.mark.parametrize("shadow, old, create", [
    ("_u_gho", "_u_del", "LIKE u"), ("__u_new", "_u_old", COLUMNS)], ids=["gh-ost", "pt"])
def test_the_helper_tables_of_an_online_schema_change(mysql, pg, mode, shadow, old, create):
    pg.subscribe(mysql, options=table_options(mysql, u={**PRIVATE, "mode": mode}))
    mysql.run(f"CREATE TABLE {shadow} {create}",
              f"ALTER TABLE {shadow} CHANGE secret pin VARCHAR(30), CHANGE v amount INT",
              f"INSERT INTO {shadow} SELECT * FROM u",
              f"CREATE TABLE {old} (id INT PRIMARY KEY)", f"DROP TABLE {old}")
    assert_private(mysql, pg, shadow, column="amount")
    mysql.execute(f"RENAME TABLE u TO {old}, {shadow} TO u")
    assert_private(mysql, pg, old)
    mysql.run(f"DROP TABLE {old}", "INSERT INTO u VALUES (4, 4, 'hush'), (5, 50, 'hush')")
    assert_private(mysql, pg)
    assert pg.query(f"SELECT DISTINCT id FROM {mysql.name}.u WHERE amount IS NOT NULL ORDER BY id"
                    ) == mysql.query("SELECT id FROM u WHERE amount > 10 ORDER BY id")
    assert list(stored_options(pg)) == [f"{mysql.name}.u"]
    assert pg.query("SELECT tablename FROM pg_tables WHERE schemaname = %s",
                    (mysql.name,)) == [("u",)]


def test_the_old_table_that_pt_online_schema_change_leaves(mysql, pg):
    subprocess.run(["pt-online-schema-change", "--execute", "--no-version-check", "--quiet",
                    "--recursion-method=none", "--no-drop-old-table", "--alter", "ADD w INT",
                    f"h={mysql.server.host},P={mysql.server.port},u=root,D={mysql.name},t=u"],
                   check=True)
    pg.subscribe(mysql, options=table_options(mysql, u=PRIVATE))
    assert_private(mysql, pg, "u", "_u_old")


@pytest.mark.parametrize("mode, deleted", [("soft_delete", "_deleted_at IS NOT NULL"),
                                           ("history", "_op IN ('delete', 'truncate')")])
def test_a_mode_and_a_target(mysql, pg, mode, deleted):
    pg.subscribe(mysql, options=table_options(mysql, u={"mode": mode, "target": "public.kept"}))
    mysql.run("DELETE FROM u WHERE id = 1", "RENAME TABLE u TO users",
              "DELETE FROM users WHERE id = 2")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id FROM kept WHERE {deleted} ORDER BY id") == [(1,), (2,)]

    # The user's entry has the first claim to the target.
    mysql.run(f"CREATE TABLE u {COLUMNS}", "INSERT INTO u VALUES (7, 7, '')", "DELETE FROM users")
    pg.wait_for_sync()
    assert pg.query("SELECT id FROM kept") == [(7,)]
    assert pg.query(f"SELECT id FROM {mysql.name}.users WHERE {deleted} ORDER BY id"
                    ) == [(1,), (2,), (3,)]


def test_renamed_columns(mysql, pg, u):
    pg.subscribe(mysql, options=table_options(mysql, **{"*": {
        "exclude_columns": ["secret"], "column_types": {"v": "numeric"},
        "filter": "u . \"v\"/* v */> 10 AND 'v' <> '' AND id<v"}}))
    mysql.run("ALTER TABLE u CHANGE secret pin VARCHAR(20), CHANGE v amount INT",
              "INSERT INTO u VALUES (4, 4, 'hush'), (5, 50, 'hush')")
    assert_private(mysql, pg, "u", column="amount")
    assert pg.table_status()["u"]["copies"] == 1
    command(pg, "resync_table", u)
    assert_private(mysql, pg, "u", column="amount")
    assert pg.scalar(f"SELECT DISTINCT pg_typeof(amount)::text FROM {u}") == "numeric"


@pytest.mark.parametrize("on_ddl", ["follow", "keep"])
def test_the_column_of_a_filter_is_replaced_and_dropped(mysql, pg, u, on_ddl):
    pg.subscribe(mysql, options={"on_ddl": on_ddl, **table_options(mysql, u=PRIVATE)})
    mysql.execute("ALTER TABLE u DROP v, ADD v INT DEFAULT 11")
    assert_private(mysql, pg, "u")
    mysql.run("ALTER TABLE u DROP v", "INSERT INTO u VALUES (4, 'hush')")
    assert f'filter of table {u} reads column "v"' in stopped_on(pg)
    command(pg, "alter_subscription", options=table_options(mysql, u={"filter": None}))
    assert_private(mysql, pg)
    assert pg.query(f"SELECT id FROM {u} ORDER BY id") == mysql.query("SELECT id FROM u")


def test_a_rename_of_an_excluded_column_that_was_not_seen(mysql, pg, u):
    pg.subscribe([u], options=table_options(mysql, u=PRIVATE))
    mysql.run("CREATE TABLE x (id INT PRIMARY KEY, v INT, pin TEXT)",
              "INSERT INTO x SELECT * FROM u", "RENAME TABLE u TO old, x TO u")
    assert '"secret" may have been renamed to "pin"' in stopped_on(pg)
    command(pg, "alter_subscription", options=table_options(mysql, u={"exclude_columns": ["pin"]}))
    assert_private(mysql, pg, "u")


def test_a_rename_of_a_table_that_was_jumped_over(mysql, pg):
    pg.subscribe(mysql, options=table_options(mysql, u=PRIVATE))
    command(pg, "pause_subscription")
    mysql.execute("RENAME TABLE u TO users")
    command(pg, "set_position", options={"startup_mode": "initial"})
    command(pg, "resume_subscription")
    assert "may have been renamed to" in stopped_on(pg)
    command(pg, "alter_subscription", options=table_options(mysql, users=PRIVATE))
    assert_private(mysql, pg, "users")


def test_options_are_merged_by_pattern(mysql, pg, u):
    mysql.execute("CREATE TABLE other (id INT PRIMARY KEY)")
    pg.subscribe(mysql, options=table_options(mysql, u=PRIVATE))
    command(pg, "alter_subscription", options=table_options(mysql, other={"filter": "id > 0"}))
    command(pg, "alter_subscription", options={"table_options": {
        f" `{mysql.name}`.u": {"column_types": {"v": "bigint"}}}})
    assert_private(mysql, pg, "u")
    command(pg, "alter_subscription", options=table_options(
        mysql, other=None, u={"filter": None, "column_types": None}))
    assert stored_options(pg) == {u: {"exclude_columns": ["secret"]}}
    assert_private(mysql, pg)
    assert pg.query(f"TABLE {u} ORDER BY id") == mysql.query("SELECT id, v FROM u")


@pytest.mark.parametrize("tables, options", [
    (["*"], {"U*": PRIVATE}), (["*"], {"U": PRIVATE}), (["U*"], {}), (["*", "!U"], {})])
def test_a_pattern_in_the_wrong_letter_case(mysql, pg, tables, options):
    patterns = [f"{'!' * name.count('!')}{mysql.name}.{name.strip('!')}" for name in tables]
    assert "letter case" in pg.error(
        "SELECT mysql_cdc.create_subscription('sub', 'source', %s, options => %s)",
        (patterns, json.dumps(table_options(mysql, **options)))).diag.message_primary


@pytest.mark.parametrize("shape", [{"mode": "history"}, {"mode": "soft_delete"},
                                   {"target": "public.merged", "origin_column": "shard"}],
                         ids=["history", "soft_delete", "shard"])
def test_a_column_that_is_excluded_later_leaves_nothing(mysql, pg, shape):
    mysql.run("CREATE TABLE u2 LIKE u", "INSERT INTO u2 VALUES (1, 1, 'open')")
    pg.subscribe(mysql, options=table_options(mysql, **{"u*": shape}))
    mysql.run("DELETE FROM u WHERE id = 1", "SET sql_mode = ''",
              "ALTER TABLE u MODIFY secret VARBINARY(4)" if "mode" in shape else "DO 0")
    pg.wait_for_sync()
    command(pg, "alter_subscription",
            options=table_options(mysql, u={"exclude_columns": ["secret"]}))
    assert_private(mysql, pg)
    assert "open" in all_local_rows(pg)


@pytest.mark.parametrize("mode, on_ddl, statements, column", [
    ("soft_delete", "follow", ["ALTER TABLE u DROP PRIMARY KEY, ADD PRIMARY KEY (v)"], "secret"),
    ("soft_delete", "follow", ["ALTER TABLE u MODIFY secret VARBINARY(4)",
                               "ALTER TABLE u CHANGE secret token VARBINARY(4)"], "token"),
    ("history", "follow", ["DROP TABLE u"], "secret"),
    ("history", "follow", ["DROP TABLE u", "RENAME TABLE other TO u"], "secret"),
    ("mirror", "keep", ["DROP TABLE u", "CREATE TABLE u LIKE other"], "secret"),
], ids=["deleted rows", "renamed column", "dropped table", "displaced table", "kept table"])
def test_a_later_exclusion_reaches_what_was_kept(mysql, pg, mode, on_ddl, statements, column):
    mysql.execute("CREATE TABLE other LIKE u")
    pg.subscribe(mysql, options={"on_ddl": on_ddl, **table_options(mysql, u={"mode": mode})})
    for statement in ("DELETE FROM u WHERE id = 1", *statements):
        mysql.execute(statement)
        pg.wait_for_sync()
    command(pg, "alter_subscription",
            options=table_options(mysql, **{"*": {"exclude_columns": [column]}}))
    assert_private(mysql, pg)
    assert "(2,20" in all_local_rows(pg)


@pytest.mark.parametrize("mode", ["soft_delete", "history"])
@pytest.mark.parametrize("statement", ["DROP TABLE u", "RENAME TABLE u TO outside", None])
def test_a_table_goes_before_the_copy_that_an_exclusion_orders(mysql, pg, u, mode, statement):
    pg.subscribe([u, f"{mysql.name}.x*"], options=table_options(mysql, u={"mode": mode}))
    command(pg, "pause_subscription")
    command(pg, "alter_subscription",
            options=table_options(mysql, u={"exclude_columns": ["secret"]}))
    if statement:
        mysql.execute(statement)
    else:
        command(pg, "remove_tables", [u])
    command(pg, "resume_subscription")
    assert_private(mysql, pg)
    assert "(2,20" in all_local_rows(pg)


def test_a_soft_deleted_row_gets_no_values_from_outside_the_filter(mysql, pg):
    pg.subscribe(mysql, options=table_options(mysql, u={"mode": "soft_delete", "filter": "v > 10"}))
    mysql.run("BEGIN", "UPDATE u SET v = 21 WHERE id = 2", "UPDATE u SET v = 1 WHERE id = 2",
              "UPDATE u SET v = 2 WHERE id = 2", "UPDATE u SET id = 4, v = 3 WHERE id = 3",
              "INSERT INTO u VALUES (5, 50, '')", "UPDATE u SET v = 5 WHERE id = 5", "COMMIT")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id, v, _deleted_at IS NOT NULL FROM {mysql.name}.u ORDER BY id") == [
        (2, 21, True), (3, 30, True), (5, 50, True)]


def test_a_partition_takes_its_options_to_the_table_that_it_is_exchanged_with(mysql, pg):
    mysql.run(f"CREATE TABLE archive {COLUMNS}", "ALTER TABLE u PARTITION BY RANGE (id)"
              " (PARTITION old VALUES LESS THAN (3), PARTITION new VALUES LESS THAN MAXVALUE)")
    pg.subscribe(mysql, options=table_options(mysql, u=PRIVATE))
    mysql.execute("ALTER TABLE u EXCHANGE PARTITION old WITH TABLE archive")
    assert_private(mysql, pg, "u", "archive")


@pytest.mark.parametrize("clause, columns", [("CHANGE v w INT", "id, w"), ("DROP v", "id")])
def test_an_excluded_column_takes_the_name_of_a_stored_one(mysql, pg, u, clause, columns):
    pg.subscribe(mysql, options=table_options(mysql, u={"exclude_columns": ["secret"]}))
    mysql.execute(f"ALTER TABLE u {clause}, CHANGE secret v VARCHAR(20)")
    pg.wait_for_sync()
    assert pg.query(f"TABLE {u} ORDER BY id") == mysql.query(f"SELECT {columns} FROM u ORDER BY id")


def test_a_swap_that_changes_the_key_soft_deletes_no_live_row(mysql, pg, u):
    pg.subscribe([u], options=table_options(mysql, u={"mode": "soft_delete"}))
    mysql.run("CREATE TABLE n (id INT, v INT PRIMARY KEY, secret VARCHAR(20))",
              "INSERT INTO n SELECT * FROM u WHERE id > 1", "RENAME TABLE u TO o, n TO u")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id, _deleted_at FROM {u} ORDER BY id") == [(2, None), (3, None)]
    assert pg.query(f"SELECT id FROM {u}_dropped") == [(1,)]


@pytest.mark.parametrize("build_indexes", [False, True])
def test_a_new_key_while_the_old_one_is_rewritten(mysql, pg, build_indexes):
    mysql.run("CREATE TABLE w (id INT NOT NULL UNIQUE, at TIME(6) PRIMARY KEY)",
              "INSERT INTO w VALUES (1, '00:00:01.25'), (2, '00:00:02')")
    pg.subscribe(mysql, options={"build_indexes": build_indexes,
                                 **table_options(mysql, w={"mode": "soft_delete"})})
    mysql.execute("ALTER TABLE w DROP PRIMARY KEY, MODIFY at TIME")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id, at FROM {mysql.name}.w WHERE _deleted_at IS NULL ORDER BY id"
                    ) == mysql.query("SELECT id, at FROM w ORDER BY id")


def test_a_renamed_shard_is_not_kept_twice(mysql, pg):
    pg.subscribe(mysql, options={"on_ddl": "keep", **table_options(mysql, **{"u*": {
        "target": "public.merged", "origin_column": "shard"}})})
    mysql.execute("RENAME TABLE u TO u2")
    pg.wait_for_sync()
    assert pg.query("SELECT split_part(shard, '.', 3), id FROM merged ORDER BY id") == [
        ("u2", key) for (key,) in mysql.query("SELECT id FROM u2 ORDER BY id")]


def test_the_history_of_a_shard_ends_under_its_old_name(mysql, pg):
    pg.subscribe(mysql, options=table_options(mysql, **{"u*": {
        "mode": "history", "target": "public.merged", "origin_column": "shard"}}))
    mysql.execute("RENAME TABLE u TO u2")
    pg.wait_for_sync()
    assert pg.query("SELECT split_part(shard, '.', 3), array_agg(_op ORDER BY _id) FROM merged"
                    " GROUP BY 1 ORDER BY 1") == [
        ("u", ["copy"] * 3 + ["truncate"]), ("u2", ["copy"] * 3)]


@pytest.mark.parametrize("column, value, local, expected", [
    ("VARCHAR(9)", r"'C:\\101'", "bytea", r"\x433a5c313031"), ("INT", "1", "boolean", "true"),
    ("BINARY(16)", "UNHEX(REPEAT('00', 16))", "uuid", "00000000-0000-0000-0000-000000000000"),
    ("DECIMAL(2, 1)", "2.5", "integer", None)])
def test_a_swap_converts_as_the_stream_does(mysql, pg, column, value, local, expected):
    mysql.run(f"CREATE TABLE t (id INT PRIMARY KEY, v {column})", "CREATE TABLE x LIKE t",
              f"INSERT INTO x VALUES (1, {value})")
    pg.execute(f"CREATE TABLE t (id int PRIMARY KEY, v {local})")
    pg.subscribe(mysql, target_schema="public")
    mysql.execute("RENAME TABLE t TO old, x TO t")
    if expected is None:
        assert '"v"' in stopped_on(pg) and pg.query("TABLE t") == []
    else:
        pg.wait_for_sync()
        assert pg.query("SELECT v::text FROM t") == [(expected,)]


def test_a_swap_runs_no_cast_with_the_rights_of_the_subscription(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "CREATE TABLE x LIKE t",
              "INSERT INTO x VALUES (1, 1)")
    owner = f"owner_{pg.name}"
    pg.execute(f"""
        CREATE ROLE {owner}; GRANT CREATE ON SCHEMA public TO {owner}; SET ROLE {owner};
        CREATE TYPE who AS ENUM ('1');
        CREATE FUNCTION whose(who) RETURNS text RETURN current_user::text;
        CREATE CAST (who AS text) WITH FUNCTION whose(who);
        CREATE TABLE x (id int PRIMARY KEY, v who); RESET ROLE;
        CREATE TABLE t (id int PRIMARY KEY, v text)""")
    pg.subscribe(mysql, target_schema="public")
    mysql.execute("RENAME TABLE t TO old, x TO t")
    pg.wait_for_sync()
    assert pg.query("SELECT v FROM t") == [("1",)]
