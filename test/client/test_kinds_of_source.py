"""Servers whose version, settings or role change what their log can be trusted for."""

import struct

import pytest

from harness import wait_until
from harness.log import insert, inserted
from harness.proxy import Proxy
from harness.reading import create_log, global_settings
from harness.syncing import assert_in_sync, stopped_on


def finding(pg, item):
    (row,) = pg.records("SELECT * FROM mysql_cdc.check_source('source') WHERE item = %s", (item,))
    return row


def rewrite_queries(proxy, rewrite):
    """Has the proxy change the text of each query. Its server must not use TLS."""
    def rewrite_packet(data):
        if data[3:5] != b"\0\3":
            return data
        query = b"\3" + rewrite(data[5:])
        return struct.pack("<I", len(query)) + query

    proxy.rewrite_request = rewrite_packet


def add_variable(proxy, name, value):
    """Makes a MariaDB server seem to have one more global variable."""
    rewrite_queries(proxy, lambda query: query.replace(
        b"SHOW GLOBAL VARIABLES",
        b"SELECT * FROM (SELECT LOWER(variable_name) AS variable_name, variable_value FROM "
        b"information_schema.global_variables UNION SELECT '%s', '%s') v" % (name, value)))


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_a_replica_that_does_not_log_what_it_applies(flavor, mysql, bare_pg, new_mysql):
    pg = bare_pg
    replica = new_mysql(flavor, "--skip-log-slave-updates")
    replica.create_database(mysql.name).execute("CREATE TABLE t (id INT PRIMARY KEY)")
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.add_server(replica)
    pg.subscribe(mysql)
    create_log(pg, mysql, "id int")
    assert finding(pg, "log_replica_updates")["ok"]

    replica.replicate_from(mysql.server, mysql.position())
    insert(mysql, 1)
    replica.catch_up_with(mysql.server)
    assert not finding(pg, "log_replica_updates")["ok"]
    for query in ["SELECT * FROM log", "SELECT mysql_cdc.changes('source')",
                  "SELECT mysql_cdc.wait_for_sync('sub')",
                  f"SELECT mysql_cdc.create_subscription('b', 'source', '{{{mysql.name}.t}}',"
                  " target_schema => 'b')"]:
        assert "log_slave_updates" in pg.error(query).diag.message_hint
    assert "does not log the changes that it replicates" in stopped_on(pg)

    # Following the hint is enough: the row that no log has is copied.
    wait_until(lambda: pg.table_status()["t"]["state"] != "streaming", what="a copy to be planned")
    replica.restart("--log-slave-updates")
    insert(mysql, 2)
    replica.catch_up_with(mysql.server)
    pg.wait_for_state("streaming")
    assert_in_sync(mysql, pg, copies=2)


@pytest.mark.servers("mariadb")
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_a_copy_waits_for_an_xa_commit_that_is_logged_but_not_visible(mysql, pg, key):
    """The server is in this state for a moment in each XA COMMIT. Unlogged writes prolong it."""
    prepare = ["XA START 'x'", "INSERT INTO t VALUES (1)", "XA END 'x'", "XA PREPARE 'x'"]
    mysql.execute(f"CREATE TABLE t (id INT {key})")
    with mysql.connect() as writer:
        writer.run(*prepare, "XA COMMIT 'x'", "SET sql_log_bin = 0", "DELETE FROM t", *prepare)
        try:
            pg.subscribe(mysql, wait=False)
            waited = not pg.scalar("SELECT mysql_cdc.wait_for_sync('sub', '1.5 s')")
        finally:
            writer.execute("XA COMMIT 'x'")
    assert_in_sync(mysql, pg)
    assert waited


@pytest.mark.servers("mariadb")
def test_a_copy_does_not_wait_for_an_xa_transaction_that_is_only_prepared(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    with mysql.connect() as writer:
        for number in (1, 2):
            writer.run("XA START 'x'", f"INSERT INTO t VALUES ({number})", "XA END 'x'",
                       "XA PREPARE 'x'")
            try:
                if number == 2:
                    pg.subscribe(mysql)
            finally:
                writer.execute("XA COMMIT 'x'")
    assert_in_sync(mysql, pg)


@pytest.mark.servers("mariadb")
def test_a_copy_reads_current_rows_whatever_system_versioning_asof_is(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY) WITH SYSTEM VERSIONING",
              "INSERT INTO t VALUES (1)")
    with global_settings(mysql, system_versioning_asof=str(mysql.scalar("SELECT NOW(6)"))):
        mysql.execute("UPDATE t SET id = 2")
        pg.subscribe(mysql)
    assert pg.query(f"SELECT id FROM {mysql.name}.t") == [(2,)]


@pytest.mark.servers("8.0")
def test_a_copy_needs_no_privilege_for_a_locking_clause(mysql, bare_pg):
    """Before 8.0.22, LOCK IN SHARE MODE needed the privileges that FOR UPDATE still needs."""
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    with Proxy(mysql.server) as proxy:
        # Without performance_schema or GTIDs, only a locking read proves the low watermark.
        rewrite_queries(proxy, lambda query: query.replace(b"LOCK IN SHARE MODE", b"FOR UPDATE")
                        .replace(b"performance_schema.threads", b"performance_schema.absent"))
        bare_pg.add_server(proxy, sslmode="disable")
        bare_pg.subscribe(mysql)
        assert_in_sync(mysql, bare_pg)
        assert any(b"LOCK IN SHARE MODE" in flow.sent for flow in proxy.flows)


@pytest.mark.servers("8.0")
def test_an_encrypted_log(flavor, new_mysql, bare_pg):
    server = new_mysql(flavor, "--early-plugin-load=keyring_file.so",
                       "--keyring-file-data=../keyring", "--binlog-encryption=ON")
    mysql = server.create_database()
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    bare_pg.add_server(server)
    bare_pg.subscribe(mysql)
    start = mysql.position()
    insert(mysql, 1)
    mysql.rotate()
    insert(mysql, 2)
    assert_in_sync(mysql, bare_pg)
    assert mysql.query("SHOW BINARY LOGS")[-1][2] == "Yes"
    assert bare_pg.status()["lag_bytes"] == 0
    assert inserted(bare_pg, start) == [1, 2]


@pytest.mark.servers("any")
def test_amazon_rds_has_a_retention_setting_of_its_own(mysql, pg):
    mysql.run("CREATE TABLE mysql.rds_configuration (name VARCHAR(100), value VARCHAR(100))",
              "INSERT INTO mysql.rds_configuration VALUES ('binlog retention hours', NULL)")
    try:
        unset = finding(pg, "retention")
        mysql.execute("UPDATE mysql.rds_configuration SET value = '72'")
        long = finding(pg, "retention")
    finally:
        mysql.execute("DROP TABLE mysql.rds_configuration")
    assert not unset["ok"] and "rds_set_configuration" in unset["fix"]
    assert (long["ok"], long["detail"], long["fix"]) == (True, "files expire after 72 hours", None)


@pytest.mark.servers("mariadb")
def test_settings_of_other_builds(mysql, bare_pg):
    with Proxy(mysql.server) as proxy:
        bare_pg.add_server(proxy, sslmode="disable")
        assert finding(bare_pg, "hidden row ids")["fix"] is None
        for name in (b"implicit_primary_key", b"implict_primary_key"):
            add_variable(proxy, name, b"ON")
            assert "primary key" in finding(bare_pg, "hidden row ids")["fix"]

        add_variable(proxy, b"binlog_storage_engine", b"InnoDB")
        log = finding(bare_pg, "log_bin")
        assert not log["ok"] and "binlog_storage_engine" in log["fix"]
        assert bare_pg.error("SELECT mysql_cdc.changes('source')").pgcode == "0A000"
