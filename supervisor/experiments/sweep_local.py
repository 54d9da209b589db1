"""Runs a sweep's trials on this machine: one at a time, or one on each device."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from ..model.base import Value
from ..search.sweep import Finished, Slot
from . import sweep_trial
from .signals import forwarding
from .sweep_layout import Layout
from .sweep_trial import Task


class Interrupted(KeyboardInterrupt):
    """A signal ended the sweep."""

    def __init__(self, exit_status: int) -> None:
        self.exit_status = exit_status


def _attempt(root: Path, task: Task, stop: threading.Event | None = None) -> Finished:
    run = sweep_trial.run(root, task, stop)
    if run.outcome == "interrupted":
        raise Interrupted(run.exit_status)
    entry = sweep_trial.entry(task, run)
    sweep_trial.save(root, entry)
    return entry


def run_here(
    root: Path, layout: Layout, slots: Sequence[Slot], jobs: int, starting: Callable[[Slot], None]
) -> Generator[Finished, None, None]:
    if jobs > 1:
        yield from _side_by_side(root, layout, slots, jobs, starting)
        return
    # No thread: without one, a keeper is a mere fork.
    for slot in slots:
        starting(slot)
        device = layout.devices[slot.repeat % len(layout.devices)] if layout.devices else None
        yield _attempt(root, layout.task(slot, device))


def _side_by_side(
    root: Path, layout: Layout, slots: Sequence[Slot], jobs: int, starting: Callable[[Slot], None]
) -> Generator[Finished, None, None]:
    # A lane runs one trial at a time. It is a device or, where there is none, just a number.
    pinned = layout.device if layout.device in layout.axes else None
    free = deque[Value](layout.axes[pinned] if pinned else layout.devices or range(jobs))
    queue = deque(slots)
    running: dict[Future[Finished], tuple[Slot, Value]] = {}
    stop = threading.Event()

    def next_slot() -> Slot | None:
        warming = not queue[0].measured or any(not slot.measured for slot, _ in running.values())
        ready = (slot for slot in queue if not (warming and slot.measured))
        return next((slot for slot in ready if not pinned or layout.cells[slot.cell][pinned] in free), None)

    with forwarding() as received, ThreadPoolExecutor(jobs) as pool:
        try:
            while (queue or running) and not received:
                while queue and free and len(running) < jobs and (slot := next_slot()):
                    lane = layout.cells[slot.cell][pinned] if pinned else free[0]
                    free.remove(lane)
                    queue.remove(slot)
                    starting(slot)
                    task = layout.task(slot, lane if layout.devices else None)
                    running[pool.submit(_attempt, root, task, stop)] = slot, lane
                # A signal that came as a trial was starting did not reach it, so it cannot be waited for.
                for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                    free.append(running.pop(future)[1])
                    yield future.result()
        finally:
            stop.set()
    if received:
        raise Interrupted(128 + received[0])
