"""Lays out a run's timeline and a stall's thread lanes. Their size does not grow with the run's length."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import groupby, pairwise

from ...model.base import Frozen
from ...model.run import Point, RunResult, Stall
from ...model.verdict import STUCK
from ...text.units import counted, format_bytes, format_duration
from ..words import clip, percent, ranges
from .axes import Scale, Tick

COLUMNS = 400
MAX_SPANS = 200
MAX_LANES = 32


class Span(Frozen, frozen=True):
    at: float
    width: float
    label: str
    title: str
    kind: str = ""


class Area(Frozen, frozen=True):
    name: str
    peak: str
    # In a box 100 wide and 100 high. The line has no sides, which would read as a fall to nothing.
    path: str
    line: str


class Timeline(Frozen, frozen=True):
    ticks: list[Tick]
    phases: list[Span]
    output: str  # a path of upright strokes
    stalls: list[Span]
    areas: list[Area]
    kernel: list[Span]
    pauses: list[Span]


class LaneRow(Frozen, frozen=True):
    name: str
    threads: str
    spans: list[Span]


class Lanes(Frozen, frozen=True):
    ticks: list[Tick]
    rows: list[LaneRow]
    activities: list[str]
    omitted: int  # threads


def stall_end(run: RunResult, stall: Stall) -> float:
    return max(run.duration_s, stall.start_s) if stall.end_s is None else stall.end_s


def _cores(count: float) -> str:
    return f"{count:.1f} cores" if count >= 0.095 else percent(count)


def _stuck(stall: Stall) -> bool:
    return stall.end_s is None and stall.cause is not None and stall.cause.kind in STUCK


def timeline(run: RunResult) -> Timeline:
    x = Scale(0, max(run.duration_s, 0.001))

    def span(start: float, end: float, label: str, kind: str = "") -> Span:
        title = f"{label}: {format_duration(end - start)}, from {format_duration(start)}"
        return Span(x(start), x.width(start, end), label, title, kind)

    phases = [
        span(phase.start_s, run.duration_s if phase.end_s is None else phase.end_s, clip(phase.name, 120))
        for phase in run.phases
    ]
    stalls = [
        span(s.start_s, stall_end(run, s), s.cause.kind if s.cause else "stall", "stuck" * _stuck(s))
        for s in run.stalls
    ]
    # Ours last, so that of two marks in one place it is ours that stays.
    kernel = {
        round(x(m.at_s)): Span(x(m.at_s), 0, m.kind, clip(m.text, 200), "ours" if m.ours else "")
        for m in sorted(run.kernel_log.messages, key=lambda m: m.ours is not None)
    }
    # Each is marked where it began: one that stopped the clock has no width on it.
    pauses = {
        (round(x(p.at_s) * 2), p.reason): Span(
            x(p.at_s), 0, p.reason, f"{p.reason}: {format_duration(p.length_s)}", p.reason
        )
        for p in run.pauses
    }
    areas = [
        _area("CPU", run, x, lambda p: p.cpu_cores, 1, _cores),
        _area("Memory", run, x, lambda p: p.rss_bytes, 1, format_bytes),
        _area("GPU", run, x, lambda p: p.gpu_share, 1, percent),
    ]
    return Timeline(
        ticks=x.time_ticks(),
        phases=_widest(phases),
        output="".join(f"M{at:g} 0V100" for at in sorted({round(x(s) * 4) / 4 for s in _output_times(run)})),
        stalls=_widest(stalls),
        areas=[area for area in areas if area],
        kernel=list(kernel.values()),
        pauses=list(pauses.values()),
    )


def _output_times(run: RunResult) -> Iterable[float]:
    """Exact where the output was kept; from the samples where it was left out."""
    before = 0.0
    for chunk in run.output:
        if chunk.skipped_bytes:
            yield from (p.at_s for p in run.timeline if p.output_bytes and before < p.at_s < chunk.at_s)
        yield chunk.at_s
        before = chunk.at_s
    # A run that was killed, or still goes on, has not recorded its tail.
    yield from (p.at_s for last, p in pairwise(run.timeline) if p.output_bytes and last.at_s > before)


def _widest(spans: list[Span]) -> list[Span]:
    if len(spans) <= MAX_SPANS:
        return spans
    widest = {round(s.at * MAX_SPANS / 100): s for s in sorted(spans, key=lambda s: (s.kind, s.width))}
    return sorted(widest.values(), key=lambda s: s.at)


def _area(
    name: str,
    run: RunResult,
    x: Scale,
    read: Callable[[Point], float | None],
    least_top: float,
    describe: Callable[[float], str],
) -> Area | None:
    """Steps, since a point is an average since the one before. Each column keeps its highest."""
    columns: dict[int, float | None] = {}
    for point in run.timeline:
        column, value = round(x(point.at_s) * COLUMNS / 100), read(point)
        if (held := columns.get(column)) is None or (value is not None and value > held):
            columns[column] = value
    peak = max((value for value in columns.values() if value is not None), default=None)
    if peak is None:
        return None
    top = max(peak, least_top)
    path = line = ""
    left = 0.0
    for observed, stretch in groupby(columns.items(), key=lambda item: item[1] is not None):
        steps = [(column * 100 / COLUMNS, round(100 - 92 * (value or 0) / top)) for column, value in stretch]
        if observed:
            outline = "".join(f"V{height}H{right:g}" for right, height in steps)
            path += f"M{left:g} 100{outline}V100"
            line += f"M{left:g} {steps[0][1]}{outline}"
        left = steps[-1][0]
    return Area(name, describe(peak), path, line)


def lanes(run: RunResult, stall: Stall) -> Lanes:
    """The thread that matters first, then those that do anything but wait."""
    culprit = stall.cause.tid if stall.cause else None
    ordered = sorted(
        (lane for lane in stall.lanes if lane.changes),
        key=lambda lane: (culprit not in lane.tids, all(what == "waiting" for _, what in lane.changes)),
    )
    end = stall_end(run, stall)
    x = Scale(stall.start_s, max(end, stall.start_s + 0.001))
    rows = []
    for lane in ordered[:MAX_LANES]:
        # Each hundredth of the lane shows what filled most of it.
        slots: dict[int, Counter[str]] = {}
        for (start, what), until in zip(
            lane.changes, [at for at, _ in lane.changes[1:]] + [end], strict=True
        ):
            first = min(int(x(start)), 99)
            for slot in range(first, min(int(x(until)), 99) + 1):
                overlap = min(x(until), slot + 1) - max(x(start), slot)
                slots.setdefault(slot, Counter())[what] += round(overlap * 100)
        spans: list[Span] = []
        for slot, shares in sorted(slots.items()):
            activity = shares.most_common(1)[0][0]
            at = spans.pop().at if spans and spans[-1].kind == activity else slot
            spans.append(Span(at, slot + 1 - at, activity, activity, activity))
        threads = ranges(lane.tids) if len(lane.tids) == 1 else counted(len(lane.tids), "thread")
        rows.append(LaneRow(lane.name, threads, spans))
    since = Scale(0, x.high - x.low)
    return Lanes(
        ticks=since.time_ticks(),
        rows=rows,
        activities=sorted({span.kind for row in rows for span in row.spans}),
        omitted=sum(len(lane.tids) for lane in ordered[MAX_LANES:]),
    )
