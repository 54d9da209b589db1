"""Runs trials on this machine: one at a time, or one on each device."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from ...signals import Interrupted, forwarding
from ..resume import Resumable
from ..task import Done, Task, perform
from .notices import StallNotices


@dataclass
class Local:
    place: Resumable
    tell: Callable[[str], None] = lambda _: None
    jobs: int = 1
    devices: Sequence[str] = ()  # A task that names none gets whichever is free, through `on_device`.
    on_device: Callable[[Task, str], Task] = lambda task, _: task
    name_of: Callable[[Task], str] = lambda task: task.note.setting or task.folder
    remote: bool = False

    def run(self, tasks: Sequence[Task], starting: Callable[[Task], Task]) -> Generator[Done, None, None]:
        queue, devices, stop = deque(tasks), deque(self.devices), threading.Event()
        running: dict[Future[Done], Task] = {}

        def take() -> Task | None:
            busy = {task.note.device for task in running.values()} - {None}
            free = next((device for device in devices if device not in busy), None)
            warming = queue[0].warmup or any(task.warmup for task in running.values())
            ready = (task for task in queue if task.note.device not in busy and (task.warmup or not warming))
            if (devices and free is None) or not (task := next(ready, None)):
                return None
            queue.remove(task)
            devices.rotate(-1)
            task = self.on_device(task, free) if free is not None and task.note.device is None else task
            return starting(task)

        if self.jobs == 1:  # No thread: without one, a keeper is a mere fork.
            while queue and (task := take()):
                yield self._perform(task, None)
            return
        with forwarding() as received, ThreadPoolExecutor(self.jobs) as pool:
            try:
                while (queue or running) and not received:
                    while queue and len(running) < self.jobs and (task := take()):
                        running[pool.submit(self._perform, task, stop)] = task
                    # A signal that came as a trial was starting did not reach it, so it cannot be waited for.
                    for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                        del running[future]
                        yield future.result()
            finally:
                stop.set()
        if received:
            raise Interrupted(128 + received[0])

    def _perform(self, task: Task, stop: threading.Event | None) -> Done:
        observer = StallNotices(task.plan, lambda: self.name_of(task), self.tell)
        with self.place.stdin.opened() as stdin:
            done = perform(self.place.folder, task, stdin, stop, observer)
        if done.run.outcome == "interrupted":
            raise Interrupted(done.run.exit_status)
        return done
