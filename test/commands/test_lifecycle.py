"""Subscriptions as they, and the objects around them, are created, changed, moved and dropped."""

import re

import pytest

from harness import oracle, wait_until
from harness.log import insert
from harness.proxy import Proxy
from harness.syncing import assert_in_sync, command, fill, stays_behind, stopped_on, writing

pytestmark = pytest.mark.servers("any")

CREATE = "SELECT mysql_cdc.create_subscription('sub', 'source', ARRAY['{}'])"


@pytest.fixture
def t(mysql):
    """The name, on both sides, of a source table with the row 1."""
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT, v TEXT)",
              "INSERT INTO t (id) VALUES (1)")
    return f"{mysql.name}.t"


def ids(pg, table):
    return [number for (number,) in pg.query(f"SELECT id FROM {table} ORDER BY 1")]


def workers(pg):
    """The subscriptions of this database that have a process."""
    return sorted(name for (name,) in pg.query(
        "SELECT application_name FROM pg_stat_activity "
        "WHERE backend_type = 'mysql_cdc worker' AND datname = current_database()"))


def wait_for_no_worker(mysql, pg):
    wait_until(lambda: not workers(pg) and not mysql.cdc_connections(), what="the worker to end")


def add_row(session, chance):
    session.execute("INSERT INTO t (v) VALUES (%s)", (chance.random(),))


def test_several_subscriptions_and_databases_come_back_after_a_restart(mysql, new_postgres, t):
    server = new_postgres()
    first, second = server.create_database(mysql.server), server.create_database(mysql.server)
    first.subscribe(mysql)
    first.subscribe(mysql, "other", target_schema="other")
    first.subscribe(mysql, "paused", target_schema="paused")
    first.execute("SELECT mysql_cdc.pause_subscription('paused')")
    second.subscribe(mysql)
    server.restart()
    insert(mysql, 2)
    for pg in (first, second):
        pg.reconnect()
        assert_in_sync(mysql, pg)
    first.wait_for_sync("other")
    assert (ids(first, "other.t"), ids(first, "paused.t")) == ([1, 2], [1])
    assert (workers(first), workers(second)) == (["other", "sub"], ["sub"])

    command(first, "drop_subscription")
    insert(mysql, 3)
    assert_in_sync(mysql, second)
    assert ids(first, t) == [1, 2]


def test_two_subscriptions_cannot_share_a_target(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT)")
    pg.subscribe(mysql)
    pg.subscribe(mysql, "other", wait=False)
    assert "is already the target of" in stopped_on(pg, "other")


@pytest.mark.parametrize("script", [
    "BEGIN; {}; ROLLBACK",
    "BEGIN; SAVEPOINT a; {}; ROLLBACK TO a; COMMIT",
    "BEGIN; SAVEPOINT a; SAVEPOINT b; {}; RELEASE b; ROLLBACK TO a; COMMIT",
    "BEGIN; {}; SELECT mysql_cdc.drop_subscription('sub'); COMMIT"])
def test_a_creation_that_is_undone_leaves_nothing(mysql, pg, t, script):
    pg.execute(script.format(CREATE.format(t)))
    wait_for_no_worker(mysql, pg)
    for table in ("subscriptions", "activations", "offsets", "subscription_tables"):
        assert pg.query(f"SELECT * FROM mysql_cdc.{table}") == []
    assert pg.scalar("SELECT to_regnamespace(%s)", (mysql.name,)) is None
    pg.subscribe(mysql)


@pytest.mark.parametrize("function", ["pause_subscription", "drop_subscription"])
def test_an_end_that_is_undone_leaves_it_running(mysql, pg, t, function):
    call = f"SELECT mysql_cdc.{function}('sub')"
    pg.execute(f"BEGIN; {CREATE.format(t)}; SAVEPOINT a; {call}; ROLLBACK TO a; COMMIT")
    pg.wait_for_sync()
    pg.execute(f"BEGIN; {call}; ROLLBACK")
    insert(mysql, 2)
    assert_in_sync(mysql, pg)


def test_nothing_is_applied_once_a_pause_has_committed(mysql, pg, t):
    pg.subscribe(mysql)
    with writing(mysql, add_row):
        for _ in range(5):
            command(pg, "pause_subscription")
            at_pause = ids(pg, t)
            wait_until(lambda: not workers(pg))
            assert ids(pg, t) == at_pause
            command(pg, "resume_subscription")
            wait_until(lambda: ids(pg, t) != at_pause)
    assert_in_sync(mysql, pg)


def test_drop_subscription_keeps_the_tables_and_nothing_else(mysql, pg, t):
    pg.subscribe(mysql)
    command(pg, "drop_subscription")
    wait_for_no_worker(mysql, pg)
    assert ids(pg, t) == [1]
    for table in ("activations", "offsets", "subscription_tables", "kept_targets",
                  "schema_history"):
        assert pg.query(f"SELECT * FROM mysql_cdc.{table}") == []


def test_drop_server(mysql, pg, t):
    pg.subscribe(mysql)
    pg.execute("DROP SERVER source CASCADE")
    assert 'server "source" does not exist' in stopped_on(pg)
    wait_for_no_worker(mysql, pg)
    insert(mysql, 2)
    pg.add_server(mysql.server)
    assert_in_sync(mysql, pg)

    pg.execute("DROP SERVER source CASCADE")
    command(pg, "drop_subscription")


def test_drop_extension(mysql, pg, t):
    pg.subscribe(mysql)
    with writing(mysql, add_row):
        pg.execute("DROP EXTENSION mysql_cdc CASCADE")
        kept = ids(pg, t)
        wait_for_no_worker(mysql, pg)
    assert ids(pg, t) == kept

    pg.execute("CREATE EXTENSION mysql_cdc")
    pg.add_server(mysql.server)
    pg.subscribe(mysql, options={"replace_existing_rows": True})
    assert_in_sync(mysql, pg)


def test_drop_database_needs_no_force(mysql, pg, t):
    doomed = pg.server.create_database(mysql.server)
    doomed.subscribe(mysql)
    with writing(mysql, add_row):
        assert doomed.error(f"DROP DATABASE {doomed.name}").pgcode == "55006"
        doomed.wait_for_sync()
        doomed.close()
        pg.execute(f"DROP DATABASE {doomed.name}")
    wait_for_no_worker(mysql, pg)


def test_the_worker_takes_up_an_altered_server_and_mapping(mysql, pg, t):
    pg.subscribe(mysql)
    with Proxy(mysql.server) as proxy:
        pg.execute(f"ALTER SERVER source OPTIONS (SET port '{proxy.port}')")
        wait_until(proxy.open_flows, what="the worker to use the new port")
        alter = "ALTER USER MAPPING FOR CURRENT_USER SERVER source OPTIONS (SET password %s)"
        pg.execute(alter, ("wrong",))
        assert "Access denied" in stopped_on(pg)
        insert(mysql, 2)
        pg.execute(alter, (mysql.server.password,))
        assert_in_sync(mysql, pg)


def test_a_dropped_target(mysql, pg, t):
    pg.subscribe(mysql)
    pg.execute(f"DROP TABLE {t}")
    assert "has been dropped" in pg.status()["warning"]
    assert pg.table_status()["t"]["state"] == "error"

    insert(mysql, 2)
    error = stopped_on(pg)
    assert f"target table {t} has been dropped" in error and "resync_table" in error
    command(pg, "resync_table", t)
    assert_in_sync(mysql, pg, copies=2)
    assert pg.status()["warning"] is None


def test_a_target_is_followed_when_it_is_renamed(mysql, pg, t):
    pg.subscribe(mysql)
    pg.execute(f"ALTER TABLE {t} RENAME TO mine; CREATE TABLE {t} (id int, v text)")
    insert(mysql, 2)
    pg.wait_for_sync()
    assert (ids(pg, f"{mysql.name}.mine"), ids(pg, t)) == ([1, 2], [])
    assert pg.table_status()["t"]["target"] == f"{mysql.name}.mine"


def restore(pg, name):
    pg.server.restore(pg.server.dump(pg.name), name).close()


def clone(pg, name):
    command(pg, "pause_subscription")
    pg.execute(f"CREATE DATABASE {name} TEMPLATE {pg.name}")
    command(pg, "resume_subscription")


@pytest.fixture(params=[restore, clone])
def duplicate(request, pg):
    """Makes another database from this one, and connects to it."""
    name = f"{pg.name}_duplicate"
    yield lambda: request.param(pg, name) or pg.server.connect(name)
    pg.server.drop_database(name)


def test_a_duplicate_is_stopped_and_resumes_from_its_offset(mysql, pg, t, duplicate):
    mysql.execute("CREATE TABLE keyless (n INT)")
    pg.subscribe(mysql)
    with writing(mysql, lambda session, _: session.execute("INSERT INTO keyless VALUES (1)")):
        other = duplicate()
    mysql.run("ALTER TABLE t ADD w INT DEFAULT 3", "INSERT INTO t (id) VALUES (2)")
    assert other.status()["state"] == "stopped" and stays_behind(other) and not workers(other)
    command(other, "resume_subscription")
    assert_in_sync(mysql, other)
    assert_in_sync(mysql, pg)


def test_a_duplicate_finishes_the_copies_that_were_under_way(mysql, pg, t, duplicate):
    mysql.run("CREATE TABLE big (id INT PRIMARY KEY)")
    fill(mysql, "big", 1000, "n")
    pg.subscribe(mysql)
    command(pg, "alter_subscription", options={"copy_rate_limit": 20})
    command(pg, "resync_table", f"{mysql.name}.big")
    wait_until(lambda: pg.table_status()["big"]["rows_copied"])
    other = duplicate()
    mysql.execute("DELETE FROM big WHERE id IN (1, 999)")
    command(other, "alter_subscription", options={"copy_rate_limit": 0})
    command(other, "resume_subscription")
    assert_in_sync(mysql, other, copies=2)
    assert other.query("SELECT FROM pg_class WHERE relname LIKE 'staging%'") == []


def test_a_duplicate_is_verified_against_its_own_tables(mysql, pg, t, duplicate):
    pg.subscribe(mysql)
    other = duplicate()
    assert other.query("SELECT rows_checked, missing FROM mysql_cdc.verify('sub')") == [(1, 0)]
    assert other.table_status()["t"]["state"] == "streaming"


def test_a_promoted_standby_goes_on(mysql, new_postgres, t):
    mysql.execute("CREATE TABLE keyless (n INT)")
    primary = new_postgres().create_database(mysql.server)
    primary.subscribe(mysql)
    with writing(mysql, lambda session, _: session.execute("INSERT INTO keyless VALUES (1)")):
        standby = new_postgres(standby_of=primary.server).connect(primary.name)
        assert standby.status()["state"] == "stopped" and not workers(standby)
        assert standby.error("SELECT mysql_cdc.pause_subscription('sub')").pgcode == "25006"
        primary.server.kill()
        standby.server.promote()
    assert_in_sync(mysql, standby)


def test_a_locked_database_delays_no_other_and_is_tried_again(mysql, new_postgres, t):
    server = new_postgres(max_prepared_transactions=1)
    locked, free = server.create_database(mysql.server), server.create_database(mysql.server)
    locked.subscribe(mysql)
    free.subscribe(mysql)
    locked.execute("BEGIN; LOCK mysql_cdc.activations; PREPARE TRANSACTION 'lock'")
    server.restart()
    insert(mysql, 2)
    free.reconnect()
    assert_in_sync(mysql, free)

    locked.reconnect()
    locked.execute("ROLLBACK PREPARED 'lock'")
    assert locked.status()["state"] != "error"
    assert_in_sync(mysql, locked)


def test_a_database_that_refused_connections_at_start_up_is_tried_again(mysql, new_postgres, t):
    pg = new_postgres().create_database(mysql.server)
    pg.subscribe(mysql)
    pg.server.connect().execute(f"ALTER DATABASE {pg.name} ALLOW_CONNECTIONS false")
    pg.server.restart()
    insert(mysql, 2)
    with pg.server.create_database(mysql.server) as other:
        other.subscribe(mysql)
        other.execute(f"ALTER DATABASE {pg.name} ALLOW_CONNECTIONS true")
    pg.reconnect()
    assert_in_sync(mysql, pg)


def test_without_preloading(mysql, new_postgres, t):
    pg = new_postgres().create_database(mysql.server)
    pg.subscribe(mysql)
    pg.server.restart(shared_preload_libraries="")
    pg.reconnect()
    assert "shared_preload_libraries" in stopped_on(pg)
    command(pg, "drop_subscription")
    assert "shared_preload_libraries" in pg.error(CREATE.format(t)).diag.message_hint


def test_too_few_subscription_slots(mysql, new_postgres, t):
    pg = new_postgres(**{"mysql_cdc.max_subscriptions": 2}).create_database(mysql.server)
    for name in "ab":
        pg.subscribe(mysql, name, target_schema=name)
    error = pg.error(CREATE.format(t))
    assert error.pgcode == "53400" and "mysql_cdc.max_subscriptions" in error.diag.message_hint

    pg.server.restart(**{"mysql_cdc.max_subscriptions": 1})
    pg.reconnect()
    (running,) = wait_until(lambda: workers(pg))
    (left_out,) = {"a", "b"} - {running}
    assert "mysql_cdc.max_subscriptions" in stopped_on(pg, left_out)
    insert(mysql, 2)
    pg.execute("SELECT mysql_cdc.pause_subscription(%s)", (running,))
    pg.execute("SELECT mysql_cdc.resume_subscription(%s)", (left_out,))
    pg.wait_for_sync(left_out)


@pytest.mark.parametrize("processes", [0, 1], ids=["no launcher", "only the launcher"])
def test_no_room_for_any_worker(mysql, new_postgres, t, processes):
    server = new_postgres(max_worker_processes=processes, max_logical_replication_workers=0)
    pg = server.create_database(mysql.server)
    pg.subscribe(mysql, wait=False)
    assert "max_worker_processes" in pg.wait_for_state("retrying", timeout=5)["last_error"]


def test_room_for_one_worker(mysql, new_postgres, t):
    server = new_postgres(max_worker_processes=2, max_logical_replication_workers=0)
    pg = server.create_database(mysql.server)
    pg.subscribe(mysql)
    pg.subscribe(mysql, "other", target_schema="other", wait=False)
    assert "max_worker_processes" in stopped_on(pg, "other")
    command(pg, "pause_subscription")
    pg.wait_for_sync("other")
    assert pg.wait_for_state("streaming", "other")["last_error"] is None


@pytest.mark.parametrize("policy", ["at first", "later"])
def test_a_purged_position(mysql, pg, t, policy):
    pg.subscribe(mysql, options={"on_purged": "copy" if policy == "at first" else "stop"})
    command(pg, "pause_subscription")
    wait_for_no_worker(mysql, pg)
    lost = pg.status()["file"]
    mysql.run("UPDATE t SET id = 2", "ALTER TABLE t ADD w INT DEFAULT 3", "CREATE TABLE u (n INT)",
              "INSERT INTO u VALUES (1)")
    mysql.purge()
    command(pg, "resume_subscription")
    if policy == "later":
        error = stopped_on(pg)
        assert lost in error and f"{mysql.binlogs()[0]}:4" in error and "on_purged" in error
        assert ids(pg, t) == [1]
        command(pg, "alter_subscription", options={"on_purged": "copy"})
    assert_in_sync(mysql, pg, copies=2)


@pytest.mark.parametrize("body, sqlstate", [
    ("RAISE undefined_file", "58P01"),
    ("PERFORM mysql_cdc.resolve_position('source', 'mysql-bin.000000', 4)", "58P01")])
def test_a_trigger_cannot_pass_for_the_source(mysql, pg, t, body, sqlstate):
    pg.subscribe(mysql, options={"on_purged": "copy"})
    pg.execute(f"""CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
                       AS $$ BEGIN {body}; RETURN NEW; END $$;
                   CREATE TRIGGER fail BEFORE UPDATE ON {t} FOR EACH ROW EXECUTE FUNCTION fail();
                   ALTER TABLE {t} ENABLE ALWAYS TRIGGER fail""")
    mysql.execute("UPDATE t SET v = 'changed'")
    assert "on_purged" not in stopped_on(pg)
    assert pg.status()["sqlstate"] == sqlstate
    pg.execute(f"DROP TRIGGER fail ON {t}")
    command(pg, "resume_subscription")
    assert_in_sync(mysql, pg)


@pytest.mark.servers("8.4")
def test_starts_by_time(mysql, pg, t):
    since = pg.scalar("SELECT clock_timestamp()")
    insert(mysql, 2)
    pg.subscribe(mysql, since=since)
    command(pg, "pause_subscription")
    insert(mysql, 3)
    since = pg.scalar("SELECT clock_timestamp()")
    insert(mysql, 4)
    command(pg, "set_position", since=since)
    command(pg, "resume_subscription")
    pg.wait_for_sync()
    assert ids(pg, t) == [2, 4]


def test_the_offset_keeps_up_while_only_other_tables_change(mysql, pg, t):
    mysql.execute("CREATE TABLE quiet (id INT PRIMARY KEY)")
    pg.subscribe([f"{mysql.name}.quiet"])
    with writing(mysql, add_row, pause=0):
        file = mysql.rotate().file
        wait_until(lambda: pg.status()["file"] == file, what="the offset to reach the new file")


FAULTY_CREATIONS = [
    ("'sub', 'source', '{DB.tt}'", "42P01", "DB.tt does not exist"),
    ("'sub', 'nowhere', '{DB.t}'", "42704", 'server "nowhere"'),
    ("'sub', 'source', '{t}'", "22023", '"t"'),
    ("'sub', 'source', '{}'", "22023", "at least one table"),
    ("'sub', 'source', NULL", "22023", "at least one table"),
    ("'sub', 'source', '{DB.t, NULL}'", "22023", "null"),
    ("NULL, 'source', '{DB.t}'", "22004", '"name"'),
    ("'sub', NULL, '{DB.t}'", "22004", '"server"'),
    ("'', 'source', '{DB.t}'", "42602", "1 to 63 bytes"),
    ("repeat('é', 32), 'source', '{DB.t}'", "42602", "1 to 63 bytes"),
    ("'taken', 'source', '{DB.t}'", "42710", "already exists"),
    ("'sub', 'source', '{DB.t}', 'pg_catalog'", "42939", "target_schema"),
    ("'sub', 'source', '{DB.t}', file => 'mysql-bin.999999'", "58P01", "mysql-bin.999999"),
    ("""'sub', 'source', '{DB.t}', options => '{"on_eror": "stop"}'""", "HV00D", '"on_error"'),
    ("""'sub', 'source', '{DB.t}', options => '{"on_error": "go"}'""", "22023", "set_aside"),
    ("""'sub', 'source', '{DB.t}', options => '[]'""", "22023", "object"),
    ("""'sub', 'source', '{DB.t}',
        options => '{"table_options": {"DB.t": {"exclude_columns": ["vv"]}}}'""", "42703", '"vv"'),
    ("""'sub', 'source', '{DB.t}',
        options => '{"table_options": {"DB.u": {"mode": "history"}}}'""", "22023", "DB.u"),
]


def test_a_faulty_creation_is_refused(mysql, pg, t):
    pg.subscribe(["nothing.*"], "taken", wait=False)
    for arguments, sqlstate, words in FAULTY_CREATIONS:
        arguments, words = (text.replace("DB", mysql.name) for text in (arguments, words))
        error = pg.error(f"SELECT mysql_cdc.create_subscription({arguments})")
        assert error.pgcode == sqlstate and words in error.pgerror, arguments
    assert pg.query("SELECT name FROM mysql_cdc.subscriptions") == [("taken",)]


def test_table_options_ignore_case_where_the_source_does(new_mysql, bare_pg):
    mysql = new_mysql("mariadb", "--lower-case-table-names=1").create_database("shop")
    mysql.run("CREATE TABLE Users (id INT PRIMARY KEY, secret INT)",
              "INSERT INTO Users VALUES (1, 2)")
    pg = bare_pg
    pg.add_server(mysql.server)
    pg.subscribe(["Shop.Users"],
                 options={"table_options": {"Shop.Users": {"exclude_columns": ["secret"]}}})
    command(pg, "alter_subscription", ["Shop.*"])
    pg.wait_for_sync()
    assert pg.query("TABLE shop.users") == [(1,)]
    assert pg.table_status()["users"]["copies"] == 1


def test_a_source_that_logs_statements_is_refused(mysql, pg, t):
    mysql.execute("SET GLOBAL binlog_format = MIXED")
    try:
        error = pg.error(CREATE.format(t))
    finally:
        mysql.execute("SET GLOBAL binlog_format = ROW")
    assert "MIXED" in error.pgerror and "binlog_format to ROW" in error.diag.message_hint


@pytest.mark.servers("8.4")
def test_a_database_that_is_not_utf8(mysql, shared_postgres):
    mysql.run("CREATE TABLE `café` (`clé` VARCHAR(9) PRIMARY KEY, e ENUM('été', 'hiver'), j JSON)",
              """INSERT INTO `café` VALUES ('à', 'été', '{"é": "ü"}')""")
    pg = shared_postgres.create_database(mysql.server, clauses="ENCODING LATIN1 LOCALE 'C'")
    try:
        pg.subscribe([f"{mysql.name}.café"], "abonné")
        mysql.run("ALTER TABLE `café` ADD `où` VARCHAR(9) DEFAULT 'là'",
                  "INSERT INTO `café` (`clé`, e) VALUES ('ß', 'été')")
        pg.wait_for_sync("abonné")
        oracle.assert_copied(mysql, pg)

        mysql.execute("INSERT INTO `café` (`clé`) VALUES ('日本')")
        error = stopped_on(pg, "abonné")
        assert "LATIN1" in error and f"insert of {mysql.name}.caf" in error
        pg.execute("SELECT mysql_cdc.skip_transaction('abonné')")
        pg.wait_for_sync("abonné")
    finally:
        shared_postgres.drop_database(pg.name)


def allocated_bytes(pg, pid):
    log_start = pg.server.log_size()
    pg.execute("SELECT pg_log_backend_memory_contexts(%s)", (pid,))
    return int(wait_until(lambda: re.search(r"Grand total.* (\d+) used",
                                            pg.server.log(log_start)))[1])


def test_memory_does_not_grow_with_transactions_or_messages(mysql, pg, t):
    """Each measurement logs over a hundred messages."""
    mysql.execute("""CREATE PROCEDURE churn(n INT) WHILE n > 0 DO
        INSERT INTO t (id, v) VALUES (2, n); UPDATE t SET v = n WHERE id = 1;
        DELETE FROM t WHERE id = 2; SET n = n - 1; END WHILE""")
    pg.subscribe(mysql)
    worker = pg.status()["pid"]
    sizes = []
    for _ in range(8):
        mysql.execute("CALL churn(300)")
        pg.wait_for_sync()
        sizes.append(allocated_bytes(pg, worker))

    # The least of several, since the worker may be caught within a local transaction.
    assert min(sizes[5:]) - min(sizes[1:4]) < 20000, sizes
    assert pg.status()["pid"] == worker
