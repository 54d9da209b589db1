"""Judges new runs against old ones: metrics from the runs that passed, rates from all that ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Literal

from msgspec.structs import replace

from ...model.base import Value, as_text, label
from ...model.comparisons import Change, ChangeVerdict, CompareResult, RateChange, Side, SideDifference
from ...model.errors import StallscopeError
from ...model.run import DURATION
from ...model.sweeps import SweepTrial
from ...model.verdict import Outcome, tally
from ...stats.series import Measure, Series, judged, series
from ...stats.significance import MIN_RUNS, FaultCounts, exact_test, more_runs_for_rates, shift
from ...text.changes import describe, place, summary
from ...text.units import counted

ALPHA = 0.05
Fault = Literal["hang", "failure"]
_RATES: dict[Fault, tuple[Outcome, ...]] = {
    "hang": ("hung", "timeout"),
    "failure": ("failed", "crashed"),
}


@dataclass(frozen=True)
class Pair:
    """The runs of one combination on the old side and on a new one."""

    side: str
    params: dict[str, Value]
    old: Sequence[SweepTrial]
    new: Sequence[SweepTrial]


def compare_runs(
    sides: Mapping[str, Sequence[SweepTrial]],
    *,
    threshold: float = 0.05,
    metrics: Sequence[str] = (),
    strict: bool = False,
) -> CompareResult:
    """Hold each side against the first, combination by combination."""
    (old_name, old), *others = sides.items()
    pairs: list[Pair] = []
    notes: list[str] = []
    differences: list[SideDifference] = []
    for name, new in others:
        shared, alone = _pair_up(name, old, new)
        if not shared:
            raise StallscopeError(
                f"{old_name} and {name} have no finished combination in common",
                hint="sweep the same values on both sides, or compare within one sweep with --by",
            )
        if alone:
            notes.append(f"Left out, being on only one of {old_name} and {name}: {_some(alone)}.")
        pairs += shared
        differences += _parameter_differences(shared[0])
    changes = _changes(pairs, metrics, threshold)
    if not metrics:
        notes += _wall_clock_notes(pairs, changes, threshold)
    rates = _rates(pairs)
    several = len(others) > 1
    rows: list[Change | RateChange] = [*rates, *changes]
    problems = [describe(row, several) for row in rows if row.verdict == "worse"]
    problems += _stopped_passing(pairs, rates, several)
    if strict:
        problems += [f"not settled: {describe(c, several)}" for c in rows if c.verdict == "unknown"]
    return CompareResult(
        summary=summary(changes, rates, problems, several),
        threshold=threshold,
        sides=tuple(Side(name=name, counts=tally(t.outcome for t in runs)) for name, runs in sides.items()),
        changes=tuple(changes),
        rates=tuple(rates),
        differences=tuple(differences),
        notes=tuple(notes),
        problems=tuple(problems),
    )


def _some(items: Sequence[str]) -> str:
    return "; ".join([*items[:3], *([f"and {len(items) - 3} more"] if len(items) > 3 else [])])


def _pair_up(side: str, old: Sequence[SweepTrial], new: Sequence[SweepTrial]) -> tuple[list[Pair], list[str]]:
    """Match runs by the parameters that vary within a side. The rest are what is being compared."""
    varying = {
        name
        for runs in (old, new)
        for run in runs
        for name, value in run.params.items()
        if runs[0].params.get(name) != value
    }
    axes = [name for name in {n: None for run in (*old, *new) for n in run.params} if name in varying]
    cells: dict[str, tuple[dict[str, Value], list[SweepTrial], list[SweepTrial]]] = {}
    for is_new, runs in enumerate((old, new)):
        for run in runs:
            if run.judged:
                params = {name: run.params[name] for name in axes if name in run.params}
                _, before, after = cells.setdefault(label(params), (params, [], []))
                (after if is_new else before).append(run)
    shared = [
        Pair(side, params, before, after) for params, before, after in cells.values() if before and after
    ]
    return shared, [name for name, (_, before, after) in cells.items() if not (before and after)]


def _parameter_differences(pair: Pair) -> list[SideDifference]:
    old, new = ({name: as_text(v) for name, v in runs[0].params.items()} for runs in (pair.old, pair.new))
    return [
        SideDifference(f"parameter {name}", old.get(name), new.get(name), pair.side)
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _changes(pairs: Sequence[Pair], names: Sequence[str], threshold: float) -> list[Change]:
    measured = [(pair, series(pair.old), series(pair.new)) for pair in pairs]
    known = {measure.name: None for _, old, new in measured for measure in old | new}
    for name in names:
        if name not in known and known:
            raise StallscopeError(f'no run has the metric "{name}"', hint=f"they have {', '.join(known)}")
    rows = [
        (pair, measure, old.get(measure), new.get(measure))
        for pair, old, new in measured
        for measure in ([m for m in old | new if m.name in names] if names else judged(old | new))
    ]
    # Bonferroni: thirty metrics at 5% each would show a false change in most comparisons.
    alpha = ALPHA / max(1, sum(bool(old and new) for _, _, old, new in rows))
    return [_change(*row, threshold, alpha) for row in rows]


def _change(
    pair: Pair, measure: Measure, old: Series | None, new: Series | None, threshold: float, alpha: float
) -> Change:
    change = Change(
        metric=measure.name,
        ratio=None,
        verdict="unknown",
        side=pair.side,
        params=pair.params,
        phase=measure.phase,
        unit=measure.unit,
        better=(new and new.better) or (old and old.better) or None,
        old_runs=len(old.values) if old else 0,
        new_runs=len(new.values) if new else 0,
    )
    if not (old and new):
        which, runs = ("new", pair.new) if old else ("old", pair.old)
        passed = any(run.outcome == "passed" for run in runs)
        note = f"not reported on the {which} side" if passed else f"no run passed on the {which} side"
        return replace(change, note=note)
    found = shift(old.values, new.values, threshold=threshold, alpha=alpha)
    verdict: ChangeVerdict = "unknown"
    note = ""
    if found.direction == "same":
        verdict = "same"
    elif found.direction == "unknown":
        few = min(change.old_runs, change.new_runs) < MIN_RUNS
        note = "one run shows no spread to judge by" if few else ""
    elif change.better:
        verdict = "better" if (found.direction == "up") == (change.better == "higher") else "worse"
    else:
        note = f"it went {found.direction}, but the recipe does not say which way is better"
    return replace(
        change,
        verdict=verdict,
        note=note,
        old=found.old,
        new=found.new,
        ratio=found.ratio,
        low=found.low,
        high=found.high,
        more_runs=found.more_runs,
    )


def _wall_clock_notes(pairs: Sequence[Pair], changes: Sequence[Change], threshold: float) -> list[str]:
    """A benchmark can take longer without its own figures showing it."""
    shown = {(c.side, label(c.params)) for c in changes if c.metric == DURATION or c.verdict == "worse"}
    unshown = [pair for pair in pairs if (pair.side, label(pair.params)) not in shown]
    ratios = [c.ratio for c in _changes(unshown, [DURATION], threshold) if c.verdict == "worse" and c.ratio]
    if not ratios:
        return []
    return [
        f"In {counted(len(ratios), 'combination')} the whole run took {geometric_mean(ratios):.3g}× as long, "
        f"though no metric is worse. --metric {DURATION} judges that."
    ]


def _table(pair: Pair, outcomes: Sequence[Outcome]) -> FaultCounts:
    old, new = (sum(run.outcome in outcomes for run in runs) for runs in (pair.old, pair.new))
    return old, len(pair.old), new, len(pair.new)


def _rates(pairs: Sequence[Pair]) -> list[RateChange]:
    """One row for each side and kind of fault, and for sweeps one more for each combination that had it."""
    overall: list[tuple[str, Fault, dict[str, Value], list[FaultCounts]]] = []
    single = overall.copy()
    for side in dict.fromkeys(pair.side for pair in pairs):
        for fault, outcomes in _RATES.items():
            tables = [(pair.params, _table(pair, outcomes)) for pair in pairs if pair.side == side]
            faulty = [(params, table) for params, table in tables if table[0] or table[2]]
            if faulty:
                overall.append((side, fault, {}, [table for _, table in tables]))
            if len(tables) > 1:
                single += [(side, fault, params, [table]) for params, table in faulty]
    return [_rate(*row, ALPHA / len(rows)) for rows in (overall, single) for row in rows]


def _rate(
    side: str, fault: Fault, params: dict[str, Value], tables: list[FaultCounts], alpha: float
) -> RateChange:
    p_value, excess = exact_test(tables)
    old_faults, old_runs, new_faults, new_runs = map(sum, zip(*tables, strict=True))
    # A combination that always has the fault, or never, says nothing about the sides.
    mixed = [table for table in tables if 0 < table[0] + table[2] < table[1] + table[3]]
    verdict: ChangeVerdict = "unknown"
    if p_value <= alpha:
        verdict = "worse" if excess > 0 else "better"
    elif not mixed:
        verdict = "same"
    return RateChange(
        fault=fault,
        verdict=verdict,
        side=side,
        params=params,
        old_faults=old_faults,
        old_runs=old_runs,
        new_faults=new_faults,
        new_runs=new_runs,
        p_value=p_value,
        more_runs=more_runs_for_rates(mixed[0], alpha) if verdict == "unknown" and not mixed[1:] else None,
    )


def _stopped_passing(pairs: Sequence[Pair], rates: Sequence[RateChange], several: bool) -> list[str]:
    """Three hangs against three passes prove nothing to an exact test, but no gate should let them by."""
    proven = {(rate.side, label(rate.params)) for rate in rates if rate.verdict == "worse"}
    working = {pair.side for pair in pairs if any(run.outcome == "passed" for run in pair.new)}
    problems = []
    for pair in pairs:
        if (pair.side, label(pair.params)) in proven or any(run.outcome == "passed" for run in pair.new):
            continue
        passed = sum(run.outcome == "passed" for run in pair.old)
        if passed == len(pair.old) or pair.side not in working:
            now = ", ".join(f"{n} {outcome}" for outcome, n in tally(run.outcome for run in pair.new).items())
            where = place(pair.side if several else "", pair.params)
            problems.append(f"no new run passed{where} ({now}), against {passed} of {len(pair.old)} before")
    return problems
