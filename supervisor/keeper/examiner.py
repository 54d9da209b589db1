"""Climbs the ladder for one look at a stall: procfs first, and stops only where that cannot tell."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..diagnosis.diagnoser import Assessment, Diagnoser
from ..linux.ptrace import Tracer, remedy
from ..linux.tree import Tree
from ..model.evidence import Look, Process, Snapshot
from ..model.machine import KernelMessage
from ..model.options import Options
from ..model.verdict import STUCK, Gap
from ..probes.activity import sampler
from ..probes.activity.stdout_buffer import StdoutBuffers
from ..probes.failure import as_gap
from ..probes.gpu.probe import GpuProbe
from ..probes.stacks.reader import StackReader
from ..probes.threads import snapshot
from ..probes.threads.channels import OpenFiles
from .activity import ActivityProbe
from .clock import RunClock
from .recorder import Recorder

if TYPE_CHECKING:
    from .questions import Questions


class Examiner:
    """Its methods may block, so they run on a thread that the keeper can abandon."""

    def __init__(
        self,
        tree: Tree,
        around: snapshot.Surroundings,
        clock: RunClock,
        options: Options,
        tracer: Tracer | None,
        recorder: Recorder,
        wary: bool,
    ) -> None:
        self._tree = tree
        self._around = around
        self._clock = clock
        self._passive = options.passive
        self._tracer = tracer or Tracer()
        self._recorder = recorder
        self._wary = wary
        self._stacks = StackReader(self._tracer, options.passive)
        self._activity = ActivityProbe(self._tracer, self._stacks, self._readable)
        self._gpu = GpuProbe()
        self._buffers = StdoutBuffers()
        self.unflushed = ""  # at the last look
        self.begin(0)

    def begin(self, hang_after_s: float) -> None:
        """A new stall."""
        self._hang_after_s = hang_after_s
        self._diagnoser = Diagnoser(hang_after_s)
        self._looks = 0
        self._questions: Questions | None = None
        self._stacks.begin()

    def rest(self) -> None:
        """The stall is over."""
        self._gpu.close()
        self._gpu = GpuProbe()

    @property
    def has_questions(self) -> bool:
        """Whether a verdict must wait for a `deciding` look."""
        return bool(self._questions and self._questions.are_open)

    def look(self, fault: KernelMessage | None, deciding: bool) -> tuple[Look, Assessment | None]:
        self._looks += 1
        taken, files = snapshot.take(self._tree.scan(), self._around, self._clock.now(), self._wary)
        gaps: list[Gap] = []
        look = self._with_devices(Look(snapshot=taken, fault=fault), files, gaps)
        interval = self._diagnoser.interval(taken)
        # Dear evidence is gathered at the 2nd, 4th, 8th... look.
        thorough = self._looks > 1 and self._looks & (self._looks - 1) == 0
        device_works = not fault and any(device.state == "busy-for-us" for device in look.devices)
        if interval and not self._passive and (thorough or not device_works):
            with as_gap("samples of running threads", gaps.append):
                look = self._activity.sampled(look, interval, thorough)
        look = self._with_stacks(look, gaps, thorough=thorough, doomed=False)
        earlier = self._diagnoser.latest
        if earlier and self._questions:
            look = self._questions.with_alarms(self._questions.with_polled(look, earlier.cause), deciding)
        found = self._diagnoser.assess(look)
        if found and earlier and found.cause.kind in STUCK and earlier.cause.kind not in STUCK:
            self._looks = 1  # No verdict may rest on stacks from before it came to a halt.
        if found and found.cause.kind in STUCK and not (self._passive or self._questions):
            from .questions import Questions

            self._questions = Questions(self._tracer, self._readable, self._hang_after_s)
        return look, found

    def dump(self, doomed: bool) -> tuple[Look, Assessment | None]:
        """Every stack, after the verdict. `doomed`: the tree will be ended, so no stop can harm it."""
        taken, files = snapshot.take(self._tree.scan(), self._around, self._clock.now(), self._wary)
        gaps: list[Gap] = []
        look = self._with_devices(Look(snapshot=taken, final=True), files, gaps)
        look = self._with_stacks(look, gaps, thorough=True, doomed=doomed)
        return look, self._diagnoser.assess(look)

    def _with_devices(self, look: Look, files: OpenFiles, gaps: list[Gap]) -> Look:
        with as_gap("the recorded calls", gaps.append):
            look = replace(look, rings=self._recorder.look(), calls_mode=self._recorder.mode)
        with as_gap("the state of the GPUs", gaps.append):
            return replace(look, devices=tuple(self._gpu.read(files)))
        return look

    def _readable(self, process: Process) -> bool:
        return not (self._wary and any(thread.state == "D" for thread in process.threads))

    def _with_stacks(self, look: Look, earlier_gaps: list[Gap], *, thorough: bool, doomed: bool) -> Look:
        with as_gap("output that is not yet flushed", earlier_gaps.append):
            self.unflushed = "" if self._wary else self._buffers.text(self._tree.scan())
        readable = [process for process in look.snapshot.processes if self._readable(process)]
        look = replace(look, gaps=(*earlier_gaps, *_unsampled(look, self._passive and not doomed)))
        return self._stacks.add_to(look, readable, thorough=thorough, doomed=doomed)


def _unsampled(look: Look, passive: bool) -> list[Gap]:
    if passive and _has_running(look.snapshot):
        return [Gap("stacks and samples of running threads", "--passive stops no thread", "drop --passive")]
    return [
        Gap(
            "stacks and samples of running threads",
            why,
            "" if why == sampler.IN_TRANSFER else remedy(burst.tid),
        )
        for burst in look.bursts
        if (why := burst.refused) and not burst.samples
    ]


def _has_running(taken: Snapshot) -> bool:
    return any(thread.state == "R" for process in taken.processes for thread in process.threads)
