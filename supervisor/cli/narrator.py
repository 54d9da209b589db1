"""What `run` and `attach` say: a status line and notices during the run, and the verdict after it."""

import os
from pathlib import Path

import click

from ..keeper.job import Show
from ..model import events
from ..model.run import RunResult, Stall
from ..model.stacks import Stack
from ..model.verdict import STUCK, Cause
from ..record.store import REPORT
from ..text.calls import RERUN_WITH_CALLS
from ..text.terminal import visible
from ..text.units import format_duration
from .terminal import live_width, prefixed, say, shown, write

_COLOURS = {"passed": "green", "running": None, "interrupted": "yellow", "timeout": "yellow"}
_FRAMES = 8
_MOST_NOTICES = 20


class Narrator:
    def __init__(self, folder: Path) -> None:
        self._report = folder / REPORT
        self._phase: str | None = None
        self._cause: Cause | None = None
        self._told: float | None = None  # the start of the last stall that was announced as a coming hang
        self._spared: set[tuple[str, int | None]] = set()  # the causes that were announced as ending nothing
        self._notices = 0

    def __call__(self, event: events.Event) -> Show | None:
        match event:
            case events.PhaseSeen(phase) if phase.end_s is None:
                self._phase = phase.name
            case events.Sampled(point, quiet_s) if (width := live_width()) and point.at_s >= 1:
                return Show(self._status(point.cpu_cores, quiet_s, width), transient=True)
            case events.StallSeen(stall):
                return self._on_stall(stall)
            case events.Announced(cause) if cause.kind == "input-wait" and os.isatty(0):
                return self._notice(cause.summary)
            case events.Announced(cause) if cause.kind in STUCK:
                return self._spare(cause)
            case events.Announced(cause):
                return self._notice(
                    f"{cause.summary} While that lasts, the run will not be ended. {cause.next_step}"
                )
        return None

    def _status(self, cpu_cores: float, quiet_s: float, width: int) -> str:
        if self._cause and self._cause.kind == "input-wait":
            return ""
        doing = self._cause.kind if self._cause else f"{cpu_cores:.1f} cores busy"
        parts = (self._phase, f"quiet for {format_duration(round(quiet_s))}" if quiet_s >= 1 else None, doing)
        return click.style(visible(" · ".join(filter(None, parts)))[: width - 1], dim=True)

    def _on_stall(self, stall: Stall) -> Show | None:
        cause = self._cause = stall.cause if stall.end_s is None else None
        # Work in silence is the status line's business, until it has lasted for hang_after.
        if not cause or cause.kind not in STUCK - {"input-wait"} or self._told == stall.start_s:
            return None
        if not cause.ends_run(stall.end_on or "proven"):
            return self._spare(cause)
        self._told = stall.start_s
        limit = format_duration(stall.hang_after_s or 0)
        return self._notice(
            f"stalled: {_with_hint(cause)} It counts as hung after {limit}. So far: {shown(self._report)}"
        )

    def _spare(self, cause: Cause) -> Show | None:
        """Once for each thread and cause: a healthy program may look like this between any two lines."""
        if (cause.kind, cause.tid) in self._spared:
            return None
        self._spared.add((cause.kind, cause.tid))
        way = "--timeout" if cause.has_deadline else "--end-on likely, or --timeout,"
        return self._notice(
            f"stalled: {_with_hint(cause)} That is no proof of a hang, since {cause.doubt}. "
            f"While that lasts, the run will not be ended; {way} would end it. So far: {shown(self._report)}"
        )

    def _notice(self, text: str) -> Show | None:
        self._notices += 1
        if self._notices > _MOST_NOTICES:
            return None
        return Show(
            prefixed(text, "yellow") if os.isatty(2) else click.unstyle(prefixed(text)), transient=False
        )


def _with_hint(cause: Cause) -> str:
    """Whoever is watching can start again at once, and need not wait for the verdict to learn how."""
    return f"{cause.summary} {RERUN_WITH_CALLS}" if RERUN_WITH_CALLS in cause.next_step else cause.summary


def tell(result: RunResult) -> None:
    say(result.summary, _COLOURS.get(result.outcome, "red"))
    cause = result.cause
    lines = [f"cause: {cause.kind} ({cause.confidence})", *cause.evidence] if cause else []
    lines += [f"Not proven, since {cause.doubt}."] if cause and cause.doubt else []
    stacks = result.crash.stacks if result.crash else result.stalls[-1].stacks if cause else ()
    culprits = [stack for stack in stacks if stack.role == "culprit"]
    if culprits:
        lines += _stack_lines(culprits, 2 if cause and cause.cycle else 1)
    if result.stalls and (held := result.stalls[-1].unflushed.strip()):
        lines.append(f"not yet flushed: {held.splitlines()[-1][-200:]}")
    lines += [f"{f.kind}: {f.text}" for f in result.findings if f.text not in result.summary]
    gaps = (*result.gaps, *(result.stalls[-1].gaps if cause else ()))
    lines += [f"missing: {gap.what}: {gap.why}" + f"; {gap.fix}" * bool(gap.fix) for gap in gaps[:5]]
    if cause and result.outcome != "interrupted":
        lines.append(f"next: {cause.next_step}")
    write("".join(f"  {visible(line)}\n" for line in lines))


def _stack_lines(stacks: list[Stack], threads: int) -> list[str]:
    """The most telling stack of each of so many threads."""
    from ..report.charts.stacks import nearest
    from ..report.words import frame_name, frame_place
    from ..vendors.ownership import caption, most_telling_first

    chosen: dict[tuple[int, ...], Stack] = {}
    for stack in most_telling_first(stacks):
        if not any(set(tids) & set(stack.tids) for tids in chosen):
            chosen[stack.tids] = stack
    lines = []
    for tids, stack in list(chosen.items())[:threads]:
        about = f" ({text})" if (text := caption(stack)) else ""
        lines.append(f"stack of thread {', '.join(map(str, tids[:4]))}{about}:")
        shown = nearest(stack.frames, _FRAMES)
        for frame in shown:
            place = frame_place(frame)
            lines.append(f"  {frame_name(frame)[:100]}" + f"  ({place})" * bool(place))
        lines += ["  …"] * (len(shown) == _FRAMES and shown[-1] is not stack.frames[-1])
    return lines
