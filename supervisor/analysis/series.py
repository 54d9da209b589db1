"""Turns trials into one list of values for each metric."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from ..model.sweeps import DURATION, Better, SweepTrial


class Measure(NamedTuple):
    name: str
    phase: str | None
    unit: str | None


@dataclass(frozen=True)
class Series:
    better: Better | None
    values: list[float]  # one for each run


def _better_by_unit(unit: str | None) -> Better | None:
    if re.fullmatch(r"[mnuµμ]?s(ec(onds)?)?", unit or ""):
        return "lower"
    return "higher" if re.search(r"/[mnuµμ]?s(ec)?$|ops$|bps$", unit or "", re.IGNORECASE) else None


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
                found.setdefault(measure, Series(metric.better or _better_by_unit(metric.unit), []))
                readings[measure].append(metric.value)
        readings[Measure(DURATION, None, "s")] = [trial.duration_s]
        for measure, values in readings.items():
            found.setdefault(measure, Series("lower", [])).values.append(median(values))
    return found


def judged(found: Mapping[Measure, Series]) -> list[Measure]:
    """The wall clock includes start-up and compiling, so it is judged only for want of anything better."""
    own = [measure for measure in found if measure.name != DURATION]
    return own if any(found[measure].better for measure in own) else list(found)
