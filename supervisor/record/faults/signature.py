"""Signs a run's fault, and says whether two are the same, so that no search or list takes one for another."""

import re
from typing import Literal

from msgspec.structs import replace

from ...model.run import RunResult
from ...model.signature import Signature
from ...vendors.entry_points import APIS
from ...vendors.error_reports import NO_MEMORY
from .frames import Site, site
from .printed import PrintedError, Tail, masked

FAILURE = "failure"  # the cause, where a test runner gives no exit status
_HANGS = {"hung", "overdue", "unfinished"}
# Causes that one fault may be given by turns, from look to look.
_MANNERS = {
    "spinning": "busy",
    "computing": "busy",
    "transferring": "busy",
    "polling": "polling",
    "sleeping": "polling",
    "deadlock": "lock-wait",
    "device-busy": "device-wait",
}
_LOOPING = ("busy", "polling")


def signature(run: RunResult) -> Signature | None:
    """None if the run shows no fault: it passed, or it was interrupted, or it never started."""
    if run.outcome in ("hung", "timeout"):
        fault = _hang(run)
    elif run.outcome == "crashed":
        fault = _crash(run)
    elif run.outcome == "failed":
        fault = _failure(run)
    else:
        return None
    logged = sorted({line.kind for line in run.kernel_log.messages if line.ours and line.gpu_fault})
    return worded(replace(fault, kernel_log=tuple(logged)))


def printed_error(run: RunResult) -> PrintedError | None:
    """The exception, assertion, panic or failed test that a run ended with."""
    ended_badly = run.outcome == "crashed" or (run.outcome == "failed" and run.exit_code)
    return Tail(run.output).error(by_signal=run.outcome == "crashed") if ended_badly else None


def _hang(run: RunResult) -> Signature:
    # A run that looked stuck, and was not ended for it, has no proof against it.
    unproven = bool(run.cause and run.cause.doubt) and run.limits.end_on != "likely"
    overdue = run.stopped_for == "overdue" and not unproven
    outcome: Literal["hung", "overdue", "unfinished"] = (
        "hung" if run.outcome == "hung" else "overdue" if overdue else "unfinished"
    )
    cause, found = run.cause.kind if run.cause else None, Site()
    if run.stalls and (stall := run.stalls[-1]).end_s is None and cause != "compiling":
        looping = _MANNERS.get(cause or "") in _LOOPING
        found = site(stall.stacks, "".join(run.command[:1]), looping=looping, profile=stall.profile)
    return Signature(outcome=outcome, cause=cause, **found._asdict())


def _crash(run: RunResult) -> Signature:
    stacks = run.crash.stacks if run.crash else ()
    found = site(stacks, "".join(run.command[:1]), looping=False)
    fault = Signature(outcome="crashed", cause=run.crash.name if run.crash else None)
    if error := printed_error(run):
        # Its stack is left out: only some runs have one.
        return replace(fault, error=error.kind, place=error.place, message=error.fixed)
    return replace(fault, **found._replace(call=found.call if found.api else None)._asdict())


def _failure(run: RunResult) -> Signature:
    tail, kinds = Tail(run.output), ", ".join(sorted({finding.kind for finding in run.failures}))
    fault = Signature(outcome="failed", cause=kinds or None)
    if run.exit_code:
        fault = replace(fault, cause=f"exit status {run.exit_code}", errors=tail.kinds())
        if error := tail.error(by_signal=False):
            return replace(fault, error=error.kind, place=error.place, message=error.fixed)
    if not run.failures:
        return replace(fault, message=tail.complaint() if run.exit_code else None)
    first = run.failures[0]
    if metric := re.match(r"The metric (.+?) is ", first.text) if first.kind == "check-failed" else None:
        return replace(fault, place=f"the metric {masked(metric[1])}")
    return replace(fault, message=masked(first.text.removeprefix("The program printed ").replace('"', "")))


def _manner(fault: Signature) -> str | None:
    """How it hangs. In a runtime's call, whether it spins or sleeps is the runtime's own affair."""
    if fault.api in APIS or fault.cause in (None, "unknown"):
        return None
    return _MANNERS.get(fault.cause or "", fault.cause)


def worded(fault: Signature) -> Signature:
    """With the `key` and `text` that the rest of it comes to."""
    callee = fault.call or fault.api
    where = (f" in {fault.place}" if fault.place else "") + (
        f"{', calling' if fault.place else ' in'} {callee}" if callee else ""
    )
    if fault.place and fault.place.startswith("the kernel "):
        where = f" in {fault.place}"
    rest = where + (f": {fault.message}" if fault.message else "")
    rest += f", with {' and '.join(fault.kernel_log)} in the kernel log" if fault.kernel_log else ""
    if is_hang(fault):
        manner = None if fault.call else _manner(fault)
        key = f"hang ({manner})" if manner else "hang"
        named: tuple[str, ...] = () if fault.api in APIS or not fault.cause else (fault.cause,)
    else:
        named = tuple(one for one in (fault.error or fault.cause, *fault.errors) if one and one != FAILURE)
        key = fault.error or fault.cause or fault.outcome
    verb = "did not finish" if fault.outcome == "unfinished" else fault.outcome
    return replace(fault, key=key + rest, text=verb + (f" ({', '.join(named)})" if named else "") + rest)


def cut_while_compiling(run: RunResult) -> bool:
    """A time limit ended it in a compiler, or when one had taken most of its time."""
    compiling = [stall for stall in run.stalls if stall.cause and stall.cause.kind == "compiling"]
    spent_s = sum((stall.end_s or run.duration_s) - stall.start_s for stall in compiling)
    to_the_end = run.cause is not None and run.cause.kind == "compiling"
    return run.outcome == "timeout" and (to_the_end or spent_s > run.duration_s / 2)


def is_hang(fault: Signature | None) -> bool:
    return fault is not None and fault.outcome in _HANGS


def is_vague(fault: Signature) -> bool:
    """It says only how a run ended, as "SIGSEGV" does. In two programs or tests, that is two faults."""
    return not (fault.place or fault.message or fault.api or fault.kernel_log)


def only_wrong_values(fault: Signature | None) -> bool:
    """The run ended normally, and only a check of its values failed."""
    return fault is not None and fault.outcome == "failed" and fault.cause == "check-failed"


def same_fault(one: Signature, other: Signature) -> bool:
    """Wider than equal keys: evidence that one of the two lacks, such as a stack, is no difference."""
    if one.kernel_log != other.kernel_log:
        return False
    if is_hang(one) and is_hang(other):
        # Which limit ended a run is a race; what it was doing is not.
        compiling = {fault.cause == "compiling" for fault in (one, other) if fault.cause}
        return len(compiling) < 2 and _agree(_manner(one), _manner(other)) and _same_site(one, other)
    if (one.outcome, one.cause) != (other.outcome, other.cause):
        return False
    if NO_MEMORY in one.errors and NO_MEMORY in other.errors:
        return True  # which allocation fails moves with the size
    if one.error or other.error:
        return (one.error, one.place, one.message) == (other.error, other.place, other.message)
    # A message in free words is not compared: one fault can be worded in many ways.
    same_kind = not (one.errors and other.errors) or not set(one.errors).isdisjoint(other.errors)
    return same_kind and _same_site(one, other)


def _same_site(one: Signature, other: Signature) -> bool:
    # A loop is caught now in a callee and now in its caller.
    nested = one.place in other.callers or other.place in one.callers
    apis = {fault.api for fault in (one, other) if fault.api or _surely_in_no_library(fault)}
    return (nested or _agree(one.place, other.place)) and len(apis) < 2 and _agree(one.call, other.call)


def _surely_in_no_library(fault: Signature) -> bool:
    return bool(fault.modules) and _manner(fault) not in _LOOPING


def _agree(one: str | None, other: str | None) -> bool:
    return one is None or other is None or one == other
