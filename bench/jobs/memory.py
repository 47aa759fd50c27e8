"""How much memory the worker and a scan take."""

import concurrent.futures
import contextlib
import functools
import re
import time
from pathlib import Path
from typing import Callable, Iterator

from harness import MySQLDatabase, PostgresDatabase

from .. import checksum, workloads
from ..checksum import require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import TIMEOUT, Rig, create_changelog
from ..workloads import COLUMNS, DATABASE, Workload
from .apply import catch_up, require_streamed

IDLE_MEGABYTES = 32

# By kind: a column's type, and SQL for a value of about @size bytes. The blob does not compress.
LARGE_VALUES = {
    "blob": ("LONGBLOB", "AES_ENCRYPT(REPEAT('x', @size), 'key', '0123456789abcdef')"),
    "latin1 text": ("LONGTEXT CHARSET latin1", "REPEAT(CONCAT(MD5(1), 'é'), @size DIV 33)"),
    "JSON": ("JSON", """CONCAT('[', REPEAT(CONCAT('{"n": 1.5, "s": "', SHA2(1, 512), SHA2(2, 512),
                                                  '"}, '), @size DIV 277), '0]')"""),
}


def private_kilobytes(pid: int) -> int:
    with contextlib.suppress(OSError):
        if match := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(match[1])
    return 0


def workers(watcher: PostgresDatabase) -> list[int]:
    return [pid for (pid,) in watcher.query(
        "SELECT pid FROM pg_stat_activity"
        " WHERE datname = current_database() AND backend_type LIKE 'mysql_cdc%'")]


def peak_megabytes(action: Callable[[], object], processes: Callable[[], list[int]]) -> float:
    """The most private memory that the processes held together, sampled every 10 ms."""
    peak = 0
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        running = pool.submit(action)
        while not running.done():
            peak = max(peak, sum(map(private_kilobytes, processes())))
            time.sleep(0.01)
        running.result()
    if peak == 0:
        raise checksum.WrongResult("no process was seen at work")
    return peak / 1024


def memory(rig: Rig, workload: Workload) -> Iterator[Result]:
    with rig.backlog(workload) as backlog, rig.clone(backlog.template) as pg, \
            pg.connect() as watcher:
        peak = peak_megabytes(lambda: catch_up(pg), lambda: workers(watcher))
        require_streamed(pg, backlog)
        yield Result(f"the worker's memory, {workload.title}", Figure([peak], "MB"), limit=128)

        create_changelog(watcher, "t", backlog.start)
        backend = watcher.scalar("SELECT pg_backend_pid()")
        peak = peak_megabytes(
            lambda: require_equal(checksum.of_postgres(watcher, "changelog", COLUMNS),
                                  backlog.after["t"], "the sum of the foreign table's rows"),
            lambda: [backend])
        yield Result(f"a scan's memory, {workload.title}", Figure([peak], "MB"), limit=128)


class Gauge:
    """Measures a subscription to the table t, whose column v is large."""

    def __init__(self, mysql: MySQLDatabase, pg: PostgresDatabase, watcher: PostgresDatabase,
                 digest: str) -> None:
        self.mysql = mysql
        self.pg = pg
        self.watcher = watcher
        self.digest = digest

    def require_rows(self, session: PostgresDatabase, relation: str) -> None:
        in_utf8 = "v" if self.digest == "md5(v)" else "CONVERT(v USING utf8mb4)"
        require_equal(checksum.of_postgres(session, relation, ("id", self.digest)),
                      checksum.of_mysql(self.mysql, "t", ("id", f"MD5({in_utf8})")), relation)

    def worker_peak(self, command: str) -> float:
        def run() -> None:
            self.pg.execute(command)
            self.pg.wait_for_sync(timeout=TIMEOUT)

        peak = peak_megabytes(run, lambda: workers(self.watcher))
        self.require_rows(self.watcher, f"{DATABASE}.t")
        return peak

    def copy_peak(self) -> float:
        return self.worker_peak(
            f"SELECT mysql_cdc.create_subscription('sub', 'source', '{{{DATABASE}.t}}')")

    def stream_peak(self, *statements: str) -> float:
        self.pg.execute("SELECT mysql_cdc.pause_subscription('sub')")
        self.mysql.run(*statements)
        return self.worker_peak("SELECT mysql_cdc.resume_subscription('sub')")

    def scan_peak(self, options: dict[str, object]) -> float:
        """Hashing a value copies it, and an aggregate copies its first row twice."""
        column = self.pg.scalar(f"SELECT pg_typeof(v)::text FROM {DATABASE}.t LIMIT 1")
        options = {"database_name": DATABASE, "table_name": "t", **options}
        with self.pg.connect() as session:
            session.execute(f"CREATE FOREIGN TABLE scan (id int, v {column}) SERVER source"
                            f" OPTIONS ({session.option_list(options)})")
            backend = session.scalar("SELECT pg_backend_pid()")
            peak = peak_megabytes(lambda: session.execute("SELECT pg_column_size(v) FROM scan"),
                                  lambda: [backend])
            self.require_rows(session, "scan")
            session.execute("DROP FOREIGN TABLE scan")
        return peak

    def idle(self) -> Figure:
        time.sleep(1.5)
        return Figure([private_kilobytes(self.pg.status()["pid"]) / 1024], "MB")


def allow_large_values(mysql: MySQLDatabase, size: int) -> None:
    mysql.execute(f"SET GLOBAL max_allowed_packet = {1 << 30}")
    mysql.reconnect()
    mysql.run("SET block_encryption_mode = 'aes-128-cbc'", f"SET @size = {size}")


def large_values(megabytes: float, rig: Rig) -> Iterator[Result]:
    with workloads.live_source() as mysql:
        allow_large_values(mysql, int(megabytes * 2**20))
        for kind, (column, value) in LARGE_VALUES.items():
            mysql.run("DROP TABLE t", f"CREATE TABLE t (id INT PRIMARY KEY, v {column})")
            with rig.database(mysql.server) as pg, pg.connect() as watcher:
                gauge = Gauge(mysql, pg, watcher, "md5(v)" if kind == "blob" else "md5(v::text)")
                pg.subscribe([f"{DATABASE}.t"])
                start = mysql.position()
                peaks = {"inserted": gauge.stream_peak(f"INSERT INTO t VALUES (1, {value})")}
                idle = gauge.idle()
                peaks["scanned"] = gauge.scan_peak({"source_offset_file": start.file,
                                                    "source_offset_pos": start.pos})
                pg.execute(f"SELECT mysql_cdc.drop_subscription('sub'); DROP TABLE {DATABASE}.t")
                peaks["copied"] = gauge.copy_peak()
                if kind == "blob":
                    peaks["updated"] = gauge.stream_peak("UPDATE t SET v = REVERSE(v)")
            for way, peak in peaks.items():
                yield Result(f"memory for {megabytes:g} MB of {kind}, {way}",
                             Figure([peak], "MB"), limit=3 * megabytes)
            yield Result("the idle worker's memory after that", idle, limit=IDLE_MEGABYTES)


def compressed_transaction(megabytes: float, rig: Rig) -> Iterator[Result]:
    """The client library holds the compressed bytes, but nothing need hold what they become."""
    with workloads.live_source() as mysql, rig.database(mysql.server) as pg, \
            pg.connect() as watcher:
        allow_large_values(mysql, 2**16)
        mysql.run("DROP TABLE t", "CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB)",
                  "SET binlog_transaction_compression = ON")
        pg.subscribe([f"{DATABASE}.t"])
        gauge = Gauge(mysql, pg, watcher, "md5(v)")
        start = mysql.position()
        noise = "AES_ENCRYPT(REPEAT('x', @size DIV 2), {}, '0123456789abcdef')".format
        peak = gauge.stream_peak("BEGIN", *[
            f"INSERT INTO t VALUES ({row}, RPAD({noise(row)}, @size, 'x'))"
            for row in range(round(16 * megabytes))], "COMMIT")
        logged = (mysql.position().pos - start.pos) / 2**20
        yield Result(f"memory for a transaction of {megabytes:g} MB, compressed to {logged:.0f} MB",
                     Figure([peak], "MB"), limit=megabytes)
        yield Result("the idle worker's memory after that", gauge.idle(), limit=IDLE_MEGABYTES)


def jobs(scale: float) -> dict[str, Job]:
    return {
        "memory-2m": Job(memory, workloads.HugeTransaction(scale, 2_000_000)),
        "memory-10m": Job(memory, workloads.HugeTransaction(scale, 10_000_000)),
        "memory-values": Job(functools.partial(large_values, 200 * scale)),
        "memory-compressed": Job(functools.partial(compressed_transaction, 300 * scale)),
    }
