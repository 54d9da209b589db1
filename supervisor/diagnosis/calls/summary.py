"""Folds the rings of a tree's processes into the `calls` of a result, in bounded space."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce

from msgspec.structs import replace

from ...model.calls import COMMANDS, Build, Call, Calls, KernelUse, PendingLaunch, ProcessUse, Ring
from ...text.calls import short_name
from ...vendors.apis import api_of
from .heads import Head, blocker_of, completion_times, heads

_MOST_PENDING, _MOST_KERNELS, _MOST_BUILDS, _MOST_FAILED, _MOST_PROCESSES = 64, 500, 64, 32, 256
_FEWEST_RECENT = 16  # for each process


def summarise(rings: Iterable[Ring], recent: int) -> Calls:
    return reduce(lambda calls, ring: merged(calls, of_ring(ring), recent), rings, Calls())


def of_ring(ring: Ring) -> Calls:
    # What a program leaves unwaited for when it exits is its own affair.
    fronts = [] if ring.exited and not ring.alive else heads(ring)
    launching = [_pending(ring, call, None) for call in ring.in_progress if call.kind == "launch"]
    ends = completion_times(ring.calls, ring.queues)
    recent = (
        replace(call, end_s=ends[call.serial], state="failed" if call.state == "failed" else "complete")
        if call.kind in COMMANDS and call.serial in ends
        else call
        for call in ring.calls
        if call.name
    )
    return Calls(
        apis=tuple(sorted({api_of(call.name) for call in ring.calls + ring.in_progress} - {""})),
        launches=ring.launches,
        completed=ring.completed,
        transfers=ring.transfers,
        transferred_bytes=ring.transferred_bytes,
        failures=ring.failures,
        build_count=ring.build_count,
        build_s=round(ring.build_s, 6),
        in_progress=ring.in_progress,
        pending=(
            *(_pending(ring, call, head) for head in fronts for call in _launches(head)),
            *launching,
        ),
        pending_count=sum(head.launches for head in fronts) + len(launching),
        kernels=ring.kernels,
        builds=ring.builds,
        failed=tuple(call for call in ring.calls if call.error or call.state == "failed"),
        # A C++ name can fill pages, and the table of kernels has it whole.
        recent=tuple(
            replace(call, kernel=short_name(call.kernel)) if call.kernel else call for call in recent
        ),
        processes=(ProcessUse(ring.pid, ring.program, ring.launches),),
        devices=ring.devices,
    )


def merged(a: Calls, b: Calls, recent: int) -> Calls:
    processes = (a.processes + b.processes)[-_MOST_PROCESSES:]
    return Calls(
        apis=tuple(sorted({*a.apis, *b.apis})),
        launches=a.launches + b.launches,
        completed=a.completed + b.completed,
        transfers=a.transfers + b.transfers,
        transferred_bytes=a.transferred_bytes + b.transferred_bytes,
        failures=a.failures + b.failures,
        build_count=a.build_count + b.build_count,
        build_s=round(a.build_s + b.build_s, 6),
        in_progress=(a.in_progress + b.in_progress)[-_MOST_PROCESSES:],
        pending=_firsts(a.pending + b.pending),
        pending_count=a.pending_count + b.pending_count,
        kernels=_kernels(a.kernels + b.kernels),
        builds=_builds(a.builds + b.builds),
        failed=(a.failed + b.failed)[-_MOST_FAILED:],
        recent=last_of_each(a.recent + b.recent, recent),
        processes=processes,
        devices=tuple(dict.fromkeys(a.devices + b.devices))[:_MOST_PROCESSES],
    )


def last_of_each(calls: Sequence[Call], most: int) -> tuple[Call, ...]:
    """About `most` calls, shared evenly among the latest processes, so that ranks can be compared."""
    by_pid = defaultdict(list)
    for call in calls:
        by_pid[call.pid].append(call)
    latest = sorted(by_pid.values(), key=lambda each: each[-1].start_s)[-max(most // _FEWEST_RECENT, 1) :]
    share = most // max(len(latest), 1)
    return tuple(call for each in latest for call in each[-share:])


def options_of(ring: Ring, call: Call) -> str | None:
    return next((build.options for build in ring.builds if build.number == call.build), None)


def _launches(head: Head) -> list[Call]:
    launches = [call for call in head.pending if call.kind == "launch"]
    return sorted(launches, key=lambda call: call not in head.candidates[:1])[:_MOST_PENDING]


def _pending(ring: Ring, call: Call, head: Head | None) -> PendingLaunch:
    launch = PendingLaunch(
        pid=call.pid,
        queue=call.queue,
        kernel=call.kernel or "",
        number=call.number,
        global_size=call.global_size,
        local_size=call.local_size,
        state="launching",
        start_s=call.start_s,
        api=api_of(call.name),
        build=call.build,
        options=options_of(ring, call),
    )
    if not head:
        return launch
    if call.awaits and blocker_of(ring, call):
        return replace(launch, state="waiting")
    if head.state == "running" and (call is head.command or (ring.fresh and call.state == "running")):
        return replace(launch, state="running")
    unknown = call in head.candidates if head.queue.ordered else call.state == "unknown"
    return replace(launch, state="unknown" if unknown and head.state == "unknown" else "queued")


def _firsts(pending: Sequence[PendingLaunch]) -> tuple[PendingLaunch, ...]:
    """Every queue's first, and then every queue's second."""
    seen: dict[tuple[int, int], int] = defaultdict(int)
    places = []
    for launch in pending:
        seen[launch.pid, launch.queue] += 1
        places.append(seen[launch.pid, launch.queue])
    order = sorted(range(len(pending)), key=places.__getitem__)
    return tuple(pending[index] for index in order[:_MOST_PENDING])


def _kernels(uses: Sequence[KernelUse]) -> tuple[KernelUse, ...]:
    by_name = defaultdict(list)
    for use in uses:
        by_name[use.name].append(use)
    totals = []
    for name, each in by_name.items():
        timed = [use for use in each if use.clock == "device"] or [use for use in each if use.clock]
        count, launches = sum(use.timed for use in timed), sum(use.launches for use in each)
        mean_s = sum(use.timed * (use.mean_s or 0) for use in timed) / count if count else None
        totals.append(KernelUse(name, launches, count, mean_s, timed[0].clock if timed else None))
    totals.sort(key=lambda use: (-use.launches * (use.mean_s or 0), -use.launches, use.name))
    return tuple(totals[:_MOST_KERNELS])


def _builds(builds: Sequence[Build]) -> tuple[Build, ...]:
    """Those that failed or never ended, and then the slowest."""

    def interest(build: Build) -> tuple[bool, float]:
        return bool(build.error) or build.end_s is None, (build.end_s or build.start_s) - build.start_s

    return tuple(sorted(sorted(builds, key=interest)[-_MOST_BUILDS:], key=lambda build: build.start_s))
