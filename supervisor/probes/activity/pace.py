"""Waits, between two reads of a process, until its threads have had the chance to change something."""

import random
import time
from collections.abc import Collection

from ...linux import cpus, procfs

PATIENCE_S = 1.5  # for one wait
_SLICE_S = 0.001
_LONGEST_ROUND_S = 0.02  # a turn each for two threads, at the slowest scheduler tick
_CROWD = 10  # it gets under a tenth of a core


class Pacer:
    def __init__(self, pid: int, tids: Collection[int], budget_s: float, roam: bool = False) -> None:
        """`roam`: make each read from another CPU than the last. A reader takes the CPU of one thread, and
        those that work in step with it then wait for it. From there, it is always that thread's turn."""
        self._pid, self._tids = pid, tids
        # A real-time thread keeps its CPU, and a reader that went there would only wait.
        self._roam = roam and not any(map(cpus.is_real_time, tids))
        self._cpu = cpus.current()
        self._deadline = time.monotonic() + budget_s
        self._round_s = 0.0
        self.by_turns = False  # some wait ended with less CPU time than was asked for

    def let_run(self, cpu_s: float) -> bool:
        """A wait ends with some thread's turn. Reads made just then would keep step with the scheduler, and
        find a word that threads hand to and fro always the same, so each comes a random while later."""
        began = time.monotonic()
        if not self._await_turns(cpu_s):
            return False
        self._round_s = min(max(self._round_s, time.monotonic() - began), _LONGEST_ROUND_S)
        time.sleep(random.uniform(0, self._round_s))
        if self._roam:
            cpus.leave(self._cpu)
            self._cpu = cpus.current()
        return True

    def _await_turns(self, cpu_s: float) -> bool:
        """On a crowded CPU, a thread that yields may get next to no time, so each turn counts as a slice."""
        goal_s = (procfs.cpu_s(self._pid) or 0.0) + cpu_s
        queued = before = {tid: then for tid in self._tids if (then := procfs.scheduled(tid))}
        crowded_after = time.monotonic() + _CROWD * cpu_s
        deadline = min(self._deadline, time.monotonic() + PATIENCE_S)
        while time.monotonic() < deadline:
            time.sleep(0.001)
            # One thread on a free CPU can use all that time, while another is queued.
            queued = {tid: then for tid, then in queued.items() if _still_queued(tid, then)}
            if not queued and (procfs.cpu_s(self._pid) or 0.0) >= goal_s:
                return True
            if time.monotonic() > crowded_after and _have_had_turns(before, 1 + cpu_s / _SLICE_S):
                self.by_turns = True
                return True
        return False


def _still_queued(tid: int, then: procfs.Scheduled) -> bool:
    now = procfs.scheduled(tid)
    return now is not None and now.cpu_s == then.cpu_s and procfs.state(tid) == "R"


def _have_had_turns(before: dict[int, procfs.Scheduled], turns: float) -> bool:
    return bool(before) and all(
        (now := procfs.scheduled(tid)) and now.turns - then.turns >= turns for tid, then in before.items()
    )
