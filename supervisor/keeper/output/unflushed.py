"""Finds progress in output that the program has printed and not yet flushed."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from ...diagnosis.progress import ProgressMeter
from ...linux.tree import Tree
from ...model.errors import RecipeError
from ...model.plan import Plan
from ...model.verdict import Gap
from ...probes.failure import as_gap

_SHORTEST_GAP_S, _LONGEST_GAP_S = 0.05, 1.0
_LONGEST_IDLE_GAP_S = 5.0  # while no process holds anything back


class UnflushedProgress:
    """It reads while the run is quiet, before a stall too, so that a steady printer never has one.

    It has a thread of its own, since a read of a process's memory may block.
    """

    def __init__(
        self,
        plan: Plan,
        tree: Tree,
        quiet_s: Callable[[], float],
        on_progress: Callable[[], None],
        on_gap: Callable[[Gap], None],
    ) -> None:
        self._plan, self._tree = plan, tree
        self._quiet_s, self._on_progress, self._on_gap = quiet_s, on_progress, on_gap
        limits = [s for phase in plan.phases for s in (phase.stall_after_s, phase.hang_after_s)]
        limits += [plan.limits.stall_after_s, plan.limits.hang_after_s]
        shortest_s = min(filter(None, limits))
        self._gap_s = min(max(shortest_s / 4, _SHORTEST_GAP_S), _LONGEST_GAP_S)
        self._idle_gap_s = min(max(shortest_s / 3, self._gap_s), _LONGEST_IDLE_GAP_S)
        self._over = False
        threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        self._over = True

    def _run(self) -> None:
        time.sleep(self._gap_s)
        while self._quiet_s() < self._gap_s / 2:  # A run that is short, or never quiet, pays for no import.
            time.sleep(self._idle_gap_s)
        with as_gap("output that is not yet flushed", self._on_gap):
            self._follow()

    def _follow(self) -> None:
        from ...probes.activity.stdout_buffer import Held, StdoutBuffers

        buffers, plan = StdoutBuffers(), self._plan
        before: dict[int, Held] = {}
        meters: dict[int, ProgressMeter] = defaultdict(lambda: ProgressMeter(plan.progress, plan.ignore))
        while not self._over:
            if self._quiet_s() >= (self._gap_s if before else self._idle_gap_s) / 2:
                members = self._tree.scan()
                now, progress = buffers.read(members), False
                for pid, held in now.items():
                    with suppress(RecipeError):  # The listener reports a pattern that is too slow.
                        progress |= meters[pid].feed(held.since(before.get(pid)).decode(errors="replace"))
                for pid in meters.keys() - {member.pid for member in members}:
                    del meters[pid]
                # A process that could not be read this time has not printed its buffer anew.
                before = {pid: held for pid, held in (before | now).items() if pid in meters}
                if progress:
                    self._on_progress()
            time.sleep(self._gap_s if before else self._idle_gap_s)
