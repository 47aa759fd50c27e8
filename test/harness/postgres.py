"""
PostgreSQL servers with the extension of this checkout.

Nothing is installed into the system's PostgreSQL. PostgreSQL finds its files relative to its
executable, so a copy of the programs beside links to everything else is a private installation.
"""

import contextlib
import functools
import itertools
import json
import os
import re
import shutil
import signal
from pathlib import Path
from typing import Any, Optional

import psycopg2

from .mysql import MySQLDatabase, MySQLServer
from .process import (REPOSITORY, ServerProcess, as_server_user, cached_folder, copy_folder, locked,
                      run, scratch_folder, wait_until)

# Signal 9 is left out, since tests send it on purpose.
CRASH = re.compile(r"^.*(?:terminated by signal (?!9\b)|TRAP: |PANIC: ).*$", re.MULTILINE)

_database_numbers = itertools.count(1)


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _link_missing(source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        mirror = target / entry.name
        if mirror.is_dir() and not mirror.is_symlink():
            _link_missing(entry, mirror)
        elif not os.path.lexists(mirror) and not entry.name.startswith("mysql_cdc"):
            mirror.symlink_to(entry)


class Installation:
    """A private copy of a PostgreSQL installation, with the extension built and installed."""

    def __init__(self, pg_config: str | Path, sources: Path = REPOSITORY,
                 *make_arguments: str) -> None:
        self.pg_config = pg_config
        self.root = scratch_folder("install")
        self.version = run([pg_config, "--version"]).split()[1]
        self.major = int(re.split(r"\D", self.version)[0])
        self.install_extension(sources, *make_arguments)
        self.bindir = self._mirror("--bindir", copied=("postgres", "initdb", "pg_ctl"))
        self.sharedir = self._mirror("--sharedir")
        self.pkglibdir = self._mirror("--pkglibdir")
        self._mirror("--libdir")
        self._repoint(self.bindir / "postgres")
        run(["chmod", "-R", "a+rX", self.root])

    def install_extension(self, sources: Path = REPOSITORY, *make_arguments: str) -> None:
        """Builds the extension in that folder, and installs it over what is there."""
        with locked(sources / "build/make.lock"):
            run(["make", "-s", "-j2", "install", f"PG_CONFIG={self.pg_config}",
                 f"DESTDIR={self.root}", *make_arguments], cwd=sources)
        run(["chmod", "-R", "a+rX", self.root])

    def _mirror(self, option: str, copied: tuple[str, ...] = ()) -> Path:
        source = Path(run([self.pg_config, option]).strip())
        target = self.root / source.relative_to("/")
        target.mkdir(parents=True, exist_ok=True)
        for name in copied:
            shutil.copy(source / name, target)
        _link_missing(source, target)
        # The DESTDIR of other extensions, such as Citus.
        others = os.environ.get("EXTENSIONS_DIR")
        if others and (folder := others / source.relative_to("/")).is_dir():
            _link_missing(folder, target)
        return target

    def _repoint(self, program: Path) -> None:
        """conda's builds have fixed paths instead, but leave room after them for a longer one."""
        image = program.read_bytes()
        for folder in (self.sharedir, self.pkglibdir):
            private = bytes(folder) + b"\0"
            original = private.removeprefix(bytes(self.root))
            image = image.replace(original.ljust(len(private), b"\0"), private)
        program.write_bytes(image)

    def has_extension(self, name: str) -> bool:
        return (self.sharedir / "extension" / f"{name}.control").exists()

    @staticmethod
    @functools.cache
    def default() -> "Installation":
        """That of $PG_CONFIG, or of the pg_config on the path."""
        return Installation(os.environ.get("PG_CONFIG", "pg_config"))


class PostgresDatabase:
    """One connection, in autocommit mode. SQL without arguments is sent as written."""

    def __init__(self, server: "PostgresServer", name: str, user: str = "postgres") -> None:
        self.server = server
        self.name = name
        self.user = user
        self.notices: list[str] = []
        self.reconnect()

    def reconnect(self) -> None:
        self.connection = psycopg2.connect(host=self.server.host, port=self.server.port,
                                           dbname=self.name, user=self.user,
                                           client_encoding="UTF8")
        self.connection.autocommit = True
        self.connection.notices = self.notices

    def connect(self, user: str = "postgres") -> "PostgresDatabase":
        """Another connection to this database."""
        return PostgresDatabase(self.server, self.name, user)

    def execute(self, sql: str, args: Any = None) -> int:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, args)
            return int(cursor.rowcount)

    def query(self, sql: str, args: Any = None) -> list[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, args)
            return list(cursor.fetchall())

    def records(self, sql: str, args: Any = None) -> list[dict[str, Any]]:
        """The rows as dictionaries."""
        with self.connection.cursor() as cursor:
            cursor.execute(sql, args)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row)) for row in cursor.fetchall()]

    def scalar(self, sql: str, args: Any = None) -> Any:
        (row,) = self.query(sql, args)
        return row[0]

    def error(self, sql: str, args: Any = None) -> psycopg2.Error:
        """Runs a statement that must fail. See the result's pgcode, pgerror and diag."""
        try:
            self.execute(sql, args)
        except psycopg2.Error as error:
            return error
        raise AssertionError(f"no error from: {sql}")

    def add_server(self, source: MySQLServer, name: str = "source", **options: object) -> None:
        """Creates a foreign server, and this user's mapping to the "cdc" account."""
        options = {"host": source.host, "port": source.port, **options}
        self.execute(f"CREATE SERVER {quote(name)} FOREIGN DATA WRAPPER mysql_cdc "
                     f"OPTIONS ({self.option_list(options)})")
        self.execute(f"CREATE USER MAPPING FOR CURRENT_USER SERVER {quote(name)} "
                     "OPTIONS (username %s, password %s)", (source.user, source.password))

    def option_list(self, options: dict[str, object]) -> str:
        """The inside of an OPTIONS clause."""
        return ", ".join(f"{quote(key)} {self.scalar('SELECT quote_literal(%s)', (str(value),))}"
                         for key, value in options.items())

    def subscribe(self, tables: MySQLDatabase | list[str], name: str = "sub",
                  server: str = "source", wait: bool = True, **arguments: Any) -> None:
        """Subscribes to patterns or a whole database. Other arguments go to the SQL function."""
        if isinstance(tables, MySQLDatabase):
            tables = [f"`{tables.name}`.*"]
        if isinstance(arguments.get("options"), dict):
            arguments["options"] = json.dumps(arguments["options"])
        named = "".join(f", {key} => %s" for key in arguments)
        self.execute(f"SELECT mysql_cdc.create_subscription(%s, %s, %s{named})",
                     (name, server, tables, *arguments.values()))
        if wait:
            self.wait_for_sync(name)

    def status(self, name: str = "sub") -> dict[str, Any]:
        (row,) = self.records("SELECT * FROM mysql_cdc.subscription_status WHERE name = %s",
                              (name,))
        return row

    def table_status(self, name: str = "sub") -> dict[str, dict[str, Any]]:
        """The rows of table_status, by source table name."""
        return {row["table_name"]: row for row in self.records(
            "SELECT * FROM mysql_cdc.table_status WHERE subscription = %s", (name,))}

    def wait_for_sync(self, name: str = "sub", timeout: float = 60) -> None:
        """Fails on timeout, and early if the subscription stays in the state "error"."""
        errors_in_a_row = 0
        for _ in range(max(1, round(timeout / 2))):
            if self.scalar("SELECT mysql_cdc.wait_for_sync(%s, '2 s')", (name,)):
                return
            errors_in_a_row = errors_in_a_row + 1 if self.status(name)["state"] == "error" else 0
            if errors_in_a_row == 4:
                break
        raise AssertionError(self._describe(name, "is not in sync"))

    def wait_for_state(self, state: str, name: str = "sub", timeout: float = 30) -> dict[str, Any]:
        """Returns the subscription's status once it has that state. A stop needs a hint."""
        try:
            found: dict[str, Any] = wait_until(
                lambda: status if (status := self.status(name))["state"] == state else None,
                timeout)
        except TimeoutError:
            raise AssertionError(self._describe(name, f"did not become {state}")) from None
        assert state != "error" or "\nHINT: " in found["last_error"], found["last_error"]
        return found

    def _describe(self, name: str, problem: str) -> str:
        status = self.status(name)
        return (f"subscription {name} {problem}: {status['state']} at {status['file']}:"
                f"{status['pos']}, last_error: {status['last_error']}\n{self.server.log_tail()}")

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> "PostgresDatabase":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class PostgresServer(ServerProcess):
    """
    A running server that trusts every local connection and preloads the extension.
    The settings are those of postgresql.conf. With `data` it starts on a copy of that folder.
    """

    def __init__(self, installation: Optional[Installation] = None,
                 standby_of: Optional["PostgresServer"] = None, data: Optional[Path] = None,
                 durable: bool = False, **settings: object) -> None:
        super().__init__("postgres", durable)
        self.installation = installation or Installation.default()
        self.settings: dict[str, object] = {
            "listen_addresses": self.host, "unix_socket_directories": "",
            "shared_preload_libraries": "mysql_cdc", "max_worker_processes": 32,
            "fsync": durable, "timezone": "UTC", "jit": False,
            # These leave no file in /dev/shm after SIGKILL.
            "dynamic_shared_memory_type": "posix" if durable else "mmap",
        }
        if standby_of:
            run(as_server_user([
                self.program("pg_basebackup"), "-h", standby_of.host, "-p", str(standby_of.port),
                "-U", "postgres", "-D", self.data, "-R", "--checkpoint=fast", "--no-sync"]))
        else:
            copy_folder(data or self.empty_cluster(self.installation), self.data)
        self.start(**settings)

    def program(self, name: str) -> Path:
        return self.installation.bindir / name

    def client_environment(self, database: str) -> dict[str, str]:
        """The variables that lead psql and other clients to that database."""
        return {"PGHOST": self.host, "PGPORT": str(self.port), "PGUSER": "postgres",
                "PGDATABASE": database}

    @staticmethod
    def empty_cluster(installation: Installation) -> Path:
        def initialise(data: Path) -> None:
            # Checksums became the default in version 18, and pg_upgrade wants them alike.
            checksums = ["--no-data-checksums"] if installation.major >= 18 else []
            run(as_server_user([installation.bindir / "initdb", "-D", data, "-U", "postgres",
                                "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8",
                                "--no-sync", *checksums]))

        return cached_folder(f"cluster-{installation.version}", initialise)

    def _accepts_connections(self) -> bool:
        with contextlib.suppress(psycopg2.OperationalError), self.connect():
            return True
        return False

    def start(self, **settings: object) -> None:
        """Starts on the same port and data. The settings are added to the earlier ones."""
        self.settings.update(settings)
        lines = "".join(f"{key} = '{value}'\n" for key, value in self.settings.items())
        (self.data / "postgresql.conf").write_text(lines)
        self._launch([self.program("postgres"), "-D", self.data, "-p", str(self.port)],
                     self._accepts_connections)

    def wait_until_ready(self) -> None:
        """Waits out crash recovery. Connections from before it need reconnect()."""
        wait_until(self._accepts_connections, 120, "PostgreSQL to recover")

    def stop(self) -> None:
        self._end(signal.SIGINT)

    def kill(self) -> None:
        """Sends SIGKILL to the postmaster and all its children."""
        if not self.running:
            return
        os.kill(self.pid, signal.SIGSTOP)
        children = self.children()
        for child in children:
            os.kill(child, signal.SIGKILL)
        self._end(signal.SIGKILL)
        wait_until(lambda: not any(map(_is_alive, children)), what="the backends to end")

    def children(self) -> list[int]:
        """The process ids of the backends and workers."""
        return [int(entry.name) for entry in Path("/proc").glob("[0-9]*")
                if _process_fields(int(entry.name))[1:2] == [str(self.pid)]]

    def restart(self, **settings: object) -> None:
        self.stop()
        self.start(**settings)

    def promote(self) -> None:
        with self.connect() as session:
            assert session.scalar("SELECT pg_promote()")

    def destroy(self) -> None:
        self._end(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def crashes(self, log_start: int = 0) -> list[str]:
        return CRASH.findall(self.log(log_start))

    def connect(self, database: str = "postgres", user: str = "postgres") -> PostgresDatabase:
        return PostgresDatabase(self, database, user)

    def create_database(self, source: Optional[MySQLServer] = None, name: Optional[str] = None,
                        clauses: str = "") -> PostgresDatabase:
        """A new database with the extension, and a foreign server "source" if one is given."""
        name = name or f"test{next(_database_numbers)}"
        with self.connect() as session:
            session.execute(f"CREATE DATABASE {quote(name)} TEMPLATE template0 {clauses}")
        database = self.connect(name)
        database.execute("CREATE EXTENSION mysql_cdc")
        if source:
            database.add_server(source)
        return database

    def copy_database(self, template: str) -> PostgresDatabase:
        name = f"test{next(_database_numbers)}"
        with self.connect() as session:
            session.execute(f"CREATE DATABASE {name} TEMPLATE {quote(template)} STRATEGY file_copy")
        return self.connect(name)

    def dump(self, database: str, *options: str) -> Path:
        """Returns the file that pg_dump has written."""
        file = scratch_folder("dump") / "dump"
        run([self.program("pg_dump"), *self._address(), "-Fc", "-f", file, *options, database])
        return file

    def restore(self, dump: Path, name: str) -> PostgresDatabase:
        """A new database with the contents of a dump."""
        with self.connect() as session:
            session.execute(f"CREATE DATABASE {quote(name)} TEMPLATE template0")
        run([self.program("pg_restore"), *self._address(), "--exit-on-error", "-d", name, dump])
        return self.connect(name)

    def _address(self) -> list[str]:
        return ["-h", self.host, "-p", str(self.port), "-U", "postgres"]

    def drop_database(self, name: str) -> None:
        with self.connect() as session:
            session.execute(f"DROP DATABASE IF EXISTS {quote(name)} WITH (FORCE)")


def _process_fields(pid: int) -> list[str]:
    """The state, the parent and so on; nothing if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def _is_alive(pid: int) -> bool:
    return _process_fields(pid)[:1] not in ([], ["Z"])
