"""All that was read at one look and the one before, and what can be looked up in it. It judges nothing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from ..model.evidence import Look, Process
from ..model.stacks import Frame, Stack
from ..vendors.runtimes import Role, inside
from ..vendors.threads import SERVICES, Duty, duty_of
from .interval import Interval, ThreadChange
from .members import Member, members
from .places import ThreadPlace, place_of
from .rhythm import Rhythms


class Situation(Struct, dict=True):
    look: Look
    earlier: Look
    interval: Interval
    rhythms: Rhythms
    stacks: Mapping[int, Sequence[Stack]]  # of each thread, the native one last
    polled: Mapping[int, Sequence[str]]  # the files and addresses that a thread was traced looking for
    age_s: float  # since the first look
    patience_s: float  # for a deadline that is not known to matter

    @cached_property
    def _places(self) -> dict[int, ThreadPlace]:
        return {}

    @property
    def changes(self) -> Mapping[int, ThreadChange]:
        return self.interval.changes

    @cached_property
    def processes(self) -> dict[int, Process]:
        return {process.pid: process for process in self.look.snapshot.processes}

    @cached_property
    def children(self) -> Mapping[int, list[Process]]:
        children = defaultdict(list)
        for process in self.processes.values():
            children[process.ppid].append(process)
        return children

    @cached_property
    def members(self) -> dict[int, Member]:
        """The ranks and workers, by pid."""

        def frames(process: Process) -> list[Frame]:
            stacks = (stack for thread in process.threads for stack in self.stacks.get(thread.tid, ()))
            return [frame for stack in stacks if stack.language != "native" for frame in stack.frames]

        return members(self.look.snapshot.processes, frames) if len(self.processes) > 1 else {}

    def lead(self, process: Process) -> ThreadChange:
        return self.changes[process.threads[0].tid]

    def frames(self, tid: int) -> Sequence[Frame]:
        """The native ones."""
        return next((stack.frames for stack in self.stacks.get(tid, ()) if stack.language == "native"), ())

    def inside(self, tid: int, *roles: Role) -> bool:
        """Whether the thread is in a runtime with one of these roles."""
        return any(inside(self.frames(tid), role) for role in roles)

    def place(self, tid: int) -> ThreadPlace:
        if tid not in self._places:
            self._places[tid] = place_of(self.stacks.get(tid, ()))
        return self._places[tid]

    def duty(self, tid: int) -> Duty | None:
        change = self.changes[tid]
        if self.held_up_by(tid):
            return "monitor"
        # A main thread bears the program's name, which may be anything.
        duty = duty_of(change.thread.name * (tid != change.process.pid), *self.place(tid).calls)
        # A thread that runs, or is waiting for a CPU, may be doing the program's work.
        return None if duty in SERVICES and not change.wait else duty

    def held_up_by(self, tid: int) -> tuple[int, str] | None:
        """The thread that has the lock that this one waits for, and that lock, as their runtime says."""
        stacks = (stack for stack in self.stacks.get(tid, ()) if stack.waits_for in self.changes)
        # The runtime is not asked at every look, and a thread that has since worked has left that wait.
        asleep = not self.changes[tid].busy
        return next(((s.waits_for, s.waits_on or "a lock") for s in stacks if s.waits_for and asleep), None)

    def serves(self, tid: int) -> bool:
        return bool(self.changes[tid].wait) and self.duty(tid) in SERVICES

    def ticks_over(self, tid: int) -> bool:
        """The little that this thread does is no progress."""
        change = self.changes[tid]
        return bool(change.wait or change.wakes) and self.duty(tid) in (*SERVICES, "rendezvous")

    def who(self, tid: int) -> str:
        process = self.changes[tid].process
        member = self.members.get(process.pid)
        if tid != process.pid:
            return f"thread {tid} of {member or process.name}"
        if member or len(process.threads) == 1:
            return f"{member or process.name} (pid {process.pid})"
        return f"the main thread of {process.name}"

    def subject(self, tid: int) -> str:
        """To start a sentence."""
        return sentence(self.who(tid))

    def where(self, tid: int) -> str:
        """A phrase with a space in front, or nothing if there is no stack."""
        return f" in {text}" if (text := self.place(tid).text) else ""


def sentence(text: str) -> str:
    """A program's name keeps its case."""
    common = text.startswith(("the main", "thread ", "rank ", "ranks ", "pool worker"))
    return text[0].upper() + text[1:] if common else text
