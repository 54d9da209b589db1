"""How long a trial is given: less where a hang is already known, and more where the answer rests on it.

Sitting out every hang would spend the budget on waiting. So once one has been seen in full, later trials are
hurried. A hurried trial is provisional: it steers the search, and the boundary found is run in full.
"""

from collections.abc import Callable

from msgspec.structs import replace

from ..model.run import RunResult
from ..model.signature import Signature
from ..model.verdict import STUCK
from ..record.faults.signature import cut_while_compiling, is_hang, same_fault
from ..runner.trials.request import Attempt, Lab, Request
from ..stats.fit import WHOLE_RUN

PATIENCE = 3  # a run that was ended at work is tried again with this many times as long
HEADROOM = 3  # a hurried trial gets this many times what it should need
_LEAST_MARGIN_S = 0.5
_OVERDUE = 10  # times its prediction


def hurry(request: Request, seen: Attempt, needed_s: float | None) -> Request:
    """It needs `needed_s` to pass, or to get stuck as `seen` did. Unchanged if it saves little."""
    if needed_s is None or not is_hang(seen.signature):
        return request
    margin_s = min(2 * seen.run.limits.stall_after_s + 1, seen.run.duration_s / 8)
    limit_s = HEADROOM * needed_s + max(margin_s, _LEAST_MARGIN_S)
    return replace(request, limit_s=limit_s) if limit_s < seen.run.duration_s / 2 else request


def glance(request: Request, seen: Attempt, needed_s: float | None, left_s: float) -> Request:
    """Long enough to see whether it ends as `seen` did, for a case that no prediction reaches."""
    work_s = min(HEADROOM * (needed_s or stuck_after_s(seen.run) or 0), left_s / 8)
    return replace(request, limit_s=work_s + 2 * seen.run.limits.stall_after_s + 5)


def hurried(attempt: Attempt) -> bool:
    return attempt.request.limit_s is not None and attempt.run.stopped_for == "timeout"


def on_its_way(attempt: Attempt, fault: Signature | None) -> bool:
    """It was hurried, and was at work somewhere else than the fault's place: that shows nothing."""
    if not hurried(attempt) or attempt.fault is None:
        return hurried(attempt)
    stuck = looks_stuck(attempt.run) or attempt.fault.call is not None
    return not stuck and not (fault and same_fault(fault, attempt.fault))


def looks_stuck(run: RunResult) -> bool:
    return run.outcome == "hung" or (run.cause is not None and run.cause.kind in STUCK)


def overdue_at_work(run: RunResult) -> bool:
    """Its cost may rise faster than any fit foresaw. Only more time can show it."""
    return run.stopped_for == "overdue" and not looks_stuck(run)


def stuck_after_s(run: RunResult) -> float | None:
    """When it last made progress."""
    return run.stalls[-1].start_s if run.stalls and run.stalls[-1].end_s is None else None


def patiently(request: Request, seconds: float) -> Request:
    """With predictions that give it this long."""
    expected_s = {WHOLE_RUN: 0.0, **request.expected_s}
    return replace(request, expected_s={part: max(s, seconds / _OVERDUE) for part, s in expected_s.items()})


def past_compiling(lab: Lab, request: Request, cut_short: Callable[[Attempt], object]) -> Attempt:
    """A run that is ended while it compiles goes to `cut_short`, and is run again with more time."""
    first = lab.run(request)
    if not cut_while_compiling(first.run) or request.limit_s is not None:
        return first
    cut_short(first)
    lab.status("it was still compiling: running it again")
    return lab.run(patiently(request, PATIENCE * first.run.duration_s))
