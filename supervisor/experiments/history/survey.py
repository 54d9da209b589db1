"""Puts a history together from the digests of its results, and says what it comes to."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.errors import StallscopeError
from ...model.history import FoundResult, HistoryResult, LevelChange, Skipped
from ...text.history import case_name, describe_change, describe_fault, figures, trend_name
from ...text.units import counted
from ..compare.differences import in_words
from .cases import Followed, case_histories, follow_cases
from .digest import Entry
from .faults import recurring_faults
from .nights import nights_of
from .trends import MetricHistory, metric_histories
from .underneath import Underneath

_MOST_NOTES = 5  # of one sort


def survey(
    top: str,
    entries: Sequence[Entry],
    skipped: Sequence[Skipped],
    threshold: float,
    metrics: Sequence[str],
    ignored: Sequence[str],
) -> HistoryResult:
    """The entries are in order of time."""
    nights, night_of = nights_of(entries, ignored)
    folders = [top if entry.folder == "." else f"{top}/{entry.folder}" for entry in entries]
    results = [
        FoundResult(folder, entry.digest.kind, entry.digest.started_at, night)
        for folder, entry, night in zip(folders, entries, night_of, strict=True)
    ]
    cases = follow_cases(entries, night_of, ignored)
    histories = metric_histories(cases, metrics, threshold)
    for name in metrics:
        if all(history.trend.metric != name for history in histories):
            known = dict.fromkeys(history.trend.metric for history in metric_histories(cases, (), 1))
            raise StallscopeError(
                f'no run has the metric "{name}"', hint=f"they have {', '.join(known) or 'none'}"
            )
    underneath = Underneath(entries, folders)
    result = HistoryResult(
        source=top,
        threshold=threshold,
        machines=len({case.machine for case in cases if case.machine.host}),
        skipped=tuple(skipped),
        nights=tuple(nights),
        results=tuple(results),
        cases=tuple(case_histories(cases, night_of)),
        trends=tuple(history.trend for history in histories),
        faults=tuple(recurring_faults(cases, results, underneath)),
    )
    changes = [c for at, h in enumerate(histories) for c in _changes(result, at, h, entries, underneath)]
    changes.sort(key=lambda c: (not c.stands, -results[c.result].night, -abs(math.log(abs(c.ratio or 1)))))
    result = replace(result, changes=tuple(changes))
    problems = [describe_fault(result, f, rate) for f in result.faults for rate in f.rates if rate.fails]
    problems += [describe_change(result, change) for change in changes if change.stands]
    result = replace(result, problems=tuple(problems), notes=tuple(_notes(result, cases, histories)))
    return replace(result, summary=_summary(result))


def _changes(
    result: HistoryResult,
    number: int,
    history: MetricHistory,
    entries: Sequence[Entry],
    underneath: Underneath,
) -> Iterator[LevelChange]:
    seen, ends = history.appearances, [*(shift.at for shift in history.shifts), len(history.medians)][1:]
    for shift, end in zip(history.shifts, ends, strict=True):
        first = result.results[seen[shift.at][0]]
        differences = underneath(seen[shift.earliest - 1], seen[shift.latest])
        yield LevelChange(
            name=result.cases[history.trend.case].name,
            metric=history.trend.metric,
            verdict=history.verdict(shift.old, shift.new),
            ratio=shift.new / shift.old if shift.old > 0 and math.isfinite(shift.new / shift.old) else None,
            old=shift.old,
            new=shift.new,
            trend=number,
            result=seen[shift.at][0],
            folder=first.folder,
            night=result.nights[first.night].name,
            labels=entries[seen[shift.at][0]].digest.labels,
            earliest=seen[shift.earliest][0],
            latest=seen[shift.latest][0],
            results_at_level=end - shift.at,
            stands=history.stands(shift, result.threshold),
            underneath=differences,
            underneath_in_words=tuple(in_words(differences)),
        )


def _notes(
    result: HistoryResult, cases: Sequence[Followed], histories: Sequence[MetricHistory]
) -> Iterator[str]:
    suspects = [(h.trend, ends) for h in histories if (ends := h.suspect(result.threshold))]
    yield from _some(
        "Worse in its latest result alone, which the next will confirm or not",
        [f"{trend_name(result, trend)} {figures(*ends, trend.unit)}" for trend, ends in suspects],
    )
    yield from _some("No longer reported", [trend_name(result, h.trend) for h in histories if h.vanished])
    latest = [(at, case.appearances[-1][1]) for at, case in enumerate(cases) if case.routine]
    yield from _some(
        "Without a verdict in its latest result",
        [
            f"{case_name(result, at)} ({seen.outcome})"
            for at, seen in latest
            if not (seen.judged or seen.sightings)
        ],
    )
    if result.skipped:
        yield f"Skipped: {counted(len(result.skipped), 'result')} that could not be read."
    yield from _why_no_trend(result, cases)


def _some(lead: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        more = f"; and {len(items) - _MOST_NOTES:,} more" if len(items) > _MOST_NOTES else ""
        yield f"{lead}: {'; '.join(items[:_MOST_NOTES])}{more}."


def _why_no_trend(result: HistoryResult, cases: Sequence[Followed]) -> Iterator[str]:
    """A host or a parameter that is new every night makes every night a case of its own."""
    once = [case for case in cases if case.routine and len(case.appearances) == 1]
    if len(result.nights) < 3 or len(once) * 2 <= sum(case.routine for case in cases):
        return
    if len({case.machine.host for case in once}) >= 3:
        yield "Most hosts ran only once. If they are alike, run with `--label machine=NAME` for a trend."
    values = Counter(name for name, _ in {pair for case in once for pair in case.params.items()})
    for name, count in values.most_common(1):
        if count >= 3:
            yield f"Most values of {name} ran only once. `--ignore-param {name}` follows them as one case."


def _summary(result: HistoryResult) -> str:
    extent = f"{counted(len(result.results), 'result')} of {counted(len(result.nights), 'night')}"
    regressions = [change for change in result.changes if change.stands]
    faults = sum(any(rate.fails for rate in fault.rates) for fault in result.faults)
    if not result.problems:
        old = sum(any(rate.stands for rate in fault.rates) for fault in result.faults)
        rest = [counted(len(result.changes), "change")] * bool(result.changes)
        rest += [f"{counted(len(result.faults), 'fault')}, {old or 'none'} in the latest runs"] * bool(
            result.faults
        )
        return f"No regression or new fault stands, in {extent}." + f" Found: {'; '.join(rest)}." * bool(rest)
    counts = [counted(n, noun) for n, noun in ((len(regressions), "regression"), (faults, "new fault")) if n]
    verb = "stands" if len(regressions) + faults == 1 else "stand"
    worst = max(regressions, key=lambda c: abs(math.log(abs(c.ratio or 1))), default=None)
    first = describe_change(result, worst) if worst else result.problems[0]
    return f"{' and '.join(counts)} still {verb}, in {extent}. {'Worst' if worst else 'First'}: {first}."
