"""How fast a subscription applies a backlog."""

from typing import Iterator

from harness import PostgresDatabase

from .. import peers, workloads
from ..checksum import require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import TIMEOUT, Backlog, Rig, require_copy, timed
from ..workloads import Sysbench, Workload


def catch_up(pg: PostgresDatabase, name: str = "sub") -> None:
    pg.execute("SELECT mysql_cdc.resume_subscription(%s)", (name,))
    require_equal(pg.scalar("SELECT mysql_cdc.wait_for_sync(%s, %s)", (name, f"{TIMEOUT} s")),
                  True, "the answer of wait_for_sync()")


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
                 Figure.rate(workload.changes, peers.logical_replication(rig, workload)), ratio=3)


def apply_alone(rig: Rig, workload: Workload) -> Iterator[Result]:
    with rig.backlog(workload) as backlog:
        yield Result(f"apply: {workload.title}", apply_rate(rig, backlog))


def jobs(scale: float) -> dict[str, Job]:
    return {
        "apply": Job(apply, Sysbench(scale)),
        "bulk": Job(apply_alone, workloads.BulkInserts(scale)),
        "hot-row": Job(apply_alone, workloads.HotRow(scale)),
        "wide": Job(apply_alone, workloads.WideRows(scale)),
        "many-tables": Job(apply_alone, workloads.ManyTables(scale)),
        "other-tables": Job(apply_alone, workloads.MostlyOtherTables(scale)),
        "tenfold": Job(apply_alone, workloads.TenfoldBacklog(scale)),
    }
