"""What a sweep and a suite do around their trials, which unlike a search's are known beforehand."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Generic

from msgspec.structs import replace

from ...model.errors import RecordError, StallscopeError
from ...model.plan import Plan
from ...record import store
from ...record.store import R
from ...text.units import counted
from .engine import Engine, Wedged
from .examples import with_examples
from .executors.local import Local
from .executors.slurm.cluster import Cluster
from .executors.slurm.options import Slurm
from .resume import Resumable
from .stdin import Input, our_stdin
from .task import Done, Task


class BatchWatcher:
    """Hears how it is going."""

    def notice(self, text: str) -> None: ...

    def started(self, task: Task) -> None: ...

    def ended(self, done: Done, count: int, planned: int) -> None: ...

    def progress(self, count: int, planned: int, running: Sequence[str] | None = None) -> None: ...


class Batch(ABC, Generic[R]):
    header: R  # the result before any trial
    slurm: Slurm | None = None
    stall_after_s: float | None = None  # the trials' own, if they are to read our stdin
    jobs: int | None = None
    devices: Sequence[str] = ()
    folder: Path | None = None  # once it has begun
    stopped = ""  # why, if it was for an error

    @abstractmethod
    def identity(self, seen: Callable[[Plan], object]) -> Mapping[str, object]: ...

    @abstractmethod
    def work(self, engine: Engine) -> None: ...

    @abstractmethod
    def take(self, done: Done) -> None: ...

    @abstractmethod
    def so_far(self) -> R: ...

    def on_device(self, task: Task, device: str) -> Task:
        return task

    def name_of(self, task: Task) -> str:
        """What is running in this trial just now."""
        return task.note.setting or task.folder

    def run(self, out: Path | None, watcher: BatchWatcher | None = None) -> R:
        self.watcher = watcher = watcher or BatchWatcher()
        stdin = our_stdin(self.stall_after_s, watcher.notice) if self.stall_after_s else Input()
        self.header = replace(self.header, reproduce=self.header.reproduce + stdin.redirection)
        with Resumable.open(out, self.header.name, self.identity, stdin) as place:
            self.folder = place.folder
            with contextlib.suppress(RecordError):
                self.header = replace(self.header, started_at=store.load(place.folder).started_at)
            jobs = self.jobs or len(self.devices) or 1
            here = Local(place, watcher.notice, jobs, self.devices, self.on_device, self.name_of)
            executor = Cluster(place, self.slurm, self.jobs, watcher.notice) if self.slurm else here
            try:
                self.work(Engine(place, executor, watcher.started, self.so_far))
            except StallscopeError as error:
                self.stopped = f"The {self.header.kind} has stopped: {error.message.removesuffix('.')}."
                if isinstance(error, Wedged):
                    raise Wedged(f"the {self.header.kind} has stopped: {error.message}", error.hint) from None
                raise
            finally:
                self.result = place.conclude(with_examples(self.so_far(), place.folder))
        return self.result

    def complete(self, engine: Engine, tasks: Sequence[Task]) -> None:
        """Take the saved trials, and run the rest. Those are warmed up again: caches may have gone cold."""
        left = {task.folder: task for task in tasks if not task.warmup}
        planned = len(left)

        def take_saved(among: Sequence[Task]) -> None:
            for done in filter(None, map(engine.recall, among)):
                self.take(done)
                left.pop(done.task.folder, None)

        take_saved([each for task in tasks for each in (*task.warmups, task)])
        if count := planned - len(left):
            self.watcher.notice(f"resuming: {counted(count, 'trial')} already done, {len(left):,} to go")
        self.watcher.progress(count, planned)
        cold = {task.note.key for task in left.values()}
        try:
            for done in engine.run([*(t for t in tasks if t.warmup and t.note.key in cold), *left.values()]):
                if done.note.purpose != "control":
                    self.take(done)
                    count += left.pop(done.task.folder, None) is not None
                self.watcher.ended(done, count, planned)
        finally:
            take_saved([*left.values()])  # Jobs may have ended without our hearing of it.
