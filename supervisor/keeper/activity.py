"""The steps of a look that stop a thread or read its memory: samples, memory watches and traces."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..diagnosis.interval import Interval, ThreadChange
from ..diagnosis.witnesses import samples, sampling
from ..linux.ptrace import Tracer
from ..model.evidence import Burst, Look, MemoryWatch, Process, Trace
from ..probes.activity import sampler
from ..probes.stacks.reader import StackReader

_AT_A_TIME = 8  # threads sampled in turn
_BURST_S, _SAMPLING_S = 1.0, 5.0
_WATCH_S, _WATCHING_S = 1.5, 6.0  # memory: at least for each process, and otherwise for all


class ActivityProbe:
    def __init__(self, tracer: Tracer, stacks: StackReader, readable: Callable[[Process], bool]) -> None:
        self._tracer = tracer
        self._stacks = stacks
        self._readable = readable

    def sampled(self, look: Look, interval: Interval, thorough: bool) -> Look:
        """Samples the threads that use CPU until one is seen to work, and looks closer only if none is."""
        try:
            bursts = self._bursts(interval)
        except OSError:
            return look  # libdw is missing, as the stacks will say
        suspected = sampling.suspected(interval, bursts)
        look = replace(
            look,
            bursts=tuple(bursts),
            stops={burst.tid: burst.stops for burst in bursts},
            paused_s=sum(burst.paused_s for burst in bursts),
        )
        return self._closer(look, suspected, thorough) if suspected else look

    def _closer(self, look: Look, suspected: Sequence[ThreadChange], thorough: bool) -> Look:
        from ..probes.activity import trace

        look = replace(look, memory=tuple(_watch_memory(suspected, look.bursts)))
        refused = {burst.tid for burst in look.bursts if burst.refused}
        for change in suspected[:_AT_A_TIME] if thorough else ():
            if change.kernel_s and change.thread.tid not in refused:
                look = with_trace(look, trace.running(self._tracer, change.thread.tid))
        return look

    def _bursts(self, interval: Interval) -> list[Burst]:
        bursts: list[Burst] = []
        queue = [change for change in sampling.to_sample(interval) if self._readable(change.process)]
        sleepers = {change.thread.tid for change in queue if sampling.sleeps_through(change, _BURST_S)}
        deadline = time.monotonic() + _SAMPLING_S
        while queue and time.monotonic() < deadline and not sampling.any_works(interval, bursts):
            pid = queue[0].process.pid
            batch = [change.thread.tid for change in queue if change.process.pid == pid][:_AT_A_TIME]
            crowding = interval.length_s / queue[0].unqueued_s
            budget_s = max(_BURST_S, min(_BURST_S * crowding, deadline - time.monotonic()))
            queue = [change for change in queue if change.thread.tid not in batch]
            unwinder = self._stacks.unwinder(pid, batch[0])
            bursts += sampler.sample(self._tracer, unwinder, pid, batch, samples.SAMPLES, budget_s, sleepers)
        return bursts


def with_trace(look: Look, traced: Trace | None) -> Look:
    if not traced:
        return look
    stops = look.stops.get(traced.tid, 0) + 2 * sum(traced.calls.values()) + 2
    return replace(look, traces=(*look.traces, traced), stops=look.stops | {traced.tid: stops})


def _watch_memory(suspected: Sequence[ThreadChange], bursts: Sequence[Burst]) -> list[MemoryWatch]:
    from ..linux import cpus
    from ..probes.activity import memory_watch

    watches = []
    processes = {change.process.pid: change.process for change in suspected}
    roam = len(suspected) > 1
    for process in processes.values():
        tids = {change.thread.tid for change in suspected if change.process is process}
        idle_sps = [thread.sp for thread in process.threads if thread.sp and thread.tid not in tids]
        budget_s = max(_WATCH_S, _WATCHING_S / len(processes))
        reach = [burst.pages for burst in bursts if burst.tid in tids]
        pages = set().union(*reach) if all(reach) else set()
        rseqs = [burst.rseq for burst in bursts if burst.pid == process.pid]
        with cpus.room_to_leave(change.thread.tid for change in suspected if roam):
            watches.append(
                memory_watch.watch(process.pid, min(tids), idle_sps, budget_s, tids, roam, pages, rseqs)
            )
    return [watch for watch in watches if watch]
