"""
Targets for which an INSERT does more than add a row to the table's heap.

The tests of Citus and TimescaleDB run where those are installed, or are under $EXTENSIONS_DIR.
"""

import contextlib
import functools
import os
import random
import re
import signal

import pytest

from harness.mysql import quote
from harness.postgres import Installation, PostgresServer
from harness.process import REPOSITORY, run, scratch_folder, wait_until
from harness.seeds import SEED
from harness.syncing import assert_in_sync, command, fill, stopped_on, table_options, writing
from test_cases import CASES, assert_equal_or_refused, each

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
    "distributed": ("citus", "create_distributed_table({table}, {column}, shard_count => 4)"),
    "reference": ("citus", "create_reference_table({table})"),
    "hypertable": ("timescaledb", "create_hypertable({table}, by_range({column}, 1000),"
                                  " migrate_data => true, create_default_indexes => false)"),
}
SETTINGS = {"citus": {"citus.enable_statistics_collection": "off",
                      "citus.node_conninfo": "sslmode=disable", "max_prepared_transactions": 50,
                      # Recovery is left to the worker, or a test would not see it fail to.
                      "citus.recover_2pc_interval": -1},
            "timescaledb": {}}


def start_engine(start_server, extension):
    """A connection to each server. Citus has a coordinator, which comes first, and two workers."""
    if not Installation.default().has_extension(extension):
        pytest.skip(f"{extension} is not installed")
    nodes = [start_server(shared_preload_libraries=f"{extension},mysql_cdc",
                          **SETTINGS[extension]).connect()
             for _ in range(3 if extension == "citus" else 1)]
    for node in nodes:
        node.execute(f"CREATE EXTENSION {extension}")
    for function, node in zip(["citus_set_coordinator_host", "citus_add_node", "citus_add_node"],
                              nodes if extension == "citus" else []):
        nodes[0].execute(f"SELECT {function}(%s, %s)", (node.server.host, node.server.port))
    nodes[0].execute("CREATE EXTENSION mysql_cdc")
    return nodes


@pytest.fixture(scope="module")
def engines():
    """Gives the first server of an extension, which all tests here share."""
    with contextlib.ExitStack() as cleanup:
        def start_server(**settings):
            server = PostgresServer(**settings)
            cleanup.callback(server.destroy)
            cleanup.callback(lambda: assert_no_crash(server))
            return server

        yield functools.cache(lambda extension: start_engine(start_server, extension)[0])


def assert_no_crash(server):
    assert not server.crashes()


@pytest.fixture
def db(engines, kind, mysql):
    """A database with the extension for that kind of table."""
    pg = engines(ENGINES[kind][0])
    pg.add_server(mysql.server)
    yield pg
    pg.execute("SELECT mysql_cdc.drop_subscription(name) FROM mysql_cdc.subscription_status")
    pg.execute("DROP SERVER source CASCADE")
    for table in "t", "p":
        pg.execute(f"DROP TABLE IF EXISTS {table}")
    pg.execute(f"DROP SCHEMA IF EXISTS {mysql.name} CASCADE")


def convert(pg, kind, table="t", column="id"):
    # In parallel, Citus deadlocks with itself on the shards of a table with a long name.
    pg.execute("SET LOCAL citus.multi_shard_modify_mode = sequential; SELECT "
               + ENGINES[kind][1].format(table="%(table)s", column="%(column)s"),
               {"table": table, "column": column})
    if kind != "hypertable":
        pg.execute("SELECT truncate_local_data_after_distributing_table(%s)", (table,))


def differences(pg, repair=False):
    return pg.scalar("SELECT sum(missing + extra + different)"
                     " FROM mysql_cdc.verify('sub', repair => %s)", (repair,))


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize("when, key", [("before", "PRIMARY KEY"), ("later", "PRIMARY KEY"),
                                       ("before", "")])
def test_stream_repair_and_second_copy(mysql, db, kind, when, key):
    create(mysql, db, key)
    if when == "before":
        convert(db, kind)
    db.subscribe(mysql, target_schema="public")
    if when == "later":
        convert(db, kind)
    assert_follows(mysql, db)
    if not key:
        mysql.run("INSERT INTO t VALUES (7, 7), (7, 7), (7, 7), (7, 7)",
                  "UPDATE t SET v = 8 WHERE id = 7 LIMIT 1", "DELETE FROM t WHERE v = 7 LIMIT 1")
        assert_equal(mysql, db)

    damage = "UPDATE t SET v = 0 WHERE id = 2; DELETE FROM t WHERE id = 4; INSERT INTO t VALUES (9)"
    assert differences(db) == 0
    db.execute(damage)
    assert differences(db, repair=True) == (3 if key else 4)
    assert_equal(mysql, db)
    db.execute(damage)
    command(db, "resync_table", f"{mysql.name}.t")
    assert_equal(mysql, db)
    assert db.query("SELECT id FROM t WHERE note = 'mine' ORDER BY 1") == [(2,), (5000,)][not key:]


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize("extra", ["", ", note text DEFAULT 'new'"])
def test_rows_move_by_a_column_outside_the_key(mysql, db, kind, extra):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)", "INSERT INTO p VALUES (1), (2), (3000)",
              "CREATE TABLE t (id INT PRIMARY KEY, v INT, s SET('a', 'b'), FOREIGN KEY (v)"
              " REFERENCES p (id) ON UPDATE CASCADE ON DELETE CASCADE)")
    fill(mysql, "t", 20, "n, 1 + n % 2, 'a'")
    db.execute(f"CREATE TABLE t (id int, v int NOT NULL, s text[]{extra})")
    convert(db, kind, column="v")
    db.subscribe(mysql, target_schema="public")
    if extra:
        db.execute("UPDATE t SET note = 'mine'")
    for change in ("UPDATE t SET s = 'a,b'", "UPDATE t SET v = 3000 WHERE id < 10",
                   "UPDATE p SET id = 7000 WHERE id = 1", "DELETE FROM p WHERE id = 2",
                   "DELETE FROM t WHERE id < 6"):
        mysql.execute(change)
        assert_equal(mysql, db)
    assert db.query("SELECT DISTINCT s FROM t") == [(["a", "b"],)]
    assert not extra or db.query("SELECT DISTINCT note FROM t") == [("mine",)]
    assert db.table_status()["t"]["copies"] == 1


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize("mode", ["soft_delete", "history"])
def test_past_rows(mysql, db, kind, mode):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    fill(mysql, "t", 10, "n, n")
    db.subscribe(mysql, target_schema="public", options=table_options(mysql, t={"mode": mode}))
    if mode == "history":
        db.execute("ALTER TABLE t DROP CONSTRAINT IF EXISTS t_pkey")
    convert(db, kind)
    mysql.run("UPDATE t SET v = v + 1", "DELETE FROM t WHERE id > 5")
    db.wait_for_sync()
    assert db.scalar("SELECT count(*) FROM t") == (25 if mode == "history" else 10)
    assert db.scalar("SELECT sum(v) FROM t WHERE " + (
        "_op = 'delete'" if mode == "history" else "_deleted_at IS NOT NULL")) == 45


@pytest.mark.parametrize("kind", ENGINES)
def test_ddl_reaches_the_shards_and_chunks(mysql, db, kind):
    create(mysql, db)
    db.execute("ALTER TABLE t ADD PRIMARY KEY (id)")
    convert(db, kind)
    db.subscribe(mysql, target_schema="public")
    for statements in (["ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, v)",
                        "INSERT INTO t VALUES (1, 11)"],
                       ["TRUNCATE t", "INSERT INTO t VALUES (3, 30)"]):
        mysql.run(*statements)
        assert_equal(mysql, db)

    mysql.execute("DROP TABLE t")
    db.wait_for_sync()
    db.execute("INSERT INTO t_dropped VALUES (1, 1)")
    assert db.scalar("SELECT pg_relation_size('t_dropped')") == 0
    db.execute("DELETE FROM t_dropped")
    mysql.run("CREATE TABLE t (id INT, v INT, PRIMARY KEY (id, v))", "INSERT INTO t VALUES (4, 40)")
    assert_equal(mysql, db)


# What an engine can place rows by: the first column of the key, or of a table without one.
CANDIDATES = """
    SELECT c.oid::regclass::text, attname, attnotnull, atttypid::regtype::text
    FROM pg_class c LEFT JOIN pg_index ON indrelid = c.oid AND indisprimary
        JOIN pg_attribute ON attrelid = c.oid AND attnum = coalesce(indkey[0], 1)
    WHERE relkind = 'r' AND relnamespace = to_regnamespace(%s) AND c.oid NOT IN ({converted})"""
CONVERTED = {"distributed": "SELECT logicalrelid FROM pg_dist_partition",
             "hypertable": "SELECT format('%%I.%%I', hypertable_schema, hypertable_name)::regclass"
                           " FROM timescaledb_information.hypertables"}

# Neither engine lets that column be dropped or left out of the key. Citus does not retype it.
DROP_THEIR_KEYS = {"ddl-drop-recreate-and-no-ops", "ddl-rename-table-swap"}
CHANGE_THEIR_KEYS = {"hypertable": DROP_THEIR_KEYS,
                     "distributed": DROP_THEIR_KEYS | {"ddl-change-primary-key"}}


def convert_new_tables(mysql, pg, kind, case):
    for table, column, not_null, local_type in pg.query(
            CANDIDATES.format(converted=CONVERTED[kind]), (mysql.name,)):
        if not_null and local_type in ("smallint", "integer", "bigint") and (
                case.name not in CHANGE_THEIR_KEYS[kind]):
            convert(pg, kind, table, column)
        elif kind == "distributed":
            convert(pg, "reference", table)


@pytest.mark.parametrize("kind", CONVERTED)
@each(case for case in CASES if not case.may_refuse)
def test_case(case, mysql, db, kind):
    """Each table is converted as soon as it is here, and at last copied again."""
    mysql.run(*case.before)
    db.subscribe(mysql)
    convert_new_tables(mysql, db, kind, case)
    for statement in case.stream:
        mysql.execute(statement)
        if re.search(r"CREATE\s+TABLE", statement, re.IGNORECASE):
            db.wait_for_sync()
            convert_new_tables(mysql, db, kind, case)
    for table, status in assert_equal_or_refused(case, mysql, db).items():
        assert status["conflicts"] == 0 and (case.may_copy_again or status["copies"] <= 1), table
        command(db, "resync_table", f"{mysql.name}.{quote(table)}")
    assert_equal_or_refused(case, mysql, db)
    assert not differences(db)


def transfer(session, chance):
    """The ledger has no key, so a transaction that arrived twice would show."""
    account, amount = chance.randint(1, 50), chance.randint(1, 9)
    last = account + chance.choice([0, 0, 0, 10])
    session.run("BEGIN", f"UPDATE t SET v = v + {amount} WHERE id BETWEEN {account} AND {last}",
                f"INSERT INTO ledger VALUES ({account}, {amount})",
                f"DELETE FROM t WHERE id = {100 + account}" if chance.random() < 0.5 else
                f"INSERT IGNORE INTO t VALUES ({100 + account}, 0)", "COMMIT")


@pytest.fixture
def bank(mysql, new_postgres):
    """The nodes of a Citus cluster of their own, with two distributed targets."""
    nodes = start_engine(new_postgres, "citus")
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "CREATE TABLE ledger (id INT, v INT)")
    fill(mysql, "t", 60, "n, 0")
    nodes[0].add_server(mysql.server)
    nodes[0].subscribe(mysql, options={"on_conflict": "stop"})
    for table in "t", "ledger":
        convert(nodes[0], "distributed", f"{mysql.name}.{table}")
    return nodes


def test_a_write_to_one_shard_fails_with_the_offset(mysql, bank):
    pg = bank[0]
    pg.execute("""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
                      AS $$BEGIN RAISE 'refused'; END$$;
                  CREATE TRIGGER refuse AFTER UPDATE ON mysql_cdc.offsets EXECUTE FUNCTION refuse();
                  ALTER TABLE mysql_cdc.offsets ENABLE ALWAYS TRIGGER refuse""")
    mysql.execute("UPDATE t SET v = 1 WHERE id = 1")
    assert "refused" in stopped_on(pg)
    assert pg.scalar(f"SELECT sum(v) FROM {mysql.name}.t") == 0


def test_a_kill_storm_on_citus(mysql, bank):
    """Kills come at random, or as soon as a worker has a prepared transaction."""
    pg = bank[0]
    chance = random.Random(SEED)
    left_prepared = 0
    with writing(mysql, transfer):
        for _ in range(int(os.environ.get("FAULTS", 20))):
            pg.wait_for_sync()
            victim = chance.choice([pg, *bank])
            processes = [victim.server.pid, *victim.server.children()]
            if chance.random() < 0.7:
                node = chance.choice(bank[1:])
                wait_until(lambda: node.query("TABLE pg_prepared_xacts"), longest_pause=0)
            for pid in processes:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
            victim.server.kill()
            left_prepared += any(node.query("TABLE pg_prepared_xacts")
                                 for node in bank[1:] if victim is pg)
            victim.server.start()
            victim.reconnect()
    pg.reconnect()
    assert_in_sync(mysql, pg)
    assert left_prepared
