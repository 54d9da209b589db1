"""Follows each thread's waking over a stall, to tell a loop of timed waits from one long wait."""

import math
from collections.abc import Iterable, Mapping

from msgspec import Struct

from .interval import Interval, ThreadChange

_ROUNDS = 3  # a few sleeps in a row are a script, not a loop
_MANY_WAKES = 6
_BACK_OFF = 2.5


class _History(Struct):
    last_woke_s: float  # the look by which it had
    rounds: int = 0
    longest_gap_s: float = 0.0
    quiet_s: float = 0.0
    timeout_s: float | None = None  # of its wait at the last look
    restarted: bool = False


class Rhythms:
    def __init__(self) -> None:
        self._threads: dict[int, _History] = {}
        self._at_s = 0.0
        # By process, and the second in which an event loop's timer is due: the most that it had left.
        self._timers: dict[tuple[int, int], float] = {}

    def update(self, interval: Interval, timers: Mapping[int, Iterable[float]]) -> None:
        self._at_s = interval.after.at_s
        self._timers = {key: left_s for key, left_s in self._timers.items() if key[1] > self._at_s - 1}
        for pid, left in timers.items():
            for left_s in left:
                key = pid, round(self._at_s + left_s)
                self._timers[key] = max(self._timers.get(key, 0), left_s)
        self._threads = {
            tid: self._threads.get(tid) or _History(interval.before.at_s) for tid in interval.changes
        }
        for tid, change in interval.changes.items():
            history = self._threads[tid]
            before_s, history.timeout_s = history.timeout_s, change.wait.timeout_s if change.wait else None
            # A wait that keeps to its deadline asks each time for less.
            renewed = abs((before_s or math.inf) - (history.timeout_s or 0)) < change.length_s / 2
            cut_short = change.wakes * (history.timeout_s or 0) > _MANY_WAKES * (
                change.length_s + (before_s or 0)
            )
            history.restarted = renewed and cut_short and bool(change.wait and change.wait.kind == "sleep")
            if change.new:
                history.last_woke_s = interval.after.at_s
            elif change.wakes:
                timed = change.wait is not None and change.wait.timed
                # A shell wakes several times for each program that it starts.
                history.rounds += _ROUNDS if timed and change.wakes >= _MANY_WAKES else 1
                gap_s = (interval.after.at_s - history.last_woke_s) / (change.wakes if timed else 1)
                history.longest_gap_s = max(history.longest_gap_s, gap_s)
                history.last_woke_s = interval.after.at_s
            history.quiet_s = interval.after.at_s - history.last_woke_s

    def loops(self, change: ThreadChange, timeout_s: float | None) -> bool:
        """It has woken again and again, and a wait of this length is one more of the same."""
        history = self._threads[change.thread.tid]
        usual_s = _BACK_OFF * max(history.longest_gap_s, 0.1)
        return history.rounds >= _ROUNDS and max(history.quiet_s, timeout_s or 0) <= usual_s

    def timer_s(self, pid: int, left_s: float) -> float:
        """How long a timer is at least: one that has nearly run out is no shorter for that."""
        due = round(self._at_s + left_s)
        return max(left_s, *(self._timers.get((pid, due + off), 0) for off in (-1, 0, 1)))

    def is_restarted(self, change: ThreadChange) -> bool:
        """Only signals can end its sleep early. They keep doing so, and each time it starts from the top."""
        return self._threads[change.thread.tid].restarted

    def has_woken(self, change: ThreadChange) -> bool:
        return self._threads[change.thread.tid].rounds > 0

    def forget(self, tid: int) -> None:
        """The thread has worked, so its earlier waits were no loop that gets nowhere."""
        self._threads[tid] = _History(self._threads[tid].last_woke_s + self._threads[tid].quiet_s)

    def keeps_waking(self, change: ThreadChange) -> bool:
        history = self._threads[change.thread.tid]
        return history.rounds > 1 and history.quiet_s <= _BACK_OFF * history.longest_gap_s
