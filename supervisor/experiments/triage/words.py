"""Puts a triage's findings into sentences that a maintainer can act on."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from ...model.run import RunResult, Stall
from ...model.searches import Purpose, TriageResult
from ...model.signature import Signature
from ...model.stacks import Stack
from ...record.faults.frames import function_name
from ...record.faults.signature import is_hang
from ...runner.trials.request import Attempt
from ...text.units import format_duration
from ...vendors.languages import Owner, language
from ...vendors.ownership import user_place
from ..bisect.words import meets_another_fault
from ..words import does, listed
from . import silences

RERUNS: dict[Purpose, str] = {
    "crash": "with crash catching",
    "calls": "with every compute call recorded",
    "debug": "with the debug variables",
    "checker": "under the checker",
}
# Between a failed assertion and the trap that it raises.
_ON_THE_WAY_OUT = re.compile(
    r"testing::(internal|UnitTest)|_*(GI_+)?(raise|gsignal|abort|kill|pthread_kill|assert_fail)"
)


def fate(attempt: Attempt, fault: Signature) -> str:
    """To follow "it"."""
    if attempt.judgement == "reproduced":
        return f"{does(fault)} {'either' if fault.outcome == 'unfinished' else 'too'}"
    if attempt.run.outcome == "passed":
        return "passes"
    if attempt.fault:
        return f"ends differently ({attempt.fault.text})"
    return "was still compiling when it was ended" if attempt.signature else "cannot be run"


def place(stack: Stack) -> str:
    frames = tuple(frame for frame in stack.frames if not _ON_THE_WAY_OUT.match(frame.function or ""))
    found = user_place([replace(stack, frames=frames)])
    if found is None:
        return "an unknown place"
    # A library's function says where it went wrong; the C runtime's only says how it ended.
    inner = frames[: frames.index(found.frame)]
    owner = language(stack.language).owner
    entry = next((one for one in reversed(inner) if one.function and owner(one) is Owner.PACKAGE), None)
    return f"{function_name(entry.function or '')}, called from {found.text}" if entry else found.text


def scale_hint(counts: Sequence[str]) -> list[str]:
    return [
        f"{name} was run only as given. If it counts the work, --scale {name} climbs to it from small "
        "values, which tells slow from hung and finds where a fault starts."
        for name in counts[:1]
    ]


def pause(stall: Stall) -> str:
    phase = f' in phase "{stall.phase}"' if stall.phase else ""
    return (
        f"it pauses for {format_duration(silences.length_s(stall))}{phase}, where its usual gap is "
        f"{format_duration(stall.usual_gap_s or 0)}"
        + (f": {_lower(stall.cause.summary)}" if stall.cause else ".")
    )


def device(attempt: Attempt, lines: Sequence[str]) -> str:
    name = next(
        (line.removeprefix("Device: ") for line in lines if line.startswith("Device: ")), "the device"
    )
    problem = next(
        (line.removeprefix("error: ") for line in lines if line.startswith("error: ")), attempt.run.summary
    )
    if attempt.run.outcome == "passed":
        return (
            f"As a control, our own OpenCL bandwidth and arithmetic kernels ran on {name}, "
            "and passed: they gave right answers."
        )
    if attempt.run.exit_code == 2:
        return f"Our own kernels could not be run as a control: {problem}"
    return f"Our own kernels fail on {name} too, which points at the device or its driver: {problem}"


def summary(
    name: str,
    result: TriageResult,
    first: Attempt,
    smallest: Attempt,
    example: Attempt,
    unchecked_below: bool,
) -> str:
    bisect, order, fault = result.bisect, result.order, result.signature
    if order and order.culprits:
        sentences = [f"In {name}, {order.summary} {reported(example.run)}".strip()]
    else:
        phase = f' in phase "{smallest.phase}"' if smallest.phase else ""
        what = order.victim if order and order.victim else name
        sometimes = " intermittently" if result.verdict == "flaky" else ""
        when = _when(result, first, unchecked_below)
        sentences = [f"{what} {does(fault)}{sometimes}{phase}{when}: {_why(example.run)}"]
    if result.verdict == "undecided":
        sentences.append(
            "It may only be slow: a smaller case (--scale) or more time (--budget) would settle it."
        )
    if result.verdict == "flaky":
        sentences.append(result.steps[0].text)
    logged = next((line for line in first.run.kernel_log.messages if line.ours and line.gpu_fault), None)
    if logged and logged.explanation and logged.explanation not in sentences[0]:
        sentences.append(logged.explanation)
    if bisect and bisect.time_limit_s:
        sentences.append(bisect.summary[bisect.summary.index("The boundary is a length") :])
    if bisect and bisect.param != (result.scale or bisect.param):
        sentences += [step.text for step in result.steps if step.name == "counts"][-1:]
    if result.reduce and result.reduce.cure:
        sentences.append(f"Adding {listed(result.reduce.cure)} cures it.")
    if not is_hang(fault) and (pauses := silences.pauses(first.run)):
        sentences.append(f"On the way, {pause(pauses[0])}")
    sentences += [step.text for step in result.steps if step.name == "choices" and "it passes" in step.text]
    return " ".join(sentences)


def _when(result: TriageResult, first: Attempt, unchecked_below: bool) -> str:
    bisect, text = result.bisect, ""
    if bisect and bisect.first_bad is not None:
        if unchecked_below:
            text = f" from {bisect.param}={bisect.first_bad}, below which the recipe does not check it"
        elif meets_another_fault(bisect):
            text = f" from {bisect.param}={bisect.first_bad} (just below, it shows another fault)"
        elif bisect.exact:
            text = f" from {bisect.param}={bisect.first_bad} ({bisect.last_good} passes)"
        else:
            text = f" from somewhere between {bisect.param}={bisect.last_good} and {bisect.first_bad}"
    elif bisect and bisect.answer == "always":
        text = f" even at the smallest {bisect.param}"
    elif bisect and bisect.answer == "chance":
        text = f" whatever {bisect.param} is"
    elif bisect and bisect.answer == "scattered":
        text = f" at scattered values of {bisect.param}"
    elif result.bisect or first.request.params:
        text = f" at {first.request.setting}"
    if result.reduce and result.reduce.minimal:
        text += f"{',' if text else ''} given {listed(result.reduce.minimal)}"
    return text


def reported(run: RunResult) -> str:
    """A sentence with the exception or assertion that it printed, if any."""
    return next((finding.text for finding in run.findings if finding.kind == "error"), "")


def _why(run: RunResult) -> str:
    if run.crash:
        where = f" in {place(run.crash.stacks[0])}" if run.crash.stacks else ""
        return f"{run.crash.name}{where}. {reported(run)}".strip()
    if run.outcome == "failed" and reported(run):
        return _lower(reported(run))
    if run.outcome == "failed":
        return _lower(run.failures[0].text) if run.failures else f"it exits with status {run.exit_code}."
    doing = _lower(run.cause.summary) if run.cause else None
    if run.outcome == "hung" and doing:
        return doing
    limit = (
        "far beyond the time that smaller runs predict"
        if run.stopped_for == "overdue"
        else "at its time limit"
    )
    ended = f"it was ended after {format_duration(run.duration_s)}, {limit}"
    if run.cause and run.cause.kind != "unknown":
        return f"{ended}, while {doing}"
    return f"{ended}. {run.cause.summary if run.cause else ''}".strip()


def _lower(sentence: str) -> str:
    """To follow a colon. A name keeps its capitals."""
    common = re.match(
        r"(The|A|An|It|Its|One|Every|All|No|Thread|Threads|Process|Both|Rank|Ranks|Pool)\b", sentence
    )
    return sentence[0].lower() + sentence[1:] if common else sentence
