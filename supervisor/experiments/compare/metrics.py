"""Judges each measurement of a new side against the old one, from the runs that passed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from msgspec.structs import replace

from ...model.base import label
from ...model.comparisons import Change, ChangeVerdict
from ...model.errors import StallscopeError
from ...model.run import DURATION
from ...stats.series import Measure, Series, judged, measurements
from ...stats.significance import MIN_RUNS, shift
from ...text.units import counted
from .pairs import Pair

ALPHA = 0.05
_STRIKING = 1.5  # a place whose ratio is beyond this is shown, even if it is not settled
_ANOTHER_UNIT = 30  # a gain this large, from figures with no unit, may be one of 900 ms to 9 s


class _Row(NamedTuple):
    measure: Measure
    old: Series | None
    new: Series | None
    moved: Measure | None = None  # the same metric in a phase where only the new side has it


def changes(
    pairs: Sequence[Pair], names: Sequence[str], threshold: float, allow_missing: bool
) -> list[Change]:
    measured = [(pair, measurements([pair.old, pair.new])) for pair in pairs]
    known = {measure.name: None for _, (old, new) in measured for measure in old | new}
    for name in names:
        if name not in known and known:
            raise StallscopeError(f'no run has the metric "{name}"', hint=f"they have {', '.join(known)}")
    families = []  # a measurement, and then the places within it
    for pair, (old, new) in measured:
        chosen = [m for m in old | new if m.name in names] if names else judged(old | new)
        rows: dict[Measure, list[_Row]] = {}
        arrived = {measure._replace(phase=None): measure for measure in new if measure not in old}
        for measure in chosen:
            whole = measure._replace(place=None)
            rows.setdefault(whole if whole in rows else measure, []).append(
                _Row(measure, old.get(measure), new.get(measure), arrived.get(measure._replace(phase=None)))
            )
        families += [(pair, family) for family in rows.values()]
    # Bonferroni: thirty metrics at 5% each would show a false change in most comparisons.
    alpha = ALPHA / max(1, sum(bool(family[0].old and family[0].new) for _, family in families))
    return [
        change
        for pair, family in families
        for change in _family(pair, family, threshold, alpha, allow_missing)
    ]


def wall_clock_notes(pairs: Sequence[Pair], found: Sequence[Change], threshold: float) -> list[str]:
    """A benchmark can take longer without its own figures showing it."""
    shown = {(c.side, label(c.params)) for c in found if c.metric == DURATION or c.verdict == "worse"}
    unshown = [pair for pair in pairs if (pair.side, label(pair.params)) not in shown]
    ratios = [
        c.ratio for c in changes(unshown, [DURATION], threshold, True) if c.verdict == "worse" and c.ratio
    ]
    if not ratios:
        return []
    return [
        f"In {counted(len(ratios), 'combination')} the whole run took {geometric_mean(ratios):.3g}× as long, "
        f"though no metric is worse. --metric {DURATION} judges that."
    ]


def _family(
    pair: Pair, rows: Sequence[_Row], threshold: float, alpha: float, allow_missing: bool
) -> Iterator[Change]:
    """The whole, and those of its places that say something else. They share one chance of being wrong."""
    first, *places = rows
    whole = _change(pair, first, threshold, alpha / (2 if places else 1))
    if not allow_missing and (lost := _lost(pair, first)):
        yield replace(whole, verdict="worse", note=lost, ratio=None, low=None, high=None, more_runs=None)
        return
    parts = [_change(pair, row, threshold, alpha / 2 / len(places)) for row in places if row.old and row.new]
    settled = [part for part in parts if part.verdict in ("worse", "better")]
    apart = [part for part in settled if part.verdict != whole.verdict]
    if not settled and whole.verdict == "same":
        apart = [part for part in parts if part.verdict == "unknown" and _size(part) > _STRIKING]
    if not apart or whole.verdict != "same":
        yield whole
    shown: Counter[str] = Counter()
    for part in sorted(apart, key=_size, reverse=True):
        shown[part.verdict] += 1
        if shown[part.verdict] <= 5:
            yield part


def _size(change: Change) -> float:
    return max(change.ratio, 1 / change.ratio) if change.ratio and change.ratio > 0 else 1.0


def _lost(pair: Pair, row: _Row) -> str | None:
    """How a measurement vanished, if it did. One that only some of the old runs had may come and go."""
    old, new = row.old, row.new
    before, after = (sum(run.outcome == "passed" for run in runs) for runs in (pair.old, pair.new))
    if not old or len(old.values) < before or not after:
        return None
    if not new and row.moved:
        # A closing count of tests is filed under whichever test came last.
        return (
            f"not reported on the new side, which has it in {row.moved.phase or 'no phase'}"
            if old.better
            else None
        )
    if not new:
        return "not reported on the new side"
    same_work = pair.old[0].params == pair.new[0].params
    if same_work and old.is_series and old.count and new.count and new.count < old.count:
        return f"each run had {counted(old.count, 'reading')} of it, and now has {new.count}"
    return None


def _change(pair: Pair, row: _Row, threshold: float, alpha: float) -> Change:
    measure, old, new, _ = row
    change = Change(
        metric=measure.name,
        place=measure.place,
        ratio=None,
        verdict="unknown",
        side=pair.side,
        params=pair.params,
        phase=measure.phase,
        unit=measure.unit,
        better=(new and new.better) or (old and old.better) or None,
        old_runs=len(old.values) if old else 0,
        new_runs=len(new.values) if new else 0,
        old_values=tuple(old.values) if old else (),
        new_values=tuple(new.values) if new else (),
    )
    if not (old and new):
        which, runs = ("new", pair.new) if old else ("old", pair.old)
        passed = any(run.outcome == "passed" for run in runs)
        note = f"not reported on the {which} side" if passed else f"no run passed on the {which} side"
        return replace(change, note=note)
    found = shift(old.values, new.values, threshold=threshold, alpha=alpha)
    change = replace(
        change,
        old=found.old,
        new=found.new,
        ratio=found.ratio,
        low=found.low,
        high=found.high,
        more_runs=found.more_runs,
    )
    verdict: ChangeVerdict = "unknown"
    note = ""
    if found.direction == "same":
        verdict = "same"
    elif found.direction == "unknown":
        few = min(change.old_runs, change.new_runs) < MIN_RUNS
        note = "one run shows no spread to judge by" if few else ""
    elif not change.better:
        note = f"it went {found.direction}, but the recipe does not say which way is better"
    elif (found.direction == "up") != (change.better == "higher"):
        verdict = "worse"
    elif old.unit_assumed != new.unit_assumed and _size(change) > _ANOTHER_UNIT:
        note = "one side was stored with no unit, and may have had another"
    else:
        verdict = "better"
    return replace(change, verdict=verdict, note=note)
