"""Runs the trials of every search, sweep and suite, and saves those that can be believed."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from ...keeper import warden  # noqa: F401  Loaded once here, and not in each trial's fork.
from ...model.base import Result
from ...model.errors import StallscopeError
from ...recipe.checks import verdicts
from ...record.store import folder_name
from ...text.units import counted
from ..publish import publish
from ..shell import own_command
from .executors import Executor
from .giving_up import GivingUp
from .resume import Resumable
from .task import NOTE, Done, Task, load, save
from .trust import Trust, sound


class Wedged(StallscopeError):
    """No further trial on this machine could be believed."""


class Engine:
    def __init__(
        self,
        place: Resumable,
        executor: Executor,
        starting: Callable[[Task], None],
        so_far: Callable[[], Result],
    ) -> None:
        self.place, self.remote = place, executor.remote
        self.count = 0  # the number of the last trial
        self._executor, self._on_start, self._so_far = executor, starting, so_far
        self._trust: dict[tuple[str, str | None], Trust] = {}
        self._giving_up = GivingUp()
        self._report_due_s = 0.0

    def recall(self, task: Task) -> Done | None:
        """The saved trial of this task, unless it has to be run again."""
        saved = load(self.place.folder / task.folder)
        if not saved or not (done := Done(task, *saved)).judged or not (done.note.believed or sound(done)):
            return None
        if done.note.device and not task.note.device:
            done = done._replace(task=self._executor.on_device(task, done.note.device))
        self.count = max(self.count, done.note.number)
        self._giving_up.learn(done)
        (trust := self._trust_in(done)).believe(done)
        trust.killed = trust.killed or "the last start"  # which may have ended with a kill
        return done

    def run(self, tasks: Sequence[Task], wanted: Callable[[Done], None] = lambda _: None) -> Iterator[Done]:
        """Yields trials and controls once they are saved. `wanted` may raise, to stop without saving one."""
        if not self._report_due_s:
            publish(self.place.still_ours(), self._so_far())
        with contextlib.closing(self._executor.run(tasks, self._starting)) as ended:
            for done in ended:
                wanted(done)
                done, trust = self._examined(done), self._trust_in(done)
                if done.judged and (control := trust.control(done)):
                    yield from self._check(trust, control, tasks)
                if done.judged:
                    trust.believe(done)
                yield from self._kept(done)

    def _starting(self, task: Task) -> Task:
        self._on_start(task)
        self.place.still_ours()
        self.place.expect(task.plan)
        return self._giving_up.limited(task)

    def _trust_in(self, done: Done) -> Trust:
        where = done.note.host if self.remote else "", done.note.device
        return self._trust.setdefault(where, Trust())

    def _examined(self, done: Done) -> Done:
        plan, run = done.task.plan, done.run
        if done.judged:
            self.place.watch(run, plan)
        self._giving_up.learn(done)
        self.count += 1
        command, checks = own_command(plan, run.command or plan.argv), verdicts(plan, run.metrics)
        return done._replace(
            note=replace(done.note, number=self.count, command=command, checks=checks, believed=True)
        )

    def _kept(self, done: Done) -> Iterator[Done]:
        if (self.place.still_ours() / done.task.folder).is_dir():  # A job may never have started.
            save(self.place.folder, done)
        yield done
        if (began := time.monotonic()) > self._report_due_s:  # Reports must not crowd the trials.
            publish(self.place.still_ours(), self._so_far())
            self._report_due_s = began + 50 * (time.monotonic() - began)
        for left in (finding.text for finding in done.run.findings if finding.kind == "survivors"):
            message = f"a process of trial {done.note.number} could not be killed. {left}"
            raise self._wedged(message, "end it as root, or reset the device")

    def _check(self, trust: Trust, control: Task, tasks: Sequence[Task]) -> Iterator[Done]:
        tries: list[Done] = []
        while not tries or (tries[-1].judged and not sound(tries[-1])):
            if tries and len(tries) >= trust.tries(tries[-1]):
                self._discard_unchecked(tasks)
                raise self._wedged(
                    f"{control.note.host or 'the machine'} is wedged, or a stale lock is left: "
                    f"{control.note.setting or 'it'} passed before {trust.killed} was ended, and has failed "
                    f"{counted(len(tries), 'time')} since. {tries[-1].run.summary}",
                    "remove the lock, reset the device or reboot",
                )
            folder = f"controls/{self.count + 1:03}-{folder_name(control.note.setting, 60)}".rstrip("-")
            (done,) = self._executor.run([replace(control, folder=folder)], self._starting)
            tries.append(self._examined(done))
            yield from self._kept(tries[-1])
        for done in tries:
            trust.believe(done)

    def _discard_unchecked(self, tasks: Sequence[Task]) -> None:
        """After a reboot the control would pass, and the faults that jobs met before it would be believed."""
        for folder in (self.place.folder / task.folder for task in tasks):
            if (saved := load(folder)) and not saved[0].believed and saved[1].outcome != "passed":
                (folder / NOTE).unlink()

    def _wedged(self, message: str, remedy: str) -> Wedged:
        return Wedged(message, f"{remedy}; the same command with --out {self.place.folder} then resumes")
