"""Turns a series of looks at one stall into causes. The same looks always give the same answers."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ..model.base import Frozen
from ..model.evidence import Look, Snapshot
from ..model.stacks import Stack
from ..model.verdict import STUCK, WORKING, Cause
from ..vendors.threads import without_parents_frames
from .graph import WaitGraph
from .interval import Interval
from .rhythm import Rhythms
from .situation import Situation
from .verdict import cause_of
from .witnesses.calls import CallsWitness
from .witnesses.cpu import CpuWitness
from .witnesses.data import DataWitness
from .witnesses.device import DeviceWitness
from .witnesses.testimony import Witness, upheld

# Where two speak of one thing, the words are the first one's.
WITNESSES: tuple[Callable[[], Witness], ...] = (CallsWitness, DeviceWitness, CpuWitness, DataWitness)

_LONGEST_LULL_S = 60.0  # between two bursts of one piece of work
_PATIENCE, _LEAST_PATIENCE_S = 10, 600.0  # times hang_after


class Assessment(Frozen, frozen=True):
    cause: Cause
    graph: WaitGraph

    @property
    def situation(self) -> Situation:
        return self.graph.situation

    @property
    def at_once(self) -> bool:
        """The main thread waits for a cycle of lock owners, which no waiting will undo."""
        tid = self.cause.tid
        return tid is not None and tid in self.graph.awaited and self.graph.is_locked_for_good(tid)


class Diagnoser:
    def __init__(self, hang_after_s: float) -> None:
        self._patience_s = max(_PATIENCE * hang_after_s, _LEAST_PATIENCE_S)
        self._lull_s = min(hang_after_s / 2, _LONGEST_LULL_S)
        self._witnesses = [witness() for witness in WITNESSES]
        self._rhythms = Rhythms()
        self._last: Look | None = None
        self._worked: tuple[Cause, float] | None = None
        self._polled: dict[int, tuple[str, ...]] = {}
        self.latest: Assessment | None = None

    def interval(self, snapshot: Snapshot) -> Interval | None:
        """Since the last look, if there was one."""
        if self._last is None:
            return None
        return Interval(self._last.snapshot, snapshot, self._last.stops)

    def assess(self, look: Look) -> Assessment | None:
        """The first look only sets the baseline, and a final one only improves the words."""
        if look.final:
            return self._reworded(look)
        interval, earlier = self.interval(look.snapshot), self._last
        self._last = look
        if not interval or not earlier or not interval.changes:
            return None
        self._rhythms.update(interval, look.timers)
        self._polled |= {
            t.tid: tuple(sorted(t.targets, key=lambda name: -t.targets[name])) for t in look.traces
        }
        # A running thread is not stopped at every look, and keeps the stack that it had.
        running = [tid for tid, change in interval.changes.items() if change.thread.state == "R"]
        situation = Situation(
            look=look,
            earlier=earlier,
            interval=interval,
            rhythms=self._rhythms,
            stacks=self._stacks(look, running),
            polled=self._polled,
            age_s=interval.length_s + (self.latest.situation.age_s if self.latest else 0),
            patience_s=self._patience_s,
        )
        heard = upheld([one for witness in self._witnesses for one in witness.hear(situation)])
        graph = WaitGraph(situation, heard)
        cause = cause_of(graph)
        self.latest = Assessment(self._through_lulls(cause, look.snapshot.at_s), graph)
        for one in heard:
            if one.state == "advanced" and one.about == "cpu" and one.tid:
                self._rhythms.forget(one.tid)
        return self.latest

    def _through_lulls(self, cause: Cause, at_s: float) -> Cause:
        """Work at a low duty cycle shows in only some of the looks."""
        if cause.kind in WORKING:
            self._worked = cause, at_s
        elif self._worked and cause.kind in ("polling", "sleeping") and at_s - self._worked[1] < self._lull_s:
            return self._worked[0]
        return cause

    def _stacks(self, look: Look, kept: Iterable[int]) -> dict[int, list[Stack]]:
        """Each thread's stacks. Those in `kept` keep one in a language in which this look has none."""
        stacks = defaultdict(list)
        for stack in look.stacks:
            if stack.language == "python":
                stack = replace(stack, frames=without_parents_frames(stack.frames))
            for tid in stack.tids:
                stacks[tid].append(stack)
        for tid in kept:
            languages = {stack.language for stack in stacks[tid]}
            earlier = self.latest.situation.stacks.get(tid, ()) if self.latest else ()
            stacks[tid] += [stack for stack in earlier if stack.language not in languages]
        return {tid: sorted(own, key=lambda stack: stack.language == "native") for tid, own in stacks.items()}

    def _reworded(self, look: Look) -> Assessment | None:
        """Some runtimes give their stacks only to a program that is about to be ended."""
        if not self.latest or self.latest.cause.kind not in STUCK:
            return None
        cause, before = self.latest.cause, self.latest.situation
        stacks = {**before.stacks, **self._stacks(look, before.changes)}
        for tid in {one.tid for one in self.latest.graph.heard if one.tid}:
            # The samples of a spin were judged by the stacks that it had then.
            had = before.stacks.get(tid, ())
            languages = {stack.language for stack in had}
            stacks[tid] = [*(stack for stack in stacks.get(tid, ()) if stack.language not in languages), *had]
        graph = WaitGraph(replace(before, stacks=stacks), self.latest.graph.heard)
        again = cause_of(graph)
        if again.kind not in STUCK:
            return None
        held = {"confidence": cause.confidence, "doubt": cause.doubt, "has_deadline": cause.has_deadline}
        return Assessment(replace(again, deadlines=cause.deadlines, **held), graph)


def replay(looks: Iterable[Look], hang_after_s: float) -> list[Assessment]:
    """Diagnose a stored stall again."""
    diagnoser = Diagnoser(hang_after_s)
    return [assessment for look in looks if (assessment := diagnoser.assess(look))]
