"""Climbs the ladder for one look at a stall: procfs first, and stops only where that cannot tell."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from ..diagnosis import busy, spin
from ..diagnosis.diagnoser import Assessment, Diagnoser
from ..diagnosis.interval import Interval, ThreadChange
from ..linux import cpus
from ..linux.ptrace import Tracer, remedy
from ..linux.tree import Tree
from ..model.evidence import Burst, Look, MemoryWatch, Process, Snapshot, Thread, Trace
from ..model.machine import KernelMessage
from ..model.options import Options
from ..model.stacks import Stack
from ..model.verdict import Gap
from ..probes.activity import memory_watch, sampler
from ..probes.activity.stdout_buffer import StdoutBuffers
from ..probes.failure import as_gap
from ..probes.gpu.probe import GpuProbe
from ..probes.stacks.native_stacks import NativeStacks
from ..probes.stacks.python_stacks import is_python, python_stacks
from ..probes.threads import snapshot
from ..probes.threads.channels import OpenFiles
from .clock import RunClock

_AT_A_TIME = 8  # threads sampled in turn
_BURST_S, _SAMPLING_S = 1.0, 5.0
_WATCH_S, _WATCHING_S = 1.5, 6.0  # memory: at least for each process, and otherwise for all
_MOST_PROCESSES = 128
_MOST_PYTHONS = 8


class Examiner:
    """Its methods may block, so they run on a thread that the keeper can abandon."""

    def __init__(
        self,
        tree: Tree,
        around: snapshot.Surroundings,
        clock: RunClock,
        options: Options,
        tracer: Tracer | None,
        wary: bool,
    ) -> None:
        self._tree = tree
        self._around = around
        self._clock = clock
        self._passive = options.passive
        self._tracer = tracer or Tracer()
        self._wary = wary
        self._stacks = NativeStacks(self._tracer)
        self._gpu = GpuProbe()
        self._buffers = StdoutBuffers()
        self.unflushed = ""  # at the last look
        self.begin(0)

    def begin(self, hang_after_s: float) -> None:
        """A new stall."""
        self._diagnoser = Diagnoser(hang_after_s)
        self._looks = 0
        self._python: dict[int, list[Stack] | Gap] = {}

    def rest(self) -> None:
        """The stall is over."""
        self._gpu.close()
        self._gpu = GpuProbe()

    def look(self, fault: KernelMessage | None) -> tuple[Look, Assessment | None]:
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
                look = self._with_samples(look, interval, thorough)
        look = self._with_stacks(look, gaps, python=thorough, doomed=False)
        return look, self._diagnoser.assess(look)

    def dump(self, doomed: bool) -> Look:
        """Every stack, after the verdict. `doomed`: the tree will be ended, so no stop can harm it."""
        taken, files = snapshot.take(self._tree.scan(), self._around, self._clock.now(), self._wary)
        gaps: list[Gap] = []
        look = self._with_devices(Look(snapshot=taken), files, gaps)
        return self._with_stacks(look, gaps, python=True, doomed=doomed)

    def _with_devices(self, look: Look, files: OpenFiles, gaps: list[Gap]) -> Look:
        with as_gap("the state of the GPUs", gaps.append):
            return replace(look, devices=tuple(self._gpu.read(files)))
        return look

    def _readable(self, process: Process) -> bool:
        return not (self._wary and any(thread.state == "D" for thread in process.threads))

    def _with_samples(self, look: Look, interval: Interval, thorough: bool) -> Look:
        bursts: list[Burst] = []
        queue = [change for change in busy.to_sample(interval) if self._readable(change.process)]
        deadline = time.monotonic() + _SAMPLING_S
        try:
            while queue and time.monotonic() < deadline and not busy.any_works(interval, bursts):
                pid = queue[0].process.pid
                batch = [change.thread.tid for change in queue if change.process.pid == pid][:_AT_A_TIME]
                crowding = interval.length_s / queue[0].unqueued_s
                budget_s = max(_BURST_S, min(_BURST_S * crowding, deadline - time.monotonic()))
                queue = [change for change in queue if change.thread.tid not in batch]
                unwinder = self._stacks.unwinder(pid, batch[0])
                bursts += sampler.sample(self._tracer, unwinder, pid, batch, spin.SAMPLES, budget_s)
        except OSError:
            return look  # libdw is missing, as the stacks will say
        suspected = busy.suspected(interval, bursts)
        traces: list[Trace] = []
        if thorough:
            refused = {burst.tid for burst in bursts if burst.refused}
            tids = [
                c.thread.tid for c in suspected[:_AT_A_TIME] if c.kernel_s and c.thread.tid not in refused
            ]
            traced = (sampler.trace(self._tracer, tid) for tid in tids)
            traces = [trace for trace in traced if trace]
        return replace(
            look,
            bursts=tuple(bursts),
            memory=tuple(_watch_memory(suspected)),
            traces=tuple(traces),
            stops={
                b.tid: b.stops + sum(2 * sum(t.calls.values()) + 2 for t in traces if t.tid == b.tid)
                for b in bursts
            },
            paused_s=sum(burst.paused_s for burst in bursts),
        )

    def _with_stacks(self, look: Look, earlier_gaps: list[Gap], *, python: bool, doomed: bool) -> Look:
        with as_gap("output that is not yet flushed", earlier_gaps.append):
            self.unflushed = "" if self._wary else self._buffers.text(self._tree.scan())
        processes = [process for process in look.snapshot.processes if self._readable(process)]
        self._stacks.keep_only(processes)
        sampled = {burst.tid: burst for burst in look.bursts if burst.samples}
        stacks, gaps, stops, paused_s = (
            [],
            earlier_gaps + _unsampled(look, self._passive and not doomed),
            dict(look.stops),
            look.paused_s,
        )
        for process in processes[:_MOST_PROCESSES]:
            stoppable = {t.tid for t in process.threads if self._may_stop(t, doomed) and t.tid not in sampled}
            with as_gap(f"native stacks of {process.name} (pid {process.pid})", gaps.append):
                found, missing = self._stacks.read(process, stoppable)
                stacks += [stack for stack in found if stack.tids[0] not in sampled]
                gaps += missing
            stacks += [
                Stack(process.pid, (thread.tid,), sampled[thread.tid].samples[0].frames, process=process.name)
                for thread in process.threads
                if thread.tid in sampled
            ]
            stops.update((tid, stops.get(tid, 0) + 2) for tid in self._stacks.paused_s)
            paused_s += sum(self._stacks.paused_s.values())
        if left_out := len(look.snapshot.processes) - len(processes[:_MOST_PROCESSES]):
            why = (
                "reading their memory blocks" if self._wary else f"only the first {_MOST_PROCESSES} are read"
            )
            gaps.append(Gap(f"stacks of {left_out} processes", why))
        if python:
            with as_gap("Python stacks", gaps.append):
                pythons = [process for process in processes if is_python(process)][:_MOST_PYTHONS]
                self._python = {process.pid: python_stacks(process) for process in pythons}
        for process in processes:
            found_or_gap = self._python.get(process.pid, [])
            if isinstance(found_or_gap, Gap):
                gaps.append(found_or_gap)
            else:
                stacks += found_or_gap
        return replace(
            look, stacks=tuple(stacks), gaps=tuple(dict.fromkeys(gaps)), stops=stops, paused_s=paused_s
        )

    def _may_stop(self, thread: Thread, doomed: bool) -> bool:
        if thread.state in "Dt" or (self._passive and not doomed):
            return False
        # The kernel restarts these unseen. Most others would fail with EINTR, or lose their place.
        restartable = (
            thread.wait and thread.wait.kind in ("futex", "mutex", "join", "child") and not thread.wait.timed
        )
        return doomed or bool(restartable) or thread.state == "T"


def _watch_memory(suspected: Sequence[ThreadChange]) -> list[MemoryWatch]:
    watches = []
    processes = {change.process.pid: change.process for change in suspected}
    roam = len(suspected) > 1
    for process in processes.values():
        tids = {change.thread.tid for change in suspected if change.process is process}
        idle_sps = [thread.sp for thread in process.threads if thread.sp and thread.tid not in tids]
        budget_s = max(_WATCH_S, _WATCHING_S / len(processes))
        with cpus.room_to_leave(change.thread.tid for change in suspected if roam):
            watches.append(memory_watch.watch(process.pid, min(tids), idle_sps, budget_s, tids, roam))
    return [watch for watch in watches if watch]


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
