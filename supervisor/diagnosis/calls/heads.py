"""Finds the command at the head of each queue, and holds a launch against its like."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

from ...model.calls import COMMANDS, Call, CommandQueue, Ring

HeadState = Literal["running", "gated", "waiting", "unstarted", "unknown"]
_UNFINISHED = ("queued", "submitted", "running")
_SUSPICION: tuple[HeadState, ...] = ("running", "gated", "unknown", "unstarted", "waiting")
# Fewer than this are a warm-up or a calibration, after which the real launch is meant to be longer.
_FEWEST_LIKE = 8
# Beyond what a shared device or a lower clock explains.
_TIMES_TYPICAL, _TIMES_LONGEST, _YOUNGEST_S = 100, 10, 1.0


class Head(NamedTuple):
    """The front of a queue that has commands not known to be complete."""

    ring: Ring
    queue: CommandQueue
    pending: tuple[Call, ...]  # those still in the record, in order
    candidates: tuple[Call, ...]  # the head is one of these, unless older ones have left the record
    exact: bool
    state: HeadState
    blocker: Call | None  # the unfinished gate or command that it waits for
    since_s: float  # it has been at the head since then at the latest

    @property
    def command(self) -> Call:
        return self.candidates[0]

    @property
    def age_s(self) -> float:
        return max(self.ring.at_s - self.since_s, 0)

    @property
    def launches(self) -> int:
        return self.queue.launches - self.queue.launches_done


class Like(NamedTuple):
    """The earlier launches of one kernel, from one build, at one size."""

    launches: int
    typical_s: float
    longest_s: float
    exact: bool  # if not, the times are upper bounds


def heads(ring: Ring) -> list[Head]:
    """The likeliest culprit first."""
    found = filter(None, (_head(ring, queue) for queue in ring.queues if queue.done < queue.submitted))
    return sorted(found, key=lambda head: (_SUSPICION.index(head.state), head.since_s))


def awaited_head(ring: Ring, call: Call) -> Head | None:
    """What a call that has not returned is held up by, through any chain of events between queues."""
    by_queue = {head.queue.number: head for head in heads(ring)}
    if call.every_queue:
        return next(iter(by_queue.values()), None)
    head = by_queue.pop(call.queue, None)
    if head and head.command.order > call.order:
        return None  # another thread's later work
    while head and head.blocker and head.blocker.queue in by_queue:
        head = by_queue.pop(head.blocker.queue)
    return head


def blocker_of(ring: Ring, call: Call) -> Call | None:
    awaited = (other for other in ring.calls if other.serial in call.awaits and not is_over(ring, other))
    return min(awaited, key=lambda other: other.kind != "gate", default=None)


def is_over(ring: Ring, call: Call) -> bool:
    if call.error or call.state in ("complete", "failed"):
        return True
    done = next((queue.done for queue in ring.queues if queue.number == call.queue), math.inf)
    return call.kind != "gate" and call.order <= done


def _head(ring: Ring, queue: CommandQueue) -> Head | None:
    commands = (call for call in ring.calls if call.queue == queue.number and call.kind in COMMANDS)
    pending = sorted((call for call in commands if not is_over(ring, call)), key=lambda call: call.order)
    if not pending:
        return None
    known = [call for call in pending if (ring.fresh and call.state in _UNFINISHED) or _is_gated(ring, call)]
    if queue.ordered:
        candidates = [call for call in pending if not known or call.order <= known[0].order]
        last = known[0].order if known else queue.submitted
        exact = last == queue.done + 1
    else:
        free = [call for call in known if not blocker_of(ring, call)]
        running = [call for call in free if call.state == "running"]
        candidates = (running or free or known)[:1] or pending
        exact = len(candidates) == 1
    first, blocker = candidates[0], blocker_of(ring, candidates[0]) if exact else None
    state: HeadState = "unknown"
    if blocker:
        state = "gated" if blocker.kind == "gate" else "waiting"
    elif exact and first in known:
        # NVIDIA's OpenCL calls a running kernel submitted.
        state = "unstarted" if first.state == "queued" else "running"
    freed = [call.end_s or ring.at_s for call in ring.calls if call.serial in first.awaits and not blocker]
    since_s = max(first.start_s, (queue.done_s or 0) if queue.ordered else 0, *freed)
    return Head(ring, queue, tuple(pending), tuple(candidates), exact, state, blocker, since_s)


def _is_gated(ring: Ring, call: Call) -> bool:
    blocker = blocker_of(ring, call) if call.awaits else None
    return bool(blocker and blocker.kind == "gate")


def like(ring: Ring, launch: Call) -> Like | None:
    earlier = [
        call
        for call in ring.calls
        if _shape(call) == _shape(launch)
        and call.number < launch.number
        and not call.error
        and is_over(ring, call)
    ]
    if launch.kind != "launch" or not earlier:
        return None
    ends = completion_times(ring.calls, ring.queues)
    # Launches that were seen to end together share the time since the first of them began.
    together = Counter(ends.get(call.serial) for call in earlier)
    began = {ends.get(call.serial): call.start_s for call in reversed(earlier)}
    lengths = {
        call: call.device_s if call.device_s is not None else max(end_s - began[end_s], 0) / together[end_s]
        for call in earlier
        if (end_s := ends.get(call.serial)) is not None
    }
    if not lengths:
        return None
    # A kernel's first launch may have compiled it.
    longest_s = max((length for call, length in lengths.items() if call.number > 1), default=math.inf)
    crowded = _crowded(ring.calls, ends)
    exact = all(call.device_s is not None or call.serial not in crowded for call in lengths)
    return Like(len(lengths), median(lengths.values()), longest_s, exact)


def _crowded(calls: Sequence[Call], ends: Mapping[int, float]) -> set[int]:
    """The serials of launches that shared their queue with another, whose time the host's clock includes."""
    launches = sorted((call for call in calls if call.kind == "launch"), key=lambda c: (c.queue, c.order))
    return {
        call.serial
        for one, after in pairwise(launches)
        if one.queue == after.queue and after.start_s < ends.get(one.serial, math.inf)
        for call in (one, after)
    }


def completion_times(calls: Sequence[Call], queues: Sequence[CommandQueue] = ()) -> dict[int, float]:
    """For one process: by when each command is known to have been complete, by its serial."""
    unordered = {queue.number for queue in queues if not queue.ordered}
    seen = {queue.number: [(queue.done, queue.done_s)] for queue in queues if queue.done_s is not None}
    everything: Call | None = None
    ends = {}
    for call in reversed(calls):
        if call.error:
            continue
        marks = seen.setdefault(call.queue, [])
        if call.every_queue:
            everything = call
        elif call.end_s is not None and not (call.kind in COMMANDS and call.queue in unordered):
            marks.append((call.order, call.end_s))
        if call.kind in COMMANDS:
            # The latest few are enough: an earlier entry was seen later.
            times = [at_s for order, at_s in marks[:1] + marks[-4:] if order >= call.order]
            times += [end_s for end_s in (call.end_s, everything and everything.end_s) if end_s]
            if times:
                ends[call.serial] = min(times)
    return ends


def is_overdue(head: Head, awaited: bool) -> bool:
    """Far beyond its like. Unless somebody waits for them, launches of unknown state may be long over."""
    if head.state != "running" and not (head.state == "unknown" and awaited):
        return False
    if len({_shape(call) for call in head.candidates if call.kind != "barrier"}) != 1:
        return False
    usual = like(head.ring, next(call for call in head.candidates if call.kind != "barrier"))
    if not usual or usual.launches < _FEWEST_LIKE:
        return False
    allowed_s = max(_TIMES_TYPICAL * usual.typical_s, _TIMES_LONGEST * usual.longest_s)
    return head.age_s > max(allowed_s * (1 if head.exact else head.launches), _YOUNGEST_S)


def _shape(call: Call) -> tuple[object, ...]:
    return call.kind, call.kernel, call.build, call.global_size, call.local_size
