"""Catches a program that prints the event time of some of its launches as the time of them all.

Reading only some times is no fault. The finding needs that very number in the output, as well.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...model.calls import Call
from ...model.verdict import Finding
from ...text.calls import brief_time, short_name

_NUMBER = re.compile(
    r"(?<![\w.])(\d+(?:\.(\d+))?)(?:[eE]([+-]?\d{1,2}))?\s*(ns|us|µs|μs|ms|s|sec|seconds)?(?![\w.]*\d)"
)
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "sec": 1.0, "seconds": 1.0}
_MOST_COVERED = 0.5  # above this, what it leaves out is small change, such as clearing a buffer
_COLDEST = 3  # times as long as a warm launch
_MOST_GROUPS, _MOST_NUMBERS, _MOST_TEXT = 200, 2000, 100_000


class _Printed(NamedTuple):
    seconds: float
    rounding_s: float
    line: str


class _Group(NamedTuple):
    """The launches of one queue between two waits."""

    timed: list[Call]
    untimed: list[Call]

    @property
    def read_s(self) -> float:
        return sum(call.device_s or 0 for call in self.timed)

    @property
    def whole_s(self) -> float:
        return self.read_s + sum(call.device_s or 0 for call in self.untimed)


def partly_timed(calls: Sequence[Call], output: str) -> list[Finding]:
    """At most one finding for each set of kernels."""
    by_kernels = defaultdict(list)
    for group in _groups(calls):
        if 0 < group.read_s < _MOST_COVERED * group.whole_s:
            by_kernels[tuple(tuple(call.kernel for call in part) for part in group)].append(group)
    printed = list(_numbers(output[-_MOST_TEXT:]))[-_MOST_NUMBERS:] if by_kernels else []
    return list(filter(None, (_finding(groups, printed) for groups in by_kernels.values())))[:3]


def _groups(calls: Sequence[Call]) -> Iterator[_Group]:
    since_wait: dict[tuple[int, int], list[Call]] = defaultdict(list)
    for call in calls:
        if call.kind == "launch" and not call.error:
            since_wait[call.pid, call.queue].append(call)
        elif call.kind == "wait" or call.blocking:
            launches = since_wait.pop((call.pid, call.queue), [])
            since_wait[call.pid, call.queue] = [launch for launch in launches if launch.order > call.order]
            awaited = [launch for launch in launches if launch.order <= call.order]
            timed = [launch for launch in awaited if launch.time_read]
            untimed = _without_warm_ups([launch for launch in awaited if not launch.time_read], timed)
            if timed and untimed:
                yield _Group(timed, untimed)


def _without_warm_ups(untimed: list[Call], timed: list[Call]) -> list[Call]:
    """Launches like a timed one warm up for it, unless several are all far longer, and so do other work."""
    for launch in {(launch.kernel, launch.global_size): launch for launch in timed}.values():
        alike = {
            call for call in untimed if (call.kernel, call.global_size) == (launch.kernel, launch.global_size)
        }
        if len(alike) < 2 or min(call.device_s or 0 for call in alike) < _COLDEST * (launch.device_s or 0):
            untimed = [call for call in untimed if call not in alike]
    return untimed


def _numbers(output: str) -> Iterator[_Printed]:
    for line in output.splitlines():
        for found in _NUMBER.finditer(line[:1000]):
            digits, decimals, exponent, unit = found.groups()
            # Fewer figures would match by chance.
            if not (2 if unit else 4) <= len(digits.replace(".", "").lstrip("0")) <= 20:
                continue
            for scale in (_UNITS[unit],) if unit else (1e-9, 1e-6, 1e-3, 1.0):
                scale *= 10.0 ** int(exponent or 0)
                yield _Printed(float(digits) * scale, 10.0 ** -len(decimals or "") * scale, line.strip())


def _finding(groups: list[_Group], printed: Sequence[_Printed]) -> Finding | None:
    claims = [(group, group.read_s, group.whole_s) for group in groups[-_MOST_GROUPS:]]
    # A loop prints a sum or a mean, perhaps without its first turn.
    for kept in (groups, groups[1:]) if len(groups) > 1 else ():
        read_s, whole_s = sum(group.read_s for group in kept), sum(group.whole_s for group in kept)
        claims += [(kept[-1], read_s, whole_s), (kept[-1], read_s / len(kept), whole_s / len(kept))]
    names = {short_name(call.kernel or "") for call in groups[0].timed}
    others = list(dict.fromkeys(short_name(call.kernel or "") for call in groups[0].untimed))
    for number in printed:
        # A line that names the kernel claims no more than that kernel.
        if any(re.search(rf"(?i)\b{re.escape(name)}\b", number.line) for name in names - set(others)):
            continue
        for group, read_s, whole_s in claims:
            if abs(number.seconds - read_s) <= number.rounding_s * 0.999 + read_s * 1e-7:
                return Finding(
                    "suspect-timing",
                    f'"{number.line[:120]}" is suspect: it timed {len(group.timed)} of '
                    f"{len(group.timed) + len(group.untimed)} kernels: {brief_time(read_s)} of "
                    f"{brief_time(whole_s)}. It waited for {' and '.join(others[:2])} too, and never read "
                    f"{'that time' if len(group.untimed) == 1 else 'their times'}.",
                )
    return None
