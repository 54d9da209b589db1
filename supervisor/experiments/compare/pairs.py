"""Matches the runs of two sides: benchmark by benchmark, and combination by combination."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...model.base import Value, as_text, label
from ...model.comparisons import SideDifference
from ...model.sweeps import SweepTrial


@dataclass(frozen=True)
class Pair:
    """The runs of one combination on the old side and on a new one. Either may have none."""

    side: str
    benchmark: dict[str, Value]  # its name, where there are several
    params: dict[str, Value]  # that, and the combination
    old: list[SweepTrial]
    new: list[SweepTrial]


def pair_up(side: str, old: Sequence[SweepTrial], new: Sequence[SweepTrial]) -> list[Pair]:
    """Two sides of one benchmark each are held against each other, whatever they are called."""
    several = any(len({run.benchmark for run in runs}) > 1 for runs in (old, new))
    benchmarks: dict[str, tuple[list[SweepTrial], list[SweepTrial]]] = defaultdict(lambda: ([], []))
    for is_new, runs in enumerate((old, new)):
        for run in runs:
            benchmarks[run.benchmark if several else ""][is_new].append(run)
    key = "program" if any("benchmark" in run.params for run in (*old, *new)) else "benchmark"
    return [
        pair
        for name, (before, after) in benchmarks.items()
        for pair in _combinations(side, {key: name} if several else {}, before, after)
    ]


def parameter_differences(pairs: Sequence[Pair]) -> list[SideDifference]:
    """Those that do not vary within a side are what is being compared."""
    found = []
    for pair in {label(pair.benchmark): pair for pair in reversed(pairs)}.values():
        old, new = ({name: as_text(v) for name, v in runs[0].params.items()} for runs in (pair.old, pair.new))
        of = "".join(f" of {name}" for name in pair.benchmark.values())
        found += [
            SideDifference(f"parameter {name}{of}", old.get(name), new.get(name), pair.side)
            for name in old | new
            if old.get(name) != new.get(name)
        ]
    return found


def _combinations(
    side: str, benchmark: dict[str, Value], old: Sequence[SweepTrial], new: Sequence[SweepTrial]
) -> list[Pair]:
    names = {name: None for run in (*old, *new) for name in run.params}
    axes = [
        name
        for name in names
        if any(run.params.get(name) != runs[0].params.get(name) for runs in (old, new) for run in runs)
    ]
    cells: dict[str, Pair] = {}
    for is_new, runs in enumerate((old, new)):
        for run in runs:
            if run.judged:
                params = benchmark | {name: run.params[name] for name in axes if name in run.params}
                pair = cells.setdefault(label(params), Pair(side, benchmark, params, [], []))
                (pair.new if is_new else pair.old).append(run)
    return list(cells.values())
