"""How fast a table is first copied."""

import functools
from typing import Callable, Iterator

from harness import MySQLServer

from .. import peers, workloads
from ..checksum import require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import Checksums, Rig, mysql_checksums, require_copy, subscribe, timed
from ..workloads import Sysbench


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


def jobs(scale: float) -> dict[str, Job]:
    return {
        "copy": Job(functools.partial(first_copy, "COPY from a local file, then the key",
                                      peers.copy_from_file, 0.7), Sysbench(scale)),
        "copy-5.7": Job(functools.partial(first_copy, "pgloader", peers.pgloader, 3),
                        workloads.SysbenchTableOn57(scale)),
    }
