"""What becomes of processes that outlive a program which ended by itself."""

import os
import time
from collections.abc import Callable

from ..linux.tree import Tree
from ..model.evidence import Snapshot
from ..model.limits import Limits
from ..probes.threads import snapshot
from .teardown import await_empty

_WINDOW_S = 0.5
_WORKING_CORES, _WORKING_BYTES = 0.05, 64 << 10  # in a window; a monitor or a logger stays below these


def let_finish(tree: Tree, limits: Limits, ran_s: float, tend: Callable[[], bool]) -> None:
    """Wait while any of them works, or is in a short sleep. The run's limits bound the wait."""
    around = snapshot.Surroundings(0, "", (os.getpid(),), lambda: 0)

    def look() -> Snapshot:
        return snapshot.take(tree.scan(), around, time.monotonic(), wary=True)[0]

    before = look()
    worked_at = before.at_s
    deadline = before.at_s + min(limits.hang_after_s, (limits.timeout_s or float("inf")) - ran_s)
    while before.at_s < deadline and await_empty(tree, _WINDOW_S, tend) and not tend():
        after = look()
        if _worked(before, after):
            worked_at = after.at_s
        elif not any(
            _wakes_within(s, worked_at + limits.stall_after_s - after.at_s) for s in (before, after)
        ):
            return
        before = after


def _worked(before: Snapshot, after: Snapshot) -> bool:
    def used(taken: Snapshot) -> tuple[float, int, set[int]]:
        return (
            sum(process.cpu_s + process.reaped_s for process in taken.processes),
            sum(process.io.read_bytes + process.io.written_bytes for process in taken.processes),
            {t.tid for process in taken.processes for t in process.threads if t.state in "RD"},
        )

    (cpu_0, bytes_0, running_0), (cpu_1, bytes_1, running_1) = used(before), used(after)
    # One that is runnable at both looks may have been given no CPU in between.
    return (
        cpu_1 - cpu_0 > _WORKING_CORES * (after.at_s - before.at_s)
        or bytes_1 - bytes_0 > _WORKING_BYTES
        or bool(running_0 & running_1)
    )


def _wakes_within(taken: Snapshot, limit_s: float) -> bool:
    waits = (process.threads[0].wait for process in taken.processes)
    return any(wait and wait.timed and wait.timeout_s and wait.timeout_s <= limit_s for wait in waits)
