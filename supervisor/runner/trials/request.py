"""The one thing that a strategy can do: ask for a trial. engine.py really runs them."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from ...model.base import Frozen, Value
from ...model.plan import Plan
from ...model.run import RunResult
from ...model.searches import Ending, Judgement, Purpose, Trial
from ...model.signature import Signature
from ...record.faults.signature import cut_while_compiling, is_hang, only_wrong_values, same_fault


class Launch(Frozen, frozen=True):
    """A command to run in place of the target's own."""

    argv: tuple[str, ...]
    cwd: str | None = None
    env: dict[str, str] = {}


class Request(Frozen, frozen=True, kw_only=True):
    params: dict[str, Value] = {}  # on top of the user's
    args: tuple[str, ...] = ()
    quiet_env: dict[str, str] = {}  # says again what `args` say, so no reproducer needs it
    launch: Launch | None = None
    plan: Plan | None = None  # to run in place of anything that the target would
    may_control: bool = True  # whether, once it has passed, it may be run again to prove the machine sound
    purpose: Purpose = "search"  # debug, crash and checker change the run as the recipe says
    setting: str = ""
    expected_s: dict[str, float] = {}  # empty: no prediction, so it gets a quarter of the budget
    limit_s: float | None = None  # less than that, where only its early output is wanted


@dataclass
class Attempt:
    """A trial that ran. Its judgement is the strategy's to set, and to revise."""

    number: int
    request: Request
    run: RunResult
    signature: Signature | None
    folder: str = ""
    command: str = ""
    judgement: Judgement = "unusable"
    checks: Mapping[str, bool] = field(default_factory=dict)  # whether each checked metric was in bounds

    @property
    def fault(self) -> Signature | None:
        """What it shows. A run that a limit ended while it compiled shows nothing: its cache was cold."""
        return None if cut_while_compiling(self.run) else self.signature

    def escapes(self, failed: "Attempt") -> bool:
        """Whether this run was spared every check that the other one failed."""
        broken = {metric for metric, held in failed.checks.items() if not held}
        return only_wrong_values(failed.signature) and bool(broken) and not broken & self.checks.keys()

    def judge(self, fault: Signature | None) -> Judgement:
        """Against the fault searched for; against any fault while there is none."""
        if self.fault is None:
            self.judgement = "passed" if self.run.outcome == "passed" else "unusable"
        elif fault is None or same_fault(fault, self.fault):
            self.judgement = "reproduced"
        else:
            self.judgement = "passed" if is_hang(fault) and only_wrong_values(self.signature) else "different"
        return self.judgement

    @property
    def phase(self) -> str | None:
        """In which a fault struck."""
        struck = is_hang(self.signature) or self.run.outcome == "crashed"
        return self.run.phases[-1].name if struck and self.run.phases else None

    def row(self) -> Trial:
        return Trial(
            number=self.number,
            folder=self.folder,
            params=self.run.params,
            outcome=self.run.outcome,
            judgement=self.judgement,
            purpose=self.request.purpose,
            setting=self.request.setting,
            summary=self.run.summary,
            signature=self.signature,
            duration_s=self.run.duration_s,
            longest_stall_s=self.run.longest_stall_s,
            predicted_s=self.request.expected_s.get(""),
            phase=self.phase,
            command=self.command,
        )


class NoMoreTrials(Exception):
    """No further trial can be had. A strategy answers with what it has."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(ending)
        self.ending = ending


class Lab(Protocol):
    @property
    def left_s(self) -> float:
        """Of the budget, or of the present share of it."""

    def run(self, request: Request) -> Attempt:
        """Raises Stop."""

    def output(self, attempt: Attempt) -> list[str]:
        """All that it printed, as plain lines."""

    def status(self, text: str) -> None:
        """Where the search stands, for whoever is watching."""

    def share(self, part: float) -> AbstractContextManager[None]:
        """Within it, the budget ends after this part of what is left."""


def tables(attempts: Iterable[Attempt]) -> tuple[tuple[Trial, ...], tuple[Trial, ...]]:
    """A result's `trials`, and its `controls`."""
    rows = sorted((attempt.row() for attempt in attempts), key=lambda row: row.number)
    checks = ("control", "confirmation")
    return tuple(r for r in rows if r.purpose not in checks), tuple(r for r in rows if r.purpose in checks)
