"""One run in the Trace Event format, which ui.perfetto.dev and chrome://tracing open."""

from collections.abc import Iterator
from itertools import count

import msgspec

from ...model.base import Result
from ...model.calls import COMMANDS, Calls
from ...model.errors import StallscopeError
from ...model.run import RunResult
from ...text.calls import short_name
from ...vendors.apis import error_name
from .. import output
from ..charts.calls import described, placed
from ..charts.timeline import stall_end
from ..words import clip

Event = dict[str, object]
_OURS = 1 << 23  # above every pid and tid


def render(result: Result) -> str:
    if not isinstance(result, RunResult):
        raise StallscopeError(
            f"a trace shows one run, and this is the result of {result.kind}",
            hint="name the folder of one of its runs",
        )
    trace = _Trace()
    events = [
        *trace.of_run(result),
        *(trace.of_calls(result.calls, result.duration_s) if result.calls else ()),
    ]
    return (
        msgspec.json.encode({"traceEvents": [*trace.names, *events], "displayTimeUnit": "ns"}).decode() + "\n"
    )


class _Trace:
    def __init__(self) -> None:
        self.names: list[Event] = []
        self._tids = count(_OURS + 1)
        self._tracks: dict[
            tuple[int, str], list[tuple[int, int]]
        ] = {}  # of each row: its tid, and when it is free

    def of_run(self, run: RunResult) -> Iterator[Event]:
        self._name("process_name", _OURS, _OURS, f"stallscope: {run.name}")
        for phase in run.phases:
            end_s = run.duration_s if phase.end_s is None else phase.end_s
            yield self._slice(_OURS, "phases", phase.name, phase.start_s, end_s, {})
        for stall in run.stalls:
            name, about = (stall.cause.kind, {"cause": stall.cause.summary}) if stall.cause else ("stall", {})
            yield self._slice(_OURS, "stalls", name, stall.start_s, stall_end(run, stall), about)
        for line in output.lines(run):
            if line.text.strip() and not line.remark:
                yield self._slice(_OURS, "output", clip(line.text, 200), line.at_s, line.at_s, {})
        for point in run.timeline:
            yield _counter("CPU", "cores", point.at_s, point.cpu_cores)
            yield _counter("memory", "bytes", point.at_s, point.rss_bytes)

    def of_calls(self, calls: Calls, end_s: float) -> Iterator[Event]:
        for process in calls.processes:
            self._name("process_name", process.pid, process.pid, process.program)
        for at_s, launches in calls.activity:
            yield _counter("launches", "so far", at_s, launches)
        options = {(build.pid, build.number): build.options for build in calls.builds}
        for call in sorted(calls.recent + calls.in_progress, key=lambda call: call.start_s):
            # Of a call that only enqueues, just the start is known.
            instant = call.kind == "gate" or (call.kind in COMMANDS and not call.blocking and not call.error)
            until_s = end_s if not call.serial else call.start_s if instant else call.end_s or call.start_s
            about = {
                "of": described(call),
                "options": options.get((call.pid, call.build), "") if call.kind == "build" else "",
                "error": error_name(call.name, call.error) if call.error else "",
                "state": "" if call.serial else "had not returned",
            }
            yield self._slice(
                call.pid, f"calls of thread {call.tid}", call.name, call.start_s, until_s, about
            )
        for call, start_s, until_s, finished in sorted(placed(calls, end_s), key=lambda one: one.start_s):
            timing = "estimated from the waits" if call.device_s is None else "by the device"
            about = {"of": described(call), "time": timing if finished else "unfinished"}
            name = short_name(call.kernel) if call.kernel else call.name
            yield self._slice(call.pid, f"queue {call.queue}", name, start_s, until_s, about)

    def _slice(
        self, pid: int, track: str, name: str, start_s: float, end_s: float, about: dict[str, str]
    ) -> Event:
        """Slices on one row may not overlap, so a track gets as many rows as it needs."""
        start_ns, end_ns = round(start_s * 1e9), round(max(start_s, end_s) * 1e9)
        rows = self._tracks.setdefault((pid, track), [])
        row = next((row for row, (_, free_ns) in enumerate(rows) if free_ns <= start_ns + 1), len(rows))
        if row == len(rows):
            rows.append((next(self._tids), 0))
            self._name("thread_name", pid, rows[row][0], track)
        tid, free_ns = rows[row]
        start_ns = max(start_ns, free_ns)
        rows[row] = tid, max(start_ns, end_ns)
        times = {"ts": start_ns / 1e3, "dur": max(end_ns - start_ns, 0) / 1e3}
        return {
            "ph": "X",
            "name": name,
            "pid": pid,
            "tid": tid,
            **times,
            "args": {k: v for k, v in about.items() if v},
        }

    def _name(self, what: str, pid: int, tid: int, name: str) -> None:
        self.names.append({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}})


def _counter(name: str, unit: str, at_s: float, value: float) -> Event:
    return {"ph": "C", "name": name, "pid": _OURS, "ts": round(at_s * 1e6, 3), "args": {unit: value}}
