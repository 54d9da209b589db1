"""Says whether two runs show the same fault, so that a search cannot drift to another bug."""

import os
import re
from typing import Literal

from ..model.run import RunResult
from ..model.signature import Signature
from ..model.stacks import Stack
from .error_kinds import error_kinds

PROGRAM = "the program"
# Like the C runtime, these are on top of nearly every stack, so they tell no fault from another.
_COMMONPLACE = re.compile(r"lib(m|dl|rt|gcc_s|ffi|stdc\+\+)\.so$|\[|.*vdso")
_VERSION = re.compile(r"(?<=\.so)[.\d]+$|[-_.]?\d+(\.\d+)+")
_VALUE_CHECKS = {"check-failed"}
_HANGS = {"hung", "overdue", "unfinished"}


def signature(run: RunResult) -> Signature | None:
    """None if the run shows no fault: it passed, or it was interrupted, or it never started."""
    outcome: Literal["hung", "overdue", "unfinished", "crashed", "failed"]
    stacks: tuple[Stack, ...] = ()
    if run.outcome in ("hung", "timeout"):
        # A run that looked stuck, and was not ended for it, has no proof against it.
        unproven = bool(run.cause and run.cause.doubt)
        outcome = "overdue" if run.stopped_for == "overdue" and not unproven else "unfinished"
        outcome = "hung" if run.outcome == "hung" else outcome
        cause: str | None = run.cause.kind if run.cause else None
        stacks = run.stalls[-1].stacks if run.stalls and run.stalls[-1].end_s is None else ()
    elif run.outcome == "crashed":
        outcome, cause = "crashed", run.crash.name if run.crash else None
        stacks = run.crash.stacks if run.crash else ()
    elif run.outcome == "failed":
        kinds = ", ".join(sorted({finding.kind for finding in run.failures}))
        outcome, cause = "failed", f"exit status {run.exit_code}" if run.exit_code else kinds or None
    else:
        return None
    modules = _top_modules(stacks, run.command)
    logged = tuple(sorted({line.kind for line in run.kernel_log.messages if line.ours and line.gpu_fault}))
    errors = error_kinds(run.output) if outcome == "failed" and run.exit_code else ()
    text = (
        ("did not finish" if outcome == "unfinished" else outcome)
        + (f" ({', '.join((cause, *errors))})" if cause else "")
        + (f" in {modules[0]}" if modules else "")
        + (f", with {' and '.join(logged)} in the kernel log" if logged else "")
    )
    return Signature(
        outcome=outcome, cause=cause, modules=modules, kernel_log=logged, errors=errors, text=text
    )


def _top_modules(stacks: tuple[Stack, ...], command: tuple[str, ...]) -> tuple[str, ...]:
    """Without folders and versions, which are what a bisection over drivers changes."""
    frames = next((stack.frames for stack in stacks if stack.language == "native"), ())
    program = os.path.basename(command[0]) if command else None
    files = (frame.library for frame in frames if not frame.in_c_runtime)
    names = (PROGRAM if file == program else _VERSION.sub("", file) for file in files)
    return tuple(dict.fromkeys(name for name in names if name and not _COMMONPLACE.match(name)))[:4]


def is_hang(fault: Signature | None) -> bool:
    return fault is not None and fault.outcome in _HANGS


def only_wrong_values(fault: Signature | None) -> bool:
    """The run ended normally, and only a check of its values failed."""
    return fault is not None and fault.outcome == "failed" and fault.cause in _VALUE_CHECKS


def same_fault(one: Signature, other: Signature) -> bool:
    """Evidence that one of the two lacks is no difference."""
    if is_hang(one) and is_hang(other):
        # Which limit ended a run is a race; what it was doing is not.
        causes = {one.cause, other.cause} - {None, "unknown"}
    elif one.outcome == other.outcome:
        causes = {one.cause, other.cause}
    else:
        return False
    # A spin is caught now in a library and now in its caller, so either top may lie within the other stack.
    same_place = (
        not (one.modules and other.modules)
        or one.modules[0] in other.modules
        or other.modules[0] in one.modules
    )
    same_error = not (one.errors and other.errors) or not set(one.errors).isdisjoint(other.errors)
    return len(causes) <= 1 and same_place and same_error and one.kernel_log == other.kernel_log
