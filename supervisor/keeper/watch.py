"""Feeds the watchdog with what happens, and carries out what it decides. The policy is all in there."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..diagnosis import watchdog as dog
from ..diagnosis.ending import Stop
from ..linux.ptrace import Tracer
from ..linux.tree import Tree
from ..model.events import Announced, Event, Paused, PhaseSeen, Sampled
from ..model.run import Phase, Stall
from ..model.verdict import Cause
from .clock import HEARTBEAT_S, RunClock
from .gauges import Gauges
from .job import Job
from .machine_watch import MachineWatch
from .mailbox import Mailbox
from .output.back_pressure import BackPressure
from .output.relay import Relay
from .recorder import Recorder

if TYPE_CHECKING:
    from .stalls import Stalls

_FIRST_SAMPLE_S = 0.05
_USUAL_SAMPLE_S, _LONGEST_SAMPLE_S = 5.0, 10.0
_HELD_UP_S = 0.2  # a write that has taken this long waits for our reader


class Watch:
    def __init__(self, job: Job, mailbox: Mailbox, write: Callable[[Event], None], tree: Tree) -> None:
        """Make it before the program starts, and call `begin` after."""
        self._job = job
        self._mailbox = mailbox
        self._write = write
        self._tree = tree
        self._gauges = Gauges()
        self._sample_at = 0.0
        self._phase: Phase | None = None
        self._back_pressure = BackPressure(write)
        self.stalled = False
        self.dog = dog.Watchdog(job.plan.limits, job.plan.phases, attended=job.group is not None)
        self.machine = MachineWatch(job, mailbox, write, tree)
        self.clock = RunClock(lambda pause: write(Paused(pause)))
        self.recorder = Recorder(job, self.clock, write)
        self.stop: Stop | None = None
        self.on_sample: Callable[[float], None] = lambda at_s: None
        # With one CPU, as under `taskset` or Slurm's default, any later import takes the program's time.
        if len(os.sched_getaffinity(0)) == 1:
            import_module(".stalls", __package__)

    def begin(self, root: int, stdin: str, relay: Relay | None, tracer: Tracer | None) -> None:
        self._root, self._stdin, self._relay, self._tracer = root, stdin, relay, tracer
        self._sample_at = time.monotonic() + _FIRST_SAMPLE_S

    @cached_property
    def stalls(self) -> Stalls:
        """A healthy run with several CPUs never loads the machinery for stalls."""
        from ..probes.threads.snapshot import Surroundings
        from .examiner import Examiner
        from .stalls import Stalls

        own = (os.getpid(), os.getppid(), self._job.caller)
        around = Surroundings(self._root, self._stdin, own, self._output_bytes)
        return Stalls(
            self._mailbox,
            self._write,
            Path(self._job.folder),
            lambda wary: Examiner(
                self._tree, around, self.clock, self._job.options, self._tracer, self.recorder, wary
            ),
        )

    @property
    def phase(self) -> str | None:
        return self._phase.name if self._phase else None

    def step(self) -> None:
        """Wait for the next thing to happen, and deal with it."""
        due_s = math.inf if self.clock.held else self.dog.deadline_s - self.clock.now()
        self._mailbox.wait(min(due_s, self._sample_at - time.monotonic(), HEARTBEAT_S))
        now_s = self.clock.now()
        self._mind_back_pressure(now_s)
        opening = not self.stalled and not self.clock.held and now_s >= self.dog.deadline_s
        if opening or time.monotonic() >= self._sample_at:
            self.sample(now_s)
        if self.clock.held or self.stop:
            return
        if self.stalled and self.stalls.answered():
            self._take_look()
        self._obey(self.dog.on_tick(now_s))

    def progress(self, at_s: float) -> None:
        if self.stop:
            return
        self._extend_phase(at_s)
        self._obey(self.dog.on_progress(at_s))

    def enter(self, phase: Phase, rule: str | None) -> None:
        if self.stop:
            return
        self._leave_phase(phase.start_s)
        self._phase = phase
        self.dog.on_phase(phase.start_s, phase.name, rule)
        self._write(PhaseSeen(phase))

    def sample(self, now_s: float) -> None:
        job, members = self._job, self._tree.scan()
        gpu_share = self.stalls.gpu_share if self.stalled else None
        reading = self._gauges.read(members, now_s, self._output_bytes(), gpu_share)
        self.clock.hold("debugger", reading.debugged and not job.attach)
        self.on_sample(now_s)
        # Quick at first, for short runs; slow after hours, when a timeline has no room for more.
        unwatched_s = min(max(min(now_s / 5, _USUAL_SAMPLE_S), now_s / 600), _LONGEST_SAMPLE_S)
        gap_s = max(min(now_s, 1.0), 0 if job.watched else unwatched_s, _FIRST_SAMPLE_S)
        self._sample_at = time.monotonic() + (
            0.2 if job.plan.limits.max_rss_bytes or self.clock.held else gap_s
        )
        if self.clock.held:
            return
        self._write(Sampled(reading.point, round(now_s - self.dog.progress_s, 3)))
        if job.watched or self.stalled:
            self._mailbox.poke_caller()
        self.recorder.sample(now_s)
        self.machine.read_log(now_s)
        self.machine.observe(members, now_s)
        self._obey(self.dog.on_sample(now_s, reading.active, reading.point.rss_bytes))

    def dump(self, doomed: bool, hurried: Callable[[], bool]) -> Cause | None:
        """Examine the tree for the last time, and leave the stall open."""
        self.sample(self.clock.now())
        if not self.stalled:
            self._obey([dog.OpenStall(self.dog.progress_s, None, self.dog.hang_after_s, self.dog.end_on)])
        return self.stalls.conclude(doomed, self.machine.fault_since(self.dog.progress_s), hurried)

    def finish(self, at_s: float) -> float:
        """Close what is open, if the program ended by itself. Returns the longest time without progress."""
        self._back_pressure.finish(at_s)
        self._extend_phase(at_s)
        self._leave_phase(None if self.stop else at_s)
        if self.stalled:
            self.stalls.close(None if self.stop else at_s)
        return min(max(self.dog.longest_gap_s, at_s - self.dog.progress_s), at_s)

    def _output_bytes(self) -> int:
        return self._relay.total_bytes if self._relay else 0

    def _extend_phase(self, at_s: float) -> None:
        if self._phase:
            gap_s = at_s - max(self.dog.progress_s, self._phase.start_s)
            if gap_s > self._phase.longest_gap_s:
                self._phase = replace(self._phase, longest_gap_s=round(gap_s, 6))

    def _leave_phase(self, at_s: float | None) -> None:
        if self._phase:
            self._write(PhaseSeen(replace(self._phase, end_s=at_s and max(at_s, self._phase.start_s))))

    def _mind_back_pressure(self, now_s: float) -> None:
        """While our reader holds the output up, the program is not to blame. The wall limit runs on."""
        if self._relay:
            pause_after_s = min(_HELD_UP_S, self.dog.hang_after_s / 4)
            waited_s, paused = self._back_pressure.update(self._relay.writes, now_s, pause_after_s)
            self.dog.on_held_up(now_s, waited_s)
            if paused:
                self.progress(now_s)

    def _take_look(self) -> None:
        from ..diagnosis.findings import starved_share

        now_s, found = self.clock.now(), self.stalls.take()
        if found:
            share, unasked = starved_share(found), self.stalls.has_questions
            self._obey(
                self.dog.on_look(
                    now_s, found.cause, at_once=found.at_once, unasked=unasked, starved_share=share
                )
            )
        else:
            self._obey(self.dog.on_look(now_s, None))

    def _obey(self, actions: Iterable[dog.Action]) -> None:
        for action in actions:
            match action:
                case dog.OpenStall(start_s, usual_gap_s, hang_after_s, end_on):
                    self.stalled = True
                    self.stalls.open(
                        Stall(
                            start_s=start_s,
                            phase=self.phase,
                            usual_gap_s=usual_gap_s,
                            hang_after_s=hang_after_s,
                            end_on=end_on,
                        ),
                        hang_after_s,
                    )
                    self.machine.observe(self._tree.scan(), start_s, anyway=True)
                case dog.CloseStall(end_s):
                    self.stalled = False
                    self.stalls.close(end_s)
                case dog.Examine(deciding):
                    self.machine.read_log(self.clock.now())
                    self.stalls.examine(self.machine.fault_since(self.dog.progress_s), deciding)
                case dog.Reassure() if cause := self.stalls.cause:
                    self._write(Announced(cause))
                    self._mailbox.poke_caller()
                case dog.End(reason, detail):
                    self.stop = self.stop or Stop(reason, detail)
