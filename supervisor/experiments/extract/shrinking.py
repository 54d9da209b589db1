"""Makes a capture smaller, one part after another. It runs nothing itself."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from ...model.captures import Capture, CapturedLaunch
from ...runner.trials.request import Attempt
from ...text.units import counted
from ..reduce.shrink import Oracle, shrink

T = TypeVar("T")
# Runs a capture under a title, and judges it. The number is the seconds that it took, if it finished.
Try = Callable[[Capture, str], tuple[Attempt, float | None]]


class Shrinker:
    """`best` has always shown the fault, so the budget may end at any moment."""

    def __init__(self, capture: Capture, run: Try, slow_s: float) -> None:
        self.best, self._run, self._slow_s = capture, run, slow_s
        self.steps = (self.earlier_launches, self.work_size, self.options, self.data)

    def _fewest(
        self,
        items: Sequence[T],
        make: Callable[[tuple[T, ...]], Capture],
        title: Callable[[tuple[T, ...]], str],
    ) -> None:
        oracle: Oracle[T] = Oracle(lambda kept, _: self._run(make(kept), title(kept))[0])

        def shows(kept: tuple[T, ...]) -> bool:
            return len(kept) == len(items) or oracle.shows(kept)

        try:
            shrink(items, shows)
        finally:
            if (kept := oracle.smallest_shown()) is not None:
                self.best = make(kept)

    def earlier_launches(self) -> None:
        whole = self.best
        self._fewest(
            range(len(whole.launches) - 1),
            lambda kept: with_launches(whole, [whole.launches[i] for i in (*kept, -1)]),
            lambda kept: f"after {counted(len(kept), 'launch', 'launches')}",
        )

    def options(self) -> None:
        whole = self.best
        options = whole.options
        self._fewest(
            range(len(options)),
            lambda kept: _with_options(whole, kept),
            lambda kept: " ".join(options[i] for i in kept) or "no options",
        )

    def data(self) -> None:
        whole = self.best
        filled = [
            (i, name) for i, one in enumerate(whole.launches) for name, file in one.inputs.items() if file
        ]

        def make(kept: tuple[tuple[int, str], ...]) -> Capture:
            launches = (
                replace(
                    one,
                    inputs={name: file if (i, name) in kept else None for name, file in one.inputs.items()},
                )
                for i, one in enumerate(whole.launches)
            )
            return replace(whole, launches=tuple(launches))

        self._fewest(
            filled, make, lambda kept: f"data in {', '.join(name for _, name in kept) or 'no buffer'}"
        )

    def work_size(self) -> None:
        before = self.best
        for axis in reversed(range(len(before.launches[-1].global_size) if before.launches else 0)):
            if not self._narrow(axis):
                self.best = before
                return

    def _narrow(self, axis: int) -> bool:
        """Finds the fewest leading work-groups, and tries the last of them alone.

        False if the time grows with the size: the search would then find only where it meets our limit.
        """
        whole = self.best
        launch = whole.launches[-1]
        unit = launch.local_size[axis] if launch.local_size else 1
        low, high = 0, math.ceil(launch.global_size[axis] / unit)
        # A driver that chooses the group's size compiles anew for each, so there a rough answer will do.
        slack = 0 if launch.local_size else 0.5
        while high - low > max(1, slack * high):
            middle = (low + high) // 2 if low else 1
            shown, seconds = self._groups(whole, axis, 0, middle * unit)
            if seconds is not None and seconds > self._slow_s:
                return False
            low, high = (low, middle) if shown else (middle, high)
        if high > 1 and high - low == 1 and high * unit <= launch.global_size[axis]:
            self._groups(whole, axis, low * unit, unit)
        return True

    def _groups(self, whole: Capture, axis: int, skipped: int, size: int) -> tuple[bool, float | None]:
        launch = whole.launches[-1]
        sizes, offset = list(launch.global_size), list(launch.offset or [0] * len(launch.global_size))
        sizes[axis], offset[axis] = size, offset[axis] + skipped
        smaller = replace(launch, global_size=tuple(sizes), offset=tuple(offset) if any(offset) else ())
        capture = with_launches(whole, [*whole.launches[:-1], smaller])
        attempt, seconds = self._run(capture, work(smaller))
        if shown := attempt.judgement == "reproduced":
            self.best = capture
        return shown, seconds


def work(launch: CapturedLaunch) -> str:
    parts = {"global": launch.global_size, "local": launch.local_size, "offset": launch.offset}
    return ", ".join(f"{name} {'×'.join(map(str, sizes))}" for name, sizes in parts.items() if sizes)


def with_launches(capture: Capture, launches: Sequence[CapturedLaunch]) -> Capture:
    """Without the programs and memory that only the others used."""
    used = sorted({launch.program for launch in launches})
    names = {one.memory for launch in launches for one in launch.arguments}
    names |= {name for launch in launches for name in launch.inputs}
    for memory in reversed(capture.memories):
        names |= {memory.parent} if memory.name in names else set()
    return replace(
        capture,
        programs=tuple(capture.programs[index] for index in used),
        memories=tuple(memory for memory in capture.memories if memory.name in names),
        launches=tuple(replace(launch, program=used.index(launch.program)) for launch in launches),
    )


def _with_options(capture: Capture, kept: Sequence[int], added: tuple[str, ...] = ()) -> Capture:
    programs, places = list(capture.programs), iter(range(len(capture.options)))
    units = tuple(
        replace(unit, options=(*(option for option in unit.options if next(places) in kept), *added))
        for unit in programs[capture.program].units
    )
    programs[capture.program] = replace(programs[capture.program], units=units)
    return replace(capture, programs=tuple(programs))


def unoptimised(capture: Capture) -> Capture:
    return _with_options(capture, range(len(capture.options)), ("-cl-opt-disable",))
