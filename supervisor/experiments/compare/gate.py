"""Judges new runs against old ones: metrics from the runs that passed, rates from all that ended."""

from collections.abc import Mapping, Sequence
from typing import Literal

from ...model.base import Value, label
from ...model.comparisons import Change, ChangeVerdict, CompareResult, RateChange, Side, SideDifference
from ...model.errors import StallscopeError
from ...model.sweeps import SweepTrial
from ...model.verdict import Outcome, tally
from ...stats.significance import FaultCounts, exact_test, more_runs_for_rates
from ...text.changes import describe, place, summary
from .kernels import kernel_changes, slower_kernel
from .metrics import ALPHA, changes, wall_clock_notes
from .pairs import Pair, pair_up, parameter_differences

Fault = Literal["hang", "failure"]
_RATES: dict[Fault, tuple[Outcome, ...]] = {
    "hang": ("hung", "timeout"),
    "failure": ("failed", "crashed"),
}


def compare_runs(
    sides: Mapping[str, Sequence[SweepTrial]],
    *,
    threshold: float = 0.05,
    metrics: Sequence[str] = (),
    strict: bool = False,
    allow_missing: bool = False,
    crossed: bool = False,
) -> CompareResult:
    """Hold each side against the first, benchmark by benchmark and combination by combination.

    What was measured and no longer is fails the gate, unless `allow_missing`. With `crossed` the sides are
    parts of one sweep, whose exclusions may leave a combination out of some.
    """
    (old_name, old), *others = sides.items()
    several = len(others) > 1
    pairs: list[Pair] = []
    notes: list[str] = []
    vanished: list[str] = []
    differences: list[SideDifference] = []
    for name, new in others:
        every = pair_up(name, old, new)
        shared = [pair for pair in every if pair.old and pair.new]
        if not shared:
            raise StallscopeError(
                f"{old_name} and {name} have no finished combination in common",
                hint="sweep the same values on both sides, or compare within one sweep with --by",
            )
        gone = [] if allow_missing or crossed else [p for p in every if _passed(p.old) and not p.new]
        vanished += [
            f"no new run finished{place(name if several else '', pair.params)}, "
            f"where {_passed(pair.old)} of {len(pair.old)} passed before"
            for pair in gone
        ]
        if alone := [label(pair.params) for pair in every if not ((pair.old and pair.new) or pair in gone)]:
            notes.append(f"Left out, being on only one of {old_name} and {name}: {_some(alone)}.")
        pairs += shared
        differences += parameter_differences(shared)
    found = changes(pairs, metrics, threshold, allow_missing)
    if not metrics:
        notes += wall_clock_notes(pairs, found, threshold)
    if vanished or any(
        change.verdict == "worse" and change.ratio is None and change.note for change in found
    ):
        notes.append("If a measurement was dropped on purpose, pass --allow-missing.")
    rates = _rates(pairs)
    rows: list[Change | RateChange] = [*rates, *found]
    problems = _stopped_passing(pairs, rates, several)
    problems += [describe(row, several) for row in rows if row.verdict == "worse"] + vanished
    if strict:
        problems += [f"not settled: {describe(c, several)}" for c in rows if c.verdict == "unknown"]
    kernels = kernel_changes(pairs, threshold)
    return CompareResult(
        summary=summary(found, rates, problems, several) + slower_kernel(kernels, several),
        kernels=tuple(kernels),
        threshold=threshold,
        sides=tuple(Side(name=name, counts=tally(t.outcome for t in runs)) for name, runs in sides.items()),
        changes=tuple(found),
        rates=tuple(rates),
        differences=tuple(differences),
        notes=tuple(notes),
        problems=tuple(problems),
    )


def _some(items: Sequence[str]) -> str:
    return "; ".join([*items[:3], *([f"and {len(items) - 3} more"] if len(items) > 3 else [])])


def _passed(runs: Sequence[SweepTrial]) -> int:
    return sum(run.outcome == "passed" for run in runs)


def _table(pair: Pair, outcomes: Sequence[Outcome]) -> FaultCounts:
    old, new = (sum(run.outcome in outcomes for run in runs) for runs in (pair.old, pair.new))
    return old, len(pair.old), new, len(pair.new)


def _rates(pairs: Sequence[Pair]) -> list[RateChange]:
    """A row for each side, benchmark and kind of fault, and one for each combination that had it."""
    overall: list[tuple[str, Fault, dict[str, Value], list[FaultCounts]]] = []
    single = overall.copy()
    benchmarks: dict[tuple[str, str], list[Pair]] = {}
    for pair in pairs:
        benchmarks.setdefault((pair.side, label(pair.benchmark)), []).append(pair)
    for (side, _), own in benchmarks.items():
        for fault, outcomes in _RATES.items():
            tables = [(pair.params, _table(pair, outcomes)) for pair in own]
            faulty = [(params, table) for params, table in tables if table[0] or table[2]]
            if faulty:
                overall.append((side, fault, own[0].benchmark, [table for _, table in tables]))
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
    working = {pair.side for pair in pairs if _passed(pair.new)}
    benchmarks = {(pair.side, label(pair.benchmark)) for pair in pairs if _passed(pair.new)}
    problems = []
    for pair in pairs:
        if (pair.side, label(pair.params)) in proven or _passed(pair.new):
            continue
        passed = _passed(pair.old)
        broke = passed and (pair.side, label(pair.benchmark)) not in benchmarks
        if passed == len(pair.old) or broke or pair.side not in working:
            now = ", ".join(f"{n} {outcome}" for outcome, n in tally(run.outcome for run in pair.new).items())
            where = place(pair.side if several else "", pair.params)
            problems.append(f"no new run passed{where} ({now}), against {passed} of {len(pair.old)} before")
    return problems
