"""Measures mysql_cdc and its peers on this machine, and checks every result."""

import argparse
import os
import re
import sys
import time
import traceback
from pathlib import Path

from harness import Installation
from harness.mysql import is_installed

from . import peers
from .job import Job
from .jobs import all_jobs
from .report import HEADER
from .rig import Rig
from .workloads import Sysbench


def parse_arguments() -> argparse.Namespace:
    names = list(all_jobs(1))
    parser = argparse.ArgumentParser(prog="make bench BENCH_OPTIONS=", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB",
                        help=f"some of {', '.join(names)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--prepare", action="store_true",
                        help="only write the workloads into the cache")
    parser.add_argument("--profile", type=Path, metavar="FOLDER",
                        help="record mysql_cdc's runs with perf")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(names):
        parser.error(f"unknown jobs {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    if arguments.scale <= 0 or arguments.repeats < 1:
        parser.error("--scale and --repeats must be above 0")
    arguments.jobs = arguments.jobs or names
    return arguments


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (f"{len(os.sched_getaffinity(0))} cores ({model[1] if model else os.uname().machine}), "
            f"{memory:.0f} GiB, load {os.getloadavg()[0]:.1f}, "
            f"PostgreSQL {Installation.default().version}")


def succeeds(name: str, job: Job, arguments: argparse.Namespace) -> bool:
    """Each job has servers of its own, so that none inherits another's state or failure."""
    start = time.monotonic()
    rig = Rig(arguments.scale, arguments.repeats, not arguments.alone, arguments.profile)
    try:
        for result in job.run(rig):
            print(result, flush=True)
        return True
    except Exception:
        traceback.print_exc()
        print(f"| {name} | FAILED | | | | |", flush=True)
        return False
    finally:
        rig.close()
        print(f"({name} took {time.monotonic() - start:.0f} s)", file=sys.stderr)


def main() -> int:
    arguments = parse_arguments()
    if not is_installed("8.4"):
        sys.exit("the benchmark needs MySQL 8.4, which scripts/setup installs with micromamba")
    jobs = {name: all_jobs(arguments.scale)[name] for name in arguments.jobs}
    for job in jobs.values():
        if job.workload:
            job.workload.data()
    if "apply" in jobs and not arguments.alone:
        peers.publisher_data(Sysbench(arguments.scale))
    if arguments.prepare:
        return 0

    print(f"{describe_machine()}; scale {arguments.scale:g}, median of {arguments.repeats}\n")
    print(HEADER, flush=True)
    return 0 if all([succeeds(name, job, arguments) for name, job in jobs.items()]) else 1


if __name__ == "__main__":
    sys.exit(main())
