"""A result as test cases, for JUnit."""

from collections.abc import Sequence
from typing import Literal

from ...model.base import Frozen
from ...model.run import Metric, RunResult
from ...model.stacks import Frame
from ...model.verdict import FAULTS, Cause, Outcome
from ..charts.stacks import telling_stack
from ..words import frame_name, frame_place

_FRAMES = 12
Status = Literal["failure", "error", "skipped"] | None


class JunitCase(Frozen, frozen=True):
    name: str
    status: Status = None
    type: str = ""
    message: str = ""
    details: Sequence[str] = ()
    seconds: float = 0.0
    metrics: Sequence[Metric] = ()
    output: str = ""


def status_of(outcome: Outcome) -> Status:
    return None if outcome == "passed" else "failure" if outcome in FAULTS else "error"


def evidence(cause: Cause | None, frames: Sequence[Frame], reproduce: str = "") -> list[str]:
    lines = []
    if cause:
        lines += [f"cause: {cause.kind} ({cause.confidence}): {cause.summary}"]
        lines += [f"  {fact}" for fact in cause.evidence]
    for depth, frame in enumerate(frames[:_FRAMES]):
        lines.append(f"#{depth} {frame_name(frame)} {frame_place(frame)}".rstrip())
    if cause and cause.next_step:
        lines.append(f"next: {cause.next_step}")
    return lines + ([f"reproduce: {reproduce}"] if reproduce else [])


def run_evidence(run: RunResult | None, reproduce: str) -> list[str]:
    if run is None:
        return evidence(None, (), reproduce)
    stack = telling_stack(run)
    findings = [f"{finding.kind}: {finding.text}" for finding in run.findings]
    return findings + evidence(run.cause, stack.frames if stack else (), reproduce)
