"""Carries what was found in runs that passed into the verdict, though only some of them showed it."""

from collections.abc import Sequence
from typing import NamedTuple

from ...model.verdict import Finding
from ...runner.trials.request import Attempt

TIMING = "suspect-timing"
# A run with one of these is not simply healthy.
_GRAVE = (TIMING, "kernel-fault", "oom-kill", "descendant-died")


class Doubt(NamedTuple):
    finding: Finding
    attempt: Attempt  # the last that showed it
    runs: int | None  # how many showed one of its kind; None if it comes from comparing them

    @property
    def grave(self) -> bool:
        return self.finding.kind in _GRAVE


def doubts(passed: Sequence[tuple[int, Attempt]]) -> list[Doubt]:
    """The findings of each kind, from the last run that had any. The gravest come first."""
    top = max((position for position, _ in passed), default=0)
    by_kind: dict[str, list[tuple[Attempt, list[Finding]]]] = {}
    for position, attempt in passed:
        counted = [finding for finding in attempt.run.findings if _counts(finding, attempt, position == top)]
        for kind in dict.fromkeys(finding.kind for finding in counted):
            by_kind.setdefault(kind, []).append((attempt, [one for one in counted if one.kind == kind]))
    found = [Doubt(finding, runs[-1][0], len(runs)) for runs in by_kind.values() for finding in runs[-1][1]]
    return sorted(found, key=lambda doubt: not doubt.grave)


def _counts(finding: Finding, attempt: Attempt, at_top: bool) -> bool:
    """A small case is mostly overhead, and a starved one waiting: only a broken bound counts there."""
    if finding.kind != TIMING or " is impossible" in finding.text:
        return True
    return at_top and all(other.kind != "starved" for other in attempt.run.findings)
