"""Connections that fail, are cancelled, stall or share a server."""

import concurrent.futures
import socket
import threading
import time

import psycopg2
import pytest

from harness import free_port, wait_until
from harness.log import reset_log
from harness.proxy import Proxy
from harness.reading import changes, create_log, global_settings, starting_at

POSITION = "SELECT file, pos FROM mysql_cdc.current_position('source')"
READ_LOG = "SELECT count(*) FROM mysql_cdc.changes('source')"
WAIT = """SELECT count(*) FROM mysql_cdc.changes('source', wait => '1 min',
                                                options => '{"startup_mode": "latest"}')"""

one_server = pytest.mark.servers("8.4")
both_kinds = pytest.mark.servers("8.4", "mariadb")


@pytest.fixture
def proxy(mysql_server):
    with Proxy(mysql_server) as proxy:
        yield proxy


@pytest.fixture
def background():
    with concurrent.futures.ThreadPoolExecutor() as executor:
        yield executor.submit


def dump_threads(mysql):
    return [row[0] for row in mysql.query(
        "SELECT id FROM information_schema.processlist WHERE command = 'Binlog Dump'")]


def wait_until_following(mysql, count=1):
    """Returns the dump threads, once so many wait at the end of the log."""
    def waiting():
        rows = mysql.query("SELECT id FROM information_schema.processlist"
                           " WHERE command = 'Binlog Dump' AND state LIKE '%has sent all binlog%'")
        return [row[0] for row in rows] if len(rows) == count else None

    return wait_until(waiting, what="the readers to wait")


def assert_no_connections(mysql):
    wait_until(lambda: not mysql.cdc_connections(), 1.5, "the connections to end")


def assert_times_out(pg, sql):
    """The limit is loose, for a busy machine; what would not be cancelled lasts 10 s or more."""
    pg.execute("SET statement_timeout = 400")
    began = time.monotonic()
    assert pg.error(sql).pgcode == "57014"
    assert time.monotonic() - began < 1.9
    pg.execute("RESET statement_timeout")


def fill(mysql, megabytes=24):
    """More log than the sockets can hold, in transactions of one row."""
    mysql.execute("CREATE TABLE t (id int PRIMARY KEY, filler longblob)")
    start = mysql.position()
    for key in range(megabytes):
        mysql.execute(f"INSERT INTO t VALUES ({key}, REPEAT('x', 1 << 20))")
    return start


# Errors


@both_kinds
def test_wrong_password(pg):
    pg.execute("ALTER USER MAPPING FOR CURRENT_USER SERVER source OPTIONS (SET password 'wrong')")
    error = pg.error(POSITION)
    assert error.pgcode == "28P01"
    assert "MySQL error 1045" in error.diag.message_detail
    assert "user mapping" in error.diag.message_hint


@pytest.mark.parametrize("grants", ["SELECT, REPLICATION SLAVE", "SELECT, REPLICATION CLIENT"])
@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_missing_grant(pg, mysql, grants):
    mysql.run("DROP USER IF EXISTS lacking", "CREATE USER lacking IDENTIFIED BY 'p'",
              f"GRANT {grants} ON *.* TO lacking")
    pg.execute("ALTER USER MAPPING FOR CURRENT_USER SERVER source"
               " OPTIONS (SET username 'lacking', SET password 'p')")
    error = pg.error(READ_LOG)
    assert error.pgcode == "42501"
    assert "GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT" in error.diag.message_hint


@one_server
def test_closed_port(bare_pg, mysql_server):
    port = free_port()
    bare_pg.add_server(mysql_server, port=port)
    error = bare_pg.error(POSITION)
    assert error.pgcode == "08001"
    assert f"127.0.0.1, port {port}" in error.diag.message_primary
    assert "host and port" in error.diag.message_hint


def test_malformed_options(bare_pg):
    for options, named in [
            ("port '0'", "port"), ("port '70000'", "port"), ("host 'db:3306'", "host"),
            ("host 'a,b'", "host"), ("host 'replication://a'", "host"),
            ("host 'a;user=root'", "host"), ("server_id '0'", "server_id"),
            ("server_id '9-1'", "server_id"), ("server_id '1-4294967296'", "server_id"),
            ("server_id '5x'", "server_id"), ("sslmode 'required'", "sslmode"),
            ("sslmode 'verify-ca'", "sslrootcert"), ("sslcert 'client.pem'", "sslkey"),
            ("hots 'a'", "host")]:
        error = bare_pg.error(f"CREATE SERVER s FOREIGN DATA WRAPPER mysql_cdc OPTIONS ({options})")
        assert f'"{named}"' in error.pgerror, options


@one_server
@pytest.mark.tls
def test_options_as_people_type_them(bare_pg, mysql):
    bare_pg.execute(f"""
        CREATE SERVER source FOREIGN DATA WRAPPER mysql_cdc OPTIONS (
            "HostName" ' localhost ', port ' {mysql.server.port}', "ssl-mode" 'REQUIRE',
            "server-id" '5400 - 5499');
        CREATE USER MAPPING FOR CURRENT_USER SERVER source
            OPTIONS ("user" 'cdc ', password '{mysql.server.password}')""")
    assert bare_pg.query(POSITION) == [mysql.position()]


@one_server
def test_malformed_offsets(pg):
    for offset, cause in [
            ("[]", "object"), ("{}", "neither"), ('{"sourceOffset": 1}', "object"),
            ('{"file": "a.1"}', '"pos"'), ('{"file": 1, "pos": 4}', '"file"'),
            ('{"file": "a.1", "pos": -1}', '"pos"'), ('{"file": "a.1", "pos": "4x"}', '"pos"'),
            ('{"file": "a.1", "pos": 4.5}', '"pos"'),
            ('{"file": "%s", "pos": 4}' % ("a" * 256), "255 bytes"),
            ("[" * 3000 + "]" * 3000, "depth")]:
        error = pg.error("SELECT mysql_cdc.changes('source', options => %s)",
                         (f'{{"source_offset": {offset}}}',))
        assert error.pgcode == "22023"
        assert cause in error.diag.message_detail


# Cancelling


@one_server
def test_cancel_while_the_port_does_not_answer(bare_pg, mysql_server):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, \
            socket.create_connection(full.getsockname()):
        bare_pg.add_server(mysql_server, port=full.getsockname()[1])
        assert_times_out(bare_pg, POSITION)


@pytest.mark.parametrize("sslmode", ["disable", "require"])
@one_server
@pytest.mark.tls
def test_cancel_at_each_step(bare_pg, mysql, proxy, sslmode):
    """The server falls silent at its greeting, at the login, and within an event."""
    fill(mysql, 1)
    bare_pg.add_server(proxy, sslmode=sslmode)
    for limit in (0, 100, 100_000):
        released = threading.Event()

        def fall_silent(flow, data):
            if flow.received + len(data) > limit:
                released.wait(20)
            return data

        proxy.rewrite = fall_silent
        assert_times_out(bare_pg, READ_LOG)
        released.set()
        assert_no_connections(mysql)
    proxy.rewrite = None
    assert bare_pg.query(POSITION) == [mysql.position()]


@pytest.mark.servers("5.7", "9", "mariadb")
def test_cancel_ends_a_waiting_dump(pg, mysql, background):
    failure = background(pg.error, WAIT)
    wait_until_following(mysql)
    pg.connection.cancel()
    assert failure.result(1.5).pgcode == "57014"
    assert_no_connections(mysql)


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_cancel_ends_a_query_that_waits_for_a_lock(pg, mysql, background):
    mysql.execute("CREATE TABLE t (id int)")
    create_log(pg, mysql, "id int")
    with mysql.connect() as holder, mysql.connect() as renamer:
        # The pending RENAME holds t exclusively while it waits for the other table.
        holder.run("CREATE TABLE z (id int)", "LOCK TABLES z WRITE")
        renamed = background(renamer.execute, "RENAME TABLE t TO u, z TO y")

        def blocked(user):
            return mysql.query("SELECT id FROM information_schema.processlist"
                               " WHERE user = %s AND state LIKE '%%metadata lock'", (user,))

        try:
            wait_until(lambda: blocked("root"))
            failure = background(pg.error, "SELECT * FROM log")
            wait_until(lambda: blocked("cdc"))
            pg.connection.cancel()
            assert failure.result(1.5).pgcode == "57014"
            assert_no_connections(mysql)
        finally:
            holder.execute("UNLOCK TABLES")
            renamed.result()


@one_server
def test_terminate_within_a_read(bare_pg, mysql, proxy, background):
    bare_pg.add_server(proxy)
    backend = bare_pg.connection.get_backend_pid()
    proxy.stall()
    failure = background(bare_pg.error, POSITION)
    wait_until(proxy.open_flows)
    with bare_pg.connect() as other:
        assert other.scalar("SELECT pg_terminate_backend(%s, 1500)", (backend,))
    assert isinstance(failure.result(), psycopg2.OperationalError)


@one_server
def test_terminate_a_worker_within_a_read(bare_pg, mysql, proxy):
    mysql.execute("CREATE TABLE t (id int PRIMARY KEY, filler longblob)")
    bare_pg.add_server(proxy)
    bare_pg.subscribe(mysql)
    stalled = threading.Event()

    def stall_within_a_long_event(flow, data):
        if len(data) > 10_000 and not stalled.is_set():
            proxy.stall()
            stalled.set()
        return data

    proxy.rewrite = stall_within_a_long_event
    mysql.execute("INSERT INTO t VALUES (1, REPEAT('x', 1 << 20))")
    assert stalled.wait(10)
    assert bare_pg.scalar("SELECT pg_terminate_backend(%s, 1500)", (bare_pg.status()["pid"],))


@both_kinds
def test_an_unfinished_scan_leaves_no_connection(pg, mysql):
    start = fill(mysql)
    for options in ({}, starting_at(start)):
        create_log(pg, mysql, "id int, filler bytea", **options)
        assert pg.query("SELECT id FROM log LIMIT 1") == [(0,)]
        assert_no_connections(mysql)
        assert pg.error("SELECT 1 / (id - 1) FROM log").pgcode == "22012"
        assert_no_connections(mysql)


# The network


@one_server
def test_connect_timeout(bare_pg, proxy):
    bare_pg.add_server(proxy, connect_timeout=1)
    proxy.stall()
    error = bare_pg.error(POSITION)
    assert error.pgcode == "08001"
    assert "connect_timeout" in error.diag.message_detail


@pytest.mark.parametrize("fault", ["cut", "stall", "half_open"])
@one_server
def test_a_fault_while_waiting(bare_pg, mysql, proxy, background, fault):
    bare_pg.add_server(proxy, read_timeout=1)
    failure = background(bare_pg.error, WAIT)
    wait_until_following(mysql)
    getattr(proxy, fault)()
    assert failure.result(10).pgcode == "08006"


@both_kinds
def test_heartbeats_keep_a_quiet_log_from_timing_out(bare_pg, mysql):
    bare_pg.add_server(mysql.server, read_timeout=1)
    assert changes(bare_pg, wait="1.5 s", options={"startup_mode": "latest"}) == []


@pytest.mark.parametrize("kill", ["KILL", "KILL QUERY"])
@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_a_killed_waiting_dump(pg, mysql, background, kill):
    failure = background(pg.error, WAIT)
    mysql.execute(f"{kill} {wait_until_following(mysql)[0]}")
    assert failure.result(10).pgcode == "08006"


@both_kinds
def test_a_false_end_of_file_loses_nothing(pg, mysql):
    # Without a search for DDL, the rows come from the dump and not from its recording.
    create_log(pg, mysql, "id int", assume_no_ddl=True, **starting_at(fill(mysql)))
    pg.execute("BEGIN; DECLARE scan CURSOR FOR SELECT id FROM log")
    rows = pg.query("FETCH 1 FROM scan")
    (dump,) = wait_until(lambda: len(threads := dump_threads(mysql)) == 1 and threads)
    mysql.execute(f"KILL QUERY {dump}")
    assert rows + pg.query("FETCH ALL FROM scan") == [(key,) for key in range(24)]


@pytest.mark.servers("mariadb")
def test_a_cut_at_any_point_is_a_network_error(bare_pg, mysql, proxy):
    mysql.run("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)")
    bare_pg.add_server(proxy)
    expected = changes(bare_pg)
    for limit in range(0, 2500, 41):
        proxy.rewrite = lambda flow, data: data[:max(0, limit - flow.received)]
        try:
            assert changes(bare_pg) == expected
        except psycopg2.Error as error:
            assert error.pgcode.startswith("08"), f"after {limit} bytes: {error}"


@pytest.mark.servers("mariadb")
def test_answers_with_too_few_columns(bare_pg, mysql, proxy):
    """As from a proxy or a look-alike server. Each query in turn is answered with one column."""
    mysql.run("CREATE TABLE t (id int, word text CHARSET koi8r)", "INSERT INTO t VALUES (1, 'a')")
    bare_pg.add_server(proxy, sslmode="disable")
    for query in [b"SHOW GLOBAL VARIABLES", b"SHOW MASTER STATUS", b"SHOW CREATE TABLE",
                  b"SHOW SESSION STATUS", b"SELECT table_schema", b"SELECT id, ", b"SELECT code",
                  b"SELECT `id`"]:
        proxy.rewrite_request = lambda data: (
            data[:5] + b"SELECT 1".ljust(len(data) - 5) if data.startswith(query, 5) else data)
        with bare_pg.connect() as session:
            error = session.error("SELECT mysql_cdc.changes('source', options => %s)",
                                  ('{"startup_mode": "initial"}',))
        assert (error.pgcode, "columns" in error.pgerror) == ("08P01", True), query


@both_kinds
def test_a_damaged_event_names_its_position(bare_pg, mysql, proxy):
    mysql.run("CREATE TABLE t (word text)", "SET @word = 'intact'", "INSERT INTO t VALUES (@word)")
    file = mysql.position().file
    (start,) = [row[1] for row in mysql.query(f"SHOW BINLOG EVENTS IN '{file}'")
                if row[2].startswith("Write_rows")]
    bare_pg.add_server(proxy, sslmode="disable")
    proxy.rewrite = lambda flow, data: data.replace(b"intact", b"broken")
    error = bare_pg.error(READ_LOG)
    assert error.pgcode == "XX001"
    assert f"{file}:{start}" in error.pgerror


@pytest.mark.servers("mariadb")
def test_one_read_never_mixes_two_servers(bare_pg, mysql, proxy, new_mysql, flavor):
    other = new_mysql(flavor)
    bare_pg.add_server(proxy)

    def fail_over(flow, data):
        proxy.target = other
        return data

    proxy.rewrite = fail_over
    error = bare_pg.error(READ_LOG)
    assert error.pgcode == "08006"
    assert "another MySQL server" in error.diag.message_primary


@pytest.mark.servers("mariadb")
def test_a_reset_under_a_waiting_reader(pg, mysql, background):
    reset_log(mysql)
    mysql.execute("CREATE TABLE t (id int)")
    failure = background(pg.error, WAIT)
    wait_until_following(mysql)
    reset_log(mysql)
    assert "changed while it was read" in failure.result(20).pgerror


@both_kinds
def test_a_reader_does_not_pass_into_a_new_log(pg, mysql, background):
    reset_log(mysql)
    mysql.run("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
    failure = background(pg.error, WAIT)
    wait_until_following(mysql)
    reset_log(mysql)
    mysql.execute("INSERT INTO t VALUES (2)")
    mysql.rotate()
    mysql.execute("INSERT INTO t VALUES (3)")
    assert "changed while it was read" in failure.result(20).pgerror


# The server's settings


@both_kinds
def test_each_waiting_reader_has_its_own_server_id(bare_pg, mysql, background):
    mysql.execute("CREATE TABLE t (id int)")
    bare_pg.add_server(mysql.server, server_id="5400-5401")
    with bare_pg.connect() as first, bare_pg.connect() as second:
        counts = [background(reader.scalar, WAIT) for reader in (first, second)]
        try:
            wait_until_following(mysql, 2)
            error = bare_pg.error(WAIT)
        finally:
            mysql.execute("INSERT INTO t VALUES (1)")
        assert [count.result() for count in counts] == [1, 1]
    assert error.pgcode == "08004"
    assert "5400 to 5401" in error.diag.message_primary


@both_kinds
def test_the_servers_defaults_do_not_cut_a_read_short(pg, mysql):
    create_log(pg, mysql, "id int, filler bytea", **starting_at(fill(mysql)))
    create_log(pg, mysql, "id int, filler bytea", "copy")
    limit = ({"max_statement_time": 0.5} if mysql.flavor == "mariadb"
             else {"max_execution_time": 500})
    with global_settings(mysql, **limit, net_write_timeout=1, wait_timeout=1, sql_select_limit=1,
                         max_join_size=1, autocommit=0, sql_mode="ANSI,NO_BACKSLASH_ESCAPES"):
        pg.execute("BEGIN; DECLARE log CURSOR FOR SELECT id, length(filler) FROM log;"
                   " DECLARE copy CURSOR FOR SELECT id, length(filler) FROM copy;"
                   " MOVE 1 FROM log; MOVE 1 FROM copy; SELECT pg_sleep(2.2)")
        for cursor in ("log", "copy"):
            assert pg.query(f"FETCH ALL FROM {cursor}") == [(n, 1 << 20) for n in range(1, 24)]
    with mysql.connect() as session:
        assert session.query("SELECT @@global.autocommit, @@sql_big_selects") == [(1, 1)]


@pytest.mark.servers("mariadb")
def test_a_file_that_ends_in_a_crash(bare_pg, new_mysql, flavor):
    server = new_mysql(flavor)
    bare_pg.add_server(server)
    with server.create_database() as mysql:
        mysql.execute("CREATE TABLE t (id int)")
        file, pos = mysql.position()
        mysql.execute("INSERT INTO t VALUES (1)")
        server.kill()
        server.start()
        mysql.reconnect()
        mysql.execute("INSERT INTO t VALUES (2)")
    for start in ({"file": file, "pos": pos}, {}):
        rows = changes(bare_pg, **start)
        assert [row["after"]["id"] for row in rows if row["op"] == "insert"] == [1, 2]


# Other sessions


def stall_at(proxy, words):
    """Stalls once the client has sent those bytes. The event that is returned is then set."""
    stalled = threading.Event()

    def watch(data):
        if words in data and not stalled.is_set():
            proxy.stall()
            stalled.set()
        return data

    proxy.rewrite_request = watch
    return stalled


@one_server
@pytest.mark.parametrize("words", [b"cdc", b"SHOW BINARY LOGS", b"\0\0\0\x12"],
                         ids=["login", "query", "dump"])
def test_a_silent_server_does_not_hold_up_drop_database(bare_pg, proxy, background, words):
    bare_pg.add_server(proxy, sslmode="disable", connect_timeout=0, read_timeout=0)
    bare_pg.execute(f"CREATE DATABASE {bare_pg.name}_other")
    bare_pg.execute("SET statement_timeout = '20 s'")
    stalled = stall_at(proxy, words)
    with bare_pg.connect() as reader:
        reading = background(reader.query, READ_LOG)
        try:
            assert stalled.wait(30)
            bare_pg.execute(f"DROP DATABASE {bare_pg.name}_other")
        finally:
            proxy.resume()

        # Oracle's library cannot pause a dump, which is therefore given up.
        error = reading.exception()
        assert error is None or (b"\x12" in words and "DROP DATABASE" in error.pgerror)


@one_server
def test_transaction_timeout_ends_a_wait(bare_pg, proxy):
    if bare_pg.server.installation.major < 17:
        pytest.skip("transaction_timeout came with PostgreSQL 17")
    bare_pg.add_server(proxy, sslmode="disable", read_timeout=0)
    stall_at(proxy, b"SHOW BINARY LOGS")
    log_start = bare_pg.server.log_size()
    with bare_pg.connect() as reader:
        reader.execute("SET transaction_timeout = 500")
        reader.error(READ_LOG)
    assert "due to transaction timeout" in bare_pg.server.log(log_start)
