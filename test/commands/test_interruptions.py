"""A command or a new worker meets a copy under way, a history, shards, or DDL."""

import pytest

from harness.process import wait_until
from harness.syncing import command, fill, stopped_on, table_options

pytestmark = pytest.mark.servers("any")

SLOW = {"copy_rate_limit": 20, "copy_workers": 1}


def assert_same(mysql, pg, local, source):
    pg.wait_for_sync()
    assert sorted(pg.query(local)) == sorted(mysql.query(source))


def subscribe_slowly(mysql, pg, options, table="t"):
    pg.subscribe(mysql, wait=False, options={**SLOW, **options})
    wait_until(lambda: pg.table_status().get(table, {}).get("rows_copied"))


def speed_up(pg):
    command(pg, "alter_subscription", options={"copy_rate_limit": None})


def test_a_new_key_is_skipped_during_a_copy(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT NOT NULL)")
    fill(mysql, "t", 500, "n, -n")
    subscribe_slowly(mysql, pg, {"on_ddl": "stop"})
    mysql.execute("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (v)")
    stopped_on(pg)
    pg.execute(f"ALTER TABLE {mysql.name}.t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v)")
    command(pg, "skip_transaction")
    speed_up(pg)
    assert_same(mysql, pg, f"TABLE {mysql.name}.t", "SELECT * FROM t")


@pytest.mark.parametrize("ddl", ["CREATE TABLE n SELECT 0 AS id", "RENAME TABLE t TO n"])
def test_an_error_shows_if_no_table_can_be_set_aside(mysql, pg, ddl):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.subscribe(mysql, options={"on_error": "set_aside"})
    pg.execute(f"CREATE TABLE {mysql.name}.n (id int CHECK (id > 0))")
    mysql.execute(ddl)
    assert f"{mysql.name}.n" in stopped_on(pg)


def test_a_shard_comes_back_to_a_renamed_column(mysql, pg):
    for n in 1, 2:
        mysql.run(f"CREATE TABLE s{n} (id INT PRIMARY KEY, a INT)",
                  f"INSERT INTO s{n} VALUES ({n}, {n})")
    pg.subscribe(mysql, options=table_options(
        mysql, **{"s*": {"target": "s", "origin_column": "shard"}}))
    mysql.execute("ALTER TABLE s1 CHANGE a b INT")
    pg.wait_for_sync()
    command(pg, "remove_tables", [f"{mysql.name}.s2"])
    command(pg, "add_tables", [f"{mysql.name}.s2"])
    mysql.execute("INSERT INTO s2 VALUES (3, 3)")
    assert_same(mysql, pg, f"SELECT id, b FROM {mysql.name}.s",
                "SELECT * FROM s1 UNION SELECT * FROM s2")


def test_a_table_is_gone_after_a_jump_before_its_exclusion_is_copied(mysql, pg):
    t = f"{mysql.name}.t"
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, secret TEXT)",
              "INSERT INTO t VALUES (1, 'hush')", "CREATE TABLE a (id INT)")
    pg.subscribe(mysql)
    command(pg, "pause_subscription")
    command(pg, "set_table_options", t, {"exclude_columns": ["secret"]})
    mysql.execute("DROP TABLE t")
    command(pg, "set_position", options={"startup_mode": "initial"})
    command(pg, "resume_subscription")
    assert_same(mysql, pg, f"TABLE {t}", "SELECT 1")


@pytest.mark.parametrize("key, sql", [
    ("PRIMARY KEY", "ALTER TABLE t CHANGE a c INT"),
    ("PRIMARY KEY", "RENAME TABLE t TO x, u TO t, x TO u"),
    ("", "INSERT INTO t VALUES (3, 30)")], ids=["column", "swap", "keyless"])
def test_moving_back_over_what_cannot_be_applied_twice(mysql, pg, key, sql):
    mysql.run(f"CREATE TABLE t (id INT {key}, a INT)", "CREATE TABLE u LIKE t",
              "INSERT INTO t VALUES (1, 10), (2, 20)")
    pg.subscribe(mysql)
    start = mysql.position()
    mysql.execute(sql)
    pg.wait_for_sync()
    command(pg, "set_position", *start)
    assert_same(mysql, pg, f"TABLE {mysql.name}.t", "SELECT * FROM t")


def test_soft_deletes_without_a_key_and_a_restart_during_the_first_copy(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT)")
    fill(mysql, "t", 500, "n")
    subscribe_slowly(mysql, pg, table_options(mysql, t={"mode": "soft_delete"}))
    speed_up(pg)
    assert_same(mysql, pg, f"SELECT id FROM {mysql.name}.t", "SELECT * FROM t")


@pytest.mark.parametrize("copying, by", [("t", "statement"), ("a", "statement"), ("a", "jump")])
def test_a_history_misses_a_delete_before_its_first_copy_ends(mysql, pg, copying, by):
    mysql.run(*(f"CREATE TABLE {name} (id INT PRIMARY KEY)" for name in "at"))
    fill(mysql, copying, 500, "n")
    subscribe_slowly(mysql, pg, table_options(mysql, t={"mode": "history"}), copying)
    mysql.execute("INSERT INTO t VALUES (0)")
    wait_until(lambda: pg.query(f"SELECT FROM {mysql.name}.t WHERE id = 0"))
    if by == "jump":
        command(pg, "pause_subscription")
        mysql.execute("DELETE FROM t WHERE id < 2")
        command(pg, "set_position", *mysql.position())
        command(pg, "resume_subscription")
    else:
        mysql.run("SET binlog_format = STATEMENT", "DELETE FROM t WHERE id < 2",
                  "CREATE TABLE later (id INT)")
        wait_until(lambda: "later" in pg.table_status())
    speed_up(pg)
    assert_same(mysql, pg, f"""
        SELECT id FROM (SELECT DISTINCT ON (id) * FROM {mysql.name}.t ORDER BY id, _id DESC) latest
        WHERE _op <> 'delete'""", "SELECT id FROM t")


@pytest.mark.parametrize("clause", ["CHANGE a c INT", "ADD c INT DEFAULT 7"])
def test_a_jump_over_a_new_column(mysql, pg, clause):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, a INT)", "INSERT INTO t VALUES (1, 10)")
    pg.subscribe(mysql)
    command(pg, "pause_subscription")
    mysql.execute(f"ALTER TABLE t {clause}")
    command(pg, "set_position", *mysql.position())
    mysql.execute("INSERT INTO t (id, c) VALUES (2, 20)")
    command(pg, "resume_subscription")
    assert_same(mysql, pg, f"SELECT id, c FROM {mysql.name}.t", "SELECT id, c FROM t")
