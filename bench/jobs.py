"""What is measured. Each job yields its results, and raises if any tool's output was wrong."""

import concurrent.futures
import contextlib
import dataclasses
import functools
import re
import statistics
import time
from pathlib import Path
from typing import Callable, Iterator, Optional

from harness import MySQLDatabase, MySQLServer, Position, PostgresDatabase, wait_until

from . import checksum, peers, workloads
from .checksum import Checksum, require_equal
from .report import Figure, Result
from .rig import (TIMEOUT, Backlog, Checksums, Rig, backlog_start, create_changelog,
                  mysql_checksums, require_copy, subscribe, timed)
from .workloads import COLUMNS, DATABASE, TABLE, Sysbench, Workload, start_source

CHANGELOG_WEIGHT = "CASE left(op, 1) WHEN '+' THEN 1 ELSE -1 END"


def catch_up(pg: PostgresDatabase) -> None:
    """Polls, as for the peers: one long statement's snapshot would keep old rows from pruning."""
    pg.execute("SELECT mysql_cdc.resume_subscription('sub')")
    wait_until(lambda: pg.query("SELECT 1 WHERE mysql_cdc.wait_for_sync('sub', '0.1 s')"), TIMEOUT,
               longest_pause=0)


def require_streamed(pg: PostgresDatabase, backlog: Backlog) -> None:
    require_copy(pg, backlog.after)
    for table, status in pg.table_status().items():
        require_equal((status["copies"], status["conflicts"]), (1, 0),
                      f"the count of copies and conflicts of {table}")


def apply_rate(rig: Rig, backlog: Backlog) -> Figure:
    def measure() -> float:
        with rig.clone(backlog.template) as pg:
            with rig.profiled(type(backlog.workload).__name__):
                seconds = timed(lambda: catch_up(pg))
            require_streamed(pg, backlog)
        return seconds

    return Figure.rate(backlog.workload.changes, rig.repeated(measure))


def apply(rig: Rig, workload: Sysbench) -> Iterator[Result]:
    job = "apply the backlog"
    with rig.backlog(workload) as backlog:
        ours = apply_rate(rig, backlog)
        if not rig.peers:
            yield Result(job, ours)
            return
        yield Result(job, ours, "a MySQL 8.4 replica",
                     Figure.rate(workload.changes, peers.mysql_replica(rig, backlog)), ratio=5)
    yield Result(job, ours, "PostgreSQL's logical replication",
                 Figure.rate(workload.changes, peers.logical_replication(rig, workload)), ratio=1.5)


def apply_alone(rig: Rig, workload: Workload) -> Iterator[Result]:
    with rig.backlog(workload) as backlog:
        yield Result(f"apply: {workload.title}", apply_rate(rig, backlog))


def query_seconds(rig: Rig, pg: PostgresDatabase, name: str, sql: str, expected: object,
                  again: bool = False) -> list[float]:
    """Each run has a new session, whose first query must also scan the log for DDL."""
    def measure() -> float:
        with rig.profiled(name), pg.connect() as session:
            if again:
                session.query(sql)
            return timed(lambda: require_equal(session.query(sql), [expected], f"{name}'s result"))

    return rig.repeated(measure)


def read(rig: Rig, workload: Sysbench) -> Iterator[Result]:
    before = mysql_checksums(rig.source(workload, "before"), workload)["sbtest1"]
    source = rig.source(workload, "after")
    after = mysql_checksums(source, workload)["sbtest1"]
    growth = Checksum(after.rows - before.rows, after.total - before.total)
    with source.connect() as session:
        start = backlog_start(session)
    peer, theirs = "", None
    if rig.peers:
        peer = "mysqlbinlog"
        theirs = Figure.rate(workload.changes,
                             peers.mysqlbinlog(rig, source, start, workload.changes))

    # Each transaction has three old rows and three new ones.
    images = 3 * workload.transactions
    with rig.database(source) as pg:
        create_changelog(pg, "sbtest1", start)
        require_equal(checksum.of_postgres(pg, "changelog", COLUMNS, CHANGELOG_WEIGHT), growth,
                      "the sum of the foreign table's rows")
        for again, which in ((False, "first"), (True, "second")):
            seconds = query_seconds(
                rig, pg, f"foreign-table-{which}",
                "SELECT count(op), count(id), count(k), count(c), count(pad) FROM changelog",
                (2 * images,) * 5, again)
            yield Result(f"read it through the foreign table, a session's {which} scan",
                         Figure.rate(workload.changes, seconds), peer, theirs, ratio=5)

        changes = f"mysql_cdc.changes('source', '{start.file}', {start.pos})"
        seconds = query_seconds(rig, pg, "changes",
                                f"SELECT count(before), count(after) FROM {changes}",
                                (images, images))
        require_equal(checksum.of_postgres(
            pg, f"{changes}, LATERAL (VALUES (-1, before), (1, after)) v (weight, image)"
            " WHERE image IS NOT NULL", [f"image ->> '{column}'" for column in COLUMNS], "weight"),
            growth, "the sum of the rows of changes()")
        yield Result("read it through changes()", Figure.rate(workload.changes, seconds),
                     peer, theirs, ratio=2)

        seconds = query_seconds(rig, pg, "limit", "SELECT op FROM changelog LIMIT 1", ("-U",))
        yield Result("the foreign table's first row, under LIMIT 1",
                     Figure([1000 * run for run in seconds], "ms"))


def first_copy(peer: str, measure_peer: Callable[[Rig, MySQLServer, Checksums], list[float]],
               ratio: float, rig: Rig, workload: Sysbench) -> Iterator[Result]:
    source = rig.source(workload, "before")
    expected = mysql_checksums(source, workload)

    def measure() -> float:
        with rig.database(source) as pg:
            with rig.profiled(f"copy-{workload.flavor}"):
                seconds = timed(lambda: subscribe(pg, workload.tables))
            require_copy(pg, expected)
            require_equal(pg.scalar("SELECT count(*) FROM pg_index WHERE indisprimary AND"
                                    f" indrelid = '{peers.TARGET}'::regclass"), 1,
                          "the number of primary keys")
        return seconds

    result = Result(f"first copy from MySQL {workload.flavor}, key included",
                    Figure.rate(workload.rows, rig.repeated(measure), "rows/s"), ratio=ratio)
    if rig.peers:
        result.peer = peer
        result.theirs = Figure.rate(workload.rows, measure_peer(rig, source, expected), "rows/s")
    yield result


@contextlib.contextmanager
def live_source() -> Iterator[MySQLDatabase]:
    server = start_source("8.4")
    try:
        with server.create_database(DATABASE) as mysql:
            mysql.execute(f"CREATE TABLE t {TABLE}")
            yield mysql
    finally:
        server.destroy()


def delays(mysql: MySQLDatabase, pg: PostgresDatabase, count: int) -> list[float]:
    """Milliseconds from sending each of 100 inserts a second until a reader sees its row."""
    first = mysql.scalar("SELECT COUNT(*) FROM t") + 1
    sent: list[float] = []
    seen: list[float] = []

    def write() -> None:
        start = time.perf_counter()
        for number in range(count):
            time.sleep(max(0, start + number / 100 - time.perf_counter()))
            sent.append(time.perf_counter())
            mysql.execute(f"INSERT INTO t VALUES ({first + number}, 0, 'c', 'pad')")

    deadline = time.monotonic() + count / 100 + 60
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        while len(seen) < count and time.monotonic() < deadline:
            visible = pg.scalar(f"SELECT coalesce(max(id), 0) FROM {DATABASE}.t") - first + 1
            seen += [time.perf_counter()] * (visible - len(seen))
            time.sleep(0.0002)
        writer.result()
    require_equal(len(seen), count, "the number of rows that arrived")
    return [1000 * (end - start) for start, end in zip(sent, seen)]


def latency(rig: Rig) -> Iterator[Result]:
    with live_source() as mysql, rig.database(mysql.server) as pg:
        subscribe(pg, ["t"])
        runs = [delays(mysql, pg, max(100, round(1000 * rig.scale))) for _ in range(rig.repeats)]
        require_copy(pg, {"t": checksum.of_mysql(mysql, "t", COLUMNS)})
    for name, percentile, limit in (("median", 50, 5), ("99th percentile", 99, 20)):
        values = [statistics.quantiles(run, n=100, method="inclusive")[percentile - 1]
                  for run in runs]
        yield Result(f"commit to visible, {name}", Figure(values, "ms"), limit=limit)


def poll_once(mysql: MySQLDatabase, pg: PostgresDatabase,
              start: Position) -> tuple[Position, float, int]:
    """Returns the next start, the call's seconds and the bytes that MySQL sent for it."""
    def bytes_sent() -> int:
        return int(mysql.query("SHOW GLOBAL STATUS LIKE 'Bytes_sent'")[0][1])

    mysql.execute(f"INSERT INTO t VALUES ({start.pos}, 0, 'c', 'pad')")
    bytes_before, began = bytes_sent(), time.perf_counter()
    rows = pg.query("SELECT (after ->> 'id')::bigint, file, next_pos"
                    " FROM mysql_cdc.changes('source', %s, %s)", start)
    seconds = time.perf_counter() - began
    require_equal([row[0] for row in rows], [start.pos], "the list of polled ids")
    return Position(*rows[0][1:]), seconds, bytes_sent() - bytes_before


def poll(rig: Rig) -> Iterator[Result]:
    megabytes = min(1000, max(1, round(1000 * rig.scale)))
    with live_source() as mysql, rig.database(mysql.server) as pg:
        mysql.execute("CREATE TABLE filler (bytes LONGBLOB) ENGINE = BLACKHOLE")
        workloads.repeat(mysql, 100 * megabytes, "INSERT INTO filler VALUES (REPEAT('x', 10000))")
        position, _, _ = poll_once(mysql, pg, mysql.position())
        for sessions, reconnect in (("one session", False), ("a new session each", True)):
            times, traffic = [], []
            for _ in range(5 * rig.repeats):
                if reconnect:
                    pg.close()
                    pg.reconnect()
                position, seconds, sent = poll_once(mysql, pg, position)
                times.append(1000 * seconds)
                traffic.append(sent / 1000)
            job = f"poll changes() at the end of a {megabytes:,} MB file, {sessions}"
            yield Result(job, Figure(times, "ms"))
            yield Result(f"{job}: sent by MySQL", Figure(traffic, "kB"))


def peak_megabytes(action: Callable[[], object], processes: Callable[[], list[int]]) -> float:
    """The most private memory that the processes held together, sampled every 10 ms."""
    def private_kilobytes(pid: int) -> int:
        with contextlib.suppress(OSError):
            if match := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                return int(match[1])
        return 0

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
        peak = peak_megabytes(lambda: catch_up(pg), lambda: [pid for (pid,) in watcher.query(
            "SELECT pid FROM pg_stat_activity"
            " WHERE datname = current_database() AND backend_type LIKE 'mysql_cdc%'")])
        require_streamed(pg, backlog)
        yield Result(f"the worker's memory, {workload.title}", Figure([peak], "MB"), limit=128)

        create_changelog(watcher, "t", backlog.start)
        backend = watcher.scalar("SELECT pg_backend_pid()")
        peak = peak_megabytes(
            lambda: require_equal(checksum.of_postgres(watcher, "changelog", COLUMNS),
                                  backlog.after["t"], "the sum of the foreign table's rows"),
            lambda: [backend])
        yield Result(f"a scan's memory, {workload.title}", Figure([peak], "MB"), limit=128)


@dataclasses.dataclass
class Job:
    """`measure` takes the rig, and the workload if there is one."""

    measure: Callable[..., Iterator[Result]]
    workload: Optional[Workload] = None

    def run(self, rig: Rig) -> Iterator[Result]:
        return self.measure(rig, self.workload) if self.workload else self.measure(rig)


def all_jobs(scale: float) -> dict[str, Job]:
    return {
        "apply": Job(apply, Sysbench(scale)),
        "read": Job(read, Sysbench(scale)),
        "copy": Job(functools.partial(first_copy, "COPY from a local file, then the key",
                                      peers.copy_from_file, 0.7), Sysbench(scale)),
        "copy-5.7": Job(functools.partial(first_copy, "pgloader", peers.pgloader, 3),
                        workloads.SysbenchTableOn57(scale)),
        "latency": Job(latency),
        "bulk": Job(apply_alone, workloads.BulkInserts(scale)),
        "hot-row": Job(apply_alone, workloads.HotRow(scale)),
        "wide": Job(apply_alone, workloads.WideRows(scale)),
        "many-tables": Job(apply_alone, workloads.ManyTables(scale)),
        "other-tables": Job(apply_alone, workloads.MostlyOtherTables(scale)),
        "poll": Job(poll),
        "memory-2m": Job(memory, workloads.HugeTransaction(scale, 2_000_000)),
        "memory-10m": Job(memory, workloads.HugeTransaction(scale, 10_000_000)),
        "tenfold": Job(apply_alone, workloads.TenfoldBacklog(scale)),
    }
