"""What the report of a comparison shows."""

import math
from collections import Counter
from collections.abc import Iterator

from ...model.base import Frozen
from ...model.comparisons import Change, CompareResult, RateChange
from ...model.verdict import Finding
from ...text.calls import brief_time
from ...text.changes import describe, place
from ...text.units import counted
from ..charts.axes import Scale
from ..charts.metrics import unit_and_sense
from ..charts.values import Level, Marker, Plot, Reading, plot
from ..document import Document
from ..headline import Headline, tone
from ..words import clip, metric_name, number, outcomes, percent, ratio, settings
from .cases import JunitCase, Status
from .rows import Row, fields_of, row_of

MAX_ROWS = 1500
MAX_PLOTS = 120


class ForestRow(Frozen, frozen=True):
    change: Change
    point: float | None
    at: float
    width: float


class Forest(Frozen, frozen=True):
    rows: list[ForestRow]
    same: float  # where the band of `same` starts. 1× is at the middle.
    reach: float  # the ratio at the right edge


def headline(comparison: CompareResult) -> Headline:
    verdicts = Counter([c.verdict for c in comparison.changes] + [r.verdict for r in comparison.rates])
    word = next((word for word in ("worse", "better", "unknown", "same") if verdicts[word]), "unknown")
    unsettled = [c.more_runs for c in comparison.changes if c.verdict == "unknown" and c.more_runs]
    if any(not problem.startswith("not settled") for problem in comparison.problems):
        word = "worse"
    problems = [problem for problem in comparison.problems if problem[1:] not in comparison.summary]
    return Headline(
        word=word,
        tone="good" if word == "same" else "",
        sentence=comparison.summary or "Nothing was compared.",
        detail=comparison.notes,
        facts=[
            *(
                ("New" if i else "Old", f"{s.name}: {outcomes(s.counts)}")
                for i, s in enumerate(comparison.sides)
            ),
            ("Counts as the same", f"within {percent(comparison.threshold)}"),
            ("Differences underneath", number(len(comparison.differences))),
        ],
        findings=[Finding("problem", problem) for problem in problems[:5]],
        next_step=f"About {counted(min(unsettled), 'more run')} a side would settle the first unknown."
        if unsettled
        else "",
        reproduce=comparison.reproduce,
    )


def ranked_changes(comparison: CompareResult) -> list[Change]:
    order = ("worse", "better", "unknown", "same")
    return sorted(comparison.changes, key=lambda change: order.index(change.verdict))


def forest(comparison: CompareResult) -> Forest:
    """On a logarithmic scale, so half and double are equally far from 1×. A wild interval is cut off."""
    changes = ranked_changes(comparison)[:MAX_ROWS]

    def furthest(*ratios: float | None) -> float:
        return max((abs(math.log(ratio)) for ratio in ratios if ratio and ratio > 0), default=0)

    needed = max(furthest(*(c.ratio for c in changes)), 2 * math.log1p(comparison.threshold), 0.01)
    wanted = furthest(*(end for c in changes for end in (c.low, c.high)))
    reach = math.exp(1.1 * min(max(needed, wanted), 2.5 * needed))
    x = Scale(1 / reach, reach, log=True)
    rows = [
        ForestRow(c, None if c.ratio is None else x(c.ratio), x(c.low or 0), x.width(c.low or 0, c.high or 0))
        for c in changes
    ]
    return Forest(rows, x(1 / (1 + comparison.threshold)), reach)


def plots(comparison: CompareResult) -> list[Plot]:
    measured = [change for change in ranked_changes(comparison) if change.old_values and change.new_values]
    return [_both_sides(change, comparison) for change in measured[:MAX_PLOTS]]


def _both_sides(change: Change, comparison: CompareResult) -> Plot:
    """Each side has half the width, however many runs it has."""
    names = comparison.sides[0].name, change.side or comparison.sides[-1].name
    readings = [
        Reading(start + 10 * (run - 0.5) / len(values), value, f"{name}, run {run}")
        for start, name, values in zip((0, 11), names, (change.old_values, change.new_values), strict=True)
        for run, value in enumerate(values, 1)
    ]
    means = zip((0, 11), (change.old, change.new), strict=True)
    return plot(
        metric_name(change.title, change.phase),
        " · ".join(
            filter(None, (clip(settings(change.params), 200), unit_and_sense(change.unit, change.better)))
        ),
        readings,
        list(zip((5, 16), names, strict=True)),
        levels=[Level(start, start + 10, mean) for start, mean in means if mean is not None],
        markers=[Marker(10.5, f"{change.verdict}, {ratio(change.ratio)}", tone(change.verdict))],
    )


def junit_cases(comparison: CompareResult) -> Iterator[JunitCase]:
    several = len(comparison.sides) > 2
    differences = [f"{d.what}: {d.old or '(none)'} -> {d.new or '(none)'}" for d in comparison.differences]
    rows: list[Change | RateChange] = [*comparison.changes, *comparison.rates]
    statuses: dict[str, Status] = {"worse": "failure", "unknown": "skipped"}
    reported = set()
    for row in rows:
        if isinstance(row, Change):
            name = row.title + (f" in {row.phase}" if row.phase else "")
        else:
            name = f"{row.fault} rate"
        name += place(row.side if several else "", row.params)
        text = describe(row, several)
        reported.add(text)
        yield JunitCase(name, statuses.get(row.verdict), row.verdict, text, differences[:20], output=text)
    if others := [problem for problem in comparison.problems if problem not in reported]:
        yield JunitCase("gate", "failure", "gate", others[0], others[1:])


def csv_rows(comparison: CompareResult) -> list[Row]:
    shared = ("side", "verdict", "old_runs", "new_runs", "more_runs")
    names = ("metric", "phase", "unit", "old", "new", "ratio", "low", "high", *shared, "note", "place")
    rows = [row_of(change.params, fields_of(change, *names)) for change in comparison.changes]
    for rate in comparison.rates:
        fields: Row = dict.fromkeys(names) | fields_of(rate, *shared, "p_value")
        fields["metric"] = f"{rate.fault} rate"
        fields["old"], fields["new"] = rate.old_faults / rate.old_runs, rate.new_faults / rate.new_runs
        rows.append(row_of(rate.params, fields))
    return rows


def write_markdown(doc: Document, comparison: CompareResult) -> None:
    changes = [
        (
            metric_name(c.title, c.phase),
            c.side,
            settings(c.params),
            number(c.old),
            number(c.new),
            c.unit,
            ratio(c.ratio) + ("" if c.low is None else f" ({ratio(c.low)} to {ratio(c.high)})"),
            c.verdict,
        )
        for c in ranked_changes(comparison)
    ]
    doc.table(
        ["Metric", "Side", "With", "Old", "New", "Unit", "New/old (95%)", "Verdict"], changes, "Changes"
    )
    kernels = [
        (
            c.metric,
            c.side,
            settings(c.params),
            brief_time(c.old or 0),
            brief_time(c.new or 0),
            ratio(c.ratio),
            c.verdict,
        )
        for c in comparison.kernels
    ]
    doc.table(
        ["Kernel", "Side", "With", "Old", "New", "New/old", "Verdict"], kernels, "The time of one launch"
    )
    rates = [
        (
            r.fault,
            r.side,
            settings(r.params),
            f"{r.old_faults} of {r.old_runs}",
            f"{r.new_faults} of {r.new_runs}",
            f"{r.p_value:.2g}",
            r.verdict,
        )
        for r in comparison.rates
    ]
    doc.table(["Fault", "Side", "With", "Old", "New", "p", "Verdict"], rates, "Hangs and failures")
    differences = [(d.what, d.side, d.old or "absent", d.new or "absent") for d in comparison.differences]
    doc.table(["What", "Side", "Old", "New"], differences, "What differs underneath")
