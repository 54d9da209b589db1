"""Judges the metrics of a run that exited 0, since several vendor tools do so after failing."""

from collections.abc import Collection, Sequence

from ..model.plan import CheckRule, MetricRule, Plan
from ..model.run import Metric
from ..model.verdict import Finding
from ..text.terminal import plain
from .readings import readings


def failures(
    plan: Plan, metrics: Sequence[Metric], last_output: str, unreadable: Collection[str] = ()
) -> list[Finding]:
    """Declared metrics that never appeared, and values out of bounds. `last_output` may say why.

    Those in `unreadable` have already failed the run, and may well have appeared, as `nan` does.
    """
    required = {rule.name: rule for rule in plan.metrics if not rule.optional and rule.name not in unreadable}
    missing = [rule for name, rule in required.items() if not readings(plan, name, metrics)]
    found = [_missing(missing, last_output)] if missing else []
    declared = {rule.name for rule in plan.metrics}
    for check in plan.checks:
        named = readings(plan, check.metric, metrics)
        values = [metric for metric in named if check.phase in (None, metric.phase)]
        # A check that nothing was held to has not passed, unless its metric is optional or already missed.
        if not (values or missing or unreadable) and (named or check.metric not in declared):
            text = f"The metric {check.metric}{_during(check.phase)} never appeared, so it was not checked."
            found.append(Finding("missing-metric", text))
        if bad := [metric for metric in values if _breach(check, metric.value)]:
            first = bad[0]
            value = f"{first.value:.10g} {first.unit or ''}".rstrip()
            others = f" ({len(bad)} of its {len(values)} values fail)" if len(values) > 1 else ""
            text = f"{first.name}{_during(first.phase)} is {value}, {_breach(check, first.value)}{others}."
            found.append(Finding("check-failed", f"The metric {text}"))
    return found


def verdicts(plan: Plan, metrics: Sequence[Metric]) -> dict[str, bool]:
    """For each metric that the plan checks, whether all of its values are in bounds."""
    held: dict[str, bool] = {}
    for check in plan.checks:
        values = (m.value for m in readings(plan, check.metric, metrics) if check.phase in (None, m.phase))
        held[check.metric] = held.get(check.metric, True) and not any(_breach(check, v) for v in values)
    return held


def _breach(check: CheckRule, value: float) -> str | None:
    if check.min is not None and value < check.min:
        return f"below the minimum of {check.min:.10g}"
    if check.max is not None and value > check.max:
        return f"above the maximum of {check.max:.10g}"
    return None


def _during(phase: str | None) -> str:
    return f' in phase "{phase}"' if phase else ""


def _missing(rules: list[MetricRule], last_output: str) -> Finding:
    names = ", ".join(
        f"{rule.name} (from {rule.file}, as written by this run)" if rule.file else rule.name
        for rule in rules
    )
    lines = [text for line in last_output[-4000:].split("\n") if (text := plain(line).strip())]
    ending = (
        f'Its output ended: "{" / ".join(lines[-2:])[-300:]}"' if lines else "The program printed nothing."
    )
    return Finding("missing-metric", f"The metric{'s' * (len(rules) > 1)} {names} never appeared. {ending}")
