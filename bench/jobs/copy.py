"""How fast tables are first copied: nearby, from far away, and from a replica."""

import contextlib
import dataclasses
import functools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Iterator, Optional

from harness import MySQLDatabase, MySQLServer, wait_until
from harness.delay import Delay

from .. import peers, workloads
from ..checksum import require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import TIMEOUT, Checksums, Rig, mysql_checksums, require_copy, timed
from ..workloads import DATABASE, Sysbench, Workload
from .apply import catch_up, require_streamed

# What Linux lets one connection have under way, at its default settings.
TCP_WINDOW = 4 << 20


class SmallTables(Workload):
    title = "small tables"

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.tables = [f"t{number}" for number in range(max(4, round(200 * scale)))]

    def create_tables(self, mysql: MySQLDatabase) -> None:
        super().create_tables(mysql)
        for table in self.tables:
            workloads.repeat(mysql, 1, workloads.insert_thousand(table) + " WHERE n <= 100")

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        pass


class IndexedTables(Workload):
    title = "three tables with two more indexes each"
    tables = ["t0", "t1", "t2"]

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.rows = len(self.tables) * self.scaled(500_000)

    def create_tables(self, mysql: MySQLDatabase) -> None:
        super().create_tables(mysql)
        for table in self.tables:
            workloads.repeat(mysql, self.scaled(500_000) // 1000, workloads.insert_thousand(table))
            mysql.execute(f"ALTER TABLE {table} ADD KEY (k), ADD KEY (pad)")

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        pass


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclasses.dataclass
class Run:
    seconds: float
    worker_cpu: float
    source_cpu: float


class Copies:
    """Copies of one workload, each timed from create_subscription() to wait_for_sync()."""

    def __init__(self, rig: Rig, workload: Workload) -> None:
        self.rig = rig
        self.workload = workload
        self.source = rig.source(workload, "before")
        self.expected = mysql_checksums(self.source, workload)

    def run(self, server: Any = None, replica: Optional[MySQLServer] = None, indexes: int = 1,
            **options: object) -> Run:
        """`server` stands in for the source. Each target must end up with so many indexes."""
        with self.rig.database(server or self.source) as pg:
            if replica:
                pg.add_server(replica, "replica", sslmode="disable")

            def copy() -> None:
                pg.subscribe([f"{DATABASE}.{table}" for table in self.workload.tables], wait=False,
                             options=options)
                pg.wait_for_sync(timeout=TIMEOUT)

            before = cpu_seconds(self.source.pid)
            with self.rig.profiled(f"copy-{self.workload.flavor}"):
                seconds = timed(copy)
            run = Run(seconds, cpu_seconds(pg.status()["pid"]),
                      cpu_seconds(self.source.pid) - before)
            require_copy(pg, self.expected)
            require_equal(
                pg.query("SELECT count(*), count(*) FILTER (WHERE indisprimary) FROM pg_index"
                         " JOIN pg_class ON oid = indrelid WHERE relnamespace = %s::regnamespace",
                         (DATABASE,)),
                [(indexes * len(self.expected), len(self.expected))], "the indexes and keys")
            pg.execute("SELECT mysql_cdc.drop_subscription('sub')")
        return run

    def rate(self, rows: int, **arguments: Any) -> Figure:
        return Figure.rate(rows, [self.run(**arguments).seconds], "rows/s")


def first_copy(peer: str, measure_peer: Callable[[Rig, MySQLServer, Checksums], list[float]],
               ratio: float, rig: Rig, workload: Sysbench) -> Iterator[Result]:
    copies = Copies(rig, workload)
    runs = [copies.run() for _ in range(rig.repeats)]
    job = f"first copy from MySQL {workload.flavor}"
    rate = Figure.rate(workload.rows, [run.seconds for run in runs], "rows/s")
    result = Result(f"{job}, key included", rate, ratio=ratio)
    if rig.peers:
        result.peer = peer
        result.theirs = Figure.rate(
            workload.rows, measure_peer(rig, copies.source, copies.expected), "rows/s")
    yield result
    for who, seconds in [("the worker's", [run.worker_cpu for run in runs]),
                         ("MySQL's", [run.source_cpu for run in runs])]:
        yield Result(f"{job}: {who} CPU time",
                     Figure([1e6 * each / workload.rows for each in seconds], "µs a row"))


@contextlib.contextmanager
def long_statement(source: MySQLServer) -> Iterator[None]:
    with source.connect() as sleeper, source.connect() as killer, ThreadPoolExecutor() as threads:
        session = sleeper.scalar("SELECT CONNECTION_ID()")
        threads.submit(sleeper.query, f"SELECT SLEEP({TIMEOUT})")
        wait_until(lambda: killer.query("SELECT 1 FROM information_schema.processlist"
                                        f" WHERE id = {session} AND state = 'User sleep'"))
        try:
            yield
        finally:
            killer.execute(f"KILL QUERY {session}")


def distant_copy(rig: Rig, workload: Sysbench) -> Iterator[Result]:
    copies = Copies(rig, workload)
    near = copies.rate(workload.rows)
    with Delay(copies.source, 0.1) as far:
        yield Result("first copy at 100 ms", copies.rate(workload.rows, server=far),
                     "on loopback", near, ratio=0.25)
    with Delay(copies.source, 0.02) as far, long_statement(copies.source):
        yield Result("first copy at 20 ms, without GTIDs, beside a long statement",
                     copies.rate(workload.rows, server=far), "on loopback", near, ratio=0.25)
    with Delay(copies.source, 0.1, TCP_WINDOW) as far:
        yield Result("first copy at 100 ms, with TCP's default window",
                     copies.rate(workload.rows, server=far), "copy_workers = 1",
                     copies.rate(workload.rows, server=far, copy_workers=1))


def at_40_ms(rig: Rig, workload: Sysbench) -> Iterator[Result]:
    copies = Copies(rig, workload)
    with Delay(copies.source, 0.04, TCP_WINDOW) as far:
        yield Result("first copy at 40 ms", copies.rate(workload.rows, server=far))
    with rig.backlog(workload) as backlog, Delay(backlog.source, 0.04, TCP_WINDOW) as far:
        with rig.clone(backlog.template) as pg:
            pg.execute(f"ALTER SERVER source OPTIONS (SET port '{far.port}')")
            seconds = timed(lambda: catch_up(pg))
            require_streamed(pg, backlog)
        yield Result("apply the backlog at 40 ms", Figure.rate(workload.changes, [seconds]))


def small_tables(rig: Rig, workload: SmallTables) -> Iterator[Result]:
    copies = Copies(rig, workload)
    round_trip = 0.02
    near = copies.run().seconds
    with Delay(copies.source, round_trip) as far:
        waited = copies.run(far).seconds - near
    yield Result(f"first copy of {len(workload.tables)} small tables, their definitions included",
                 Figure([waited / round_trip / len(workload.tables)], "round trips a table"))


def with_indexes(rig: Rig, workload: IndexedTables) -> Iterator[Result]:
    rate = functools.partial(Copies(rig, workload).rate, workload.rows, indexes=3,
                             build_indexes=True)
    yield Result(f"first copy of {workload.title}", rate(), "copy_workers = 1",
                 rate(copy_workers=1))


def from_replica(rig: Rig, workload: Sysbench) -> Iterator[Result]:
    copies = Copies(rig, workload)
    replica = MySQLServer("8.4", "--server-id=2", "--innodb-buffer-pool-size=2G", log_bin=False)
    try:
        replica.load_data(workload.data() / "before")
        with copies.source.connect() as session:
            replica.replicate_from(copies.source, session.position())
        require_equal(mysql_checksums(replica, workload), copies.expected, "the replica")
        run = copies.run(replica=replica, copy_server="replica")
    finally:
        replica.destroy()
    yield Result("first copy from a replica", Figure.rate(workload.rows, [run.seconds], "rows/s"))
    yield Result("first copy from a replica: the source's CPU time",
                 Figure([1e6 * run.source_cpu / workload.rows], "µs a row"))


def jobs(scale: float) -> dict[str, Job]:
    return {
        "copy": Job(functools.partial(first_copy, "COPY from a local file, then the key",
                                      peers.copy_from_file, 1.2), Sysbench(scale)),
        "copy-5.7": Job(functools.partial(first_copy, "pgloader", peers.pgloader, 3),
                        workloads.SysbenchTableOn57(scale)),
        "copy-distant": Job(distant_copy, Sysbench(scale)),
        "copy-small-tables": Job(small_tables, SmallTables(scale)),
        "copy-indexes": Job(with_indexes, IndexedTables(scale)),
        "copy-replica": Job(from_replica, Sysbench(scale)),
        "40-ms": Job(at_40_ms, Sysbench(scale)),
    }
