"""
Fixtures for tests against real servers.

A test that takes `mysql`, `pg` or `flavor` runs once for each MySQL version, unless
@pytest.mark.servers("8.4", "mariadb") or the option --servers limits it. With
@pytest.mark.servers("any") it runs on 8.4, or on MariaDB where that is missing.

Those fixtures share their servers with other tests. A test that stops a server, or changes a
global setting, makes its own with `new_mysql` or `new_postgres`. The shared 8.4 has TLS only for
tests with @pytest.mark.tls; the other versions have their defaults.
"""

import contextlib
import os

import psycopg2
import pymysql
import pytest

from harness import FLAVORS, MySQLServer, PostgresServer, scripts
from harness.folder import Folder
from harness.mysql import is_installed, quote
from harness.seeds import SEED

SYSTEM_DATABASES = {"mysql", "sys", "information_schema", "performance_schema"}

# A database with the extension. Copying it takes a third of the time of making one.
TEMPLATE = "with_extension"


def pytest_addoption(parser):
    parser.addoption("--servers", default=os.environ.get("SERVERS") or ",".join(FLAVORS),
                     help=f"MySQL versions to test, out of {','.join(FLAVORS)} (or $SERVERS)")


def chosen_flavors(config):
    return config.getoption("servers").lower().replace(",", " ").split()


def missing_flavors(config):
    return [flavor for flavor in chosen_flavors(config) if not is_installed(flavor)]


def pytest_configure(config):
    if unknown := set(chosen_flavors(config)) - set(FLAVORS):
        raise pytest.UsageError(f"unknown servers {sorted(unknown)}; choose from {FLAVORS}")
    if os.environ.get("CI") and missing_flavors(config):
        raise pytest.UsageError(f"CI needs the servers {missing_flavors(config)}")


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.line(f"random tests play SEED={SEED}")
    if missing := missing_flavors(config):
        terminalreporter.line(f"left out, since they are not installed: {', '.join(missing)}")


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc):
    if "flavor" in metafunc.fixturenames:
        metafunc.parametrize("flavor", FLAVORS)


def pytest_collection_modifyitems(config, items):
    available = set(chosen_flavors(config)) - set(missing_flavors(config))

    usual = "8.4" if "8.4" in available else "mariadb"

    def runs(item):
        flavor = item.callspec.params.get("flavor") if hasattr(item, "callspec") else None
        return flavor is None or (flavor in available and all(
            flavor in marker.args or (marker.args == ("any",) and flavor == usual)
            for marker in item.iter_markers("servers")))

    items[:] = filter(runs, items)


def fail_on_crash(server, log_start=0):
    if crashes := server.crashes(log_start):
        pytest.fail("\n".join(["PostgreSQL crashed:", *crashes, server.log_tail()]), pytrace=False)


@pytest.fixture(scope="session")
def shared_mysql_servers():
    servers = {}
    yield servers
    for server in servers.values():
        server.destroy()


@pytest.fixture(scope="session")
def shared_postgres():
    server = PostgresServer()
    server.create_database(name=TEMPLATE).close()
    with server.connect() as session:
        session.execute(f"ALTER DATABASE {TEMPLATE} ALLOW_CONNECTIONS false")
    yield server
    server.destroy()


def wipe(server):
    """Ends every connection, and removes every database and all of the binary log."""
    with server.connect() as session:
        for (connection,) in session.query(
                "SELECT id FROM information_schema.processlist"
                " WHERE id <> CONNECTION_ID() AND user NOT IN ('system user', 'event_scheduler')"):
            with contextlib.suppress(pymysql.MySQLError):
                session.execute(f"KILL {connection}")
        session.run("SET foreign_key_checks = 0", "SET lock_wait_timeout = 5",
                    "SET innodb_lock_wait_timeout = 5")
        for (name,) in session.query("SHOW DATABASES"):
            if name not in SYSTEM_DATABASES:
                session.execute(f"DROP DATABASE {quote(name)}")
        session.purge()


@pytest.fixture
def mysql_server(request, flavor, shared_mysql_servers):
    """The shared server of this version, with no databases and an empty binary log."""
    # Most tests run on 8.4, where the TLS handshakes would take an eighth of their time.
    plain = flavor == "8.4" and not request.node.get_closest_marker("tls")
    key = (flavor, *["--tls-version="] * plain)
    if key in shared_mysql_servers:
        try:
            wipe(shared_mysql_servers[key])
        except (pymysql.MySQLError, TimeoutError):
            # An earlier test left it unusable, with a prepared transaction for example.
            shared_mysql_servers.pop(key).destroy()
    if key not in shared_mysql_servers:
        shared_mysql_servers[key] = MySQLServer(*key)
    return shared_mysql_servers[key]


@pytest.fixture
def mysql(mysql_server):
    """A root connection to a new MySQL database."""
    with mysql_server.create_database() as database:
        yield database


@pytest.fixture
def bare_pg(shared_postgres):
    """A superuser's connection to a new PostgreSQL database with the extension."""
    log_start = shared_postgres.log_size()
    with shared_postgres.copy_database(TEMPLATE) as database:
        yield database
    try:
        shared_postgres.drop_database(database.name)
    except psycopg2.OperationalError:
        shared_postgres.wait_until_ready()
        shared_postgres.drop_database(database.name)
    print(shared_postgres.log(log_start)[-8000:])
    fail_on_crash(shared_postgres, log_start)


@pytest.fixture
def pg(mysql_server, bare_pg):
    """The same, with a foreign server "source" that leads to the server of `mysql`."""
    bare_pg.add_server(mysql_server)
    return bare_pg


@pytest.fixture
def folder(mysql):
    """An empty folder for the binlog files of `mysql`."""
    made = Folder(mysql)
    yield made
    made.remove()


@pytest.fixture
def new_mysql():
    """Starts private servers: new_mysql(flavor, "--option", ..., gtids=True)."""
    with contextlib.ExitStack() as cleanup:
        def start(flavor, *options, **arguments):
            if not is_installed(flavor):
                pytest.skip(f"MySQL {flavor} is not installed")
            server = MySQLServer(flavor, *options, **arguments)
            cleanup.callback(server.destroy)
            return server

        yield start


@pytest.fixture
def new_postgres():
    """Starts private servers: new_postgres(setting=value, ..., standby_of=server)."""
    with contextlib.ExitStack() as cleanup:
        def start(**arguments):
            server = PostgresServer(**arguments)
            cleanup.callback(server.destroy)
            cleanup.callback(fail_on_crash, server)
            return server

        yield start


@pytest.fixture
def sakila(mysql_server):
    """The Sakila sample database, loaded from $SAKILA_DIR."""
    folder = scripts.sakila_folder()
    if not folder:
        pytest.skip("needs the Sakila sample database: set SAKILA_DIR to the folder that holds "
                    "its sakila*schema.sql and sakila*data.sql")
    with scripts.load_sakila(mysql_server, folder) as database:
        yield database


@pytest.fixture
def shows_views(mysql_server):
    """Gives our account the privilege to read the text of views."""
    with mysql_server.connect() as session:
        session.execute("GRANT SHOW VIEW ON *.* TO cdc")
        yield
        session.execute("REVOKE SHOW VIEW ON *.* FROM cdc")
