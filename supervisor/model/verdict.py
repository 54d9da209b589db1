"""What a run did, and why."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, get_args

from .base import Frozen
from .limits import EndOn
from .stacks import Stack

Outcome = Literal["passed", "failed", "crashed", "hung", "timeout", "interrupted", "error", "running"]
Confidence = Literal["proven", "likely"]

Stuck = Literal[
    "spinning",
    "polling",
    "pipe-wait",
    "lock-wait",
    "deadlock",
    "input-wait",
    "device-wait",
    "io-wait",
    "stopped",
]
Working = Literal["computing", "compiling", "transferring", "device-busy"]
Undecided = Literal["sleeping", "remote-wait", "unknown"]
CauseKind = Literal[Stuck, Working, Undecided]

STUCK: frozenset[str] = frozenset(get_args(Stuck))
WORKING: frozenset[str] = frozenset(get_args(Working))


class Link(Frozen, frozen=True):
    """One step of a chain of waits. The next link is the thread that this one waits for."""

    pid: int
    tid: int
    name: str
    waits_for: str  # "mutex 0x55d0c0", "pipe:[4711]", "child 4712"


class Cause(Frozen, frozen=True):
    kind: CauseKind
    confidence: Confidence
    summary: str  # one sentence
    evidence: tuple[str, ...] = ()
    next_step: str = ""
    pid: int | None = None  # the thread that matters
    tid: int | None = None
    chain: tuple[Link, ...] = ()  # from the program's main thread to the one that matters
    cycle: tuple[Link, ...] = ()  # the last link waits for the first
    doubt: str = ""  # why a stuck run is not proven stuck: "ctest (pid 7) is in a timed wait"
    has_deadline: bool = False  # a wrapper's own time limit is running, and is waited for
    deadlines: tuple[str, ...] = ()  # the names of those wrappers
    # The thread has crashed, and is held in its handler of this signal; and its stack where it crashed.
    signal: int | None = None
    crashed_at: Stack | None = None

    def ends_run(self, end_on: EndOn, despite: str | None = None) -> bool:
        """Whether a run that stays like this is hung, `despite` the deadline of the wrapper of that name."""
        outranked = end_on == "likely" and self.deadlines == (despite,)
        enough = end_on == "likely" or self.confidence == "proven"
        return self.kind in STUCK and enough and (not self.has_deadline or outranked)


class Finding(Frozen, frozen=True):
    """A further fact beside the cause."""

    # straggler, exit-hang, kernel-fault, memory-growth, memory-limit, starved, swapping, oom-kill,
    # leftovers, survivors, overdue, suspect-timing, check-failed, missing-metric, failure-output, ...
    kind: str
    text: str


class Gap(Frozen, frozen=True):
    """Evidence that is missing: why, and how to get it."""

    what: str
    why: str
    fix: str = ""


FAULTS: tuple[Outcome, ...] = ("hung", "timeout", "crashed", "failed")
"""The outcomes that are the benchmark's doing, worst first."""

WORST_FIRST: tuple[Outcome, ...] = (*FAULTS, "error", "interrupted", "running", "passed")


def tally(outcomes: Iterable[Outcome]) -> dict[Outcome, int]:
    """How many of each, worst first."""
    counts = Counter(outcomes)
    return {outcome: counts[outcome] for outcome in WORST_FIRST if counts[outcome]}
