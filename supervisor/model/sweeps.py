"""Results made of many runs: a sweep, a comparison, and the ranks of one parallel job.

Folders are relative to the one that holds the result, so that it can be moved.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

from .base import Frozen, Result, Value, as_text
from .environment import Environment
from .run import Metric
from .stacks import Frame, Stack
from .verdict import Cause, CauseKind, Outcome

Better = Literal["higher", "lower"]
ChangeVerdict = Literal["better", "worse", "same", "unknown"]

FAULTS: tuple[Outcome, ...] = ("hung", "timeout", "crashed", "failed")
"""The outcomes that are the benchmark's doing, worst first."""

WORST_FIRST: tuple[Outcome, ...] = (*FAULTS, "error", "interrupted", "running", "passed")

DURATION = "duration_s"
"""The metric that every passing run has."""

NODE = "node"
"""The axis that a list of nodes adds to a sweep."""


def label(params: Mapping[str, Value]) -> str:
    return ", ".join(f"{name}={as_text(value) or '(none)'}" for name, value in params.items())


def tally(outcomes: Iterable[Outcome]) -> dict[Outcome, int]:
    """How many of each, worst first."""
    counts = Counter(outcomes)
    return {outcome: counts[outcome] for outcome in WORST_FIRST if counts[outcome]}


class SweepTrial(Frozen, frozen=True, kw_only=True):
    params: dict[str, Value]  # all of them, varied or not
    outcome: Outcome
    folder: str  # holds the run's own result.json and report.html, unless the job never started
    cell: int = 0  # an index into the sweep's cells
    repeat: int = 0  # from 0
    summary: str = ""  # empty if it passed
    cause: CauseKind | None = None
    duration_s: float = 0.0
    metrics: tuple[Metric, ...] = ()
    host: str = ""
    device: str | None = None  # with --jobs
    job: str | None = None  # Slurm's id
    scheduler: str | None = None  # how Slurm ended the job, if the run did not end by itself: CANCELLED, ...

    @property
    def judged(self) -> bool:
        """Whether it says anything about the benchmark."""
        return self.outcome == "passed" or self.outcome in FAULTS


class Spread(Frozen, frozen=True, kw_only=True):
    """One metric over the passing trials of a cell."""

    name: str
    phase: str | None = None
    unit: str | None = None
    better: Better | None = None
    median: float
    min: float
    max: float
    runs: int


class Cell(Frozen, frozen=True, kw_only=True):
    """One combination. Excluded combinations have no cell."""

    params: dict[str, Value]  # one value for each axis
    outcome: Outcome | None = None  # the worst of its trials; None if none has run
    counts: dict[Outcome, int] = {}  # worst first
    trials: tuple[int, ...] = ()  # indexes into the sweep's trials
    metrics: tuple[Spread, ...] = ()


class Rule(Frozen, frozen=True, kw_only=True):
    """Which combinations have an outcome: those that meet every condition of any one clause."""

    outcome: Outcome
    text: str  # "hangs exactly when opt=1 and driver=1.7"
    clauses: tuple[dict[str, tuple[Value, ...]], ...] = ()  # axis -> the values allowed; none if no rule fits
    exact: bool = True  # every trial agrees; otherwise the text says how many do


class SweepFault(Frozen, frozen=True, kw_only=True):
    """The trials that share a signature."""

    signature: str
    outcome: Outcome
    summary: str = ""  # this, the cause, the frames and the command are the first trial's
    cause: Cause | None = None
    frames: tuple[Frame, ...] = ()  # the top of the stack that matters
    reproduce: str = ""
    trials: tuple[int, ...] = ()  # indexes into the sweep's trials
    when: str = ""  # "exactly when opt=1"; empty if no simple rule fits


class OddNode(Frozen, frozen=True):
    node: str
    why: str


class SweepResult(Result, frozen=True, kw_only=True, tag="sweep"):
    summary: str = ""
    axes: dict[str, tuple[Value, ...]] = {}  # in the order given; with --nodes the last is `node`
    repeat: int = 1
    device: str | None = None  # the parameter that --jobs set, to spread the trials over devices
    planned: int = 0  # trials, warm-ups aside
    complete: bool = True  # False: running, interrupted, or with jobs that the scheduler took
    trials: tuple[SweepTrial, ...] = ()  # in the order planned
    warmups: tuple[SweepTrial, ...] = ()  # in no cell, rule or comparison
    cells: tuple[Cell, ...] = ()
    rules: tuple[Rule, ...] = ()
    faults: tuple[SweepFault, ...] = ()
    odd_nodes: tuple[OddNode, ...] = ()
    notes: tuple[str, ...] = ()
    environment: Environment = Environment()

    @property
    def trouble(self) -> bool:
        """Whether anything falls short of every planned trial passing."""
        return not self.complete or bool(self.odd_nodes) or any(t.outcome != "passed" for t in self.trials)

    @property
    def never_ran(self) -> bool:
        """Whether every trial was tried and could not be run, as when the program is missing."""
        return sum(t.outcome == "error" and not t.scheduler for t in self.trials) == self.planned > 0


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
    params: dict[str, Value] = {}  # the combination, when sweeps are compared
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


class RateChange(Frozen, frozen=True, kw_only=True):
    """How often runs hung (timeouts included) or failed (crashes included), on a new side against the old."""

    fault: Literal["hang", "failure"]
    verdict: ChangeVerdict
    side: str = ""
    params: dict[str, Value] = {}  # empty: over every combination that the two sides share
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
    rates: tuple[RateChange, ...] = ()  # only where some run had the fault
    differences: tuple[SideDifference, ...] = ()
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()  # why the gate fails, a sentence each

    @property
    def trouble(self) -> bool:
        return bool(self.problems)


class Rank(Frozen, frozen=True, kw_only=True):
    rank: int
    folder: str
    outcome: Outcome
    host: str = ""
    summary: str = ""
    cause: Cause | None = None
    duration_s: float = 0.0


class RankStack(Frozen, frozen=True):
    """A stack that some ranks share. Its pid and tids are those of the first of them."""

    ranks: tuple[int, ...]
    threads: int
    stack: Stack


class RanksResult(Result, frozen=True, kw_only=True, tag="ranks"):
    summary: str = ""
    outcome: Outcome = "passed"  # the worst
    ranks: tuple[Rank, ...] = ()
    stacks: tuple[RankStack, ...] = ()  # culprits first, and among them the rarest
    odd_ranks: tuple[int, ...] = ()  # those that are not where most of the others are
    missing_ranks: tuple[int, ...] = ()  # those that left no result
