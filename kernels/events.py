"""Judges a driver's event times against the host's clock. Pure: reduce.py takes the readings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Literal


@dataclass(frozen=True)
class Reading:
    """Kernels that ran one after another."""

    events_ns: Sequence[tuple[int, int]]  # each one's start and end, by the driver
    host_s: float  # from before the first was queued until the last had ended
    queued_s: float = 0.0  # that our threads waited for a CPU meanwhile

    @property
    def last_s(self) -> float:
        start, end = self.events_ns[-1]
        return (end - start) / 1e9

    @property
    def all_s(self) -> float:
        return sum(end - start for start, end in self.events_ns) / 1e9


def judge(
    readings: Sequence[Reading], overhead_s: float, tick_s: float
) -> tuple[Literal["yes", "no", "unknown"], str]:
    """Whether to trust them, and why. `overhead_s` is the host's time for as many launches with no work."""
    slack_s = tick_s + 1e-6
    for reading in readings:
        moments = [moment for event in reading.events_ns for moment in event]
        if any(end < start for start, end in reading.events_ns):
            return "no", "an event ends before it starts"
        if any(later < earlier - slack_s * 1e9 for earlier, later in pairwise(moments)):
            return "no", "a pass starts before the one that it depends on has ended"
        if (span_s := (moments[-1] - moments[0]) / 1e9) > 1.05 * reading.host_s + 2 * slack_s:
            return "no", f"the events span {span_s / reading.host_s:.3g} times what the host waited"
    # A busy host only ever adds to its own time, so the closest reading is the fair one.
    work_s = min(reading.host_s for reading in readings) - overhead_s
    if work_s < max(overhead_s, 10 * tick_s):
        return "unknown", "the work is too short beside the cost of launching it; raise --size"
    closest = max(reading.all_s / (reading.host_s - overhead_s) for reading in readings)
    if closest < 0.5:
        if len(readings) < 5:
            return "unknown", "the events fall short, but so might a busy host; raise --iterations"
        # No crowding explains events that cover next to nothing.
        if closest > 0.01 and any(2 * (r.all_s + r.queued_s) > r.host_s - overhead_s for r in readings):
            return "unknown", "the events fall short, but the host was waiting for a CPU"
        return "no", f"the events cover at most {closest:.1%} of the work that the host waited for"
    covered = median(reading.all_s / reading.host_s for reading in readings)
    return "yes", f"they are in order, and cover {covered:.0%} of the host's time"
