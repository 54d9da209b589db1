"""Many results over time: which cases ran each night, where their figures moved, and which faults recur.

Folders are absolute, since they lie outside the one that holds this result.
"""

from typing import Literal

from .base import Frozen, Result
from .environment import Difference
from .run import Better
from .stacks import Frame
from .verdict import Outcome


class Night(Frozen, frozen=True):
    """One round of the cases. It need not be a calendar night."""

    name: str
    started_at: str
    labels: dict[str, str] = {}  # those that all its results share


class FoundResult(Frozen, frozen=True):
    folder: str
    kind: str
    started_at: str
    night: int  # an index into the nights


class Skipped(Frozen, frozen=True):
    folder: str
    why: str


class CaseNight(Frozen, frozen=True, omit_defaults=True, gc=False):
    """What a case came to on one night."""

    night: int
    result: int  # an index into the results: the one with its worst run
    outcome: Outcome  # the worst
    runs: int = 1
    count: int = 1  # of the runs with that outcome
    known: bool = False  # every fault was on the list of known ones


class CaseHistory(Frozen, frozen=True, kw_only=True):
    """One benchmark with one set of parameters, on one machine and device."""

    name: str
    params: dict[str, str] = {}  # those that tell it from the others of its name
    machine: str = ""  # the host or its label, and whatever tells its devices apart
    host: str = ""  # of its latest run, as is the user
    user: str = ""
    routine: bool = True  # False: a search or a comparison, which is listed but not judged
    nights: tuple[CaseNight, ...] = ()


class Trend(Frozen, frozen=True, kw_only=True):
    case: int  # an index into the cases
    metric: str
    phase: str | None = None
    place: str | None = None  # in a series of readings: "size 4096"
    unit: str | None = None
    better: Better | None = None
    results: tuple[int, ...] = ()  # indexes into the results, one for each value, in order of time
    values: tuple[float, ...] = ()  # one for each passing run


class LevelChange(Frozen, frozen=True, kw_only=True):
    name: str  # of the case
    metric: str
    verdict: Literal["better", "worse", "unknown"]  # unknown: nobody said which way is better
    ratio: float | None  # new/old; None unless the old level is positive
    old: float
    new: float
    trend: int  # an index into the trends
    # The first result at the new level:
    result: int
    folder: str
    night: str
    labels: dict[str, str] = {}
    # Noise may leave that in doubt. It is one of these results, or between them, 95% of the time.
    earliest: int = 0
    latest: int = 0
    results_at_level: int = 0
    stands: bool = False  # a regression that has not been made good by the case's latest result
    underneath: tuple[Difference, ...] = ()  # from the result before `earliest` to `latest`
    underneath_in_words: tuple[str, ...] = ()


class FaultRate(Frozen, frozen=True, kw_only=True):
    """One fault in one case."""

    case: int
    count: int
    runs: int  # all of the case's that passed or showed a fault
    runs_before: int = 0  # those before the result that first showed it
    first_seen: int  # indexes into the results
    last_seen: int
    new: bool = False  # False: it has been there since the machine's first night
    stands: bool = False  # the case's latest result has it
    known: bool = False
    underneath: tuple[Difference, ...] = ()  # what changed just where it was first seen
    underneath_in_words: tuple[str, ...] = ()

    @property
    def fails(self) -> bool:
        return self.stands and self.new and not self.known

    @property
    def standing(self) -> str:
        return "not seen" if not self.stands else "known" if self.known else "new" if self.new else "old"


class RecurringFault(Frozen, frozen=True, kw_only=True):
    signature: str
    outcome: Outcome
    runs: tuple[str, ...]  # folders, in order of time
    first_seen: str  # ISO 8601
    last_seen: str
    nights: tuple[int, ...] = ()
    rates: tuple[FaultRate, ...] = ()  # none if only searches showed it
    # Of the latest run:
    summary: str = ""
    frames: tuple[Frame, ...] = ()
    reproducer: str = ""


class HistoryResult(Result, frozen=True, kw_only=True, tag="history"):
    summary: str = ""
    source: str = ""  # the folder that was searched
    threshold: float = 0.05
    machines: int = 0  # with their devices
    problems: tuple[str, ...] = ()  # why it exits 1, a sentence each
    notes: tuple[str, ...] = ()
    changes: tuple[LevelChange, ...] = ()  # those that stand first, then the latest
    faults: tuple[RecurringFault, ...] = ()  # likewise
    skipped: tuple[Skipped, ...] = ()
    nights: tuple[Night, ...] = ()
    results: tuple[FoundResult, ...] = ()  # in order of time
    cases: tuple[CaseHistory, ...] = ()
    trends: tuple[Trend, ...] = ()

    @property
    def trouble(self) -> bool:
        return bool(self.problems)
