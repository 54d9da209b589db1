"""Puts a history into sentences, for its summary, the terminal and JUnit."""

from collections.abc import Sequence

from ..model.base import label
from ..model.history import FaultRate, HistoryResult, LevelChange, RecurringFault, Trend
from ..model.run import DURATION


def case_name(history: HistoryResult, number: int) -> str:
    case = history.cases[number]
    params = f" with {label(case.params)}" if case.params else ""
    return case.name + params + (f" on {case.machine}" if history.machines > 1 and case.machine else "")


def metric_title(trend: Trend) -> str:
    name = "run time" if trend.metric == DURATION else trend.metric
    return (f"{trend.phase} / " if trend.phase else "") + name + (f" at {trend.place}" if trend.place else "")


def trend_name(history: HistoryResult, trend: Trend) -> str:
    return f"{metric_title(trend)} of {case_name(history, trend.case)}"


def night_name(history: HistoryResult, result: int) -> str:
    return history.nights[history.results[result].night].name


def figures(old: float, new: float, unit: str | None) -> str:
    """`went from 10 to 20 ms (2×)`"""
    ends = " to ".join(
        f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}" for value in (old, new)
    )
    return f"went from {ends} {unit or ''}".rstrip() + (f" ({new / old:.3g}×)" if old > 0 else "")


def doubt(history: HistoryResult, change: LevelChange) -> str:
    """What is unsure about a change, if anything."""
    first, last = night_name(history, change.earliest), night_name(history, change.latest)
    if change.results_at_level == 1:
        return "one result so far"
    return f"give or take: {first} to {last}" if first != last else ""


def describe_change(history: HistoryResult, change: LevelChange) -> str:
    """As a sentence with no capital or full stop."""
    trend, unsure = history.trends[change.trend], doubt(history, change)
    text = f"{trend_name(history, trend)} {figures(change.old, change.new, trend.unit)} on {change.night}"
    return text + f" ({unsure})" * bool(unsure) + _underneath(change.underneath_in_words)


def describe_fault(history: HistoryResult, fault: RecurringFault, rate: FaultRate) -> str:
    first, last = night_name(history, rate.first_seen), night_name(history, rate.last_seen)
    when = f"on {first}" if first == last else f"first on {first} and last on {last}"
    text = (
        f"{case_name(history, rate.case)}: {fault.signature}, in {rate.count:,} of {rate.runs:,} runs, {when}"
    )
    return text + _underneath(rate.underneath_in_words)


def _underneath(words: Sequence[str]) -> str:
    more = f", and {len(words) - 3} more" if len(words) > 3 else ""
    return f"; underneath: {', '.join(words[:3])}{more}" if words else ""
