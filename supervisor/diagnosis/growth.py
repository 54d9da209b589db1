"""Notices resident memory that keeps growing."""

from collections.abc import Sequence
from itertools import pairwise

from ..model.run import Point
from ..model.verdict import Finding
from ..text.units import format_bytes, format_duration

_LEAST_GROWTH = 32 << 20


def memory_growth(points: Sequence[Point]) -> Finding | None:
    """Resident memory that rose in each third of the run's second half. Virtual size says nothing."""
    points = [point for point in points if point.rss_bytes]
    if len(points) < 5 or (end_s := points[-1].at_s) < 2:
        return None
    marks = [_rss_at(points, end_s * sixths / 6) for sixths in range(3, 7)]
    growth = marks[-1] - marks[0]
    if growth < max(_LEAST_GROWTH, marks[0] / 10) or any(b - a < growth / 10 for a, b in pairwise(marks)):
        return None
    span = format_duration(end_s / 2)
    sizes = f"from {format_bytes(marks[0])} to {format_bytes(marks[-1])}"
    return Finding("memory-growth", f"Resident memory kept growing: {sizes} in the last {span}.")


def _rss_at(points: Sequence[Point], at_s: float) -> float:
    """Samples come at uneven times, so this interpolates."""
    for before, after in pairwise(points):
        if before.at_s <= at_s < after.at_s:
            share = (at_s - before.at_s) / (after.at_s - before.at_s)
            return before.rss_bytes + share * (after.rss_bytes - before.rss_bytes)
    return points[0 if at_s < points[0].at_s else -1].rss_bytes
