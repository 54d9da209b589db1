"""Folds a journal's events into a result, in bounded memory however long the run."""

from collections import deque

from msgspec.structs import replace

from ..model import events
from ..model.machine import KernelLog
from ..model.run import Chunk, Metric, Pause, Phase, Point, RunResult, Stall
from ..model.verdict import Finding, Gap
from ..text.units import format_duration
from .excerpt import Excerpt

_THINNED = Gap("this stall's evidence", "only the longest stalls keep theirs", "see journal.jsonl")
_UNSTORED = Gap(
    "the last of the output",
    "the record ends before it was stored",
    "stdout.log and stderr.log have the first 32 MiB of each stream",
)
_MOST_POINTS = 1200
_MOST_STALLS, _DETAILED_STALLS = 200, 12
_MOST_ITEMS = 20_000  # metrics, and phases
_MOST_NOTES = 500


class Fold:
    def __init__(self, began: events.Began) -> None:
        self._base = began.result
        self._points: list[Point] = []
        self._merged: list[Point] = []  # on their way to becoming one point
        self._stride = 1
        self._head: list[Chunk] = []
        self._excerpt = Excerpt()
        self._stalls: dict[float, Stall] = {}
        self._phases: dict[tuple[float, str], Phase] = {}
        self._metrics: deque[Metric] = deque(maxlen=_MOST_ITEMS)
        self._pauses: deque[Pause] = deque(maxlen=_MOST_NOTES)
        self._findings: dict[Finding, bool] = {}  # whether each fails the run
        self._gaps: dict[Gap, None] = {}
        self._quiet_s = 0.0
        self._stored_bytes = 0  # of output, with what was skipped
        self.ended: events.Ended | None = None

    def add(self, event: events.Event) -> None:
        match event:
            case events.Launched(pid):
                self._base = replace(self._base, pid=pid)
            case events.Sampled(point, quiet_s):
                self._add_point(point)
                self._quiet_s = max(self._quiet_s, quiet_s)
            case events.Wrote(chunks):
                self._add_output(chunks)
            case events.PhaseSeen(phase):
                self._phases[phase.start_s, phase.name] = phase
                if len(self._phases) > _MOST_ITEMS:
                    del self._phases[next(iter(self._phases))]
            case events.Measured(metric):
                self._metrics.append(metric)
            case events.StallSeen(stall):
                self._add_stall(stall)
            case events.Paused(pause):
                self._pauses.append(pause)
            case events.Noted():
                self._add_notes(event)
            case events.Ended():
                self.ended = event

    def _add_point(self, point: Point) -> None:
        self._base = replace(
            self._base, duration_s=point.at_s, output_bytes=self._base.output_bytes + point.output_bytes
        )
        self._merged.append(point)
        if len(self._merged) >= self._stride:
            self._points.append(_merge(self._merged))
            self._merged = []
        if len(self._points) >= _MOST_POINTS:
            self._points = [_merge(self._points[i : i + 2]) for i in range(0, _MOST_POINTS, 2)]
            self._stride *= 2

    def _add_output(self, chunks: tuple[Chunk, ...]) -> None:
        for chunk in chunks:
            size_bytes = len(chunk.text.encode())
            self._stored_bytes += size_bytes + chunk.skipped_bytes
            if head := self._excerpt.add(chunk, size_bytes):
                self._head.append(head)

    def _add_stall(self, stall: Stall) -> None:
        """The longest stalls keep their evidence, and so does the latest."""
        self._stalls[stall.start_s] = stall
        earlier = sorted(list(self._stalls.values())[:-1], key=lambda s: s.start_s - (s.end_s or s.start_s))
        for short in earlier[_DETAILED_STALLS:_MOST_STALLS]:
            if short.threads or short.stacks:
                bare = replace(short, stacks=(), threads=(), lanes=(), profile=None, gaps=(_THINNED,))
                self._stalls[short.start_s] = bare
        for shortest in earlier[_MOST_STALLS:]:
            del self._stalls[shortest.start_s]

    def _add_notes(self, noted: events.Noted) -> None:
        if len(self._findings) < _MOST_NOTES:
            self._findings.update(dict.fromkeys(noted.findings, False) | dict.fromkeys(noted.failures, True))
        self._gaps.update(dict.fromkeys(noted.gaps))
        base, log = self._base, noted.kernel_log
        if log:
            log = KernelLog(
                log.source, log.problem, (*base.kernel_log.messages, *log.messages)[-_MOST_NOTES:]
            )
        self._base = replace(
            base,
            kernel_log=log or base.kernel_log,
            environment=noted.environment or base.environment,
            calls=noted.calls or base.calls,
            attachments=(*base.attachments, *noted.attachments),
        )

    def result(self) -> RunResult:
        stalls = tuple(self._stalls.values())
        cause = stalls[-1].cause if stalls and stalls[-1].end_s is None else None
        doing, age = f" {cause.summary}" if cause else "", format_duration(self._base.duration_s)
        drained = self.ended and self.ended.output_bytes
        cut_short = not drained and self._excerpt.has_head and self._stored_bytes < self._base.output_bytes
        result = replace(
            self._base,
            summary=f"Still running at the last record, after {age}.{doing}",
            cause=cause,
            longest_stall_s=self._quiet_s,
            stalls=stalls,
            metrics=tuple(self._metrics),
            findings=tuple(sorted(self._findings, key=lambda finding: not self._findings[finding])),
            failures=tuple(finding for finding, fails in self._findings.items() if fails),
            phases=tuple(self._phases.values()),
            timeline=(*self._points, *([_merge(self._merged)] if self._merged else [])),
            pauses=tuple(self._pauses),
            output=(*self._head, *self._excerpt.tail()),
            gaps=(*self._gaps, *([_UNSTORED] if cut_short else [])),
        )
        if not (ended := self.ended):
            return result
        result = replace(
            result,
            outcome=ended.outcome,
            summary=ended.summary,
            exit_code=ended.exit_code,
            exit_status=ended.exit_status,
            stopped_for=ended.stopped_for,
            crash=ended.crash,
            duration_s=ended.at_s,
            longest_stall_s=ended.longest_stall_s or result.longest_stall_s,
            output_bytes=ended.output_bytes or result.output_bytes,
        )
        if result.outcome == "passed":
            return result
        from .faults.stored import signed, with_printed_error  # a run that passes never loads it

        return signed(with_printed_error(result))


def _merge(points: list[Point]) -> Point:
    shares = [point.gpu_share for point in points if point.gpu_share is not None]
    return Point(
        at_s=points[-1].at_s,
        cpu_cores=round(sum(point.cpu_cores for point in points) / len(points), 3),
        rss_bytes=max(point.rss_bytes for point in points),
        output_bytes=sum(point.output_bytes for point in points),
        gpu_share=sum(shares) / len(shares) if shares else None,
    )
