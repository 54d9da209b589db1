"""What `compare` found: each new side against the old one."""

from typing import Literal

from .base import Frozen, Result, Value
from .run import Better
from .verdict import Outcome

ChangeVerdict = Literal["better", "worse", "same", "unknown"]


class Side(Frozen, frozen=True, kw_only=True):
    name: str
    folder: str = ""  # as it was given
    started_at: str = ""
    host: str = ""
    counts: dict[Outcome, int] = {}


class Change(Frozen, frozen=True, kw_only=True):
    """One metric on a new side against the old one, from passing runs only."""

    metric: str
    ratio: float | None  # new/old; None if a side has no value, or the old one is zero
    verdict: ChangeVerdict
    side: str = ""  # the new side's name
    params: dict[str, Value] = {}  # the combination; and `benchmark`, where a side has several
    phase: str | None = None
    unit: str | None = None
    better: Better | None = None  # None: not known, so a clear change is still `unknown`
    low: float | None = None  # the ratio's interval. All of a comparison's hold together, 95% of the time.
    high: float | None = None
    old: float | None = None  # geometric means; arithmetic ones if a value is not positive
    new: float | None = None
    old_runs: int = 0
    new_runs: int = 0
    more_runs: int | None = None  # for `unknown`: about how many more on each side would settle it
    note: str = ""
    place: str | None = None  # in a series of readings: "size 4096"
    old_values: tuple[float, ...] = ()  # one for each run, in `unit`
    new_values: tuple[float, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.metric} at {self.place}" if self.place else self.metric


class RateChange(Frozen, frozen=True, kw_only=True):
    """How often runs hung (timeouts included) or failed (crashes included), on a new side against the old."""

    fault: Literal["hang", "failure"]
    verdict: ChangeVerdict
    side: str = ""
    params: dict[str, Value] = {}  # without a combination: over all that the two sides share
    old_faults: int
    old_runs: int
    new_faults: int
    new_runs: int
    p_value: float  # two-sided, by Fisher's exact test
    more_runs: int | None = None


class SideDifference(Frozen, frozen=True):
    """Something underneath that is not the same on a new side as on the old one."""

    what: str
    old: str | None
    new: str | None
    side: str = ""


class CompareResult(Result, frozen=True, kw_only=True, tag="compare"):
    summary: str = ""
    threshold: float = 0.05  # a change inside ±this is `same`
    sides: tuple[Side, ...] = ()  # the old one first
    changes: tuple[Change, ...] = ()
    kernels: tuple[Change, ...] = ()  # the time of one launch, where it is known; these fail no gate
    rates: tuple[RateChange, ...] = ()  # only where some run had the fault
    differences: tuple[SideDifference, ...] = ()
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()  # why the gate fails, a sentence each

    @property
    def trouble(self) -> bool:
        return bool(self.problems)
