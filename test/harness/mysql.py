"""MySQL and MariaDB servers at their default settings, plus a binary log in row format."""

import contextlib
import itertools
import shutil
import signal
from pathlib import Path
from typing import Any, NamedTuple, Optional, TypeVar

import pymysql

from .process import (CACHE, ServerProcess, as_server_user, cached_folder, copy_folder, run,
                      wait_until, without_fsync)

FLAVORS = ("5.7", "8.0", "8.4", "9", "mariadb")

USER = "cdc"
PASSWORD = "s3cret-of-cdc"

Session = TypeVar("Session", bound="MySQLSession")

_server_ids = itertools.count(1)
_database_numbers = itertools.count(1)


class Position(NamedTuple):
    file: str
    pos: int


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def program(flavor: str, name: str) -> Path:
    """Where that flavor has a program such as mysqld or mysqlbinlog."""
    if flavor != "mariadb":
        return CACHE / f"mysql-{flavor}" / "bin" / name
    if name == "mysqld":
        return Path("/usr/sbin/mariadbd")
    return Path("/usr/bin") / name


def is_installed(flavor: str) -> bool:
    return program(flavor, "mysqld").exists()


class MySQLSession:
    """One connection, in autocommit mode. SQL without arguments is sent as written."""

    def __init__(self, server: "MySQLServer", database: Optional[str] = None,
                 **settings: Any) -> None:
        self.server = server
        self.flavor = server.flavor
        self._settings: dict[str, Any] = {
            "user": "root", "database": database, "charset": "utf8mb4",
            "autocommit": True, "max_allowed_packet": 1 << 30, **settings}
        self.reconnect()

    def reconnect(self) -> None:
        self.connection = pymysql.connect(host=self.server.host, port=self.server.port,
                                          **self._settings)

    def execute(self, sql: str | bytes, args: Any = None) -> int:
        """Runs one statement, and returns the number of rows that it changed."""
        with self.connection.cursor() as cursor:
            return int(cursor.execute(sql, args))

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.execute(statement)

    def query(self, sql: str, args: Any = None) -> list[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, args)
            return list(cursor.fetchall())

    def scalar(self, sql: str, args: Any = None) -> Any:
        (row,) = self.query(sql, args)
        return row[0]

    def position(self) -> Position:
        """The end of the binary log."""
        renamed = self.flavor in ("8.4", "9")
        (row,) = self.query("SHOW BINARY LOG STATUS" if renamed else "SHOW MASTER STATUS")
        return Position(row[0], row[1])

    def gtid_set(self) -> str:
        variable = "gtid_binlog_pos" if self.flavor == "mariadb" else "gtid_executed"
        return str(self.scalar(f"SELECT @@global.{variable}")).replace("\n", "")

    def binlogs(self) -> list[str]:
        return [row[0] for row in self.query("SHOW BINARY LOGS")]

    def rotate(self) -> Position:
        self.execute("FLUSH NO_WRITE_TO_BINLOG BINARY LOGS")
        if self.flavor == "mariadb":
            self._await_checkpoint(self.position().file)
        return self.position()

    def _await_checkpoint(self, file: str) -> None:
        """MariaDB adds this event a moment later, which moves the next transaction's position."""
        def is_logged() -> bool:
            self.execute("FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS")
            events = self.query("SHOW BINLOG EVENTS IN %s LIMIT 8", (file,))
            return any((event[2], event[5]) == ("Binlog_checkpoint", file) for event in events)

        # Under load it may come after more events than those.
        with contextlib.suppress(TimeoutError):
            wait_until(is_logged, 2)

    def purge(self, first_kept: Optional[str] = None) -> None:
        """Removes the files before that one; by default, rotates and removes all old files."""
        keep = first_kept or self.rotate().file

        def purged() -> bool:
            # MariaDB keeps a file until InnoDB has flushed the commits in it.
            self.execute("FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS")
            self.execute("PURGE BINARY LOGS TO %s", (keep,))
            return self.binlogs()[0] == keep

        wait_until(purged, what=f"the files before {keep} to be purged")

    def cdc_connections(self) -> list[int]:
        """The ids of the extension's connections."""
        return [row[0] for row in self.query(
            "SELECT id FROM information_schema.processlist WHERE user = %s", (USER,))]

    def close(self) -> None:
        if self.connection.open:
            self.connection.close()

    def __enter__(self: Session) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class MySQLDatabase(MySQLSession):
    """A new database, and a root connection that uses it."""

    def __init__(self, server: "MySQLServer", name: Optional[str] = None) -> None:
        self.name = name or f"db{next(_database_numbers)}"
        with server.connect() as session:
            session.execute(f"CREATE DATABASE {quote(self.name)}")
        super().__init__(server, self.name)

    def connect(self, **settings: Any) -> MySQLSession:
        """Another connection to this database."""
        return self.server.connect(self.name, **settings)

    def tables(self) -> list[str]:
        return [name for name, kind in self.query(f"SHOW FULL TABLES FROM {quote(self.name)}")
                if kind in ("BASE TABLE", "SYSTEM VERSIONED")]


class MySQLServer(ServerProcess):
    """
    A running server. Root has no password, and the account "cdc" has only the three grants.
    The options are mysqld's, such as "--binlog-checksum=NONE".
    """

    user = USER
    password = PASSWORD

    def __init__(self, flavor: str, *options: str, gtids: bool = False, log_bin: bool = True,
                 durable: bool = False) -> None:
        super().__init__(f"mysql-{flavor}", durable)
        self.flavor = flavor
        self.socket = self.folder / "socket"
        self.options = [f"--server-id={next(_server_ids)}"]
        if log_bin:
            self.options += ["--log-bin=mysql-bin", "--binlog-format=ROW", "--log-slave-updates"]
        elif flavor not in ("5.7", "mariadb"):
            self.options += ["--skip-log-bin"]
        if gtids and flavor != "mariadb":
            self.options += ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]

        version = run([self.program("mysqld"), "--version"]).split()[2]
        copy_folder(cached_folder(f"mysql-{version}", self._initialise), self.data)
        self.start(*options)
        with self.connect() as session:
            session.run("SET sql_log_bin = 0",
                        f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}'",
                        f"GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {USER}")

    def program(self, name: str) -> Path:
        return program(self.flavor, name)

    def client_command(self) -> list[str]:
        """The command-line client, connecting as root."""
        return [str(self.program("mariadb" if self.flavor == "mariadb" else "mysql")),
                "--no-defaults", "--default-character-set=utf8mb4", "--user=root",
                f"--socket={self.socket}"]

    def _small_redo_log(self) -> str:
        if self.flavor in ("5.7", "mariadb"):
            return "--innodb-log-file-size=24M"
        return "--innodb-redo-log-capacity=32M"

    def _initialise(self, data: Path) -> None:
        command: list[str | Path]
        if self.flavor == "mariadb":
            command = ["mariadb-install-db", "--no-defaults", "--skip-test-db",
                       "--auth-root-authentication-method=normal"]
        else:
            command = [self.program("mysqld"), "--no-defaults", "--initialize-insecure"]
        run(as_server_user(without_fsync([*command, f"--datadir={data}", self._small_redo_log()])))

        # Each copy makes its own server_uuid.
        (data / "auto.cnf").unlink(missing_ok=True)

    def _accepts_connections(self) -> bool:
        with contextlib.suppress(pymysql.OperationalError), self.connect(read_timeout=60):
            return True
        return False

    def start(self, *options: str) -> None:
        """Starts on the same port and data. The options are added to the earlier ones."""
        self.options += options
        self._launch([self.program("mysqld"), "--no-defaults", f"--datadir={self.data}",
                      f"--bind-address={self.host}", f"--port={self.port}",
                      f"--socket={self.socket}", f"--tmpdir={self.folder}", "--loose-mysqlx=OFF",
                      "--relay-log=relay-bin", "--innodb-use-native-aio=OFF",
                      self._small_redo_log(), *self.options], self._accepts_connections)

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def restart(self, *options: str) -> None:
        self.stop()
        self.start(*options)

    def save_data(self, target: Path) -> None:
        """Restarts, and keeps a copy of the tables and the binary log."""
        self.stop()
        copy_folder(self.data, target)
        self.start()

    def load_data(self, source: Path) -> None:
        """Restarts on what save_data() kept, under this server's own server_uuid."""
        self.kill()
        identity = (self.data / "auto.cnf").read_bytes()
        shutil.rmtree(self.data)
        copy_folder(source, self.data)
        (self.data / "auto.cnf").write_bytes(identity)
        self.start()

    def destroy(self) -> None:
        self.kill()
        shutil.rmtree(self.folder)

    def connect(self, database: Optional[str] = None, **settings: Any) -> MySQLSession:
        return MySQLSession(self, database, **settings)

    def create_database(self, name: Optional[str] = None) -> MySQLDatabase:
        return MySQLDatabase(self, name)

    def replicate_from(self, source: "MySQLServer", start: Optional[Position] = None) -> None:
        """Follows the source, by default from the start of its log and by GTID if it has them."""
        old_words = self.flavor in ("5.7", "mariadb")
        word = "MASTER" if old_words else "SOURCE"
        settings = [f"{word}_HOST = '{source.host}'", f"{word}_PORT = {source.port}",
                    f"{word}_USER = 'root'"]
        if start:
            settings += [f"{word}_LOG_FILE = '{start.file}'", f"{word}_LOG_POS = {start.pos}"]
        elif self.flavor == "mariadb":
            settings.append("MASTER_USE_GTID = slave_pos")
        elif "--gtid-mode=ON" in source.options:
            settings.append(f"{word}_AUTO_POSITION = 1")
        change = "CHANGE MASTER TO" if old_words else "CHANGE REPLICATION SOURCE TO"
        with self.connect() as session:
            session.run(f"{change} {', '.join(settings)}", f"START {self._replica_word()}")

    def catch_up_with(self, source: "MySQLServer", timeout: int = 60) -> None:
        with source.connect() as upstream, self.connect() as session:
            waited = session.scalar("SELECT MASTER_POS_WAIT(%s, %s, %s)",
                                    (*upstream.position(), timeout))
        if waited is None or waited < 0:
            raise RuntimeError(f"the replica did not catch up:\n{self.log_tail()}")

    def promote(self) -> None:
        with self.connect() as session:
            session.run(f"STOP {self._replica_word()}", f"RESET {self._replica_word()} ALL")

    def _replica_word(self) -> str:
        return "SLAVE" if self.flavor in ("5.7", "mariadb") else "REPLICA"
