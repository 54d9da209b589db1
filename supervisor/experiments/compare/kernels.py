"""Says which kernels got slower or faster. They explain a change, and never fail the gate by themselves."""

from collections import defaultdict
from collections.abc import Sequence

from ...model.comparisons import Change, ChangeVerdict
from ...model.sweeps import SweepTrial
from ...stats.significance import shift
from ...text.calls import brief_time
from ...text.changes import place
from .metrics import ALPHA
from .pairs import Pair

_STRIKING = 1.5  # a ratio that is worth a mention before it is settled


def kernel_changes(pairs: Sequence[Pair], threshold: float) -> list[Change]:
    """The mean time of a launch, for each kernel that both sides timed by the same clock. Worst first."""
    rows = [
        (pair, key, before[key], after[key])
        for pair in pairs
        for before, after in [(_times(pair.old), _times(pair.new))]
        for key in before
        if key in after
    ]
    found = []
    for pair, (name, clock), old, new in rows:
        moved = shift([s for s, _ in old], [s for s, _ in new], threshold=threshold, alpha=ALPHA / len(rows))
        verdicts: dict[str, ChangeVerdict] = {"up": "worse", "down": "better", "same": "same"}
        change = Change(
            metric=name,
            ratio=moved.ratio,
            verdict=verdicts.get(moved.direction, "unknown"),
            side=pair.side,
            params=pair.params,
            unit="s",
            better="lower",
            low=moved.low,
            high=moved.high,
            old=moved.old,
            new=moved.new,
            old_runs=len(old),
            new_runs=len(new),
            note=f"by the {clock}'s clock",
        )
        found.append((((moved.new or 0) - (moved.old or 0)) * new[0][1], change))
    return [change for _, change in sorted(found, key=lambda row: (row[1].verdict != "worse", -row[0]))]


def _times(runs: Sequence[SweepTrial]) -> dict[tuple[str, str], list[tuple[float, int]]]:
    times: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
    for run in runs:
        for use in run.kernels if run.outcome == "passed" else ():
            if use.mean_s and use.clock:
                times[use.name, use.clock].append((use.mean_s, use.launches))
    return times


def slower_kernel(changes: Sequence[Change], several: bool) -> str:
    """A sentence on the kernel that has added most time, with a space in front; or nothing."""
    worse = [change for change in changes if change.verdict == "worse"]
    striking = (
        change for change in changes if change.verdict == "unknown" and (change.ratio or 0) > _STRIKING
    )
    change = worse[0] if worse else next(striking, None)
    if not change or not (change.old and change.new and change.ratio):
        return ""
    others = len({one.metric for one in worse}) - 1
    rest = f", as did {others} more" * (others > 0)
    verb = "got" if worse else "may have got"
    return (
        f" Kernel {change.metric}{place(change.side if several else '', change.params)} {verb} slower, "
        f"from {brief_time(change.old)} to {brief_time(change.new)} a launch ({change.ratio:.3g}×){rest}."
    )
