"""Turns a series of looks at one stall into causes. The same looks always give the same answers."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..model.evidence import Look, Snapshot
from ..model.stacks import Frame
from ..model.verdict import Cause
from . import busy
from .devices import device_at_work, in_view_of_devices
from .explain import explain
from .graph import WaitGraph
from .interval import Interval
from .proof import weighed
from .rhythm import Rhythms
from .situation import Situation
from .suspects import Suspicion, culprit
from .work import WorkMeter

_LONGEST_LULL_S = 60.0
_HORIZON = 10  # times hang_after


class Assessment(NamedTuple):
    cause: Cause
    at_once: bool  # a cycle of lock owners
    situation: Situation


class Diagnoser:
    def __init__(self, hang_after_s: float) -> None:
        self._horizon_s = _HORIZON * hang_after_s
        self._lull_s = min(hang_after_s / 2, _LONGEST_LULL_S)
        self._worked: tuple[Cause, float] | None = None
        self._last: Look | None = None
        self._native: dict[int, tuple[Frame, ...]] = {}
        self._age_s = 0.0
        self._rhythms = Rhythms()
        self._work = WorkMeter()

    def interval(self, snapshot: Snapshot) -> Interval | None:
        """Since the last look, if there was one."""
        if self._last is None:
            return None
        return Interval(self._last.snapshot, snapshot, self._last.stops)

    def assess(self, look: Look) -> Assessment | None:
        """The first look only sets the baseline."""
        interval, last = self.interval(look.snapshot), self._last
        self._last = look
        if not interval or not last or not interval.changes:
            return None
        self._rhythms.update(interval)
        self._age_s += interval.length_s
        frames: dict[str, dict[int, tuple[Frame, ...]]] = defaultdict(dict)
        # A running thread is not stopped at every look, and keeps the stack that it had.
        frames["native"] = {
            tid: self._native[tid]
            for tid, change in interval.changes.items()
            if change.thread.state == "R" and tid in self._native
        }
        self._native = frames["native"]
        for stack in look.stacks:
            frames[stack.language].update(dict.fromkeys(stack.tids, stack.frames))
        states = {burst.tid: frozenset(sample.state for sample in burst.samples) for burst in last.bursts}
        situation = Situation(
            look=look,
            interval=interval,
            rhythms=self._rhythms,
            graph=WaitGraph(interval.changes, frames["python"]),
            readings=busy.readings(interval, look, states),
            native=frames["native"],
            python=frames["python"],
            horizon_s=self._horizon_s,
            age_s=self._age_s,
        )
        working = self._work.find(situation)
        suspect, chain = culprit(situation)
        if suspect.rank == Suspicion.PROVEN:
            return Assessment(weighed(situation, explain(situation, suspect, chain)), True, situation)
        cause = device_at_work(situation) or working
        if cause:
            self._worked = cause, look.snapshot.at_s
        elif self._worked and suspect.kind in ("polling", "sleeping"):
            # Work at a low duty cycle shows in only some of the looks.
            cause = self._worked[0] if look.snapshot.at_s - self._worked[1] < self._lull_s else None
        cause = cause or weighed(situation, in_view_of_devices(situation, explain(situation, suspect, chain)))
        return Assessment(cause, False, situation)


def replay(looks: Iterable[Look], hang_after_s: float) -> list[Assessment]:
    """Diagnose a stored stall again."""
    diagnoser = Diagnoser(hang_after_s)
    return [assessment for look in looks if (assessment := diagnoser.assess(look))]
