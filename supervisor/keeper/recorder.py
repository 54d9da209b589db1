"""Brings the recorder into the program, and reads its rings. A run without such calls loads little."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..model.calls import Calls, CallsMode, Ring
from ..model.events import Event, Noted
from ..model.verdict import Gap
from ..probes.failure import as_gap
from ..probes.rings import variables
from ..probes.rings.file import PROCESSES, RingFile

if TYPE_CHECKING:
    from .clock import RunClock
    from .job import Job

_ANSWER_S = 0.25  # a driver that is not wedged answers in well under a millisecond
_IN_A_RESULT, _IN_A_TRIAL, _IN_A_LOOK = 2000, 200, 48  # calls
_MOST_POINTS = 600
_DAMAGED = Gap(
    f"some of {variables.WHAT}", "the program wrote over their record", "look for a stray write in it"
)
_CROWDED = Gap(
    f"some of {variables.WHAT}",
    f"over {PROCESSES} processes made them at once, or memory for the record ran out",
)


class Recorder:
    def __init__(self, job: Job, clock: RunClock, write: Callable[[Event], None]) -> None:
        stated = job.options.calls
        mode: CallsMode = "off" if job.attach else job.plan.calls if stated == "auto" else stated
        self._stored = _IN_A_RESULT if job.options.report else _IN_A_TRIAL
        self._mode, self._clock, self._write = mode, clock, write
        self._file: RingFile | None = None
        self._past: Calls | None = None  # of the processes that have gone
        self._activity: list[tuple[float, int]] = []
        self._noted: set[Gap] = set()
        if mode == "off":
            return
        if gap := variables.obstacle(preload=mode == "on"):
            self._note(gap)
            return
        try:
            self._file = RingFile()
        except OSError as error:
            self._note(Gap(variables.WHAT, f"no memory could be shared with it: {error.strerror}"))

    @property
    def mode(self) -> CallsMode:
        return self._mode if self._file else "off"

    def variables(self, around: Mapping[str, str]) -> dict[str, str]:
        return variables.variables(self._file.address, self.mode == "on", around) if self._file else {}

    def sample(self, now_s: float) -> None:
        """Count the launches, and make room for more processes."""
        if not self._file or not (places := self._file.taken()):
            return
        from ..probes.rings.layout import HEADER, launches_in

        launches = 0
        with as_gap(variables.WHAT, self._note):
            for place in places:
                if self._file.alive(place):
                    launches += launches_in(self._file.read(place, HEADER.size))
                else:
                    self._fold(self._ring(place, self._stored, fresh=False))
                    self._file.free(place)
        self._count(now_s, launches + (self._past.launches if self._past else 0))

    def look(self) -> tuple[Ring, ...]:
        """The living processes, up to date. Safe on another thread."""
        return tuple(ring for ring in self._rings(_IN_A_LOOK) if ring.alive)

    def finish(self, at_s: float) -> None:
        """Call it before the tree is ended, while drivers can still be asked."""
        with as_gap(variables.WHAT, self._note):
            for ring in self._rings(self._stored):
                self._fold(ring)
            if self._file and self._file.turned_away:
                self._note(_CROWDED)
            if calls := self._past:
                from ..diagnosis.calls.summary import last_of_each

                self._count(at_s, calls.launches)
                recent = last_of_each(calls.recent, self._stored)
                self._write(Noted(calls=replace(calls, recent=recent, activity=tuple(self._activity))))

    def _rings(self, last: int) -> list[Ring]:
        if not self._file or not (places := self._file.taken()):
            return []
        fresh = self._file.ask(filter(self._file.can_answer, places), _ANSWER_S)
        return list(filter(None, (self._ring(place, last, place in fresh) for place in places)))

    def _ring(self, place: int, last: int, fresh: bool) -> Ring | None:
        from ..probes.rings.layout import RECORDS_END, Moment, decode

        assert self._file
        alive, data, again = (
            self._file.alive(place),
            self._file.read(place),
            self._file.read(place, RECORDS_END),
        )
        ring = decode(data, again, Moment(self._clock.now(), time.monotonic_ns()), last, _demangled)
        # Zeros are a ring that was freed under us.
        if ring.damaged if ring else alive or data.strip(b"\0"):
            self._note(_DAMAGED)
        return ring and replace(ring, alive=alive, fresh=fresh)

    def _fold(self, ring: Ring | None) -> None:
        from ..diagnosis.calls.summary import merged, of_ring

        if ring:
            self._past = merged(self._past or Calls(), of_ring(ring), _IN_A_RESULT)

    def _count(self, at_s: float, launches: int) -> None:
        points = self._activity
        if len(points) > 1 and points[-2][1] == points[-1][1] == launches:
            points.pop()
        points.append((round(at_s, 3), launches))
        if len(points) > _MOST_POINTS:
            # The older half loses every other point, so the end, where trouble is, keeps its detail.
            points[: _MOST_POINTS // 2] = points[: _MOST_POINTS // 2 : 2]

    def _note(self, gap: Gap) -> None:
        if gap not in self._noted:
            self._noted.add(gap)
            self._write(Noted(gaps=(gap,)))


@lru_cache(maxsize=4096)
def _demangled(name: str) -> str:
    if not name.startswith("_Z"):
        return name
    from ..probes.stacks.libdw import demangled

    # SYCL names a kernel after a type.
    return demangled(name.encode()).removeprefix("typeinfo name for ")
