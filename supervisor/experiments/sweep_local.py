"""Runs a sweep's trials on this machine: one at a time, or one on each device."""

import dataclasses
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from ..model.base import Value, as_text, label
from ..model.errors import StallscopeError
from ..model.sweeps import SweepTrial
from ..runner.signals import Interrupted, forwarding
from ..runner.trials.resume import Resumable
from . import sweep_trial
from .sweep.control import Control, Trust
from .sweep.layout import Layout, stored_cell
from .sweep.strategy import Finished, Slot
from .sweep_trial import Task


class _Bench:
    """Runs trials, and saves those that can be believed."""

    def __init__(self, place: Resumable, layout: Layout, earlier: Iterable[Finished]) -> None:
        self._place, self._root, self._layout = place, place.folder, layout
        self._lock = threading.Lock()
        self._trust = defaultdict[str, Trust](Trust)
        for entry in sorted(earlier, key=lambda entry: entry.slot):
            self._believe(entry.trial)

    def attempt(self, slot: Slot, device: Value | None, stop: threading.Event | None = None) -> Finished:
        entry = self._run(self._layout.task(slot, device), stop)
        with self._lock:
            control = self._trust_in(entry.trial).control(entry.trial)
        if control:
            self._check(control, entry.trial, device, stop)
        self._believe(entry.trial)
        sweep_trial.save(self._root, entry)
        return entry

    def _trust_in(self, trial: SweepTrial) -> Trust:
        return self._trust[as_text(trial.params.get(self._layout.device or "", ""))]

    def _believe(self, *trials: SweepTrial) -> None:
        with self._lock:
            for trial in trials:
                self._trust_in(trial).believe(trial)

    def _run(self, task: Task, stop: threading.Event | None) -> Finished:
        self._place.expect(task.plan)
        with self._place.stdin.opened() as stdin:
            run = sweep_trial.run(self._root, sweep_trial.reading(task, stdin), stop)
        if run.outcome == "interrupted":
            raise Interrupted(run.exit_status)
        self._place.watch(run, task.plan)
        return sweep_trial.entry(task, run)

    def _check(
        self, control: Control, doubted: SweepTrial, device: Value | None, stop: threading.Event | None
    ) -> None:
        task = self._layout.task(Slot(False, 0, control.cell), device)
        tries = []
        for number in range(1, control.tries + 1):
            folder = f"controls/{doubted.folder.replace('/', '-')}-{number}"
            tries.append(self._run(dataclasses.replace(task, folder=folder), stop).trial)
            if tries[-1].outcome == "passed":
                return self._believe(*tries)
        setting = label(stored_cell(self._layout.cells[control.cell]))
        raise StallscopeError(
            f"the sweep has stopped, since the machine is wedged or a stale lock is left: {setting} passed "
            f"before {control.killed} was killed, and has failed {len(tries)} times since. "
            f"{tries[-1].summary}",
            hint=f"remove the lock, reset the device or reboot; the same command with --out {self._root} "
            "then resumes",
        )


def run_here(
    place: Resumable,
    layout: Layout,
    slots: Sequence[Slot],
    earlier: Iterable[Finished],
    jobs: int,
    starting: Callable[[Slot], None],
) -> Generator[Finished, None, None]:
    bench = _Bench(place, layout, earlier)
    if jobs > 1:
        yield from _side_by_side(bench, layout, slots, jobs, starting)
        return
    # No thread: without one, a keeper is a mere fork.
    for slot in slots:
        starting(slot)
        device = layout.devices[slot.repeat % len(layout.devices)] if layout.devices else None
        yield bench.attempt(slot, device)


def _side_by_side(
    bench: _Bench, layout: Layout, slots: Sequence[Slot], jobs: int, starting: Callable[[Slot], None]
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
                    device = lane if layout.devices else None
                    running[pool.submit(bench.attempt, slot, device, stop)] = slot, lane
                # A signal that came as a trial was starting did not reach it, so it cannot be waited for.
                for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                    free.append(running.pop(future)[1])
                    yield future.result()
        finally:
            stop.set()
    if received:
        raise Interrupted(128 + received[0])
