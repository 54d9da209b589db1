"""`--bad-if`: a fault that the user defines by a number."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

from ...model.errors import StallscopeError
from ...model.run import RunResult
from ...model.searches import Judgement
from ...model.signature import Signature
from ...text.units import parse_duration

_OPERATORS: dict[str, Callable[[float, float], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_COMPARISON = re.compile(rf"\s*([^<>=!]+?)\s*({'|'.join(_OPERATORS)})\s*([^<>=!]+?)\s*")
TIMES = ("duration_s", "longest_stall_s")


@dataclass(frozen=True)
class Comparison:
    name: str  # a time, a metric, or PHASE/METRIC
    operator: str
    bound: float

    def values(self, run: RunResult) -> list[float]:
        if self.name in TIMES:
            return [getattr(run, self.name)]
        return [m.value for m in run.metrics if self.name in (m.name, f"{m.phase}/{m.name}")]

    def holds(self, run: RunResult) -> bool:
        return any(_OPERATORS[self.operator](value, self.bound) for value in self.values(run))


@dataclass(frozen=True)
class Condition:
    text: str
    alternatives: tuple[tuple[Comparison, ...], ...]  # joined by `or`; within each, by `and`

    @classmethod
    def parse(cls, text: str) -> "Condition":
        groups = (re.split(r"\s+and\s+", group) for group in re.split(r"\s+or\s+", text))
        return cls(text.strip(), tuple(tuple(_comparison(part, text) for part in group) for group in groups))

    @property
    def signature(self) -> Signature:
        return Signature(outcome="condition", cause=self.text, text=self.text)

    @property
    def time_limit_s(self) -> float | None:
        """Set if all that it says is that something lasts too long."""
        match self.alternatives:
            case ((only,),) if only.name in TIMES and only.operator in (">", ">="):
                return only.bound
        return None

    def judge(self, run: RunResult, ended_normally: bool) -> Judgement:
        # A run that was cut short has proved that it lasts at least so long, and nothing else.
        provable = ended_normally or self.time_limit_s is not None
        if provable and any(all(part.holds(run) for part in group) for group in self.alternatives):
            return "reproduced"
        if not ended_normally:
            return "unusable" if run.outcome == "error" else "different"
        return "unusable" if self.missing(run) else "passed"

    def missing(self, run: RunResult) -> list[str]:
        return [part.name for group in self.alternatives for part in group if not part.values(run)]

    def check(self, run: RunResult) -> None:
        """Refuse a name that a passing run does not have."""
        if missing := self.missing(run):
            known = dict.fromkeys([*TIMES, *(metric.name for metric in run.metrics)])
            raise StallscopeError(
                f'--bad-if names "{missing[0]}", which the run did not report',
                hint=f"it has {', '.join(known)}",
            )


def _comparison(part: str, whole: str) -> Comparison:
    if found := _COMPARISON.fullmatch(part):
        name, sign, bound = found.groups()
        if name in TIMES:
            return Comparison(name, sign, parse_duration(bound))
        if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", bound):
            return Comparison(name, sign, float(bound))
    raise StallscopeError(
        f'cannot read --bad-if "{whole}"',
        hint="compare a metric with a number, as in 'longest_stall_s > 20' or 'speed < 500 or speed > 900'",
    )
