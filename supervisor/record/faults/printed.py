"""Reads, from the end of a run's output, the error that ended it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...model.run import Chunk
from ...text.terminal import plain
from ...vendors.error_reports import ERROR_KINDS, ERROR_REPORTS, MESSENGERS
from .frames import function_name

_LAST_CHARACTERS = 100_000  # of each stream
_LAST_LINES = 5
_LONGEST_LINE = 1000
_LONGEST_MESSAGE = 200
_VARYING = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|\S*\w/\S*|\S*/\w\S*|[-+]?\b\d[\w.+-]*|\b\w*\d\w*\d\w*\d\w*"""
)
_COMPLAINT = r"(?i)error|fail|fatal|abort|panic|invalid|mismatch|cannot|can't|could not|unable"
_TRACEBACK = (
    r"(?m)^(?P<prefix>.{0,40}?)Traceback \(most recent call last\):\n(?P<frames>(?:(?P=prefix) .*\n)+)"
    r"(?P=prefix)(?P<kind>[\w.]+)(?:: (?P<said>.*))?$"
)
_PYTHON_FRAME = r'File "(?P<file>.+)", line (?P<line>\d+), in (?P<function>.+)\n(?:(?!.*File ")(?P<code>.+))?'
_PYTHON_LIBRARY = r"/(site|dist)-packages/|/lib/python[\d.]*/|^<frozen "


class PrintedError(NamedTuple):
    kind: str
    place: str | None
    fixed: str | None  # what tells it from another of its kind in the same place
    said: str  # its message as printed, on one line

    @property
    def phrase(self) -> str:
        """As in "ZeroDivisionError in mean (stats.py): division by zero"."""
        said = self.said if len(self.said) <= _LONGEST_MESSAGE else self.said[:_LONGEST_MESSAGE] + "…"
        return self.kind + (f" in {self.place}" if self.place else "") + (f": {said}" if said else "")


class Tail:
    """The last lines of both streams."""

    def __init__(self, output: Sequence[Chunk]) -> None:
        self._streams = [_lines(output, stream) for stream in ("stdout", "stderr")]

    def error(self, by_signal: bool) -> PrintedError | None:
        """The first test that failed; failing that, the last error reported."""
        texts = ["\n".join(lines) + "\n" for lines in self._streams]
        found = [
            ((stream, at), of_tests, error)
            for stream, text in enumerate(texts)
            for at, of_tests, error in _reported(text, by_signal)
        ]
        if tests := [one for one in found if one[1]]:
            return min(tests, key=lambda one: one[0])[2]
        own = [one for one in found if not one[2].kind.endswith(MESSENGERS)] or found
        return max(own, key=lambda one: one[0])[2] if own else None

    def kinds(self) -> tuple[str, ...]:
        """Empty if the error is of no known kind."""
        last = [line.lower() for line in self._last()]
        return tuple(kind for kind, words in ERROR_KINDS.items() if any(re.search(words, x) for x in last))

    def complaint(self) -> str | None:
        """The last line that reads like an error, for a program with no known way to report one."""
        return next((masked(line) for line in reversed(self._last()) if re.search(_COMPLAINT, line)), None)

    def _last(self) -> list[str]:
        ends = ([line.strip() for line in lines if line.strip()][-_LAST_LINES:] for lines in self._streams)
        return [line for end in ends for line in end if "warning" not in line.lower()]


def masked(text: str) -> str:
    """With # for each number, path, quotation and made-up name."""
    return " ".join(_VARYING.sub("#", text).split())[:_LONGEST_MESSAGE]


def _lines(output: Sequence[Chunk], stream: str) -> list[str]:
    text = "".join(chunk.text for chunk in output if chunk.stream == stream)[-_LAST_CHARACTERS:]
    return [plain(line[-_LONGEST_LINE:]) for line in text.split("\n")] if text else []


def _reported(text: str, by_signal: bool) -> Iterator[tuple[int, bool, PrintedError]]:
    if not text.strip():
        return
    for report in ERROR_REPORTS:
        for found in (
            re.finditer(report.pattern, text, re.MULTILINE) if report.aborts or not by_signal else ()
        ):
            parts = found.groupdict()
            place, fixed = parts.get("place"), parts.get("fixed")
            if place and not report.of_tests:
                place = function_name(place)
            said = " ".join((parts.get("said") or "").split())
            error = PrintedError(parts.get("kind") or report.kind, place, fixed and masked(fixed), said)
            yield found.start(), report.of_tests, error
    for found in () if by_signal or "Traceback" not in text else re.finditer(_TRACEBACK, text):
        frames = list(re.finditer(_PYTHON_FRAME, found["frames"]))
        own = [frame for frame in frames if not re.search(_PYTHON_LIBRARY, frame["file"])] or frames
        place = statement = None
        if own:
            place = f"{own[-1]['function']} ({own[-1]['file'].rpartition('/')[2]})"
            # The statement stays the same when lines are added above it.
            code = (own[-1]["code"] or "").removeprefix(found["prefix"])
            statement = masked(re.sub(r"/+", r" \g<0> ", code)) or f"line {own[-1]['line']}"
        yield found.start(), False, PrintedError(found["kind"], place, statement, found["said"] or "")
