"""Turns trials into one list of values for each metric."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from ..model.run import DURATION, Better, RunResult
from ..model.sweeps import SweepTrial


class Measure(NamedTuple):
    name: str
    phase: str | None
    unit: str | None


@dataclass(frozen=True)
class Series:
    better: Better | None
    values: list[float]  # one for each run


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
        host=run.environment.host,
    )


def series(trials: Iterable[SweepTrial]) -> dict[Measure, Series]:
    """What the passing trials measured, and how long they took.

    Readings within a run share that run's luck, so they count once, as their median.
    """
    found: dict[Measure, Series] = {}
    for trial in trials:
        if trial.outcome != "passed":
            continue
        readings = defaultdict(list)
        for metric in trial.metrics:
            if math.isfinite(metric.value):
                measure = Measure(metric.name, metric.phase, metric.unit)
                found.setdefault(measure, Series(metric.better, []))
                readings[measure].append(metric.value)
        readings[Measure(DURATION, None, "s")] = [trial.duration_s]
        for measure, values in readings.items():
            found.setdefault(measure, Series("lower", [])).values.append(median(values))
    return found


def judged(found: Mapping[Measure, Series]) -> list[Measure]:
    """The wall clock includes start-up and compiling, so it is judged only for want of anything better."""
    own = [measure for measure in found if measure.name != DURATION]
    return own if any(found[measure].better for measure in own) else list(found)
