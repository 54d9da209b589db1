"""Finds the simplest rule that says which combinations of a sweep have a fault."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from operator import and_, or_
from typing import NamedTuple

from ...model.base import Value, as_text

# Past these sizes a rule is only the table again, in prose.
_MOST_CLAUSES = 3
_MOST_AXES = 4
_MOST_CONDITIONS = 6
_MOST_VALUES = 4
_CANDIDATES = 40

Clause = dict[str, frozenset[int]]
"""For some axes, the positions of the values allowed."""


class Observation(NamedTuple):
    params: Mapping[str, Value]
    faults: int
    runs: int


@dataclass(frozen=True)
class RuleFit:
    when: str  # "exactly when opt=1"; empty if no simple rule fits
    clauses: tuple[dict[str, tuple[Value, ...]], ...] = ()
    exact: bool = False


class _Grid:
    """A set of rows is an integer, with a bit for each row."""

    def __init__(self, axes: Mapping[str, Sequence[Value]], rows: Sequence[Observation]) -> None:
        self.axes, self.rows = axes, rows
        places = {
            axis: {as_text(value): n for n, value in enumerate(values)} for axis, values in axes.items()
        }
        self.points = [{axis: places[axis][as_text(row.params[axis])] for axis in axes} for row in rows]
        self.rows_with: dict[str, dict[int, int]] = {axis: {} for axis in axes}
        for bit, point in enumerate(self.points):
            for axis, place in point.items():
                self.rows_with[axis][place] = self.rows_with[axis].get(place, 0) | 1 << bit
        self.all = (1 << len(rows)) - 1
        self.bad = sum(1 << bit for bit, row in enumerate(rows) if row.faults)
        self.bad_points = [(bit, self.points[bit]) for bit, row in enumerate(rows) if row.faults]

    def cover(self, clause: Clause) -> int:
        allowed = (reduce(or_, (self.rows_with[axis][p] for p in places)) for axis, places in clause.items())
        return reduce(and_, allowed, self.all)

    def union(self, clauses: Iterable[Clause]) -> int:
        return reduce(or_, map(self.cover, clauses), 0)

    def count(self, clauses: Iterable[Clause]) -> tuple[int, int]:
        """The faults and the runs that a rule takes in."""
        covered = self.union(clauses)
        inside = [row for bit, row in enumerate(self.rows) if covered >> bit & 1]
        return sum(row.faults for row in inside), sum(row.runs for row in inside)

    def condition(self, axis: str, places: frozenset[int]) -> tuple[str, int]:
        """The shortest way to say it, and how many values that names."""
        inside = [self.axes[axis][place] for place in sorted(places)]
        outside = [self.axes[axis][place] for place in sorted(self.rows_with[axis].keys() - places)]
        for verb, having, lacking in (("has", inside, outside), ("lacks", outside, inside)):
            if items := _common_items(having, lacking):
                return f"{axis} {verb} {items[0]}", 1
        if len(inside) == 1:
            return f"{axis}={as_text(inside[0]) or '(none)'}", 1
        numbers = [[v for v in values if isinstance(v, int | float)] for values in (inside, outside)]
        if numbers == [inside, outside] and outside:
            if min(numbers[0]) > max(numbers[1]):
                return f"{axis}≥{min(numbers[0])}", 1
            if max(numbers[0]) < min(numbers[1]):
                return f"{axis}≤{max(numbers[0])}", 1
        sign, named = (" not in ", outside) if len(inside) > max(2, len(outside)) else (" in ", inside)
        words = [as_text(value) or "(none)" for value in named]
        if len(words) == 1:
            return f"{axis}≠{words[0]}", 1
        return f"{axis}{sign}{{{', '.join(words)}}}", len(words)

    def size(self, clauses: Iterable[Clause]) -> int:
        return sum(self.condition(*condition)[1] for clause in clauses for condition in clause.items())


def _common_items(having: Sequence[Value], lacking: Sequence[Value]) -> list[str]:
    """The items that every list of the first kind holds, and none of the second."""
    lists = [[set(map(as_text, v)) for v in values if isinstance(v, list)] for values in (having, lacking)]
    return sorted(set.intersection(*lists[0]).difference(*lists[1])) if lists[0] else []


def _pure_clauses(grid: _Grid) -> Iterator[Clause]:
    """Clauses that take in only faulty rows, each as wide as it can be. Fewer axes come first."""
    varying = [axis for axis in grid.axes if len(grid.rows_with[axis]) > 1]
    for size in range(min(len(varying), _MOST_AXES) + 1):
        for axes in combinations(varying, size):
            done = 0
            for bit, point in grid.bad_points:
                seed = {axis: frozenset([point[axis]]) for axis in axes}
                if done >> bit & 1 or grid.cover(seed) & ~grid.bad:
                    continue
                # Widening along one axis can block another, so each gets to go first.
                for first in range(max(1, size)):
                    clause = _widen(grid, seed, axes[first:] + axes[:first])
                    done |= grid.cover(clause)
                    yield clause


def _widen(grid: _Grid, seed: Clause, axes: Sequence[str]) -> Clause:
    clause = dict(seed)
    for axis in axes:
        rest = grid.cover({other: places for other, places in clause.items() if other != axis})
        added = {place: rows & rest for place, rows in grid.rows_with[axis].items()}
        clause[axis] = frozenset(place for place, rows in added.items() if rows and not rows & ~grid.bad)
    return clause


def _exact_cover(grid: _Grid) -> Sequence[Clause] | None:
    """The shortest set of clauses that takes in every faulty row and no other."""
    best: dict[int, tuple[int, Clause]] = {}
    for clause in _pure_clauses(grid):
        covered, size = grid.cover(clause), grid.size([clause])
        if size - len(clause) < _MOST_VALUES and size < best.get(covered, (math.inf,))[0]:
            best[covered] = size, clause
    widest = sorted(best, key=lambda covered: (-covered.bit_count(), best[covered][0]))[:_CANDIDATES]
    covers = (
        [best[covered][1] for covered in chosen]
        for count in range(1, _MOST_CLAUSES + 1)
        for chosen in combinations(widest, count)
        if reduce(or_, chosen) == grid.bad
    )
    short = (clauses for clauses in covers if sum(map(len, clauses)) <= _MOST_CONDITIONS)
    return min(short, key=lambda clauses: (grid.size(clauses), len(clauses)), default=None)


def _cost(grid: _Grid, clauses: Sequence[Clause]) -> float:
    """Nats to state a rule, and then which of the runs that it takes in had the fault."""
    faults, runs = grid.count(clauses)
    choices = sum(map(len, grid.rows_with.values())) or 1
    return grid.size(clauses) * math.log(choices) + math.log(math.comb(runs, faults))


def _necessary(grid: _Grid) -> Clause:
    """What all the faulty rows share, less whatever they may well share by chance."""
    clause = {axis: frozenset(point[axis] for _, point in grid.bad_points) for axis in grid.axes}
    for axis in grid.axes:
        without = {other: places for other, places in clause.items() if other != axis}
        if (
            _cost(grid, [without]) <= _cost(grid, [clause])
            or grid.size([{axis: clause[axis]}]) > _MOST_VALUES
        ):
            clause = without
    return clause


def fit(axes: Mapping[str, Sequence[Value]], rows: Sequence[Observation]) -> RuleFit:
    """A rule for the rows that have a fault; at least one must. Rows with no runs say nothing."""
    grid = _Grid(axes, [row for row in rows if row.runs])
    clauses = _exact_cover(grid)
    exact = clauses is not None and all(row.faults in (0, row.runs) for row in grid.rows)
    if not exact or clauses is None:
        # The fault comes and goes, so a row without it may only have been lucky.
        rivals = [[_necessary(grid)], *([clauses] if clauses else [])]
        clauses = min(rivals, key=lambda rule: _cost(grid, rule))
    if not any(clauses):
        return RuleFit("in every trial", ({},), exact=True) if exact else RuleFit("")
    parts = [
        " and ".join(grid.condition(*condition)[0] for condition in clause.items()) for clause in clauses
    ]
    text = ", or when ".join(parts)
    faults, runs = grid.count(clauses)
    return RuleFit(
        f"exactly when {text}" if exact else f"only when {text} (in {faults} of those {runs} trials)",
        tuple({axis: tuple(axes[axis][p] for p in sorted(at)) for axis, at in c.items()} for c in clauses),
        exact,
    )
