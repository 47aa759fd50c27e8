"""How much memory the worker and a scan take."""

import concurrent.futures
import contextlib
import re
import time
from pathlib import Path
from typing import Callable, Iterator

from .. import checksum, workloads
from ..checksum import require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import Rig, create_changelog
from ..workloads import COLUMNS, Workload
from .apply import catch_up, require_streamed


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


def jobs(scale: float) -> dict[str, Job]:
    return {
        "memory-2m": Job(memory, workloads.HugeTransaction(scale, 2_000_000)),
        "memory-10m": Job(memory, workloads.HugeTransaction(scale, 10_000_000)),
    }
