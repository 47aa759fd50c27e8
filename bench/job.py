"""A job yields its results, and raises if any tool's output was wrong."""

import dataclasses
from typing import Callable, Iterator, Optional

from .report import Result
from .rig import Rig
from .workloads import Workload


@dataclasses.dataclass
class Job:
    """`measure` takes the rig, and the workload if there is one."""

    measure: Callable[..., Iterator[Result]]
    workload: Optional[Workload] = None

    def run(self, rig: Rig) -> Iterator[Result]:
        return self.measure(rig, self.workload) if self.workload else self.measure(rig)
