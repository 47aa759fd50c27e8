"""
mysql_cdc beside Debezium and Flink CDC, on MySQL 8.0: Flink CDC 3.5 cannot read 8.4.

A peer's clock starts when it begins to read, so the start of its JVM and its job is not counted.
Its runs are long, so it gets one of each.
"""

import contextlib
import statistics
import subprocess
import time
from typing import Callable, Iterator

from harness import MySQLServer, PostgresDatabase, wait_until

from .. import checksum
from ..checksum import WrongResult, require_equal
from ..job import Job
from ..jvm_peers import PEERS, JvmPeer, Route
from ..report import Figure, Result
from ..rig import TIMEOUT, Backlog, Rig, create_changelog, require_copy, subscribe, timed
from ..workloads import COLUMNS, DATABASE, TABLE, Sysbench, start_source
from .apply import apply_rate, catch_up
from .latency import delays
from .memory import peak_megabytes

TARGET = f"{DATABASE}.sbtest1"


class SysbenchOn80(Sysbench):
    title = "sysbench oltp_write_only on MySQL 8.0"
    flavor = "8.0"


def wait_for(process: "subprocess.Popen[str]", condition: Callable[[], object]) -> None:
    def holds() -> object:
        if process.poll() is not None:
            raise WrongResult("the peer has stopped")
        return condition()

    wait_until(holds, TIMEOUT, longest_pause=0.02)


@contextlib.contextmanager
def reading(peer: JvmPeer, route: Route) -> Iterator["subprocess.Popen[str]"]:
    """Runs the peer, and enters the block once it has asked for the log."""
    dumps = "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'"
    with route.source.connect() as mysql:
        older = set(mysql.query(dumps))
        with peer.running(route) as process:
            wait_for(process, lambda: set(mysql.query(dumps)) - older)
            yield process


def create_target(pg: PostgresDatabase, table: str) -> None:
    pg.execute(f"CREATE SCHEMA {DATABASE};"
               f" CREATE TABLE {DATABASE}.{table} {TABLE.replace('CHAR', 'varchar')}")


def our_memory(rig: Rig, backlog: Backlog) -> Figure:
    with rig.clone(backlog.template) as pg, pg.connect() as watcher:
        return Figure([peak_megabytes(lambda: catch_up(pg), lambda: [
            pid for (pid,) in watcher.query(
                "SELECT pid FROM pg_stat_activity"
                " WHERE datname = current_database() AND backend_type LIKE 'mysql_cdc%'")])], "MB")


def our_read(rig: Rig, backlog: Backlog) -> Figure:
    def measure() -> float:
        with rig.database(backlog.source) as pg:
            create_changelog(pg, "sbtest1", backlog.start)
            return timed(lambda: require_equal(
                pg.query("SELECT count(id), count(k), count(c), count(pad) FROM changelog"),
                [(backlog.workload.changes * 3 // 2,) * 4], "the count of rows"))

    return Figure.rate(backlog.workload.changes, rig.repeated(measure))


def our_copy(rig: Rig, backlog: Backlog, rows: int) -> Figure:
    def measure() -> float:
        with rig.database(backlog.source) as pg:
            seconds = timed(lambda: subscribe(pg, ["sbtest1"]))
            require_copy(pg, backlog.after)
        return seconds

    return Figure.rate(rows, rig.repeated(measure), "rows/s")


def their_copy(rig: Rig, peer: JvmPeer, backlog: Backlog, rows: int) -> Figure:
    with rig.database() as pg:
        create_target(pg, "sbtest1")
        with peer.running(Route(backlog.source, "sbtest1", target=pg)) as process:
            wait_for(process, lambda: pg.query(f"SELECT FROM {TARGET} LIMIT 1"))
            start = time.perf_counter()

            # Counting takes a core, so it waits until the last chunks have begun.
            wait_for(process, lambda: pg.query(f"SELECT FROM {TARGET} WHERE id = {rows - 100_000}")
                     or rows <= 100_000)
            wait_for(process, lambda: pg.scalar(f"SELECT count(*) FROM {TARGET}") == rows)
            seconds = time.perf_counter() - start
        require_copy(pg, backlog.after)
    return Figure.rate(rows, [seconds], "rows/s")


def their_read(peer: JvmPeer, backlog: Backlog) -> Figure:
    with reading(peer, Route(backlog.source, "sbtest1", backlog.start)) as process:
        start = time.perf_counter()
        assert process.stdout
        require_equal(process.stdout.readline().strip(), str(backlog.workload.changes),
                      f"{peer.name}'s count of changes")
        return Figure.rate(backlog.workload.changes, [time.perf_counter() - start])


def their_apply(rig: Rig, peer: JvmPeer, backlog: Backlog) -> tuple[Figure, Figure]:
    """The rate, and the most memory."""
    seconds: list[float] = []
    with rig.clone(backlog.template) as pg:
        pg.execute("SELECT mysql_cdc.drop_subscription('sub')")
        with reading(peer, Route(backlog.source, "sbtest1", backlog.start, pg)) as process:
            peak = peak_megabytes(lambda: seconds.append(timed(lambda: wait_for(
                process, lambda: pg.query(f"SELECT FROM {TARGET} WHERE id = -1")))),
                lambda: [process.pid])

            # The last batch may be written in several transactions.
            time.sleep(1)
        pg.execute(f"DELETE FROM {TARGET} WHERE id = -1")
        require_copy(pg, backlog.after)
    return Figure.rate(backlog.workload.changes, seconds), Figure([peak], "MB")


def throughput(rig: Rig, workload: Sysbench) -> Iterator[Result]:
    jobs = ["first copy", "read the backlog", "apply the backlog", "memory while applying"]
    with rig.backlog(workload) as backlog:
        ours = [our_copy(rig, backlog, workload.rows), our_read(rig, backlog),
                apply_rate(rig, backlog), our_memory(rig, backlog)]
        if not rig.peers:
            yield from (Result(f"MySQL 8.0: {job}", our) for job, our in zip(jobs, ours))
            return
        copies = [their_copy(rig, peer, backlog, workload.rows) for peer in PEERS]

        # This row tells a peer's watcher that the backlog has ended.
        with backlog.source.connect(DATABASE) as mysql:
            mysql.execute("INSERT INTO sbtest1 VALUES (-1, 0, '', '')")
        for peer, copy in zip(PEERS, copies):
            theirs = [copy, their_read(peer, backlog), *their_apply(rig, peer, backlog)]
            for job, our, their in zip(jobs, ours, theirs):
                yield Result(f"MySQL 8.0: {job}", our, peer.name, their)


def median_delay(rig: Rig, source: MySQLServer, pg: PostgresDatabase) -> Figure:
    """The first rows warm a JVM up."""
    with source.connect(DATABASE) as mysql:
        found = delays(mysql, pg, max(200, round(1000 * rig.scale)))
        require_copy(pg, {"t": checksum.of_mysql(mysql, "t", COLUMNS)})
    return Figure([statistics.median(found[len(found) // 2:])], "ms")


def latency(rig: Rig) -> Iterator[Result]:
    job = "MySQL 8.0: commit to visible, median"
    with contextlib.ExitStack() as stack:
        source = start_source("8.0")
        stack.callback(source.destroy)
        mysql = stack.enter_context(source.create_database(DATABASE))
        mysql.execute(f"CREATE TABLE t {TABLE}")
        with rig.database(source) as pg:
            subscribe(pg, ["t"])
            ours = median_delay(rig, source, pg)
        if not rig.peers:
            yield Result(job, ours)
            return
        for peer in PEERS:
            mysql.execute("TRUNCATE t")
            with rig.database() as pg:
                create_target(pg, "t")
                with reading(peer, Route(source, "t", mysql.position(), pg, for_latency=True)):
                    theirs = median_delay(rig, source, pg)
            yield Result(job, ours, peer.name, theirs)


def jobs(scale: float) -> dict[str, Job]:
    return {
        "jvm-peers": Job(throughput, SysbenchOn80(scale)),
        "jvm-latency": Job(latency),
    }
