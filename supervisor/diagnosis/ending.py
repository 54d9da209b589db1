"""Decides a run's outcome and exit status. Why we stopped it is kept apart from how it died."""

import signal
from collections.abc import Sequence
from typing import NamedTuple

from ..model.run import Crash, StopReason
from ..model.verdict import Cause, Finding, Outcome
from ..text.units import format_duration

TIMED_OUT, OUR_ERROR, CANNOT_EXECUTE, NOT_FOUND = 124, 125, 126, 127


class Stop(NamedTuple):
    reason: StopReason
    detail: str = ""
    signal: int = 0  # that interrupted us


class RunVerdict(NamedTuple):
    outcome: Outcome
    exit_status: int
    summary: str
    crash: Crash | None = None


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


def stopped(stop: Stop, at_s: float, cause: Cause | None, phase: str | None) -> RunVerdict:
    when = f"after {format_duration(at_s)}" + (f' in "{phase}"' if phase else "")
    doing = f" {cause.summary}" if cause else ""
    if cause and cause.signal and cause.crashed_at and stop.reason in ("hung", "timeout", "overdue"):
        crash = Crash(cause.signal, signal_name(cause.signal), (cause.crashed_at,))
        return RunVerdict("crashed", 128 + cause.signal, f"Crashed, and was ended {when}.{doing}", crash)
    match stop.reason:
        case "hung":
            return RunVerdict("hung", TIMED_OUT, f"Hung {when}.{doing}")
        case "timeout" | "overdue":
            return RunVerdict("timeout", TIMED_OUT, f"Ended {when}: {stop.detail}.{doing}")
        case "memory":
            return RunVerdict("failed", 1, f"Ended {when}: {stop.detail}.")
        case "interrupted":
            why = f": {stop.detail}" if stop.detail else f" by {signal_name(stop.signal)}"
            return RunVerdict("interrupted", 128 + stop.signal, f"Interrupted {when}{why}.{doing}")
        case "error":
            return RunVerdict("error", OUR_ERROR, f"Supervision failed {when}: {stop.detail}.")


def exited(
    code: int, at_s: float, failures: Sequence[Finding], caught: Crash | None, trouble: str | None
) -> RunVerdict:
    """`caught`: a crash anywhere in the tree. `trouble`: what went wrong on our side."""
    after = f"after {format_duration(at_s)}"
    # A shell reports its command's death by signal N as status 128+N.
    if code < 0 or (caught and code == 128 + caught.signal):
        number = -code if code < 0 else code - 128
        crash = caught if caught and caught.signal == number else Crash(number, signal_name(number))
        named = (frame.function for stack in crash.stacks for frame in stack.frames if not frame.in_c_runtime)
        place = next((f" in {function}" for function in named if function), "")
        return RunVerdict("crashed", 128 + number, f"Killed by {crash.name}{place} {after}.", crash)
    why = f" {failures[0].text}" if failures else ""
    if code:
        return RunVerdict("failed", code, f"Exited with status {code} {after}.{why}", caught)
    if trouble:
        return RunVerdict("error", OUR_ERROR, f"It exited with status 0 {after}, but {trouble}.")
    if failures:
        return RunVerdict("failed", 1, f"Failed {after}, although it exited with status 0.{why}", caught)
    return RunVerdict("passed", 0, f"Passed in {format_duration(at_s)}.")


def for_git(status: int, usable: bool) -> int:
    """As `git bisect run` reads it: good, bad, or skip."""
    return min(status, 1) if usable else OUR_ERROR
