"""Targets for which an INSERT does more than add a row to the table's heap."""

import pytest

from harness.postgres import Installation
from harness.process import REPOSITORY, run, scratch_folder
from harness.syncing import command, stopped_on

pytestmark = pytest.mark.servers("any")


def create(mysql, pg, key="PRIMARY KEY"):
    mysql.run(f"CREATE TABLE t (id INT {key}, v INT)", "INSERT INTO t VALUES (1, 10), (2, 20)")
    pg.execute("CREATE TABLE t (id int NOT NULL, v int, note text)")


def assert_equal(mysql, pg):
    pg.wait_for_sync()
    assert pg.query("SELECT id, v FROM t ORDER BY 1, 2") == mysql.query(
        "SELECT id, v FROM t ORDER BY 1, 2")
    assert pg.table_status()["t"]["conflicts"] == 0


def assert_follows(mysql, pg):
    assert_equal(mysql, pg)
    pg.execute("UPDATE t SET note = 'mine'")
    mysql.run("INSERT INTO t VALUES (3, 30), (4, 40)", "UPDATE t SET v = v + 1",
              "UPDATE t SET id = 5000 WHERE id = 1", "DELETE FROM t WHERE id = 3")
    assert_equal(mysql, pg)
    assert pg.query("SELECT id FROM t WHERE note = 'mine' ORDER BY 1") == [(2,), (5000,)]


@pytest.fixture
def engine():
    """The library of engine.c."""
    library = scratch_folder("engine") / "engine.so"
    headers = run([Installation.default().pg_config, "--includedir-server"]).strip()
    run(["cc", "-shared", "-fPIC", "-I", headers, "-idirafter", REPOSITORY / "build/include",
         "-o", library, REPOSITORY / "test/write/engine.c"])
    library.chmod(0o755)
    return library


def test_only_a_table_that_an_extension_takes_over_gets_statements(mysql, new_postgres, engine):
    server = new_postgres(shared_preload_libraries=f"mysql_cdc,pg_stat_statements,{engine}",
                          **{"pg_stat_statements.track": "all"})
    pg = server.create_database(mysql.server)
    pg.execute("CREATE EXTENSION pg_stat_statements")
    statements = "SELECT count(*) FROM pg_stat_statements WHERE query ~ '^INSERT INTO public.t '"
    create(mysql, pg)
    pg.subscribe(mysql, target_schema="public")
    assert_equal(mysql, pg)
    assert pg.scalar(statements) == 0

    pg.execute("""BEGIN; LOCK t; CREATE TABLE copy AS TABLE t; TRUNCATE t;
                  ALTER TABLE copy RENAME TO t_shard; COMMIT""")
    assert_follows(mysql, pg)
    assert pg.scalar(statements) > 0 and pg.scalar("SELECT pg_relation_size('t')") == 0


def test_replica_rules_fire(mysql, pg):
    create(mysql, pg)
    pg.execute("""CREATE TABLE seen (id int);
        CREATE RULE always AS ON INSERT TO t DO ALSO INSERT INTO seen VALUES (new.id);
        CREATE RULE origin AS ON INSERT TO t DO ALSO INSERT INTO seen VALUES (0);
        ALTER TABLE t ENABLE ALWAYS RULE always""")
    pg.subscribe(mysql, target_schema="public")
    assert_follows(mysql, pg)
    assert pg.query("SELECT id FROM seen ORDER BY 1") == [(1,), (2,), (3,), (4,)]


ENGINES = {
    "distributed": ("citus", "create_distributed_table('t', 'id', shard_count => 4)"),
    "reference": ("citus", "create_reference_table('t')"),
    "hypertable": ("timescaledb",
                   "create_hypertable('t', by_range('id', 1000), migrate_data => true)"),
}
SETTINGS = {"citus": {"citus.enable_statistics_collection": "off",
                      "citus.node_conninfo": "sslmode=disable"},
            "timescaledb": {"timescaledb.telemetry_level": "off"}}


def start_engine(mysql, new_postgres, extension):
    if not Installation.default().has_extension(extension):
        pytest.skip(f"{extension} is not installed")
    server = new_postgres(shared_preload_libraries=f"{extension},mysql_cdc",
                          **SETTINGS[extension])
    pg = server.create_database(mysql.server)
    pg.execute(f"CREATE EXTENSION {extension}")
    return pg


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize("when", ["before", "later"])
def test_citus_and_timescaledb(mysql, new_postgres, kind, when):
    extension, convert = ENGINES[kind]
    pg = start_engine(mysql, new_postgres, extension)
    create(mysql, pg)
    if when == "before":
        pg.execute(f"SELECT {convert}")
    pg.subscribe(mysql, target_schema="public")
    if when == "later":
        pg.execute(f"SELECT {convert}")
    assert_follows(mysql, pg)

    pg.execute("UPDATE t SET v = 0 WHERE id = 2; DELETE FROM t WHERE id = 4")
    command(pg, "resync_table", f"{mysql.name}.t")
    assert_equal(mysql, pg)


def test_a_hypertable_without_a_key(mysql, new_postgres):
    pg = start_engine(mysql, new_postgres, "timescaledb")
    create(mysql, pg, key="")
    pg.execute(f"SELECT {ENGINES['hypertable'][1]}")
    pg.subscribe(mysql, target_schema="public")
    assert_follows(mysql, pg)


def test_a_distributed_table_without_a_key_takes_only_inserts(mysql, new_postgres):
    pg = start_engine(mysql, new_postgres, "citus")
    create(mysql, pg, key="")
    pg.execute(f"SELECT {ENGINES['distributed'][1]}")
    pg.subscribe(mysql, target_schema="public")
    assert_equal(mysql, pg)
    mysql.execute("DELETE FROM t WHERE id = 1")
    assert "without a key" in stopped_on(pg)

    mysql.execute("ALTER TABLE t ADD PRIMARY KEY (id)")
    pg.execute("TRUNCATE t")
    command(pg, "resync_table", f"{mysql.name}.t")
    pg.wait_for_sync()
    assert pg.query("SELECT id, v FROM t") == mysql.query("SELECT * FROM t")
