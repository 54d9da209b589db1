"""Places a run's commands in time, and lays out its lane of launches and its tables of calls."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ...model.calls import COMMANDS, Build, Call, Calls, KernelUse
from ...model.run import RunResult
from ...text.calls import brief_time, short_name, sizes
from ...text.units import counted, format_bytes, format_duration
from ...vendors.apis import collective_of, error_name
from .axes import Scale
from .timeline import MAX_SPANS, Span


class Placed(NamedTuple):
    call: Call
    start_s: float
    end_s: float
    finished: bool


class CallRow(NamedTuple):
    at: str
    name: str
    detail: str
    state: str
    alarming: bool


def placed(calls: Calls, end_s: float) -> Iterator[Placed]:
    """When each command ran. Those without a device's times share what is left of their batch evenly."""
    queues = defaultdict(list)
    for call in calls.recent:
        if call.kind in COMMANDS and not call.error:
            queues[call.pid, call.queue].append(call)
    running = {
        (launch.pid, launch.queue, launch.number) for launch in calls.pending if launch.state != "queued"
    }
    for commands in queues.values():
        stamped = [call for call in commands if call.device_start_ns and call.device_s is not None]
        # A device's clock has its own zero, and no command starts before it is enqueued.
        offset_s = max((call.start_s - call.device_start_ns / 1e9 for call in stamped), default=0.0)
        free_s = 0.0
        for seen_s, batch in groupby(commands, key=lambda call: call.end_s):
            together = list(batch)
            if seen_s is None:
                first = next((c for c in together if (c.pid, c.queue, c.number) in running), None)
                yield from (
                    [Placed(first, max(first.start_s, free_s), max(end_s, free_s), False)] if first else []
                )
                continue
            known_s = sum(call.device_s or 0 for call in together)
            unknown = sum(call.device_s is None for call in together)
            share_s = max(seen_s - max(free_s, together[0].start_s) - known_s, 0) / max(unknown, 1)
            for call in together:
                start_s = max(call.start_s, free_s)
                if call.device_start_ns and call.device_s is not None:
                    start_s = offset_s + call.device_start_ns / 1e9
                free_s = start_s + (
                    max(min(share_s, seen_s - start_s), 0) if call.device_s is None else call.device_s
                )
                yield Placed(call, start_s, free_s, True)


def lane(run: RunResult) -> list[Span]:
    """The launches that are still in the record by name, and earlier ones by their number."""
    if not run.calls:
        return []
    x = Scale(0, max(run.duration_s, 0.001))
    launches = sorted(
        (one for one in placed(run.calls, run.duration_s) if one.call.kernel), key=lambda one: one.start_s
    )
    known_from_s = launches[0].start_s if launches else run.duration_s
    stretches = [
        _Stretch(before_s, min(at_s, known_from_s), count - before, frozenset())
        for (before_s, before), (at_s, count) in pairwise(((0.0, 0), *run.calls.activity))
        if count > before and before_s < known_from_s and len(launches) < run.calls.completed
    ]
    stretches += [
        _Stretch(one.start_s, one.end_s, 1, frozenset([one.call.kernel or ""]))
        for one in launches
        if one.finished
    ]
    spans = [_span(x, stretch) for stretch in _joined(stretches, x.high / MAX_SPANS)]
    for call, start_s, end_s, _ in (one for one in launches if not one.finished):
        name = short_name(call.kernel or "")
        title = f"launch {call.number:,} of {name}: unfinished after {format_duration(end_s - start_s)}"
        spans.append(
            Span(x(start_s), x.width(start_s, end_s), f"{name}, launch {call.number:,}", title, "stuck")
        )
    return spans[-2 * MAX_SPANS :]


class _Stretch(NamedTuple):
    start_s: float
    end_s: float
    launches: int
    kernels: frozenset[str]  # empty: no longer in the record


def _joined(stretches: Sequence[_Stretch], least_s: float) -> list[_Stretch]:
    joined: list[_Stretch] = []
    for one in stretches:
        last = joined[-1] if joined else None
        narrow = last and min(one.end_s - one.start_s, last.end_s - last.start_s) < least_s
        if last and one.start_s - last.end_s < least_s and (narrow or last.kernels == one.kernels):
            joined[-1] = _Stretch(
                last.start_s,
                max(last.end_s, one.end_s),
                last.launches + one.launches,
                last.kernels | one.kernels,
            )
        else:
            joined.append(one)
    return joined


def _span(x: Scale, stretch: _Stretch) -> Span:
    names = ", ".join(sorted(map(short_name, stretch.kernels))[:3]) + ", …" * (len(stretch.kernels) > 3)
    count = counted(stretch.launches, "launch", "launches") if names else "earlier launches"
    title = f"{count}{f' of {names}' * bool(names)}, from {format_duration(stretch.start_s)}"
    return Span(x(stretch.start_s), x.width(stretch.start_s, stretch.end_s), names or count, title, "working")


def totals(calls: Calls) -> str:
    parts = [
        counted(calls.launches, "launch", "launches"),
        calls.pending_count and f"{calls.pending_count:,} of them not seen to complete",
        calls.transfers
        and f"{counted(calls.transfers, 'transfer')} of {format_bytes(calls.transferred_bytes)}",
        calls.build_count and f"{counted(calls.build_count, 'build')} in {brief_time(calls.build_s)}",
        calls.failures and counted(calls.failures, "failed call"),
    ]
    processes = f" in {counted(len(calls.processes), 'process', 'processes')}" * (len(calls.processes) > 1)
    return f"{' and '.join(calls.apis) or 'Calls'}{processes}: {', '.join(map(str, filter(None, parts)))}."


def telling(run: RunResult) -> tuple[str, Calls] | None:
    """The calls that led up to the trouble, and what to call them."""
    stalled = [stall for stall in run.stalls if stall.calls]
    stall = max(stalled, key=lambda one: (one.end_s is None, (one.end_s or 0) - one.start_s), default=None)
    if stall and stall.calls and (stall.end_s is None or run.outcome == "passed"):
        return f"The last calls before the stall{'' if stall.end_s is None else ' ended'}", stall.calls
    return ("The last calls", run.calls) if run.calls and run.outcome != "passed" else None


def last_calls(calls: Calls, most: int = 16) -> list[CallRow]:
    """Oldest first. The head of a long queue is kept, however many calls came after it."""
    states = {(one.pid, one.queue, short_name(one.kernel), one.number): one for one in calls.pending}
    ordered = sorted(calls.recent, key=lambda call: call.start_s)
    first = next(iter(states), None)
    head = [call for call in ordered[:-most] if (call.pid, call.queue, call.kernel, call.number) == first]
    rows = []
    for call in (*head, *ordered[-most:], *calls.in_progress[:most]):
        pending = states.get((call.pid, call.queue, short_name(call.kernel or ""), call.number))
        state = pending.state if pending else _state(call)
        alarming = (
            bool(call.error) or not call.serial or state in ("running", "waiting", "never set", "failed")
        )
        where = f"pid {call.pid}" * (len(calls.processes) > 1)
        detail = ", ".join(filter(None, (described(call), where)))
        rows.append(CallRow(f"{call.start_s:.6f} s", call.name, detail, state, alarming))
    return rows


def _state(call: Call) -> str:
    if call.error:
        return error_name(call.name, call.error)
    if not call.serial:
        return "has not returned"
    if call.kind == "gate":
        return "set" if call.state == "complete" else "never set"
    if call.kind in COMMANDS:
        return f"took {brief_time(call.device_s)}" if call.device_s is not None else call.state
    return f"took {brief_time((call.end_s or call.start_s) - call.start_s)}"


def described(call: Call) -> str:
    parts = (
        call.kernel and f"launch {call.number:,} of {short_name(call.kernel)}",
        sizes(call),
        call.size_bytes and format_bytes(call.size_bytes),
        call.kind == "build" and f"build {call.build:,}",
        call.queue and f"queue {call.queue:,}",
        call.events and f"{'after' if call.kind in COMMANDS else 'for'} {counted(call.events, 'event')}",
    )
    return ", ".join(str(part) for part in parts if part)


def kernel_rows(calls: Calls) -> list[tuple[str, str, str, str, str]]:
    """Name, launches, the mean time, the estimated total, and what those rest on."""
    return [_kernel_row(use) for use in calls.kernels]


def _kernel_row(use: KernelUse) -> tuple[str, str, str, str, str]:
    collective = collective_of(use.name)
    name = short_name(use.name) + f" (collective: {collective})" * bool(collective)
    if use.mean_s is None:
        return name, f"{use.launches:,}", "", "", ""
    some = "all" if use.timed >= use.launches else f"{use.timed:,}"
    total = brief_time(use.mean_s * use.launches)
    return name, f"{use.launches:,}", brief_time(use.mean_s), total, f"{some} by the {use.clock}"


def build_rows(calls: Calls) -> list[tuple[str, str, str, str]]:
    """Which, its time, its options, and its error."""
    return [
        (f"{build.number:,} ({build.name})", _took(build), build.options, _error(build))
        for build in calls.builds
    ]


def _took(build: Build) -> str:
    return "unfinished" if build.end_s is None else brief_time(build.end_s - build.start_s)


def _error(build: Build) -> str:
    return f"{error_name(build.name, build.error)} {build.message}".strip() if build.error else ""


def failure_rows(calls: Calls) -> list[tuple[str, str, str, str]]:
    return [(f"{call.start_s:.6f} s", call.name, described(call), _state(call)) for call in calls.failed]
