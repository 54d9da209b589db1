"""Tells a series from a repetition, in a metric that a run prints several times.

A median speaks for repeats of one thing. It hides a change in one size of five, or in a run's last minutes.
"""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import fmean, median
from typing import NamedTuple

from .significance import columns_differ

MOST_PLACES = 1000  # a longer series is judged by its stretches alone
STRETCHES = 10
_LABELLED = 10_000
_LEAST_PER_STRETCH = 2
_COUNTER = re.compile(
    r"(?i)(?<![a-z])(?:it|iter\w*|step|epoch|run|rep\w*|round|pass|trial|sample|loop|frame|try|cycle|t|pid)"
    r"\W*\d|\d ?(?:s|secs?|%)(?!\w)"
)
_SETTING = re.compile(r"(?i)size|len|byte|\d ?(?:[kmg]i?)?b\b|thread|rank|dev|[cg]pu|dim|\b[mnk]\W+\d")


class Printed(NamedTuple):
    value: float
    weight: int
    label: str | None


Groups = Sequence[Sequence[Sequence[Printed]]]
"""For each group, each run's readings."""


def typical(readings: Sequence[Printed]) -> float:
    """Their median, each counted as often as it stands for."""
    if len(readings) == 1:
        return readings[0].value
    if all(reading.weight == 1 for reading in readings):
        return median(reading.value for reading in readings)
    ordered = sorted(readings, key=lambda reading: reading.value)
    totals = list(accumulate(reading.weight for reading in ordered))
    return ordered[bisect_left(totals, totals[-1] / 2)].value


def places(groups: Groups) -> dict[str | None, Groups]:
    """The readings by place. Under None is the whole, unless each line names a setting of its own."""
    runs = [run for group in groups for run in group]
    found: dict[str | None, Groups] = {None: groups}
    if all(len(run) == 1 for run in runs):
        return found
    # Readings past a run's limit are sampled, and have no labels.
    labelled = _relabelled([[run[:_LABELLED] for run in group] for group in groups])
    count = len(runs[0])
    if labels := _settings(labelled):
        by_label = [[_by_label(run) for run in group] for group in labelled]
        found |= {
            label: [[run[label] for run in group if label in run] for group in by_label] for label in labels
        }
        if max(map(len, runs)) <= _LABELLED:
            del found[None]
            return found
    elif count <= MOST_PLACES and all(len(run) == count and run[-1].weight == 1 for run in runs):
        names = [_ordinal(runs, at) for at in range(count)]
        if len(set(names)) < count:
            names = [f"reading {at + 1} of {count}" for at in range(count)]
        found |= _if_uneven(names, groups)
    elif min(map(len, runs)) >= STRETCHES * _LEAST_PER_STRETCH and any(map(_is_mixed, runs)):
        found["the mean of its readings"] = [[[_mean(run)] for run in group] for group in groups]
    if min(map(len, runs)) >= STRETCHES * _LEAST_PER_STRETCH:
        names = [
            f"{at * 100 // STRETCHES} to {(at + 1) * 100 // STRETCHES}% of its readings"
            for at in range(STRETCHES)
        ]
        # The first few readings are often slow, and are a larger share of a shorter run.
        first = int(len({sum(reading.weight for reading in run) for run in runs}) > 1)
        found |= _if_uneven(names[first:], [[_stretches(run)[first:] for run in group] for group in groups])
    return found


def is_series(runs: Sequence[Sequence[Printed]]) -> bool:
    """Whether these runs all go through the same few, unlike, things."""
    if not all(1 < len(run) == len(runs[0]) <= MOST_PLACES for run in runs):
        return False
    # The first of many repeats is often slow.
    rows = [[reading.value for reading in run[len(run) > 2 :]] for run in runs]
    return not _counts([reading.label or "" for reading in runs[0]]) and columns_differ(rows)


def _relabelled(groups: Groups) -> Groups:
    """With each label cut to the numbers that tell it from the rest. A count after them may be a result."""
    labels = [{reading.label or "" for reading in run} for group in groups for run in group]
    if any("" in own for own in labels):
        return groups
    for numbers in range(1, 4):
        lead = re.compile(rf"(?:\D*\d+\w*){{1,{numbers}}}(?: (?:[kKMGT]i?)?(?:B|bytes|threads|ranks)\b)?|.*")
        cut = {label: found[0] for label in set().union(*labels) if (found := lead.match(label))}
        if all(len({cut[label] for label in own}) == len(own) for own in labels):
            return [
                [[r._replace(label=cut[r.label or ""]) for r in run] for run in group] for group in groups
            ]
    return groups


def _settings(groups: Groups) -> list[str]:
    """The labels of the lines, if they name settings: steady from run to run, and no mere count."""
    listed = []
    for group in filter(None, groups):
        own = [{reading.label: None for reading in run} for run in group]
        seen = {label: None for labels in own for label in labels}
        # A run that is out of time may stop a size short.
        if None in seen or 3 * sum(all(label in labels for labels in own) for label in seen) < 2 * len(seen):
            return []
        listed.append([label for label in seen if label])
    every = list(dict.fromkeys(label for labels in listed for label in labels))
    shared = all(set(before) & set(after) for before, after in pairwise(listed))
    is_steady = shared and 1 < len(every) <= MOST_PLACES and sum(map(len, groups)) > 1
    return every if is_steady and not _counts(every) else []


def _counts(labels: Sequence[str]) -> bool:
    """Whether these are "iteration 1", "iteration 2" and so on, or a clock's readings."""
    if len(labels) < 2 or not all(labels):
        return False
    first, second = (re.findall(r"\D*\d+\w*", label) for label in labels[:2])
    moving = next((a for a, b in zip(first, second, strict=False) if a != b), labels[0])
    if _COUNTER.search(moving) or _SETTING.search(moving):
        return not _SETTING.search(moving)
    lasts = [int(re.findall(r"\d+", label)[-1]) for label in labels if re.search(r"\d", label)]
    steps = {after - before for before, after in pairwise(lasts)}
    return steps == {1} or (len(steps) == 1 and 0 not in steps and len(lasts) > 2)


def _by_label(run: Sequence[Printed]) -> dict[str | None, list[Printed]]:
    found = defaultdict(list)
    for reading in run:
        found[reading.label].append(reading)
    return found


def _ordinal(runs: Sequence[Sequence[Printed]], at: int) -> str:
    labels = {run[at].label for run in runs}
    return (labels.pop() if len(labels) == 1 else None) or f"reading {at + 1} of {len(runs[0])}"


def _stretches(run: Sequence[Printed]) -> list[Printed]:
    """The mean of each tenth; unlike its median, that shows a change in a part of it."""
    total, before = sum(reading.weight for reading in run), 0
    parts: list[list[Printed]] = [[] for _ in range(STRETCHES)]
    for reading in run:
        parts[(2 * before + reading.weight) * STRETCHES // (2 * total)].append(reading)
        before += reading.weight
    means: list[Printed] = []
    for part in parts:
        # One sampled reading may stand for more than a tenth.
        means.append(_mean(part) if part else means[-1] if means else run[0])
    return means


def _mean(readings: Sequence[Printed]) -> Printed:
    """Geometric, where it can be."""
    logs = all(reading.value > 0 for reading in readings)
    weights = [reading.weight for reading in readings]
    mean = fmean([math.log(each.value) if logs else each.value for each in readings], weights)
    return Printed(math.exp(mean) if logs else mean, sum(weights), None)


def _is_mixed(run: Sequence[Printed]) -> bool:
    """Whether a good share of its readings lie far from the rest, as when it goes round several sizes."""
    values = sorted(reading.value for reading in run)
    return values[-1 - len(values) // 10] > 2 * values[len(values) // 10] > 0


def _if_uneven(names: Sequence[str], groups: Groups) -> dict[str | None, Groups]:
    tables = [[[reading.value for reading in run] for run in group] for group in groups]
    if not any(map(columns_differ, [*tables, [row for table in tables for row in table]])):
        return {}
    return {name: [[[run[at]] for run in group] for group in groups] for at, name in enumerate(names)}
