"""Turns a run's output into timed lines as a terminal would show them, and keeps their head and tail."""

import colorsys
import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from ..model.base import Frozen
from ..model.run import Chunk, RunResult
from ..text.terminal import ESCAPE
from ..text.units import counted, format_bytes, format_duration
from .charts.timeline import stall_end

MAX_LINE = 2000  # characters
_SPAN_COST = 40  # what a change of colour costs in markup, against one for a character
_CONTROL = re.compile(rf"({ESCAPE}|[\r\b\a])")
_COLOURS = ("", "red", "green", "yellow", "blue", "magenta", "cyan", "")
_ATTRIBUTES = {1: "bold", 2: "faint", 3: "italic", 4: "underline", 7: "inverse"}
_RESETS = {22: ("bold", "faint"), 23: ("italic",), 24: ("underline",), 27: ("inverse",)}


class Line(Frozen, frozen=True):
    at_s: float
    stream: str  # or, for a remark of ours: stall, skip
    spans: list[tuple[str, str]]  # text, and its CSS classes

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.spans)

    @property
    def remark(self) -> bool:
        return self.stream in ("stall", "skip")


def lines(run: RunResult, head: int = 1000, tail: int = 2000) -> list[Line]:
    """At most head + tail lines, fewer if they are long, with a remark at each stall and omission."""
    raw = list(_split(run.output))
    first = _take(raw, head)
    last = _take(raw[len(first) :][::-1], tail)[::-1]
    pens: dict[str, dict[str, str]] = {}
    shown = [_draw(line, pens) for line in first]
    if missing := raw[len(first) : len(raw) - len(last)]:
        text = counted(sum(stream != "skip" for _, stream, _ in missing), "line")
        if skipped := sum(chunk.skipped_bytes for chunk in run.output):
            text += f" and {format_bytes(skipped)} more"
        shown.append(Line(missing[-1][0], "skip", [(f"{text} left out", "")]))
        pens.clear()
    shown += [_draw(line, pens) for line in last]
    hidden = (missing[0][0], missing[-1][0]) if missing else (0, 0)
    for stall in run.stalls[-200:]:
        if not hidden[0] <= stall.start_s < hidden[1]:
            text = f"no progress for {format_duration(stall_end(run, stall) - stall.start_s)}"
            shown.append(
                Line(stall.start_s, "stall", [(text + (f": {stall.cause.kind}" if stall.cause else ""), "")])
            )
    # A stall starts at the last progress: keep it after that line, whose time may be rounded differently.
    shown.sort(key=lambda line: line.at_s + 0.001 * (line.stream == "stall"))
    return shown + _unflushed(run, tail)


def _unflushed(run: RunResult, count: int) -> list[Line]:
    """What the program had printed, but still held in its buffer, in the stall that it never left."""
    if not run.stalls or not (stall := run.stalls[-1]).unflushed:
        return []
    raw = list(_split([Chunk(stall.start_s, "stdout", stall.unflushed)]))[-count:]
    remark = Line(stall.start_s, "skip", [("printed but not yet flushed, and read from its memory:", "")])
    return [remark, *(_draw(line, {}) for line in raw)]


def _split(chunks: Iterable[Chunk]) -> Iterator[tuple[float, str, str]]:
    """Lines in the order that they began. The streams' unfinished lines stay apart."""
    found: list[tuple[float, str, list[str]]] = []
    unfinished: dict[str, list[str]] = {}
    for chunk in chunks:
        if chunk.skipped_bytes:
            unfinished.clear()
            found.append((chunk.at_s, "skip", [f"{format_bytes(chunk.skipped_bytes)} left out"]))
        *whole, rest = chunk.text.split("\n")
        for text in whole:
            if chunk.stream in unfinished:
                unfinished.pop(chunk.stream).append(text)
            else:
                found.append((chunk.at_s, chunk.stream, [text]))
        if rest and chunk.stream in unfinished:
            unfinished[chunk.stream].append(rest)
        elif rest:
            unfinished[chunk.stream] = [rest]
            found.append((chunk.at_s, chunk.stream, unfinished[chunk.stream]))
    return ((at_s, stream, "".join(parts)) for at_s, stream, parts in found)


def _take(raw: list[tuple[float, str, str]], count: int) -> list[tuple[float, str, str]]:
    budget = count * 150 + 2 * MAX_LINE
    for index, (_, _, text) in enumerate(raw[:count]):
        if budget <= 0:
            return raw[:index]
        budget -= min(len(text), MAX_LINE) + _SPAN_COST * min(text.count("\x1b"), MAX_LINE)
    return raw[:count]


def _draw(line: tuple[float, str, str], pens: dict[str, dict[str, str]]) -> Line:
    at_s, stream, text = line
    pen = pens.setdefault(stream, {})
    style = " ".join(filter(None, pen.values()))
    parts = _CONTROL.split(text)
    if len(parts) == 1 and len(text) <= MAX_LINE:
        return Line(at_s, stream, [(text, style)])
    characters: list[str] = []
    styles: list[str] = []
    column = 0
    for index, part in enumerate(parts):
        if index % 2 == 0:
            characters[column : column + len(part)] = part
            styles[column : column + len(part)] = [style] * len(part)
            column += len(part)
        elif part in ("\r", "\x1b[G", "\x1b[0G", "\x1b[1G"):
            column = 0
        elif part == "\b":
            column = max(column - 1, 0)
        elif part in ("\x1b[K", "\x1b[0K", "\x1b[2K"):
            column = 0 if part == "\x1b[2K" else column
            del characters[column:], styles[column:]
        elif part.startswith("\x1b[") and part.endswith("m"):
            _select(pen, part[2:-1])
            style = " ".join(filter(None, pen.values()))
    if len(characters) > MAX_LINE:
        middle = slice(MAX_LINE // 2, -MAX_LINE // 2)
        characters[middle] = [f" … {counted(len(characters) - MAX_LINE, 'character')} … "]
        styles[middle] = ["faint italic"]
    runs = groupby(zip(characters, styles, strict=True), key=lambda cell: cell[1])
    return Line(at_s, stream, [("".join(character for character, _ in cells), name) for name, cells in runs])


def _select(pen: dict[str, str], parameters: str) -> None:
    """Apply one Select Graphic Rendition sequence."""
    fields = re.split("[;:]", parameters.replace("::", ":"))
    codes = iter(int(field[:4]) if field.isdigit() else 0 for field in fields)
    for code in codes:
        if code == 0:
            pen.clear()
        elif code in _ATTRIBUTES:
            pen[_ATTRIBUTES[code]] = _ATTRIBUTES[code]
        elif code in _RESETS:
            pen.update(dict.fromkeys(_RESETS[code], ""))
        elif code // 10 in (3, 4, 9, 10):
            colour = _extended(codes) if code in (38, 48) else _COLOURS[min(code % 10, 7)]
            if code // 10 in (3, 9):
                pen["ink"] = colour
            else:
                pen["paper"] = colour and f"on-{colour}"


def _extended(codes: Iterator[int]) -> str:
    """The nearest of the page's six colours, which alone are sure to be legible in both light and dark."""
    if next(codes, 0) == 5:
        index = next(codes, 0)
        if not 16 <= index < 232:
            return _COLOURS[index % 8] if index < 16 else ""
        red, green, blue = (index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6
    else:
        red, green, blue = next(codes, 0), next(codes, 0), next(codes, 0)
    hue, saturation, _ = colorsys.rgb_to_hsv(red, green, blue)
    return (
        ("red", "yellow", "green", "cyan", "blue", "magenta")[round(hue * 6) % 6] if saturation > 0.25 else ""
    )
