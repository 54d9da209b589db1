"""The result of a suite: many cases, and one verdict. Folders are relative to the one that holds it."""

from typing import Literal

from .base import Frozen, Result, Value
from .comparisons import CompareResult
from .environment import Environment
from .run import RunResult
from .signature import Signature
from .sweeps import SweepTrial
from .verdict import CauseKind, Outcome

CaseOutcome = Outcome | Literal["skipped", "pending"]


class KnownFault(Frozen, frozen=True, kw_only=True):
    """An entry of a --known file. In `case` and `signature`, * stands for any text."""

    case: str
    signature: str  # a signature's key
    flaky: bool = False
    note: str = ""
    link: str = ""


class Case(Frozen, frozen=True, kw_only=True):
    """A recipe or command with one combination of parameters, or one test."""

    name: str
    outcome: CaseOutcome  # the worst of its runs
    cause: CauseKind | None = None
    known: bool = False  # it has faults, and every one of them is listed
    summary: str = ""  # empty if it passed
    signature: Signature | None = None
    params: dict[str, Value] = {}
    tags: tuple[str, ...] = ()
    duration_s: float = 0.0  # of its runs together
    folder: str = ""  # of the run that the outcome is from. A test that passed has none.
    trials: tuple[SweepTrial, ...] = ()  # its runs. A test has none of its own.


class SuiteFault(Frozen, frozen=True, kw_only=True):
    """The cases that share a signature, and are alike in whether it is known."""

    signature: str  # its key
    cases: tuple[str, ...]
    known: KnownFault | None = None
    intermittent: tuple[str, ...] = ()  # those of the cases that also had runs without it
    example: RunResult  # the first run that showed it
    folder: str = ""  # of the example
    triage: str = ""  # what --triage found
    triage_folder: str = ""


class SuiteResult(Result, frozen=True, kw_only=True, tag="suite"):
    summary: str = ""
    framework: str = ""  # gtest, ctest or pytest; empty for a suite file
    complete: bool = True
    running: bool = False  # a report written on the way
    stopped: str = ""  # why, if an error kept it from going on
    cases: tuple[Case, ...] = ()
    faults: tuple[SuiteFault, ...] = ()  # new ones first
    gone: tuple[KnownFault, ...] = ()  # expected, and not seen although their cases ran
    comparison: CompareResult | None = None  # with --baseline
    notes: tuple[str, ...] = ()
    environment: Environment = Environment()

    @property
    def trouble(self) -> bool:
        """Whether the night fails."""
        faulty = any(case.outcome not in ("passed", "skipped") and not case.known for case in self.cases)
        return faulty or not self.complete or bool(self.comparison and self.comparison.trouble)
