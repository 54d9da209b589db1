"""How numbers, frames and other people's text are written in every format."""

import re
import shlex
from collections.abc import Iterable, Mapping
from os.path import basename
from urllib.parse import quote

from ..model.base import Value
from ..model.run import DURATION
from ..model.stacks import Frame
from ..model.verdict import Outcome


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def number(value: float | None, figures: int = 6) -> str:
    """Whole numbers exactly; others to so many figures, but never with an exponent for being large."""
    if value is None:
        return "–"
    if abs(value) < 1e18 and (value == int(value) or abs(value) >= 10**figures - 1):
        return f"{round(value):,}"
    return f"{value:,.{figures}g}"


def percent(share: float) -> str:
    """Only certainty is 100%."""
    if 0.995 <= share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{round(share * 100, 2):.2g}%" if share < 0.0995 else f"{share:.0%}"


def ratio(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}×" if value >= 999.5 else f"{value:.3g}×"


def setting(value: Value) -> str:
    """A parameter's value, much as it would be typed."""
    if isinstance(value, list | tuple):
        return shlex.join(map(setting, value)) or "(none)"
    return str(value).lower() if isinstance(value, bool) else str(value) or "(empty)"


def settings(params: Mapping[str, Value]) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in params.items())


def ranges(numbers: Iterable[int], limit: int = 12) -> str:
    """`1–4, 7` for 1, 2, 3, 4 and 7."""
    runs: list[list[int]] = []
    for n in sorted(set(numbers)):
        if runs and runs[-1][1] == n - 1:
            runs[-1][1] = n
        else:
            runs.append([n, n])
    shown = [str(first) if first == last else f"{first}–{last}" for first, last in runs[:limit]]
    return ", ".join(shown + ["…"] * (len(runs) > limit))


def clock(seconds: float) -> str:
    """A moment of the run: `4.25`, `2:04.25`, `1:02:04`."""
    minutes, rest = divmod(round(max(seconds, 0), 2), 60)
    if minutes >= 60:
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{int(rest):02}"
    return f"{minutes:.0f}:{rest:05.2f}" if minutes else f"{rest:.2f}"


def address(frame: Frame) -> str:
    """`libfoo.so+0x1a2b`, as addr2line takes it."""
    return (frame.library or "??") + ("" if frame.offset is None else f"+{frame.offset:#x}")


def frame_name(frame: Frame) -> str:
    return clip(frame.function or address(frame), 240)


def frame_place(frame: Frame) -> str:
    """What frame_name leaves out: the source line, or else the address."""
    if frame.line:
        return f"{basename(frame.file or frame.module)}:{frame.line}"
    return address(frame) if frame.function and frame.module else ""


def when(started_at: str) -> str:
    """`2026-03-01 14:05 +01:00` for a time in ISO 8601."""
    return re.sub(r"T(\d\d:\d\d)[\d:.]*", r" \1 ", started_at).replace("+00:00", "UTC").strip()


def link(path: str) -> str:
    """A URL for a file below the report's folder. Whatever the name, it has no scheme and no host."""
    return "./" + quote(path, errors="replace")


def outcome_facts(counts: Mapping[Outcome, int]) -> list[tuple[str, str]]:
    return [(outcome.capitalize(), number(count)) for outcome, count in counts.items()]


def outcomes(counts: Mapping[Outcome, int]) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()) or "no runs"


def metric_name(name: str, phase: str | None) -> str:
    name = "run time" if name == DURATION else name
    return f"{phase} / {name}" if phase else name
