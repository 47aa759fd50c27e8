"""The results, as the rows of a Markdown table."""

import dataclasses
import statistics
from typing import Optional

HEADER = "| job | mysql_cdc | peer | its figure | ratio | target |\n" + "| --- " * 6 + "|"


@dataclasses.dataclass
class Figure:
    runs: list[float]
    unit: str

    @staticmethod
    def rate(count: int, seconds: list[float], unit: str = "changes/s") -> "Figure":
        return Figure([count / run for run in seconds], unit)

    @property
    def median(self) -> float:
        return statistics.median(self.runs)

    def __str__(self) -> str:
        def number(value: float) -> str:
            return f"{float(f'{value:.3g}'):,.10g}"

        spread = f" ({number(min(self.runs))} to {number(max(self.runs))})"
        return f"{number(self.median)} {self.unit}{spread if len(self.runs) > 1 else ''}"


@dataclasses.dataclass
class Result:
    """The target is a ratio to the peer to reach, or a limit on our own figure."""

    job: str
    ours: Figure
    peer: str = ""
    theirs: Optional[Figure] = None
    ratio: Optional[float] = None
    limit: Optional[float] = None

    def __str__(self) -> str:
        reached = self.ours.median / self.theirs.median if self.theirs else None
        target = ""
        if reached is not None and self.ratio is not None:
            target = f"{self.ratio:g}x: {_verdict(reached >= self.ratio)}"
        elif self.limit is not None:
            target = (f"under {self.limit:g} {self.ours.unit}: "
                      f"{_verdict(self.ours.median < self.limit)}")
        cells = [self.job, self.ours, self.peer, self.theirs or "",
                 f"{reached:.2f}x" if reached else "", target]
        return f"| {' | '.join(map(str, cells))} |"


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"
