"""Carries what was found in runs that passed into the verdict, though only some of them showed it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..model.verdict import Finding
from ..runner.trials.request import Attempt

TIMING = "suspect-timing"
# A run with one of these is not simply healthy.
_GRAVE = (TIMING, "kernel-fault", "oom-kill", "descendant-died")

_BROKEN_BOUND = (" is impossible", "the whole run took")


class Doubt(NamedTuple):
    finding: Finding
    attempt: Attempt  # the last that showed it
    runs: int | None  # how many showed one of its kind; None if it comes from comparing them

    def sentence(self, passes: int) -> str:
        share = (
            f" That was found in {self.runs} of {passes} runs." if self.runs and self.runs < passes else ""
        )
        return self.finding.text + share

    @property
    def grave(self) -> bool:
        return self.finding.kind in _GRAVE


def doubts(passed: Sequence[tuple[int, Attempt]]) -> list[Doubt]:
    """The findings of each kind, from the last run that had any. The gravest come first."""
    top = max((position for position, _ in passed), default=0)
    runs = Counter(kind for _, one in passed for kind in {finding.kind for finding in one.run.findings})
    last: dict[str, list[Doubt]] = {}
    for position, attempt in passed:
        counted = [finding for finding in attempt.run.findings if _counts(finding, attempt, position == top)]
        for kind in dict.fromkeys(finding.kind for finding in counted):
            last[kind] = [Doubt(finding, attempt, runs[kind]) for finding in counted if finding.kind == kind]
    found = [doubt for of_kind in last.values() for doubt in of_kind]
    return sorted(found, key=lambda doubt: not doubt.grave)


def _counts(finding: Finding, attempt: Attempt, at_top: bool) -> bool:
    """A small case is mostly overhead, and a starved one waiting: only a broken bound counts there."""
    if finding.kind != TIMING or any(words in finding.text for words in _BROKEN_BOUND):
        return True
    return at_top and all(other.kind != "starved" for other in attempt.run.findings)
