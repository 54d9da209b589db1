"""What a sweep found.

Folders are relative to the one that holds the result, so that it can be moved.
"""

from .base import Frozen, Result, Value
from .calls import KernelUse
from .environment import Environment
from .run import Better, Metric, RunResult
from .stacks import Frame
from .verdict import FAULTS, Cause, CauseKind, Outcome

NODE = "node"
"""The axis that a list of nodes adds to a sweep."""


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
    kernels: tuple[KernelUse, ...] = ()  # the timed ones that took longest, by their short names
    host: str = ""
    device: str | None = None  # with --jobs
    job: str | None = None  # Slurm's id
    scheduler: str | None = None  # how Slurm ended the job, if the run did not end by itself: CANCELLED, ...
    benchmark: str = ""  # which one, where trials of several are compared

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
    running: bool = False  # a report written on the way
    stopped: str = ""  # why, if an error kept it from going on
    complete: bool = True  # False: running, interrupted, or with jobs that the scheduler took
    trials: tuple[SweepTrial, ...] = ()  # in the order planned
    warmups: tuple[SweepTrial, ...] = ()  # in no cell, rule or comparison
    cells: tuple[Cell, ...] = ()
    rules: tuple[Rule, ...] = ()
    faults: tuple[SweepFault, ...] = ()
    examples: tuple[RunResult, ...] = ()  # the first run of each of those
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
