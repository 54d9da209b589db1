"""Puts a comparison into sentences, for its summary, the terminal and JUnit."""

import math
from collections.abc import Mapping, Sequence

from ..model.base import Value, label
from ..model.comparisons import Change, RateChange
from .units import counted


def place(side: str, params: Mapping[str, Value]) -> str:
    return (f" on {side}" if side else "") + (f" with {label(params)}" if params else "")


def describe(change: Change | RateChange, name_side: bool = False) -> str:
    """One change, as a sentence with no capital or full stop."""
    where = place(change.side if name_side else "", change.params)
    more = f"about {counted(change.more_runs, 'more run')} a side would tell" if change.more_runs else ""
    if isinstance(change, RateChange):
        text = (
            f"{change.fault}s{where} went from {change.old_faults} of {change.old_runs} runs "
            f"to {change.new_faults} of {change.new_runs} (p = {change.p_value:.2g})"
        )
        return "; ".join(filter(None, [text, more]))
    text = (
        change.title
        + (f" in {change.phase}" if change.phase not in (None, "", change.metric) else "")
        + where
    )
    if change.old is not None and change.new is not None:
        text += f" went from {_figure(change.old)} to {_figure(change.new)} {change.unit or ''}".rstrip()
    if change.ratio is not None:
        text += f": {change.ratio:.3g}×"
    if change.low is not None and change.high is not None:
        text += f" ({change.low:.3g} to {change.high:.3g})"
    return "; ".join(filter(None, [text, change.note, more]))


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:.5g}"


def summary(
    changes: Sequence[Change], rates: Sequence[RateChange], problems: Sequence[str], several: bool
) -> str:
    verdicts = [change.verdict for change in changes]
    counts = ", ".join(
        f"{verdicts.count(v)} {v}" for v in ("worse", "better", "same", "unknown") if v in verdicts
    )
    tail = f" Of {counted(len(changes), 'measurement')}: {counts}." if len(changes) > 1 else ""
    worse = [change for change in changes if change.verdict == "worse" and (change.ratio or 0) > 0]
    if worse:
        return f"Worse: {describe(max(worse, key=lambda c: abs(math.log(c.ratio or 1))), several)}.{tail}"
    if problems:
        lead = "" if problems[0].startswith("not settled") else "worse: "
        text = lead + problems[0]
        return f"{text[0].upper()}{text[1:]}.{tail}"
    rows: list[Change | RateChange] = [*rates, *changes]
    for verdict, lead in (("better", "Better"), ("unknown", "Not settled")):
        for row in rows:
            if row.verdict == verdict:
                return f"{lead}: {describe(row, several)}.{tail}"
    return f"No change beyond the threshold.{tail}"
