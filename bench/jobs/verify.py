"""What verify() costs beside the first copy, and what the background check costs the source."""

import os
import time
from pathlib import Path
from typing import Callable, Iterator

from harness import MySQLServer

from ..checksum import require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import Rig, mysql_checksums, require_copy, subscribe, timed
from ..workloads import DATABASE, Sysbench

VERIFY = "SELECT rows_checked, missing, extra, different FROM mysql_cdc.verify('sub')"
WATCHED_SECONDS = 15


def measured(source: MySQLServer, action: Callable[[], object]) -> tuple[float, int]:
    """The seconds that it takes, and the bytes that pass to and from the source."""
    with source.connect() as session:
        def traffic() -> int:
            return sum(int(row[1]) for row in session.query("SHOW GLOBAL STATUS LIKE 'Bytes\\_%'"))

        before = traffic()
        return timed(action), traffic() - before


def cpu_seconds(source: MySQLServer) -> float:
    fields = Path(f"/proc/{source.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def core_percent(source: MySQLServer, seconds: float) -> float:
    before = cpu_seconds(source)
    time.sleep(seconds)
    return 100 * (cpu_seconds(source) - before) / seconds


def verify(rig: Rig, workload: Sysbench) -> Iterator[Result]:
    source = rig.source(workload, "before")
    expected = mysql_checksums(source, workload)
    target = f"{DATABASE}.{workload.tables[0]}"
    with rig.database(source) as pg:
        def run(missing: int, extra: int, different: int) -> tuple[float, int]:
            return measured(source, lambda: require_equal(
                pg.query(VERIFY), [(workload.rows, missing, extra, different)], "verify()"))

        copy_seconds, copy_bytes = measured(source, lambda: subscribe(pg, workload.tables))
        require_copy(pg, expected)
        with rig.profiled("verify"):
            pg.reconnect()
            equal = [run(0, 0, 0) for _ in range(rig.repeats)]
        copy = Figure.rate(workload.rows, [copy_seconds], "rows/s")
        yield Result("verify() of an equal table",
                     Figure.rate(workload.rows, [seconds for seconds, _ in equal], "rows/s"),
                     "the first copy", copy, ratio=2)
        yield Result("its bytes on the wire",
                     Figure([100 * size / copy_bytes for _, size in equal], "% of the copy's"),
                     limit=1)

        pg.execute(f"DELETE FROM {target} WHERE id = 1;"
                   f"INSERT INTO {target} VALUES (0, 0, '', '');"
                   f"UPDATE {target} SET k = k + 1 WHERE id % {workload.rows // 8} = 0")
        seconds, size = run(1, 1, 8)
        yield Result("verify() with ten wrong rows",
                     Figure.rate(workload.rows, [seconds], "rows/s"), "the first copy", copy)
        yield Result("its bytes on the wire", Figure([100 * size / copy_bytes], "% of the copy's"))

        idle = core_percent(source, WATCHED_SECONDS / 3)
        pg.execute("""SELECT mysql_cdc.alter_subscription('sub', options =>
            '{"verify_interval": "1 ms", "on_difference": "repair"}')""")
        yield Result("the background check, beyond an idle source's",
                     Figure([core_percent(source, WATCHED_SECONDS) - idle], "% of a core"), limit=2)
        require_equal(pg.scalar(f"SELECT min(id) FROM {target}"), 1, "the first repaired key")


def jobs(scale: float) -> dict[str, Job]:
    return {"verify": Job(verify, Sysbench(scale))}
