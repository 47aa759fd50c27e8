"""
What the benchmark writes to MySQL: some tables, and then a backlog of changes to them.

Writing takes far longer than replicating, so MySQL's data directory is cached as it was before
the backlog and after it.
"""

import contextlib
import hashlib
import inspect
import sys
from pathlib import Path
from typing import Iterator

from harness import MySQLDatabase, MySQLServer
from harness.process import cached_folder, run

DATABASE = "bench"
COLUMNS = ("id", "k", "c", "pad")
TABLE = "(id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL)"
C_VALUE = "LEFT(SHA2(RAND(), 512), 119)"
PAD_VALUE = "LEFT(SHA2(RAND(), 256), 59)"


def start_source(flavor: str) -> MySQLServer:
    return MySQLServer(flavor, "--server-id=1", "--innodb-buffer-pool-size=2G",
                       "--innodb-flush-log-at-trx-commit=0", "--skip-innodb-doublewrite",
                       "--loose-innodb-redo-log-capacity=256M")


@contextlib.contextmanager
def live_source() -> Iterator[MySQLDatabase]:
    server = start_source("8.4")
    try:
        with server.create_database(DATABASE) as mysql:
            mysql.execute(f"CREATE TABLE t {TABLE}")
            yield mysql
    finally:
        server.destroy()


def sysbench(connection: list[str], command: str, rows: int, transactions: int = 0) -> None:
    """One thread meets no conflicts, so that each transaction is exactly four changes."""
    run(["sysbench", "oltp_write_only", *connection, f"--table-size={rows}", "--threads=1",
         "--create-secondary=off", "--rand-type=uniform", "--rand-seed=1", "--time=0",
         f"--events={transactions}", command])


def repeat(mysql: MySQLDatabase, times: int, *statements: str) -> None:
    """Runs the statements in a loop inside the server, where i counts from 0."""
    mysql.run("SET sql_log_bin = 0", "DROP PROCEDURE IF EXISTS repeated",
              f"""CREATE PROCEDURE repeated() BEGIN
                      DECLARE i INT DEFAULT 0;
                      WHILE i < {times} DO {'; '.join(statements)}; SET i = i + 1; END WHILE;
                  END""",
              "SET sql_log_bin = 1", "CALL repeated()")


def create_thousand(mysql: MySQLDatabase) -> None:
    """A temporary table of the numbers n from 1 to 1,000."""
    mysql.run("CREATE TEMPORARY TABLE IF NOT EXISTS thousand (n INT PRIMARY KEY)",
              "INSERT IGNORE INTO thousand VALUES " + ", ".join(f"({n + 1})" for n in range(1000)))


def insert_thousand(table: str) -> str:
    return f"INSERT INTO {table} SELECT i * 1000 + n, n, {C_VALUE}, {PAD_VALUE} FROM thousand"


class Workload:
    """`tables` are those that are subscribed, and `changes` counts the backlog's row changes."""

    title: str
    changes: int
    flavor = "8.4"
    tables = ["t"]

    def __init__(self, scale: float) -> None:
        self.scale = scale

    def scaled(self, count: int) -> int:
        """A whole number of thousands."""
        return max(1, round(count * self.scale / 1000)) * 1000

    def create_tables(self, mysql: MySQLDatabase) -> None:
        for table in self.tables:
            mysql.execute(f"CREATE TABLE {table} {TABLE}")

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        raise NotImplementedError

    def data(self) -> Path:
        """
        A folder with the data directories "before" and "after". The log of the first has one
        file; that of the second goes on with an empty file, and then the backlog.
        """
        recipe = "".join(map(inspect.getsource, type(self).__mro__[:-1])) + repr(vars(self))
        digest = hashlib.sha256(recipe.encode()).hexdigest()[:12]
        return cached_folder(f"bench-{type(self).__name__}-{digest}", self._build)

    def _build(self, folder: Path) -> None:
        print(f"writing the workload: {self.title}", file=sys.stderr)
        folder.mkdir()
        server = start_source(self.flavor)
        try:
            with server.create_database(DATABASE) as mysql:
                create_thousand(mysql)
                self.create_tables(mysql)
                mysql.purge()
                server.save_data(folder / "before")
                server.restart()
                mysql.reconnect()
                create_thousand(mysql)
                self.write_backlog(mysql)
            server.save_data(folder / "after")
        finally:
            server.destroy()


class Sysbench(Workload):
    title = "sysbench oltp_write_only"
    tables = ["sbtest1"]

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.rows = self.scaled(1_000_000)
        self.transactions = self.scaled(100_000)
        self.changes = 4 * self.transactions

    def _sysbench(self, mysql: MySQLDatabase, command: str) -> None:
        sysbench([f"--mysql-socket={mysql.server.socket}", "--mysql-user=root",
                  f"--mysql-db={DATABASE}"], command, self.rows, self.transactions)

    def create_tables(self, mysql: MySQLDatabase) -> None:
        self._sysbench(mysql, "prepare")

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        self._sysbench(mysql, "run")


class SysbenchTableOn57(Sysbench):
    title = "sysbench's table on MySQL 5.7"
    flavor = "5.7"

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        """Only the first copy is measured here."""


class TenfoldBacklog(Sysbench):
    title = "a backlog ten times the size"

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.transactions *= 10
        self.changes *= 10

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        """The statements of oltp_write_only, without the round trips."""
        pick = f"SET @id = 1 + FLOOR(RAND() * {self.rows})"
        repeat(mysql, self.transactions, "START TRANSACTION",
               pick, "UPDATE sbtest1 SET k = k + 1 WHERE id = @id",
               pick, f"UPDATE sbtest1 SET c = {C_VALUE} WHERE id = @id",
               pick, "DELETE FROM sbtest1 WHERE id = @id",
               f"INSERT INTO sbtest1 VALUES (@id, i, {C_VALUE}, {PAD_VALUE})", "COMMIT")


class BulkInserts(Workload):
    title = "bulk inserts, 1,000 rows a transaction"

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.changes = self.scaled(1_000_000)

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        repeat(mysql, self.changes // 1000, insert_thousand("t"))


class HotRow(Workload):
    title = "one hot row, an update a transaction"

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.changes = self.scaled(200_000)

    def create_tables(self, mysql: MySQLDatabase) -> None:
        super().create_tables(mysql)
        repeat(mysql, 1, insert_thousand("t"))

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        repeat(mysql, self.changes, "UPDATE t SET k = k + 1 WHERE id = 1")


class WideRows(Workload):
    title = "wide rows: 1 kB of JSON and 4 kB of text"

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.changes = 2 * self.scaled(25_000)

    def create_tables(self, mysql: MySQLDatabase) -> None:
        mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, k INT, c JSON, pad TEXT)")

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        item = "JSON_OBJECT('sku', MD5(RAND()), 'quantity', i, 'tags', JSON_ARRAY('new', TRUE))"
        document = f"JSON_OBJECT('order', i, 'items', JSON_ARRAY({', '.join([item] * 12)}))"
        text = f"CONCAT({', '.join(['SHA2(RAND(), 512)'] * 32)})"
        repeat(mysql, self.changes // 2, f"INSERT INTO t VALUES (i, 0, {document}, {text})")
        repeat(mysql, self.changes // 2, f"UPDATE t SET k = 1, c = {document} WHERE id = i")


class ManyTables(Workload):
    title = "500 tables in turn"
    tables = [f"t{number}" for number in range(500)]

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.changes = 4 * self.scaled(100_000)

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        row = f"0, {C_VALUE}, {PAD_VALUE}"
        transactions = [
            f"START TRANSACTION; INSERT INTO {table} VALUES (2 * i, {row}), (2 * i + 1, {row}); "
            f"UPDATE {table} SET k = k + 1 WHERE id IN (i, 2 * i + 1); COMMIT"
            for table in self.tables]
        repeat(mysql, self.changes // 4 // len(self.tables), *transactions)


class MostlyOtherTables(Workload):
    title = "99% of the changes for other tables"

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.changes = self.scaled(1_000_000)

    def create_tables(self, mysql: MySQLDatabase) -> None:
        super().create_tables(mysql)
        mysql.execute(f"CREATE TABLE other {TABLE}")

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        rows = f"SELECT i * 10 + n, n, {C_VALUE}, {PAD_VALUE} FROM thousand WHERE n <= 10"
        repeat(mysql, self.changes // 10,
               f"IF i % 100 = 99 THEN INSERT INTO t {rows}; ELSE INSERT INTO other {rows}; END IF")


class HugeTransaction(Workload):
    def __init__(self, scale: float, rows: int) -> None:
        super().__init__(scale)
        self.changes = self.scaled(rows)
        self.title = f"one transaction of {self.changes:,} rows"

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        mysql.execute("START TRANSACTION")
        for first in range(0, self.changes, 1000):
            mysql.execute(f"INSERT INTO t SELECT {first} + n, n, MD5(n), '' FROM thousand")
        mysql.execute("COMMIT")
