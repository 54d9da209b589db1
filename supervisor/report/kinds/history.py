"""What the dashboard of a history shows."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from ...model.base import Frozen
from ...model.history import CaseNight, HistoryResult, LevelChange, Trend
from ...model.verdict import FAULTS, Finding
from ...text.history import case_name, describe_change, describe_fault, metric_title, night_name, trend_name
from ...text.history import doubt as doubt
from ..charts.metrics import unit_and_sense
from ..charts.values import MAX_TITLED, Level, Marker, Plot, Reading, plot
from ..document import Document
from ..headline import Headline, tone
from ..words import number, percent, ratio
from .cases import JunitCase
from .rows import Row, row_of

MAX_NIGHTS = 60
MAX_CELLS = 6000
MAX_PLOTS = 400
MAX_ROWS = 300
SIGNS = {
    "hung": "H",
    "timeout": "T",
    "crashed": "C",
    "failed": "F",
    "worse": "▼",
    "better": "▲",
    "unknown": "◆",
}
_FEW_ROWS = 20
_TITLED_DOTS = 5000


class NightGrid(Frozen, frozen=True):
    nights: range
    rows: list[tuple[int, list[CaseNight | None], dict[int, str]]]  # a case, its cells, verdicts by night
    unfolded: int  # how many of the rows show at first
    omitted: int  # rows


def headline(history: HistoryResult) -> Headline:
    regressed = any(change.stands for change in history.changes)
    faulty = any(rate.stands for fault in history.faults for rate in fault.rates)
    word = (
        "regression"
        if regressed
        else "new fault"
        if history.trouble
        else "old faults"
        if faulty
        else "steady"
    )
    dates = dict.fromkeys(found.started_at[:10] for found in history.results[:1] + history.results[-1:])
    return Headline(
        word=word,
        tone="bad" if history.trouble else "warn" if faulty else "good",
        sentence=history.summary,
        facts=[
            ("Dates", " to ".join(dates)),
            ("Cases", number(len(history.cases))),
            ("Machines and devices", number(history.machines)),
            ("Changes", f"{len(history.changes):,} over {percent(history.threshold)}"),
            ("Distinct faults", number(len(history.faults))),
        ],
        findings=[
            *(Finding("stands", text) for text in history.problems[:4] if text not in history.summary),
            *(Finding("note", note) for note in history.notes),
        ],
        reproduce=history.reproduce,
        links_within=os.path.commonpath([history.source, history.folder]) if _near(history) else "",
    )


def _near(history: HistoryResult) -> bool:
    """Whether there is a way from the page to the results. A redacted page has none."""
    return history.folder.startswith("/") and history.source.startswith("/")


def way_to_results(history: HistoryResult) -> str:
    return os.path.relpath(history.source, history.folder) + "/" if _near(history) else ""


def below(history: HistoryResult, folder: str) -> str:
    return folder.removeprefix(history.source).lstrip("/") or "."


def grid(history: HistoryResult) -> NightGrid:
    """The last nights. Where there is no room for every case, those with trouble stay."""
    nights = range(len(history.nights))[-MAX_NIGHTS:]
    verdicts: dict[int, dict[int, str]] = defaultdict(dict)
    for change in sorted(history.changes, key=lambda change: change.verdict == "worse"):
        verdicts[history.trends[change.trend].case][history.results[change.result].night] = change.verdict
    standing = {rate.case for fault in history.faults for rate in fault.rates if rate.stands}
    standing |= {history.trends[change.trend].case for change in history.changes if change.stands}
    rows = []
    for at, case in enumerate(history.cases):
        if cells := {cell.night: cell for cell in case.nights if cell.night in nights}:
            quiet = at not in verdicts and all(cell.outcome == "passed" for cell in cells.values())
            rows.append(((quiet, not case.routine, at not in standing, at), cells))
    kept = sorted(rows, key=lambda row: row[0])[: min(MAX_CELLS // max(len(nights), 1), 1000)]
    return NightGrid(
        nights,
        [(at, [cells.get(night) for night in nights], verdicts[at]) for (*_, at), cells in kept],
        len(kept) if len(kept) <= _FEW_ROWS else max(sum(not quiet for (quiet, *_), _ in kept), 5),
        len(history.cases) - len(kept),
    )


def plots(history: HistoryResult) -> dict[int, Plot]:
    """By the index of their trends: those that changed first."""
    changes: dict[int, list[LevelChange]] = defaultdict(list)
    for change in history.changes:
        changes[change.trend].append(change)
    chosen = list(dict.fromkeys([*changes, *range(len(history.trends))]))[:MAX_PLOTS]
    first_of_night: dict[int, int] = {}
    for at, result in enumerate(history.results):
        first_of_night.setdefault(result.night, at)
    found, room = {}, _TITLED_DOTS
    for at in chosen:
        trend = history.trends[at]
        room -= len(trend.values) if len(trend.values) <= MAX_TITLED else 0
        ordered = sorted(changes.get(at, ()), key=lambda change: change.result)
        found[at] = _plot(history, trend, ordered, first_of_night, titled=room >= 0)
    return found


def _plot(
    history: HistoryResult, trend: Trend, changes: Sequence[LevelChange], starts: dict[int, int], titled: bool
) -> Plot:
    """Each result has a place of its own, and so has each night on which a fault left no value."""
    measured = set(trend.results)
    nights = {history.results[at].night for at in measured}
    cells = history.cases[trend.case].nights
    faulty = [starts[cell.night] for cell in cells if cell.outcome in FAULTS and cell.night not in nights]
    order = sorted(measured.union(faulty))
    place = {result: at for at, result in enumerate(order)}
    edges = [-0.5, *(place[change.result] - 0.5 for change in changes), len(order) - 0.5]
    levels = [changes[0].old, *(change.new for change in changes)] if changes else [median(trend.values)]
    names = [night_name(history, at) if titled else "" for at in order]
    ticks = dict.fromkeys((0, len(order) // 2, len(order) - 1))
    return plot(
        metric_title(trend),
        " · ".join(filter(None, (case_name(history, trend.case), unit_and_sense(trend.unit, trend.better)))),
        [
            Reading(place[at], value, names[place[at]])
            for at, value in zip(trend.results, trend.values, strict=True)
        ],
        [(at, night_name(history, order[at])) for at in ticks],
        levels=[Level(edges[at], edges[at + 1], level) for at, level in enumerate(levels)],
        markers=[
            Marker(
                edge, ratio(change.ratio) if len(changes) <= 4 and change.ratio else "", tone(change.verdict)
            )
            for edge, change in zip(edges[1:], changes, strict=False)
        ],
        gaps=[bisect_left(order, at) for at in faulty],
    )


def junit_cases(history: HistoryResult) -> Iterator[JunitCase]:
    problems: dict[int, list[str]] = defaultdict(list)
    for fault in history.faults:
        for rate in fault.rates:
            problems[rate.case] += [describe_fault(history, fault, rate)] * rate.fails
    for change in history.changes:
        problems[history.trends[change.trend].case] += [describe_change(history, change)] * change.stands
    for at, case in enumerate(history.cases):
        if found := problems[at]:
            yield JunitCase(case_name(history, at), "failure", "history", found[0], found[1:])
        elif case.routine:
            yield JunitCase(case_name(history, at))
    for one in history.skipped:
        yield JunitCase(below(history, one.folder), "skipped", "damaged", one.why)


def csv_rows(history: HistoryResult) -> list[Row]:
    """One for each value of each run."""
    rows = []
    for trend in history.trends:
        case = history.cases[trend.case]
        for at, value in zip(trend.results, trend.values, strict=True):
            result = history.results[at]
            fields: Row = {"name": case.name, "machine": case.machine, "night": night_name(history, at)}
            fields |= {"started_at": result.started_at, "metric": trend.metric, "phase": trend.phase}
            fields |= {"place": trend.place, "value": value, "unit": trend.unit, "folder": result.folder}
            rows.append(row_of(case.params, fields))
    return rows


def write_markdown(doc: Document, history: HistoryResult) -> None:
    changes = [
        (
            trend_name(history, history.trends[c.trend]),
            c.verdict + ", stands" * c.stands,
            ratio(c.ratio),
            c.night,
            "; ".join(c.underneath_in_words),
        )
        for c in history.changes[:MAX_ROWS]
    ]
    doc.table(["Metric", "Verdict", "New/old", "From", "Underneath"], changes, "Changes")
    faults = [
        (
            fault.signature,
            case_name(history, rate.case),
            f"{rate.count} of {rate.runs}",
            night_name(history, rate.first_seen),
            night_name(history, rate.last_seen),
            rate.standing,
        )
        for fault in history.faults[:MAX_ROWS]
        for rate in fault.rates[:20]
    ]
    doc.table(["Fault", "Case", "Runs", "First seen", "Last seen", "Now"], faults, "Faults")
    doc.table(
        ["Folder", "Why"], [(below(history, one.folder), one.why) for one in history.skipped], "Skipped"
    )
