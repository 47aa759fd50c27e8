"""Targets are relayed by PostgreSQL's logical replication."""

import pytest

from harness import oracle
from harness.process import run, wait_until
from harness.syncing import assert_in_sync, command, fill

pytestmark = pytest.mark.servers("any")

TABLES = ["CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT NOT NULL DEFAULT 7, KEY (v))",
          "CREATE TABLE keyless (v INT)",
          "CREATE TABLE wide (k VARCHAR(700) CHARSET utf8mb4 PRIMARY KEY, v INT)"]


def create_tables(mysql):
    mysql.run(*TABLES)
    fill(mysql, "t", 20, "n, n")
    fill(mysql, "keyless", 20, "n % 10")
    fill(mysql, "wide", 20, "n, n")


def change(mysql):
    for table in mysql.tables():
        mysql.run(f"UPDATE {table} SET v = v + 1 WHERE v < 5", f"DELETE FROM {table} LIMIT 1")


def relay(pg, far, mysql, what):
    """The steps of docs/replicas.md."""
    pg.execute(f"CREATE PUBLICATION relay FOR {what}")
    run([pg.server.program("pg_restore"), "-h", far.server.host, "-p", str(far.server.port), "-U",
         "postgres", "-d", far.name, "--exit-on-error",
         pg.server.dump(pg.name, "--schema-only", "--no-owner", "--schema", mysql.name)])
    far.execute(f"CREATE SUBSCRIPTION relay CONNECTION 'host={pg.server.host} user=postgres"
                f" port={pg.server.port} dbname={pg.name}' PUBLICATION relay")
    wait_until(lambda: not far.query("SELECT FROM pg_subscription_rel WHERE srsubstate <> 'r'"),
               what="the subscriber's copy")


def assert_relayed(mysql, pg, far):
    pg.wait_for_sync()
    lsn = pg.scalar("SELECT pg_logical_emit_message(true, 'test', '')")
    wait_until(lambda: pg.query("SELECT FROM pg_stat_replication WHERE replay_lsn >= %s", (lsn,)),
               what="the subscriber")
    oracle.assert_copied(mysql, far)


@pytest.fixture
def publisher(new_postgres, mysql):
    return new_postgres(wal_level="logical").create_database(mysql.server)


def new_subscriber(new_postgres, **settings):
    return new_postgres(wal_retrieve_retry_interval=20, wal_receiver_status_interval=1, **settings)


def test_a_migration_to_a_server_without_the_extension(mysql, publisher, new_postgres):
    pg, far = publisher, new_subscriber(new_postgres, shared_preload_libraries="").connect()
    create_tables(mysql)
    pg.subscribe(mysql)
    relay(pg, far, mysql, f"TABLES IN SCHEMA {mysql.name}")
    change(mysql)
    assert_relayed(mysql, pg, far)

    # A first copy writes in bulk, and that must reach the subscriber too.
    command(pg, "drop_subscription")
    for table in mysql.tables():
        pg.execute(f"TRUNCATE {mysql.name}.{table}")
    pg.subscribe(mysql)
    change(mysql)
    assert_relayed(mysql, pg, far)

    mysql.run("TRUNCATE keyless", "INSERT INTO t () VALUES ()", "DELETE FROM t WHERE id = 21")
    steps = pg.query("SELECT sql FROM mysql_cdc.cutover('sub') WHERE sql IS NOT NULL")
    assert_relayed(mysql, pg, far)
    far.execute("DROP SUBSCRIPTION relay")
    for (sql,) in steps:
        far.execute(sql)
    mysql.execute("INSERT INTO t () VALUES ()")
    assert far.query(f"INSERT INTO {mysql.name}.t DEFAULT VALUES RETURNING *") == mysql.query(
        "SELECT * FROM t WHERE id > 20")


def test_all_tables_through_a_second_copy_and_a_crash(mysql, publisher, new_postgres):
    pg, far = publisher, new_subscriber(new_postgres).create_database()
    create_tables(mysql)
    pg.subscribe(mysql)
    relay(pg, far, mysql, "ALL TABLES")
    assert far.query("TABLE mysql_cdc.activations") == []

    mysql.execute("SET sql_log_bin = 0")
    change(mysql)
    mysql.execute("SET sql_log_bin = 1")
    command(pg, "alter_subscription", options={"copy_rate_limit": 4})
    command(pg, "resync_table", f"{mysql.name}.t")
    wait_until(lambda: pg.query("SELECT FROM mysql_cdc.subscription_tables"
                                " WHERE staging_table IS NOT NULL AND copy_key IS NOT NULL"))
    command(pg, "pause_subscription")
    assert not pg.query("SELECT FROM pg_publication_tables WHERE tablename LIKE 'staging%'")

    pg.server.kill()
    pg.server.start()
    pg.reconnect()
    command(pg, "alter_subscription", options={"copy_rate_limit": None})
    for table in "keyless", "wide":
        command(pg, "resync_table", f"{mysql.name}.{table}")
    command(pg, "resume_subscription")
    change(mysql)
    assert_relayed(mysql, pg, far)


def test_published_targets_get_a_replica_identity(mysql, pg):
    """Also one that the user has made, and one that is between two keys."""
    create_tables(mysql)
    pg.execute(f"CREATE SCHEMA {mysql.name};"
               f"CREATE TABLE {mysql.name}.keyless (v int) PARTITION BY RANGE (v);"
               f"CREATE TABLE rest PARTITION OF {mysql.name}.keyless DEFAULT;"
               "CREATE PUBLICATION everything FOR ALL TABLES")
    pg.subscribe(mysql)
    change(mysql)
    mysql.run("ALTER TABLE t MODIFY id VARCHAR(9), DROP PRIMARY KEY, ADD PRIMARY KEY (id, v)",
              "ALTER TABLE wide DROP PRIMARY KEY, ADD PRIMARY KEY (v, k(9)), MODIFY k CHAR(9)")
    change(mysql)
    assert_in_sync(mysql, pg, copies=2)
    assert pg.query("SELECT relname FROM pg_class c WHERE relkind = 'r' AND relreplident = 'f'"
                    " AND relnamespace <> 'mysql_cdc'::regnamespace") == [("rest",)]

    # Under FOR ALL TABLES, that goes for the extension's own tables too.
    assert not pg.query("""
        SELECT relname FROM pg_class c WHERE relnamespace = 'mysql_cdc'::regnamespace
        AND (relkind, relpersistence, relreplident) = ('r', 'p', 'd')
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)""")
