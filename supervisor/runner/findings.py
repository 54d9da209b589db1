"""What only a run's whole record shows."""

from collections.abc import Iterator

from ..diagnosis.growth import memory_growth
from ..model.plan import Plan
from ..model.run import RunResult
from ..model.verdict import Finding


def findings_after(plan: Plan, result: RunResult) -> Iterator[Finding]:
    if result.stopped_for == "overdue":
        yield Finding("overdue", result.summary.partition(". ")[0].removesuffix(".") + ".")
    if result.stopped_for == "memory":
        yield Finding("memory-limit", result.summary)
    if growth := memory_growth(result.timeline):
        yield growth
    if result.calls:
        from ..diagnosis.calls import timing, words

        yield from words.findings(result.calls, result.outcome)
        yield from timing.partly_timed(result.calls.recent, "".join(chunk.text for chunk in result.output))
    # The program's own clock ran on while ours stood still, or its output reached us late.
    timely = all(pause.reason == "sampling" for pause in result.pauses)
    if plan.metrics and timely and all(finding.kind != "slow-reader" for finding in result.findings):
        from ..recipe.audit import audit

        yield from audit(plan, result.metrics, result.phases, result.duration_s)
