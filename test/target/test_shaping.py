"""The options that shape a subscription's tables, and merge shards."""

import json

import pytest

from harness import oracle
from harness.process import wait_until
from harness.syncing import command, fill, stopped_on, table_options

pytestmark = pytest.mark.servers("any")


@pytest.fixture
def t(mysql):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT, secret VARCHAR(20))",
              "INSERT INTO t VALUES (1, 10, 'hush-1'), (2, 20, 'hush-2'), (3, 30, 'hush-3')")
    return f"{mysql.name}.t"


def synced_rows(pg, query):
    pg.wait_for_sync()
    return pg.query(query)


def test_target_excluded_columns_and_types(mysql, pg, t):
    pg.subscribe(mysql, options=table_options(mysql, t={
        "target": 'archive."Old T"', "exclude_columns": ["SECRET"], "column_types": {"v": "text"}}))
    mysql.run("INSERT INTO t VALUES (4, 40, 'hush-4')", "ALTER TABLE t MODIFY v BIGINT, ADD w INT")
    command(pg, "resync_table", t)
    assert synced_rows(pg, 'TABLE archive."Old T" ORDER BY 1') == mysql.query(
        "SELECT id, CONCAT(v), w FROM t")

    pg.execute("CHECKPOINT")
    folder = pg.server.data / "base" / str(pg.scalar(
        "SELECT oid FROM pg_database WHERE datname = current_database()"))
    assert not [file for file in folder.iterdir() if b"hush-" in file.read_bytes()]


def test_a_column_can_be_excluded_and_let_in_later(mysql, pg, t):
    pg.subscribe(mysql)
    command(pg, "alter_subscription", options=table_options(mysql, t={"exclude_columns": ["v"]}))
    assert synced_rows(pg, f"TABLE {t} ORDER BY 1") == mysql.query("SELECT id, secret FROM t")
    command(pg, "alter_subscription", options={"table_options": None})
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


@pytest.mark.parametrize("options, message", [
    ({"exclude_columns": ["secrte"]}, '"secrte"'), ({"exclude_columns": ["id"]}, "part of the key"),
    ({"column_types": {"v": "int); DROP TABLE x; --"}}, "syntax error"),
    ({"column_types": {"v": "nosuch"}}, '"nosuch"'), ({"mode": "soft"}, "soft_delete"),
    ({"filter": "true FROM pg_authid"}, "one condition"), ({"filter": "v > 0) OR (true"}, "syntax"),
    ({"filtre": "true"}, '"filter"'), ({"target": "pg_catalog.t"}, "cannot hold")])
def test_bad_table_options_are_refused_at_once(mysql, pg, t, options, message):
    assert message in pg.error(
        "SELECT mysql_cdc.create_subscription('sub', 'source', %s, options => %s)",
        ([t], json.dumps(table_options(mysql, t=options)))).pgerror


@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
@pytest.mark.parametrize("key", ["", "ALTER TABLE t DROP PRIMARY KEY"])
def test_rows_move_in_and_out_of_a_filter(mysql, pg, t, image, key):
    mysql.run(*filter(None, [key]))
    pg.subscribe(mysql, options=table_options(mysql, t={"filter": "v >= 20"}))
    mysql.run(f"SET binlog_row_image = {image}", "UPDATE t SET secret = 'x'",
              "UPDATE t SET v = 0 WHERE id = 2", "INSERT INTO t VALUES (4, 4, ''), (5, 50, '')",
              "DELETE FROM t WHERE id = 4", "UPDATE t SET v = 99 WHERE id = 1")
    assert synced_rows(pg, f"TABLE {t} ORDER BY 1") == mysql.query(
        "SELECT * FROM t WHERE v >= 20 ORDER BY 1")
    status = pg.table_status()["t"]
    assert status["conflicts"] == 0 and (status["copies"] == 1 or image == "MINIMAL")


def test_a_filter_must_be_immutable(mysql, pg, t):
    pg.subscribe(mysql, wait=False, options=table_options(mysql, t={"filter": "v > random()"}))
    assert "IMMUTABLE" in stopped_on(pg)


@pytest.mark.parametrize("keyed", [True, False])
def test_soft_deletes(mysql, pg, t, keyed):
    state = f"SELECT id, v, _deleted_at IS NOT NULL FROM {t} ORDER BY 1, 2"
    mysql.run(*([] if keyed else ["ALTER TABLE t DROP PRIMARY KEY"]))
    pg.subscribe(mysql, options=table_options(mysql, t={"mode": "soft_delete"}))
    mysql.run("DELETE FROM t WHERE id < 3", "INSERT INTO t VALUES (2, 21, '')")
    old = [] if keyed else [(2, 20, True)]
    assert synced_rows(pg, state) == [(1, 10, True), *old, (2, 21, False), (3, 30, False)]

    mysql.execute("TRUNCATE t")
    assert synced_rows(pg, state) == [(1, 10, True), *old, (2, 21, True), (3, 30, True)]
    assert pg.table_status()["t"]["conflicts"] == 0


def test_history_mode(mysql, pg, t):
    pg.subscribe(mysql, options=table_options(mysql, t={"mode": "history"}))
    start = mysql.position()
    mysql.run("BEGIN", "UPDATE t SET v = 11 WHERE id = 1", "UPDATE t SET id = 4 WHERE id = 2",
              "COMMIT", "ALTER TABLE t DROP secret, ADD w INT DEFAULT 7",
              "DELETE FROM t WHERE id = 3", "TRUNCATE t")
    assert synced_rows(pg, f"SELECT _op, id, v, secret, w FROM {t} ORDER BY _id") == [
        ("copy", 1, 10, "hush-1", None), ("copy", 2, 20, "hush-2", None),
        ("copy", 3, 30, "hush-3", None), ("update", 1, 11, "hush-1", None),
        ("delete", 2, 20, "hush-2", None), ("insert", 4, 20, "hush-2", None),
        ("update", 3, 30, None, 7), ("update", 1, 11, None, 7), ("update", 4, 20, None, 7),
        ("delete", 3, 30, None, 7), ("truncate", None, None, None, None)]
    assert pg.query(f"SELECT _file, _pos, _seq FROM {t} WHERE _id = 4") == [(*start, 1)]

    mysql.run("INSERT INTO t VALUES (5, 5, 5)", "SET binlog_row_image = MINIMAL",
              "UPDATE t SET v = 6")
    assert "binlog_row_image" in stopped_on(pg)


@pytest.mark.parametrize("mode, past, new_type", [
    ("soft_delete", "_deleted_at IS NOT NULL", "VARCHAR(2)"), ("history", "_op = 'delete'", "INT")])
def test_past_rows_keep_the_values_that_an_alter_rewrites(mysql, pg, t, mode, past, new_type):
    pg.subscribe(mysql, options=table_options(mysql, t={"mode": mode}))
    mysql.run("DELETE FROM t WHERE id = 1", "SET sql_mode = ''",
              f"ALTER TABLE t MODIFY secret {new_type}")
    assert synced_rows(pg, f"SELECT secret_dropped FROM {t} WHERE {past}") == [("hush-1",)]
    assert pg.query(f"SELECT id, secret FROM {t} WHERE secret IS NOT NULL ORDER BY 1"
                    ) == mysql.query("SELECT id, secret FROM t")


def test_a_history_numbers_changes_as_the_other_readers_do(mysql, pg, t):
    mysql.execute("CREATE TABLE other (id INT)")
    pg.subscribe([t], options=table_options(mysql, t={"mode": "history"}))
    mysql.run("BEGIN", "INSERT INTO other VALUES (1), (2)", "DELETE FROM t LIMIT 1", "COMMIT")
    assert synced_rows(pg, f"SELECT _seq FROM {t} WHERE _op = 'delete'") == [(3,)]


def test_lowercase_names_and_booleans(mysql, pg):
    mysql.run("CREATE TABLE Flags (Id INT PRIMARY KEY, IsOn TINYINT(1), Small TINYINT)",
              "INSERT INTO Flags VALUES (1, 1, 1)")
    pg.subscribe(mysql, target_schema="public",
                 options={"lowercase_names": "on", "tinyint1_as_boolean": True})
    mysql.run("ALTER TABLE Flags ADD IsNew BOOLEAN DEFAULT TRUE",
              "INSERT INTO Flags VALUES (2, 0, 0, 0)")
    pg.wait_for_sync()
    assert pg.query("SELECT id, ison::text, small::text, isnew::text FROM flags ORDER BY 1") == [
        (1, "true", "1", "true"), (2, "false", "0", "false")]
    mysql.execute("UPDATE Flags SET IsOn = 2")
    assert '"IsOn"' in stopped_on(pg)


def test_two_tables_cannot_share_a_target_without_an_origin(mysql, pg, t):
    mysql.execute("CREATE TABLE u LIKE t")
    pg.subscribe(mysql, wait=False, options=table_options(mysql, u={"target": "t"}))
    assert "origin_column" in stopped_on(pg)


class Shards:
    """Two shards on one server and a third on another, merged into public.orders."""

    def __init__(self, mysql, other, pg):
        self.pg = pg
        self.all = {f"source.{mysql.name}.orders_1": (mysql, "orders_1"),
                    f"source.{mysql.name}.orders_2": (mysql, "orders_2"),
                    f"other.{other.name}.orders_1": (other, "orders_1")}
        for session, table in self.all.values():
            session.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT NOT NULL, old INT)",
                        f"INSERT INTO {table} VALUES (1, 1, 1), (2, 2, 2)")
        pg.add_server(other.server, "other")
        options = {"table_options": {"*.orders_*": {"target": "public.orders",
                                                    "origin_column": "shard"}}}
        pg.subscribe(mysql, options=options, wait=False)
        pg.subscribe(other, "second", "other", options=options, wait=False)

    def check(self, columns, source_columns=lambda place: None):
        self.pg.wait_for_sync()
        self.pg.wait_for_sync("second")
        for place, (origin, (session, table)) in enumerate(self.all.items()):
            assert self.pg.query(f"SELECT {columns} FROM orders WHERE shard = %s ORDER BY 1",
                                 (origin,)) == session.query(
                f"SELECT {source_columns(place) or columns} FROM {table} ORDER BY 1"), origin

    def one_by_one(self, ddl, columns, before):
        """Checks after each shard; those still to come have their values as `before` says."""
        for done, (session, table) in enumerate(self.all.values()):
            session.execute(f"ALTER TABLE {table} {ddl}")
            for each, name in self.all.values():
                each.execute(f"UPDATE {name} SET id = id + 10")
            self.check(columns, lambda place: before if place > done else None)


@pytest.fixture
def shards(mysql, new_mysql, pg):
    return Shards(mysql, new_mysql("mariadb").create_database(), pg)


def test_shards_keep_to_their_own_rows(mysql, pg, shards):
    shards.check("id, v, old")
    mysql.run("TRUNCATE orders_1", "INSERT INTO orders_1 VALUES (2, 9, 9)")
    pg.execute("UPDATE orders SET v = 0 WHERE shard LIKE '%orders_2'")
    command(pg, "resync_table", f"{mysql.name}.orders_2")
    shards.check("id, v, old")

    mysql.run("CREATE TABLE orders_3 SELECT * FROM orders_2", "DROP TABLE orders_2")
    pg.wait_for_sync()
    assert pg.query("SELECT right(shard, 1), count(*) FROM orders GROUP BY shard ORDER BY shard"
                    ) == [("1", 2), ("1", 1), ("3", 2)]


def test_ddl_that_reaches_the_shards_one_by_one(pg, shards):
    shards.check("id, v, old")
    shards.one_by_one("ADD w INT DEFAULT 5", "id, w", "id, NULL")
    shards.one_by_one("CHANGE v value INT NOT NULL", "id, value", "id, v")
    shards.one_by_one("MODIFY w BIGINT", "id, w", None)
    shards.one_by_one("DROP old", "id, value, w", None)
    assert oracle.local_types(pg, "orders") == {"id": "integer", "value": "integer",
                                                "shard": "text", "w": "bigint"}
    assert pg.query("SELECT DISTINCT copies, conflicts FROM mysql_cdc.table_status") == [(1, 0)]


def test_a_shard_that_narrows_a_column_leaves_the_others_their_values(mysql, pg):
    for table in "a", "b":
        mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, d DECIMAL(5, 2), s VARCHAR(5))",
                  f"INSERT INTO {table} VALUES (1, 1.25, 'abcde')")
    pg.subscribe(mysql, options={"table_options": {
        "*.*": {"target": "public.merged", "origin_column": "shard"}}})
    mysql.run("SET sql_mode = ''", "ALTER TABLE a MODIFY d DECIMAL(5, 1), MODIFY s VARCHAR(2)")
    assert synced_rows(pg, "SELECT d, s FROM merged ORDER BY shard") == [
        *mysql.query("SELECT d, s FROM a"), *mysql.query("SELECT d, s FROM b")]


def test_partitions_on_other_servers(mysql, pg, new_postgres):
    remotes = [new_postgres(shared_preload_libraries="").connect() for _ in range(2)]
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    fill(mysql, "t", 20, "n, 0")
    pg.execute("CREATE EXTENSION postgres_fdw;"
               "CREATE TABLE t (id int, v int) PARTITION BY LIST ((id % 2))")
    for number, remote in enumerate(remotes):
        remote.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")
        pg.execute(f"""
            CREATE SERVER node{number} FOREIGN DATA WRAPPER postgres_fdw OPTIONS
                (host '{remote.server.host}', port '{remote.server.port}', dbname 'postgres');
            CREATE USER MAPPING FOR postgres SERVER node{number} OPTIONS (user 'postgres');
            CREATE FOREIGN TABLE t{number} PARTITION OF t FOR VALUES IN ({number})
                SERVER node{number} OPTIONS (table_name 't')""")

    def assert_spread():
        pg.wait_for_sync()
        for number, remote in enumerate(remotes):
            assert remote.query("TABLE t ORDER BY 1") == mysql.query(
                f"SELECT * FROM t WHERE id % 2 = {number}")

    pg.subscribe(mysql, target_schema="public")
    start = mysql.position()
    mysql.run("UPDATE t SET v = v + 1", "UPDATE t SET id = id + 101 WHERE id < 5",
              "DELETE FROM t WHERE id IN (7, 8)", "INSERT INTO t VALUES (1, 7), (50, 7)")
    assert_spread()

    # As after a crash between their commits and ours.
    command(pg, "set_position", *start)
    assert_spread()
    assert pg.table_status()["t"]["conflicts"] > 0

    remotes[1].server.stop()
    mysql.execute("UPDATE t SET v = v + 1")
    wait_until(lambda: pg.status()["state"] == "retrying")
    remotes[1].server.start()
    remotes[1].reconnect()
    assert_spread()

    remotes[0].execute("UPDATE t SET v = -1 WHERE id = 50; INSERT INTO t VALUES (0, 0)")
    assert pg.scalar("SELECT sample_keys FROM mysql_cdc.verify('sub', true)") == [
        "different (50)", "extra (0)"]
    assert_spread()


@pytest.mark.parametrize("mode, past, kept_in", [
    ("soft_delete", "_deleted_at IS NOT NULL", "v_dropped"), ("history", "_op = 'delete'", "v")])
def test_past_rows_survive_a_narrower_type_and_a_new_table(mysql, pg, mode, past, kept_in):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 70000)")
    pg.subscribe(mysql, options=table_options(mysql, t={"mode": mode}))
    mysql.run("DELETE FROM t", "ALTER TABLE t MODIFY v SMALLINT")
    pg.wait_for_sync()
    mysql.run("DROP TABLE t", "CREATE TABLE t (id INT PRIMARY KEY, v SMALLINT, w TEXT)",
              "INSERT INTO t VALUES (2, 2, 'new')")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id, {kept_in} FROM {mysql.name}.t WHERE {past}") == [(1, 70000)]
    assert pg.query(f"SELECT id, v, w FROM {mysql.name}.t WHERE id = 2") == mysql.query(
        "SELECT * FROM t")


def test_deleted_rows_make_way_for_another_key(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT NOT NULL)",
              "INSERT INTO t VALUES (1, 7), (2, 7)")
    pg.subscribe(mysql, options=table_options(mysql, t={"mode": "soft_delete"}))
    mysql.run("DELETE FROM t WHERE id = 1", "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (v)",
              "UPDATE t SET id = 3")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id, v FROM {mysql.name}.t") == mysql.query("SELECT * FROM t")
    assert pg.query(f"SELECT id FROM {mysql.name}.t_dropped") == [(1,)]
