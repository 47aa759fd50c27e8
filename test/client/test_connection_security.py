"""Who may connect, with what, and what travels in the clear."""

import psycopg2
import pytest

from harness import wait_until
from harness.process import run, scratch_folder
from harness.proxy import Proxy
from harness.reading import changes, create_log

POSITION = "SELECT file, pos FROM mysql_cdc.current_position('source')"
CLIENT_SSL = 0x800

one_server = pytest.mark.servers("8.4")


@pytest.fixture
def alice(bare_pg):
    """The connection of an ordinary role that may call the functions and create servers."""
    bare_pg.execute("DROP ROLE IF EXISTS alice; CREATE ROLE alice LOGIN IN ROLE mysql_cdc_reader;"
                    "GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO alice")
    with bare_pg.connect("alice") as session:
        yield session


def let_alice_in(pg, username, password=None, usage=True):
    options = {"username": username, **({} if password is None else {"password": password})}
    pg.execute("DROP USER MAPPING IF EXISTS FOR alice SERVER source;"
               f"CREATE USER MAPPING FOR alice SERVER source OPTIONS ({pg.option_list(options)})")
    if usage:
        pg.execute("GRANT USAGE ON FOREIGN SERVER source TO alice")


def connect_with(pg, server, **options):
    pg.execute("DROP SERVER IF EXISTS source CASCADE")
    pg.add_server(server, **options)


def packet(number, payload):
    return len(payload).to_bytes(3, "little") + bytes([number]) + payload


# Roles


@one_server
def test_functions_need_usage_on_the_server(pg, mysql, alice):
    let_alice_in(pg, mysql.server.user, mysql.server.password, usage=False)
    for call in ("current_position('source')", "resolve_position('source', 'mysql-bin.000001')",
                 "binlogs('source')", "check_source('source')", "changes('source')"):
        error = alice.error(f"SELECT * FROM mysql_cdc.{call}")
        assert error.diag.message_primary == "permission denied for foreign server source"
    pg.execute("GRANT USAGE ON FOREIGN SERVER source TO alice")
    assert alice.query(POSITION) == [mysql.position()]


def test_another_wrappers_credentials_are_not_used(bare_pg):
    bare_pg.execute("CREATE FOREIGN DATA WRAPPER other; CREATE SERVER source FOREIGN DATA WRAPPER"
                    " other; CREATE USER MAPPING FOR CURRENT_USER SERVER source")
    assert bare_pg.error(POSITION).pgcode == "42809"


@one_server
def test_only_a_superuser_may_use_an_account_without_a_password(pg, mysql, alice):
    for nothing in (None, ""):
        let_alice_in(pg, "root", nothing)
        assert alice.error(POSITION).pgcode == "2F003"
    let_alice_in(pg, "root", "anything")
    assert alice.error(POSITION).pgcode == "28P01"

    pg.execute("ALTER USER MAPPING FOR CURRENT_USER SERVER source"
               " OPTIONS (SET username 'root', DROP password)")
    assert pg.query(POSITION) == [mysql.position()]


@pytest.mark.servers("5.7", "mariadb")
def test_the_password_must_be_checked(bare_pg, alice, new_mysql, flavor):
    """From 8.0, such a server does not listen on TCP at all."""
    server = new_mysql(flavor)
    server.restart("--skip-grant-tables")
    bare_pg.add_server(server)
    let_alice_in(bare_pg, "root", "anything")
    assert alice.error(POSITION).pgcode == "2F003"
    assert bare_pg.query(POSITION)


@one_server
def test_only_a_superuser_may_name_sockets_and_files(bare_pg, mysql, alice):
    server = mysql.server
    for options in ({"host": server.socket}, {"host": f" {server.socket}"},
                    {"host": f"[{server.socket}]"}, {"ssl-ca": server.data / "ca.pem"},
                    {"sslcert": server.data / "a.pem", "sslkey": server.data / "b.pem"}):
        error = alice.error("CREATE SERVER mine FOREIGN DATA WRAPPER mysql_cdc"
                            f" OPTIONS ({alice.option_list(options)})")
        assert error.pgcode == "42501"

    bare_pg.add_server(server, host=server.socket)
    assert bare_pg.query(POSITION) == [mysql.position()]
    let_alice_in(bare_pg, server.user, server.password)
    assert "socket" in alice.error(POSITION).diag.message_primary


@one_server
def test_localhost_is_not_a_socket(bare_pg, mysql):
    with Proxy(mysql.server) as proxy:
        bare_pg.add_server(proxy, host="localhost")
        assert bare_pg.query(POSITION) == [mysql.position()]
        assert proxy.flows


# This host's files


@one_server
def test_no_password_comes_from_files_or_the_environment(mysql, new_postgres, monkeypatch):
    server = mysql.server
    home = scratch_folder("home")
    home.chmod(0o755)
    for name in ("my.cnf", ".my.cnf"):
        (home / name).write_text(f"[client]\npassword={server.password}\n")
    for name, value in {"HOME": home, "MYSQL_HOME": home, "MYSQL_PWD": server.password}.items():
        monkeypatch.setenv(name, str(value))
    with new_postgres().create_database(server) as pg:
        pg.execute("ALTER USER MAPPING FOR CURRENT_USER SERVER source OPTIONS (DROP password)")
        assert pg.error(POSITION).pgcode == "28P01"


@pytest.mark.servers("mariadb")
def test_a_server_cannot_ask_for_a_local_file(bare_pg, mysql):
    secret = mysql.server.folder / "secret"
    secret.write_text("what the file holds")

    def ask_for_file(flow, data):
        if b"SET NAMES" in flow.sent:
            return packet(1, b"\xfb" + bytes(secret)).ljust(len(data))
        return data

    with Proxy(mysql.server) as proxy:
        bare_pg.add_server(proxy, sslmode="disable", read_timeout=1)
        proxy.rewrite = ask_for_file
        assert bare_pg.error(POSITION).pgcode.startswith("08")
        wait_until(lambda: not proxy.open_flows())
        assert b"what the file holds" not in proxy.flows[0].sent


# Passwords


@one_server
def test_the_password_is_in_no_message_plan_or_log(pg, mysql):
    password = mysql.server.password
    log_start = pg.server.log_size()
    mysql.execute("CREATE TABLE t (id int)")
    create_log(pg, mysql, "id int")
    shown = [pg.query("EXPLAIN (ANALYZE, VERBOSE) SELECT * FROM log"),
             pg.query("SELECT * FROM mysql_cdc.check_source('source')")]
    for options in (f"pasword '{password}'", f"\"PASSWORD\" '{password}', password 'twice'",
                    f"password '{password * 400}'"):
        shown.append(pg.error(
            f"CREATE USER MAPPING FOR PUBLIC SERVER source OPTIONS ({options})").pgerror)
    for options in (f"ADD password '{password}'", f"SET host 'mysql://cdc:{password}@db'"):
        shown.append(pg.error(f"ALTER SERVER source OPTIONS ({options})").pgerror)
    pg.execute("ALTER USER MAPPING FOR CURRENT_USER SERVER source OPTIONS (SET username 'nobody')")
    shown += [pg.error(POSITION).pgerror, pg.query("SELECT mysql_cdc.check_source('source')")]

    log = pg.server.log(log_start)
    assert "pasword" in log
    assert password not in repr(shown) + log


@pytest.mark.parametrize("sslmode", ["disable", "require"])
@one_server
@pytest.mark.tls
def test_caching_sha2_password(bare_pg, mysql, sslmode):
    """The first login after FLUSH PRIVILEGES sends the password itself, encrypted."""
    assert mysql.scalar("SELECT plugin FROM mysql.user WHERE user = 'cdc'") == \
        "caching_sha2_password"
    mysql.run("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)", "FLUSH PRIVILEGES")
    with Proxy(mysql.server) as proxy:
        bare_pg.add_server(proxy, sslmode=sslmode)
        assert changes(bare_pg)[-1]["after"] == {"id": 1}
        sent = b"".join(flow.sent for flow in proxy.flows)
    assert mysql.server.password.encode() not in sent
    assert (b"SET NAMES" in sent) == (sslmode == "disable")


@pytest.mark.servers("mariadb")
def test_a_server_cannot_ask_for_the_password_in_the_clear(bare_pg, mysql):
    def switch_plugin(flow, data):
        request = packet(2, b"\xfemysql_clear_password\0")
        return request.ljust(len(data)) if flow.sent else data

    with Proxy(mysql.server) as proxy:
        bare_pg.add_server(proxy, connect_timeout=1)
        proxy.rewrite = switch_plugin
        bare_pg.error(POSITION)
        assert mysql.server.password.encode() not in proxy.flows[0].sent


# TLS


def without_tls(flow, data):
    """Takes the offer of TLS out of the greeting."""
    if flow.received:
        return data
    flags = data.index(0, 5) + 1 + 4 + 8 + 1
    offered = int.from_bytes(data[flags:flags + 2], "little")
    return data[:flags] + (offered & ~CLIENT_SSL).to_bytes(2, "little") + data[flags + 2:]


@pytest.mark.servers("5.7", "8.4", "mariadb")
@pytest.mark.tls
def test_require_sends_nothing_to_a_server_without_tls(bare_pg, mysql):
    with Proxy(mysql.server) as proxy:
        proxy.rewrite = without_tls
        connect_with(bare_pg, proxy, sslmode="require")
        error = bare_pg.error(POSITION)
        assert error.pgcode == "08001"
        assert "does not offer TLS" in error.diag.message_detail
        assert [flow.sent for flow in proxy.flows] == [b""]

        connect_with(bare_pg, proxy)
        assert bare_pg.query(POSITION) == [mysql.position()]


@pytest.mark.servers("8.4")
@pytest.mark.tls
def test_prefer_encrypts_the_password_for_a_server_without_tls(bare_pg, mysql):
    mysql.execute("FLUSH PRIVILEGES")
    with Proxy(mysql.server) as proxy:
        proxy.rewrite = without_tls
        connect_with(bare_pg, proxy)
        assert bare_pg.query(POSITION) == [mysql.position()]
        assert mysql.server.password.encode() not in b"".join(flow.sent for flow in proxy.flows)


@one_server
@pytest.mark.tls
def test_prefer_tries_tls_and_then_goes_without(bare_pg, mysql):
    def spoil_handshake(flow, data):
        return bytes(len(data)) if flow.received and data[0] == 0x16 else data

    with Proxy(mysql.server) as proxy:
        connect_with(bare_pg, proxy)
        assert bare_pg.query(POSITION) == [mysql.position()]
        assert b"SET NAMES" not in proxy.flows[-1].sent

        proxy.rewrite = spoil_handshake
        assert bare_pg.query(POSITION) == [mysql.position()]
        assert b"SET NAMES" in proxy.flows[-1].sent

        connect_with(bare_pg, proxy, sslmode="require")
        assert bare_pg.error(POSITION).pgcode == "08001"
        assert b"cdc" not in proxy.flows[-1].sent


@pytest.fixture(scope="module")
def certificates():
    """Two authorities; the first has signed a client, and a server named localhost."""
    folder = scratch_folder("certificates")

    def make(name, *signing):
        run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem",
             *signing], cwd=folder)

    make("ca")
    make("other-ca")
    for name in ("localhost", "client"):
        make(name, "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
    run(["chmod", "-R", "a+rX", folder])
    return folder


@pytest.mark.servers("8.4", "mariadb")
def test_certificates(bare_pg, new_mysql, flavor, certificates):
    server = new_mysql(flavor, f"--ssl-ca={certificates}/ca.pem",
                       f"--ssl-cert={certificates}/localhost.pem",
                       f"--ssl-key={certificates}/localhost.key")

    def outcome(host, sslmode, authority=None, **options):
        if authority:
            options["sslrootcert"] = certificates / f"{authority}.pem"
        connect_with(bare_pg, server, host=host, sslmode=sslmode, **options)
        try:
            return "ok" if changes(bare_pg) == [] else "rows"
        except psycopg2.Error as error:
            return error.pgcode

    assert outcome("127.0.0.1", "require") == "ok"
    assert outcome("127.0.0.1", "require", "other-ca") == "08001"
    assert outcome("127.0.0.1", "verify-ca", "ca") == "ok"
    assert outcome("127.0.0.1", "verify-ca", "other-ca") == "08001"
    assert outcome("127.0.0.1", "verify-ca", "missing") == "08001"
    assert outcome("127.0.0.1", "verify-full", "ca") == "08001"
    assert outcome("localhost", "verify-full", "ca") == "ok"
    assert outcome("localhost", "verify-full", "other-ca") == "08001"

    with server.connect() as session:
        session.run("SET sql_log_bin = 0", "ALTER USER cdc REQUIRE X509")
    assert outcome("localhost", "require") == "28P01"
    assert outcome("localhost", "require", sslcert=certificates / "client.pem",
                   sslkey=certificates / "client.key") == "ok"
