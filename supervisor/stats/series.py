"""What a measurement is, and its value in each run. Values that are compared are in one unit."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ..model.calls import KernelUse
from ..model.run import DURATION, Better, Metric, RunResult
from ..model.sweeps import SweepTrial
from ..model.verdict import Outcome
from ..text.calls import short_name
from ..text.quantities import factor
from .places import Printed, is_series, places, typical

_MOST_KERNELS = 24


class MeasuredRun(Protocol):
    """A run, or a trial's row."""

    @property
    def outcome(self) -> Outcome: ...
    @property
    def metrics(self) -> Sequence[Metric]: ...
    @property
    def duration_s(self) -> float: ...


class Measure(NamedTuple):
    """With a benchmark and its parameters, this is a measurement's identity."""

    name: str
    phase: str | None
    unit: str | None
    place: str | None = None  # in a series of readings: "size 4096", "reading 5 of 5"

    @property
    def title(self) -> str:
        return f"{self.name} at {self.place}" if self.place else self.name


_RUN_TIME = Measure(DURATION, None, "s")


@dataclass(frozen=True, slots=True)
class Series:
    better: Better | None
    values: list[float]  # one for each passing run that had it
    count: int | None = None  # of its readings, if every run has as many
    is_series: bool = False  # those are of unlike things, and no repeats
    unit_assumed: bool = False  # these runs gave no unit, and others did


def as_trial(run: RunResult, folder: str) -> SweepTrial:
    """The little of a run that a table of a thousand needs."""
    return SweepTrial(
        params=run.params,
        outcome=run.outcome,
        folder=folder,
        summary="" if run.outcome == "passed" else run.summary,
        cause=run.cause.kind if run.cause else None,
        duration_s=run.duration_s,
        metrics=run.metrics,
        kernels=_timed_kernels(run.calls.kernels) if run.calls else (),
        host=run.environment.host,
    )


def _timed_kernels(uses: Iterable[KernelUse]) -> tuple[KernelUse, ...]:
    named: dict[str, KernelUse] = {}
    for use in uses:
        if use.mean_s and len(named) < _MOST_KERNELS:
            # A short name stands for its dearest kernel only, so that the others' counts cannot shift it.
            named.setdefault(short_name(use.name), use)
    return tuple(
        KernelUse(name, use.launches, use.timed, use.mean_s, use.clock) for name, use in named.items()
    )


def series(runs: Iterable[MeasuredRun]) -> dict[Measure, Series]:
    """Each metric's median in each passing run, and how long those took."""
    return measurements([list(runs)], by_place=False)[0]


def measurements(
    groups: Sequence[Sequence[MeasuredRun]], by_place: bool = True
) -> list[dict[Measure, Series]]:
    """What each group's passing runs measured. A measurement has the same key and unit in every group.

    Readings within a run share that run's luck, so each place in a series has one value for each run.
    """
    passing = [[run for run in runs if run.outcome == "passed"] for runs in groups]
    units = _units(metric for runs in passing for run in runs for metric in run.metrics)
    readings: dict[Measure, list[list[list[Printed]]]] = defaultdict(lambda: [[] for _ in groups])
    better: dict[Measure, Better | None] = {}
    assumed = set()
    for group, runs in enumerate(passing):
        for run in runs:
            own = defaultdict(list)
            for metric in run.metrics:
                if metric.weight and math.isfinite(metric.value):
                    measure, scale = units[metric.name, metric.phase, metric.unit]
                    own[measure].append(Printed(metric.value * scale, metric.weight, metric.label))
                    better[measure] = metric.better or better.get(measure)
                    if measure.unit and not metric.unit:
                        assumed.add((measure, group))
            own[_RUN_TIME] = [Printed(run.duration_s, 1, None)]
            for measure, each in own.items():
                readings[measure][group].append(each)
    found: list[dict[Measure, Series]] = [{} for _ in groups]
    for measure in sorted(readings, key=lambda each: each.name == DURATION):
        parts = places(readings[measure]) if by_place else {None: readings[measure]}
        for place, by_group in parts.items():
            key, sense = measure._replace(place=place), better.get(measure, "lower")
            for group, each_run in enumerate(by_group):
                if len(each_run) == 1 and len(each_run[0]) == 1:  # as in most nights of a long history
                    value, weight, _ = each_run[0][0]
                    found[group][key] = Series(sense, [value], weight, False, (measure, group) in assumed)
                elif each_run:
                    counts = {sum(reading.weight for reading in each) for each in each_run}
                    found[group][key] = Series(
                        sense,
                        [typical(each) for each in each_run],
                        counts.pop() if len(counts) == 1 else None,
                        by_place and is_series(each_run),
                        (measure, group) in assumed,
                    )
    return found


def judged(found: Mapping[Measure, Series]) -> list[Measure]:
    """The wall clock includes start-up and compiling, so it is judged only for want of anything better."""
    own = [measure for measure in found if measure.name != DURATION]
    return own if any(found[measure].better for measure in own) else list(found)


def _units(metrics: Iterable[Metric]) -> dict[tuple[str, str | None, str | None], tuple[Measure, float]]:
    """For each way that a metric was stored, its measure and what to multiply by. The first unit wins."""
    seen: dict[tuple[str, str | None], dict[str | None, None]] = defaultdict(dict)
    for metric in metrics:
        seen[metric.name, metric.phase][metric.unit] = None
    table = {}
    for (name, phase), spellings in seen.items():
        given = [unit for unit in spellings if unit]
        for unit in spellings:
            into = next((other for other in given if not unit or factor(unit, other)), None)
            table[name, phase, unit] = Measure(name, phase, into), factor(unit, into) or 1.0
    return table
