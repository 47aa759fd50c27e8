"""What release 1.0 has left in a database goes on under the working tree."""

import subprocess

import pytest

from harness import REPOSITORY, Installation, oracle, replay, wait_until
from harness.log import reset_log
from harness.process import cached_folder, run
from harness.syncing import command, fill, table_options

pytestmark = pytest.mark.servers("any")

RELEASE = "22dcfa4"
COPIED_SLOWLY = {"first_copy": "big1", "second_copy": "big2"}


@pytest.fixture
def release():
    """A PostgreSQL with release 1.0, whose sources and objects are kept in the cache."""
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=REPOSITORY,
                      capture_output=True).returncode != 0:
        pytest.skip(f"needs a git clone that has commit {RELEASE}, release 1.0")

    def unpack(folder):
        folder.mkdir()
        run(["git", "archive", "-o", folder.with_suffix(".tar"), RELEASE], cwd=REPOSITORY)
        run(["tar", "-xf", folder.with_suffix(".tar")], cwd=folder)

    return Installation(Installation.default().pg_config,
                        cached_folder(f"sources-{RELEASE}", unpack), "COPT=-O0")


def leave_every_kind_of_state(mysql, pg):
    mysql.run("CREATE TABLE mirror (id INT UNSIGNED PRIMARY KEY, v ENUM('a', 'b', 'c'))",
              *(f"CREATE TABLE {table} LIKE mirror"
                for table in ("soft", "history", "shard1", "shard2")),
              "CREATE TABLE keyless (n INT)", "CREATE TABLE big1 (id INT PRIMARY KEY)",
              "CREATE TABLE big2 LIKE big1")
    for table in ("mirror", "soft", "history", "shard1", "shard2"):
        fill(mysql, table, 3, "n, 'a'")
    fill(mysql, "big1", 1000, "n")
    fill(mysql, "big2", 1000, "n")
    mysql.purge()
    pg.subscribe([f"{mysql.name}.*", f"!{mysql.name}.big*"], options=table_options(
        mysql, soft={"mode": "soft_delete"}, history={"mode": "history"},
        **{"shard*": {"target": "shards", "origin_column": "origin"}}))
    pg.subscribe([f"{mysql.name}.mirror"], "paused", target_schema="paused")
    pg.execute("SELECT mysql_cdc.pause_subscription('paused')")
    pg.execute("SELECT mysql_cdc.create_slot('slot', 'source', %s)", ([f"{mysql.name}.mirror"],))
    pg.execute(f"""
        CREATE FOREIGN TABLE log (op text OPTIONS (metadata 'op'), id bigint) SERVER source
            OPTIONS (database_name '{mysql.name}', table_name 'mirror');
        CREATE VIEW health AS
            SELECT s.*, t.table_name, t.copies, t.conflicts
            FROM mysql_cdc.subscription_status s JOIN mysql_cdc.table_status t
                ON subscription = name""")
    mysql.run("DELETE FROM soft WHERE id = 1", "UPDATE history SET v = 'b' WHERE id = 1",
              "INSERT INTO keyless VALUES (1)", "INSERT INTO mirror VALUES (4000000000, 'b')")
    pg.wait_for_sync()

    slowly = '{"copy_rate_limit": 20}'
    pg.subscribe([f"{mysql.name}.big1"], "first_copy", wait=False, options=slowly)
    pg.subscribe([f"{mysql.name}.big2"], "second_copy")
    pg.execute("SELECT mysql_cdc.alter_subscription('second_copy', options => %s),"
               " mysql_cdc.resync_table('second_copy', '*.*')", (slowly,))
    for name, table in COPIED_SLOWLY.items():
        wait_until(lambda: 0 < pg.table_status(name).get(table, {}).get("rows_copied", 0) < 1000)


def change_every_table(mysql):
    # The CREATE TABLE is purged, so only its stored definition explains the row before the ALTER.
    mysql.run("INSERT INTO mirror VALUES (4000000001, 'c')",
              "ALTER TABLE mirror DROP v, ADD w INT DEFAULT 7",
              "DELETE FROM soft WHERE id = 2", "DELETE FROM history WHERE id = 2",
              "UPDATE shard2 SET v = 'c'", "INSERT INTO keyless VALUES (1)",
              "DELETE FROM big1 WHERE id IN (2, 999)", "DELETE FROM big2 WHERE id IN (2, 999)")


def assert_all_goes_on(mysql, pg):
    for name in COPIED_SLOWLY:
        pg.execute("SELECT mysql_cdc.alter_subscription(%s, options => %s)",
                   (name, '{"copy_rate_limit": null}'))
    pg.execute("SELECT mysql_cdc.resume_subscription('paused')")
    for name in ("sub", "paused", *COPIED_SLOWLY):
        pg.wait_for_sync(name)

    for table in ("mirror", "keyless", "big1", "big2"):
        oracle.assert_table_copied(mysql, pg, table, f"{mysql.name}.{table}")
    oracle.assert_table_copied(mysql, pg, "mirror", "paused.mirror")
    pg.execute(f"SET search_path = {mysql.name}, public")
    assert pg.query("SELECT id, _deleted_at IS NOT NULL FROM soft ORDER BY id") == [
        (1, True), (2, True), (3, False)]
    assert pg.query("SELECT _id, _op, _found_by, id, v FROM history ORDER BY _id") == [
        (1, "copy", "copy", 1, "a"), (2, "copy", "copy", 2, "a"), (3, "copy", "copy", 3, "a"),
        (4, "update", "log", 1, "b"), (5, "delete", "log", 2, "a")]
    assert pg.query("SELECT right(origin, 6), v, count(*) FROM shards"
                    " GROUP BY 1, 2 ORDER BY 1") == [("shard1", "a", 3), ("shard2", "c", 3)]
    assert pg.query("SELECT op, after FROM mysql_cdc.get_changes('slot')") == [
        ("insert", {"id": 4000000000, "v": "b"}), ("insert", {"id": 4000000001, "v": "c"}),
        ("ddl", None)]
    assert pg.query("SELECT op, id FROM log ORDER BY id") == [
        ("+I", key) for (key,) in mysql.query("SELECT id FROM mirror ORDER BY id")]
    assert set(pg.query("SELECT table_name = 'big2', state, copies, conflicts FROM health")) == {
        (False, "streaming", 1, 0), (True, "streaming", 2, 0)}
    assert pg.query("SELECT FROM pg_class WHERE relname LIKE 'staging%'") == []


def test_an_update_in_place(mysql, new_postgres, release):
    pg = new_postgres(installation=release).create_database(mysql.server)
    leave_every_kind_of_state(mysql, pg)
    first_rows = " UNION ALL ".join(f"SELECT xmin::text FROM {mysql.name}.{table} WHERE id = 1"
                                    for table in ("mirror", "big1"))
    written_by = pg.query(first_rows)
    pg.server.stop()
    change_every_table(mysql)

    release.install_extension(REPOSITORY)
    log_start = pg.server.log_size()
    pg.server.start()
    wait_until(lambda: "has the extension at version 1.0" in pg.server.log(log_start))
    pg.reconnect()
    pg.execute("ALTER EXTENSION mysql_cdc UPDATE")
    pg.wait_for_sync()
    assert pg.status("paused")["state"] == "paused"
    assert_all_goes_on(mysql, pg)
    assert pg.query(first_rows) == written_by


def test_a_dump_of_the_release_restores_and_resumes(mysql, new_postgres, release):
    old = new_postgres(installation=release).create_database(mysql.server)
    leave_every_kind_of_state(mysql, old)
    dump = old.server.dump(old.name)
    old.server.stop()
    change_every_table(mysql)

    pg = new_postgres().restore(dump, "restored")
    assert set(pg.query("SELECT state FROM health")) == {("stopped",)}
    pg.execute("SELECT mysql_cdc.resume_subscription(name) FROM mysql_cdc.subscriptions")
    assert_all_goes_on(mysql, pg)


def test_a_target_that_the_release_dumped_empty_is_copied_again(mysql, new_postgres, release):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 1)")
    old = new_postgres(installation=release).create_database(mysql.server)
    old.subscribe(mysql)
    report = old.connect()
    report.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    snapshot = report.scalar("SELECT pg_export_snapshot()")
    mysql.execute("ALTER TABLE t MODIFY v BIGINT")
    old.wait_for_sync()

    pg = new_postgres().restore(old.server.dump(old.name, f"--snapshot={snapshot}"), "restored")
    assert pg.query(f"TABLE {mysql.name}.t") == []
    pg.execute("SELECT mysql_cdc.resume_subscription('sub')")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


def test_histories_of_the_release_get_their_order_and_go_on(flavor, new_mysql, new_postgres,
                                                            release):
    mysql = new_mysql(flavor).create_database()
    pg = new_postgres(installation=release).create_database(mysql.server)
    mysql.rotate()
    mysql.run("CREATE TABLE t (_key INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 0)",
              "CREATE TABLE own (_id INT)", "INSERT INTO own VALUES (7)",
              "CREATE TABLE big (id INT PRIMARY KEY)")
    fill(mysql, "big", 1000, "n")
    pg.subscribe(mysql, options=table_options(mysql, **{"*": {"mode": "history"}}))
    pg.execute(f"SET search_path = {mysql.name}, public")
    mysql.run("BEGIN", *["UPDATE t SET v = v + 1"] * 3, "COMMIT")
    pg.wait_for_sync()
    # As when a record has filled a gap on an earlier page.
    pg.execute("WITH moved AS (DELETE FROM t RETURNING *)"
               " INSERT INTO t SELECT * FROM moved ORDER BY v <> 2, v")

    command(pg, "pause_subscription")
    reset_log(mysql)
    command(pg, "set_position", *mysql.position())
    command(pg, "alter_subscription", options={"copy_rate_limit": 20})
    command(pg, "resync_table", f"{mysql.name}.big")
    mysql.execute("UPDATE t SET v = 4")
    command(pg, "resume_subscription")
    wait_until(lambda: 0 < pg.table_status()["big"]["rows_copied"] < 1000)
    pg.server.stop()
    mysql.run("UPDATE t SET v = 5", "INSERT INTO own VALUES (8)")

    release.install_extension(REPOSITORY)
    pg.server.start()
    pg.reconnect()
    pg.execute(f"ALTER EXTENSION mysql_cdc UPDATE; SET search_path = {mysql.name}, public")
    command(pg, "alter_subscription", options={"copy_rate_limit": None})
    pg.wait_for_sync()
    assert pg.query("SELECT _id, v FROM t ORDER BY _id") == [(v + 1, v) for v in range(6)]
    assert pg.query("SELECT _id, _id_ FROM own ORDER BY _id") == [(1, 7), (2, 8)]
    replay.assert_table_replays(mysql, pg, "big")
    assert pg.scalar("SELECT count(*) FROM big") == 2001
    assert set(pg.query("SELECT missing, extra, different FROM mysql_cdc.verify('sub')")) == {
        (0, 0, 0)}


@pytest.mark.parametrize("restored", [False, True])
def test_a_cutover_tells_the_releases_tables_from_the_users(mysql, new_postgres, release, restored):
    pg = new_postgres(installation=release).create_database(mysql.server)
    mysql.run(*(f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT DEFAULT 5)"
                for table in ("made", "found")))
    pg.execute(f"CREATE SCHEMA {mysql.name}; CREATE TABLE {mysql.name}.found (id int,"
               f" v int DEFAULT 7) WITH (fillfactor = 90); CREATE INDEX ON {mysql.name}.found (v)")
    pg.subscribe(mysql)
    dump = pg.server.dump(pg.name)
    pg.server.stop()
    if restored:
        pg = new_postgres().restore(dump, "restored")
        pg.execute("SELECT mysql_cdc.resume_subscription('sub')")
    else:
        release.install_extension(REPOSITORY)
        pg.server.start()
        pg.reconnect()
        pg.execute("ALTER EXTENSION mysql_cdc UPDATE")

    pg.execute("SELECT mysql_cdc.prepare_cutover('sub')")
    pg.execute("SELECT mysql_cdc.cutover('sub')")
    assert [pg.scalar(f"INSERT INTO {mysql.name}.{table} (id) VALUES (1) RETURNING v")
            for table in ("made", "found")] == [5, 7]

    # A dump loses the proof that the index on the key was ours.
    assert pg.query("SELECT indexname FROM pg_indexes WHERE tablename = 'found' ORDER BY 1") == [
        ("found_id_idx",), ("found_v_idx",)][not restored:]


@pytest.mark.parametrize("restored", [False, True])
def test_the_releases_hex_is_decoded_and_its_times_stay_in_utc(flavor, new_mysql, new_postgres,
                                                               release, restored):
    mysql = new_mysql(flavor, "--default-time-zone=+02:00").create_database()
    pg = new_postgres(installation=release).create_database(mysql.server)
    modes = "mirror", "soft_delete", "history"
    types = {"path": "text", "code": "text", "at": "timestamptz"}
    for table in modes:
        mysql.run(f"CREATE TABLE {table} (path VARBINARY(9) PRIMARY KEY, code BINARY(4),"
                  " at DATETIME DEFAULT '2024-01-01')",
                  rf"INSERT INTO {table} (path, code) VALUES ('/etc/', 'é'), ('gone', 'P\0a')")
    pg.subscribe(mysql, target_schema="public", options=table_options(
        mysql, **{mode: {"mode": mode, "column_types": types} for mode in modes}))
    mysql.run(*(f"DELETE FROM {table} WHERE path = 'gone'" for table in modes))
    pg.wait_for_sync()
    assert pg.query("SELECT path FROM mirror") == [(r"\x2f6574632f",)]
    dump = pg.server.dump(pg.name)
    pg.server.stop()
    mysql.run(*(rf"INSERT INTO {table} (path) VALUES ('\\x41')" for table in modes))
    if restored:
        pg = new_postgres().restore(dump, "restored")
    else:
        release.install_extension(REPOSITORY)
        pg.server.start()
        pg.reconnect()
        pg.execute("ALTER EXTENSION mysql_cdc UPDATE")

    # The second worker must leave alone what only looks like hex.
    for _ in range(2):
        command(pg, "pause_subscription")
        command(pg, "resume_subscription")
        pg.wait_for_sync()
    for table in modes:
        assert set(pg.query(f"SELECT path, code FROM {table} WHERE at = '2024-01-01 00:00Z'")) == {
            ("/etc/", "é"), (r"\x41", None), *[("gone", "P␀a")] * (table != "mirror")}
    assert set(pg.query("SELECT missing, extra, different FROM mysql_cdc.verify('sub')")) == {
        (0, 0, 0)}
