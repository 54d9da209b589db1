"""Sorts words of memory by how their values moved over a series of reads."""

import math
import struct
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

_RACING_SHARE = 0.7
_SETTLED_READS = 4
_OFTEN = 5


class Movement(NamedTuple):
    racing: bool
    creeping: bool
    arithmetic: bool
    busy: bool
    slow_arithmetic: bool = False  # with more CPU time between the reads, it might be arithmetic


def movement(values: Sequence[int], span_s: float) -> Movement:
    runs = [len(list(run)) for _, run in groupby(values)]
    steps = list(dict.fromkeys(values))
    distinct = len(steps)
    racing = distinct >= _RACING_SHARE * len(values)
    # A word that flickers at random can end a series on a new value, but not stay on it.
    settled = sum(runs) - max(runs) >= _SETTLED_READS and (
        len(runs) > 3 or sorted(runs)[-2] >= _SETTLED_READS
    )
    return Movement(
        racing=racing,
        creeping=distinct == len(runs) and settled,
        arithmetic=racing and _is_arithmetic(values, span_s),
        busy=len(runs) >= _OFTEN,
        slow_arithmetic=not racing and distinct == len(runs) and _is_arithmetic(steps, span_s),
    )


def _is_arithmetic(values: Sequence[int], span_s: float) -> bool:
    """Scrambled bits; or ordinary doubles that neither count in whole numbers nor keep time, in any unit."""
    if len({value >> 56 for value in values}) >= max(len(values) / 2, 2):
        return True
    numbers = struct.unpack(f"{len(values)}d", struct.pack(f"{len(values)}Q", *values))
    if not all(1e-30 < abs(number) < 1e30 for number in numbers) or all(n.is_integer() for n in numbers):
        return False
    rate = abs(numbers[-1] - numbers[0]) / span_s
    in_order = list(numbers) in (sorted(numbers), sorted(numbers, reverse=True))
    keeps_time = rate > 0 and any(abs(math.log10(rate) - power) < 0.1 for power in (0, 3, 6, 9))
    # The fraction of a second, left on the stack by a clock function, wraps round.
    fraction = (
        all(0 < number < 1 for number in numbers) and abs((numbers[-1] - numbers[0]) % 1 / span_s - 1) < 0.25
    )
    return not ((in_order and keeps_time) or fraction)
