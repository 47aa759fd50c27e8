"""Upgrades of the extension, and of PostgreSQL under it."""

import os

import pytest

from harness import Installation, oracle, wait_until
from harness.process import CACHE, as_server_user, run

pytestmark = pytest.mark.servers("any")

NEWEST = CACHE / "postgresql-18/bin/pg_config"
MISMATCH = "but this database has the extension at version 99.0"
ARGUMENTS = {"text": "'sub'", "text[]": "'{a.b}'", "jsonb": "'{}'", "bigint": "4"}


@pytest.fixture
def update_extension(pg):
    """Moves the SQL objects to a version that the library is not, or back."""
    current = pg.scalar("SELECT extversion FROM pg_extension WHERE extname = 'mysql_cdc'")
    scripts = [pg.server.installation.sharedir / f"extension/mysql_cdc--{step}.sql"
               for step in (f"{current}--99.0", f"99.0--{current}")]
    for script in scripts:
        script.write_text("SELECT;\n")
        script.chmod(0o644)
    yield lambda version=current: pg.execute("ALTER EXTENSION mysql_cdc UPDATE TO %s", (version,))
    for script in scripts:
        script.unlink()


def calls_on_a_server_or_name(pg):
    """A call of each function that takes a server, slot or subscription, with made-up arguments."""
    return [f"SELECT mysql_cdc.{name}({', '.join(ARGUMENTS[kind] for kind in required)})"
            for name, required in pg.query("""
                SELECT proname, proargtypes[0:pronargs - pronargdefaults - 1]::regtype[]::text[]
                FROM pg_proc
                WHERE probin = '$libdir/mysql_cdc' AND proargnames[1] IN ('server', 'name')
                  AND pronargs > 0 AND proname <> 'resolve_position'""")
            ] + ["SELECT mysql_cdc.resolve_position('sub', 'mysql-bin.000001', 4)"]


def test_every_entry_point_refuses_a_catalog_of_another_version(mysql, pg, update_extension):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.execute(f"""CREATE FOREIGN TABLE log (id int) SERVER source
                   OPTIONS (database_name '{mysql.name}', table_name 't')""")
    pg.add_server(mysql.server, "sub")
    update_extension("99.0")

    calls = calls_on_a_server_or_name(pg)
    assert len(calls) > 15
    errors = {sql: pg.error(sql) for sql in [
        *calls, "TABLE log", f"IMPORT FOREIGN SCHEMA {mysql.name} FROM SERVER source INTO public"]}
    assert [sql for sql, error in errors.items() if MISMATCH not in error.pgerror] == []
    assert errors["TABLE log"].pgcode == "55000"
    assert "ALTER EXTENSION mysql_cdc UPDATE" in errors["TABLE log"].diag.message_hint

    update_extension()
    assert pg.query("TABLE log") == []


def test_the_worker_waits_until_the_versions_agree(mysql, pg, update_extension):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.subscribe(mysql)
    worker, log_start = pg.status()["pid"], pg.server.log_size()
    update_extension("99.0")
    assert pg.scalar("SELECT pg_terminate_backend(%s, 10000)", (worker,))
    mysql.execute("INSERT INTO t VALUES (1)")
    wait_until(lambda: MISMATCH in pg.server.log(log_start), what="the worker's complaint")
    assert pg.query(f"TABLE {mysql.name}.t") == []

    update_extension()
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


def pg_upgrade(old, new):
    try:
        run(as_server_user([
            new.program("pg_upgrade"), "--username=postgres", "--no-sync",
            f"--old-bindir={old.installation.bindir}", f"--old-datadir={old.data}",
            f"--old-port={old.port}", f"--new-bindir={new.installation.bindir}",
            f"--new-datadir={new.data}", f"--new-port={new.port}"]), cwd=new.folder)
    finally:
        for log in new.data.glob("pg_upgrade_output.d/*/log/*.log"):
            print(log.name, log.read_text()[-1500:])


def test_a_running_subscription_survives_pg_upgrade(mysql, new_postgres):
    if Installation.default().major >= 18:
        pytest.skip("upgrades to PostgreSQL 18, so it runs on older ones")
    if not NEWEST.exists() and not os.environ.get("CI"):
        pytest.skip('needs PostgreSQL 18, which "scripts/setup versions" installs')
    old, new = new_postgres(), new_postgres(installation=Installation(NEWEST))
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", "CREATE TABLE keyless (n INT)",
              "INSERT INTO t VALUES (1, 'copied')")
    with old.create_database(mysql.server) as pg:
        pg.subscribe(mysql)
        pg.subscribe(mysql, "resting", target_schema="resting")
        pg.execute("SELECT mysql_cdc.pause_subscription('resting')")
        pg.execute("SELECT mysql_cdc.create_slot('slot', 'source')")
        pg.execute("SELECT mysql_cdc.create_slot('theirs', 'source'); CREATE ROLE reader;"
                   "UPDATE mysql_cdc.slots SET owner = 'reader' WHERE name = 'theirs'")
        mysql.run("INSERT INTO t VALUES (2, 'streamed')", "INSERT INTO keyless VALUES (1)")
        pg.wait_for_sync()

        # PostgreSQL 15.20 gives every column an option, pg_attver, that the older 18.6 refuses.
        pg.execute("UPDATE pg_attribute SET attoptions = NULL"
                   " WHERE attoptions::text ~ '^{pg_attver=[0-9]+}$'")
    mysql.execute("INSERT INTO keyless VALUES (2)")
    old.stop()
    new.stop()

    mysql.run("ALTER TABLE t ADD w INT DEFAULT 7", "UPDATE t SET v = 'meanwhile' WHERE id = 1")
    pg_upgrade(old, new)
    new.start()
    mysql.execute("INSERT INTO keyless VALUES (3)")

    with new.connect(pg.name) as pg:
        pg.wait_for_sync()
        oracle.assert_copied(mysql, pg)
        assert {(row["copies"], row["conflicts"]) for row in pg.table_status().values()} == {(1, 0)}
        assert pg.status("resting")["state"] == "paused"
        assert "mysql_cdc.slots" in pg.error("DROP ROLE reader").diag.message_detail
        assert [op for (op,) in pg.query("SELECT op FROM mysql_cdc.get_changes('slot')")] == [
            "insert", "insert", "insert", "ddl", "update", "insert"]
