"""How long a change takes to become visible."""

import concurrent.futures
import statistics
import time
from typing import Iterator

from harness import MySQLSession, PostgresDatabase

from .. import checksum
from ..checksum import require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import Rig, require_copy, subscribe
from ..workloads import COLUMNS, DATABASE, live_source


def delays(mysql: MySQLSession, pg: PostgresDatabase, count: int) -> list[float]:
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


def jobs(scale: float) -> dict[str, Job]:
    return {
        "latency": Job(latency),
    }
