"""Notices resident memory that keeps growing."""

from collections.abc import Sequence
from itertools import pairwise

from ..model.run import Point
from ..model.units import format_bytes, format_duration
from ..model.verdict import Finding

_LEAST_GROWTH = 32 << 20


def memory_growth(points: Sequence[Point]) -> Finding | None:
    """Resident memory that rose in each third of the run's second half. Virtual size says nothing."""
    points = [point for point in points if point.rss_bytes]
    late = [point for point in points if point.at_s >= points[-1].at_s / 2]
    if len(late) < 3 or late[-1].at_s - late[0].at_s < 1:
        return None
    marks = [late[index].rss_bytes for index in sorted({round(i * (len(late) - 1) / 3) for i in range(4)})]
    growth = marks[-1] - marks[0]
    if growth < max(_LEAST_GROWTH, marks[0] / 10) or any(b - a < growth / 10 for a, b in pairwise(marks)):
        return None
    span = format_duration(late[-1].at_s - late[0].at_s)
    sizes = f"from {format_bytes(marks[0])} to {format_bytes(marks[-1])}"
    return Finding("memory-growth", f"Resident memory kept growing: {sizes} in the last {span}.")
