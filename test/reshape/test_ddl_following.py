"""How subscriptions follow DDL, beyond the conformance cases."""

import subprocess

import pytest

from harness import oracle
from harness.process import wait_until
from harness.syncing import assert_in_sync, command, fill, stopped_on, writing

one_server = pytest.mark.servers("any")


@pytest.fixture
def t(mysql):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT, s VARCHAR(10))")
    fill(mysql, "t", 500, "n, n, 'old'")
    return f"{mysql.name}.t"


def dress(pg, t):
    """Gives the target a view, a grant and an index, and returns a check that it has them."""
    pg.execute(f"CREATE VIEW totals AS SELECT count(*), sum(v) FROM {t};"
               f"GRANT SELECT ON {t} TO pg_monitor; CREATE INDEX extra ON {t} (v)")
    state = (f"SELECT oid, relacl, (SELECT indrelid FROM pg_index WHERE indexrelid ="
             f" '{t.split('.')[0]}.extra'::regclass) FROM pg_class WHERE oid = '{t}'::regclass")
    before = pg.query(state)
    return lambda mysql: (pg.query(state) == before and pg.query("TABLE totals")
                          == mysql.query("SELECT COUNT(*), SUM(v) FROM t"))


def update(session, chance):
    session.execute(f"UPDATE t SET v = v + 1 WHERE id = {chance.randrange(1, 501)}")


@pytest.mark.servers("5.7", "mariadb")
@pytest.mark.parametrize("pattern", ["*", "t"])
def test_pt_online_schema_change(mysql, pg, t, pattern):
    pg.subscribe([f"{mysql.name}.{pattern}"])
    is_dressed = dress(pg, t)
    with writing(mysql, update, writers=1, pause=0.01):
        subprocess.run(["pt-online-schema-change", "--execute", "--no-version-check", "--quiet",
                        "--recursion-method=none", "--alter", "ADD w INT DEFAULT 5, DROP s",
                        f"h={mysql.server.host},P={mysql.server.port},u=root,D={mysql.name},t=t"],
                       check=True)
    assert_in_sync(mysql, pg, copies=1 if pattern == "*" else 2)
    assert is_dressed(mysql) and list(pg.table_status()) == ["t"]
    assert pg.query("SELECT tablename FROM pg_tables WHERE schemaname = %s",
                    (mysql.name,)) == [("t",)]


@one_server
@pytest.mark.parametrize("pattern", ["*", "t"])
def test_the_statements_of_gh_ost(mysql, pg, t, pattern):
    pg.subscribe([f"{mysql.name}.{pattern}"])
    is_dressed = dress(pg, t)
    mysql.run("create /* gh-ost */ table _t_ghc (id bigint unsigned auto_increment primary key,"
              " hint varchar(64) charset ascii not null unique, value varchar(4096) charset ascii)",
              "create /* gh-ost */ table _t_gho like t",
              "alter /* gh-ost */ table _t_gho modify s varchar(20), add w int default 5",
              "insert /* gh-ost */ into _t_ghc (hint) values ('heartbeat')",
              "insert /* gh-ost */ ignore into _t_gho (id, v, s) (select id, v, s from t)",
              "update t set v = 0 where id = 1",
              "update /* gh-ost */ _t_gho set v = 0 where id = 1",
              "create /* gh-ost */ table _t_del (id int auto_increment primary key)",
              "lock /* gh-ost */ tables t write, _t_del write",
              "drop /* gh-ost */ table if exists _t_del", "unlock /* gh-ost */ tables",
              "rename /* gh-ost */ table t to _t_del, _t_gho to t",
              "insert into t values (501, 1, 'longer than ten', 1)",
              "drop /* gh-ost */ table if exists _t_ghc, _t_del")
    assert_in_sync(mysql, pg, copies=1 if pattern == "*" else 2)
    assert is_dressed(mysql)


@one_server
def test_a_renamed_table_takes_its_target_along(mysql, pg, t):
    mysql.execute("CREATE DATABASE elsewhere")
    pg.subscribe([f"{mysql.name}.*", "elsewhere.*"])
    target = pg.scalar(f"SELECT '{t}'::regclass::oid")
    mysql.run("RENAME TABLE t TO u", "ALTER TABLE u ADD w INT, RENAME TO elsewhere.w",
              "DELETE FROM elsewhere.w WHERE id > 2")
    pg.wait_for_sync()
    assert pg.scalar("SELECT 'elsewhere.w'::regclass::oid") == target
    assert pg.query("TABLE elsewhere.w ORDER BY id") == mysql.query("SELECT * FROM elsewhere.w")
    assert {name: status["copies"] for name, status in pg.table_status().items()} == {"w": 1}


@one_server
def test_wider_bits_keep_their_number(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, b BIT(3))", "INSERT INTO t VALUES (1, b'101')")
    pg.subscribe(mysql)
    mysql.execute("ALTER TABLE t MODIFY b BIT(64)")
    assert_in_sync(mysql, pg)


@one_server
def test_tables_renamed_in_and_out(mysql, pg, t):
    mysql.run("CREATE DATABASE elsewhere", "CREATE TABLE elsewhere.u SELECT * FROM t")
    pg.subscribe(mysql)
    mysql.run("RENAME TABLE elsewhere.u TO u, t TO elsewhere.t", "DELETE FROM u WHERE id = 1")
    assert_in_sync(mysql, pg)
    assert list(pg.table_status()) == ["u"]
    assert pg.scalar("SELECT count(*) FROM elsewhere.t") == 500


@one_server
def test_readers_see_the_old_rows_until_a_new_copy_is_whole(mysql, pg, t):
    mysql.execute("CREATE TABLE other (id INT PRIMARY KEY)")
    pg.subscribe(mysql)
    mysql.run("SET sql_log_bin = 0", "UPDATE t SET s = 'new'", "ALTER TABLE t ADD w INT DEFAULT 1",
              "SET sql_log_bin = 1")
    command(pg, "alter_subscription", options={"copy_rate_limit": 100})
    command(pg, "resync_table", t)
    wait_until(lambda: pg.table_status()["t"]["rows_copied"] > 0)
    mysql.run("INSERT INTO other VALUES (1)", "DELETE FROM t WHERE id IN (1, 500)")
    wait_until(lambda: pg.query(f"TABLE {mysql.name}.other"))
    assert pg.table_status()["t"]["state"] == "recopying"
    assert pg.query(f"SELECT s, count(*) FROM {t} GROUP BY s") == [("old", 500)]

    command(pg, "alter_subscription", options={"copy_rate_limit": None})
    assert_in_sync(mysql, pg, copies=2)
    assert not pg.query("SELECT FROM pg_tables WHERE tablename LIKE 'staging%'")


@one_server
def test_an_exchanged_partition_copies_both_tables(mysql, pg):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY) PARTITION BY RANGE (id)"
              " (PARTITION a VALUES LESS THAN (10), PARTITION b VALUES LESS THAN MAXVALUE)",
              "CREATE TABLE q (id INT PRIMARY KEY)", "CREATE TABLE r (id INT PRIMARY KEY)",
              "INSERT INTO p VALUES (1), (11)", "INSERT INTO q VALUES (2)")
    pg.subscribe(mysql)
    mysql.execute("ALTER TABLE p EXCHANGE PARTITION a WITH TABLE q")
    assert_in_sync(mysql, pg, copies=2)
    assert pg.table_status()["r"]["copies"] == 1


@one_server
def test_policy_keep(mysql, pg, t):
    mysql.execute("ALTER TABLE t MODIFY v INT NOT NULL")
    pg.subscribe(mysql, options={"on_ddl": "keep"})
    mysql.run("ALTER TABLE t DROP v", "INSERT INTO t VALUES (0, 'new')")
    pg.wait_for_sync()
    assert pg.query(f"TABLE {t} ORDER BY id LIMIT 2") == [(0, None, "new"), (1, 1, "old")]

    mysql.run("ALTER TABLE t ADD v CHAR(1) DEFAULT 'x'", "DROP TABLE t")
    pg.wait_for_sync()
    assert pg.query(f"SELECT v, v_dropped FROM {t} WHERE id = 1") == [("x", 1)]

    mysql.run("CREATE TABLE t (k INT)", "INSERT INTO t VALUES (1)")
    assert_in_sync(mysql, pg)
    assert pg.scalar(f"SELECT count(*) FROM {t}_dropped") == 501


@one_server
def test_policy_stop(mysql, pg, t):
    pg.subscribe(mysql, options={"on_ddl": "stop"})
    mysql.run("CREATE INDEX i ON t (v)", "ALTER TABLE t ADD w INT", "UPDATE t SET w = 1")
    assert "ALTER TABLE t ADD w INT" in stopped_on(pg)
    pg.execute(f"ALTER TABLE {t} ADD w int")
    command(pg, "skip_transaction")
    assert_in_sync(mysql, pg)

    mysql.execute("ALTER TABLE t DROP w")
    assert "ALTER TABLE t DROP w" in stopped_on(pg)
    command(pg, "alter_subscription", options={"on_ddl": "follow"})
    assert_in_sync(mysql, pg)


@one_server
def test_an_alter_that_was_kept_out_of_the_log_is_noticed(mysql, pg, t):
    pg.subscribe(mysql)
    mysql.run("SET sql_log_bin = 0", "ALTER TABLE t ADD w INT DEFAULT 1", "SET sql_log_bin = 1",
              "DELETE FROM t WHERE id = 1")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


@one_server
def test_the_history_is_stored_and_pruned(mysql, pg, t):
    def history():
        return pg.query("SELECT file, pos, ddl, jsonb_array_length(definition -> 'columns')"
                        " FROM mysql_cdc.schema_history ORDER BY version")

    pg.subscribe(mysql)
    position = mysql.position()
    mysql.execute("ALTER TABLE t ADD w INT")
    pg.wait_for_sync()
    first, second = history()
    assert first[2:] == (None, 3) and second == (*position, "ALTER TABLE t ADD w INT", 4)

    mysql.rotate()
    pg.wait_for_sync()
    mysql.purge(mysql.position().file)
    mysql.rotate()
    wait_until(lambda: history() == [second])


@pytest.mark.servers("any")
def test_a_key_becomes_a_type_that_it_has_no_cast_to(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (22)")
    pg.subscribe(mysql)
    mysql.execute("ALTER TABLE t MODIFY id BINARY(16)")
    assert_in_sync(mysql, pg, copies=2)


@pytest.mark.servers("any")
def test_an_alter_right_after_one_that_was_skipped(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    pg.subscribe(mysql)
    command(pg, "pause_subscription")
    mysql.execute("ALTER TABLE t ADD s TEXT, ADD n INT")
    command(pg, "set_position", *mysql.position())
    mysql.execute("ALTER TABLE t ADD w INT DEFAULT 7")
    command(pg, "resume_subscription")
    assert_in_sync(mysql, pg)


@pytest.mark.servers("any")
def test_a_name_that_was_renamed_to_before(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.subscribe([f"{mysql.name}.t"])
    for day in 1, 2:
        mysql.run(f"INSERT INTO t VALUES ({day})", "DROP TABLE IF EXISTS yesterday",
                  "RENAME TABLE t TO yesterday", "CREATE TABLE t LIKE yesterday")
        pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)
    assert pg.query(f"TABLE {mysql.name}.yesterday_dropped") == [(1,)]


@one_server
def test_rows_that_a_copy_will_bring_need_no_definition(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)",
              "CREATE TABLE other (id INT PRIMARY KEY, a INT, b INT)")
    mysql.purge()
    pg.subscribe([f"{mysql.name}.t"])
    command(pg, "pause_subscription")
    mysql.run("DROP TABLE t", "RENAME TABLE other TO t", "INSERT INTO t VALUES (1, 2, 3)",
              "DROP TABLE t", "CREATE TABLE t (c TEXT)", "INSERT INTO t VALUES ('new')")
    command(pg, "resume_subscription")
    assert_in_sync(mysql, pg)


@one_server
def test_tables_that_only_their_rows_tell_of(mysql, pg):
    """One was created without a trace, and the account may not see the other."""
    mysql.run("SET sql_log_bin = 0", "CREATE TABLE t (id INT)",
              "CREATE USER IF NOT EXISTS narrow IDENTIFIED BY 'x'",
              "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO narrow",
              f"GRANT SELECT ON {mysql.name}.* TO narrow",
              "CREATE DATABASE hidden", "CREATE TABLE hidden.t (id INT)")
    pg.execute("ALTER USER MAPPING FOR CURRENT_USER SERVER source"
               " OPTIONS (SET username 'narrow', SET password 'x')")
    pg.subscribe(["*.*"])
    mysql.run("CREATE TABLE u (id INT)", "SET sql_log_bin = 1", "INSERT INTO u VALUES (1)")
    assert_in_sync(mysql, pg)
    mysql.execute("INSERT INTO hidden.t VALUES (1)")
    assert pg.wait_for_state("error")["sqlstate"] == "42501"
