"""Decides which output is progress: all of it, apart from spinners and recurring waiting messages."""

import re
from collections import deque

from ..text.patterns import Pattern
from ..text.terminal import ESCAPE
from ..vendors.phrases import SPINNER_GLYPHS, WAITING_PHRASES

_LONGEST_LINE = 4096
_FLOOD = 512  # characters at once
_BREAK = r"(\r*\n|[\r\x08]+|\x1b\[\d*[ADG])"
_WAITING = rf"(?i)\b({'|'.join(WAITING_PHRASES)})"
_ELAPSED = r"\d+(:\d\d)+|[\d.]+ ?m?s\b"
# The numbers that change while nothing else does. Any other, such as an epoch's, may count work that is done.
_TIME_OR_TRY = (
    r"(?i)^\W*\d+\.\d+|\d{9,}(\.\d+)?|\d+([-/]\d+){2}|\d+(:\d\d)+([.,]\d+)?|^[IWEF]\d{4}\b"
    r"|[\d.]+ ?([mµun]?s|sec(ond)?s?|m(in(ute)?s?)?|h(ours?)?)(?![a-z])"
    r"|(attempts?|tr(y|ies|ying)|poll(ing)?|waiting|heartbeat|keep-?alive|elapsed)\W*[\d.]+"
    r"|\d+ (attempts|(re)?tries|times)"
)
_ANY_GLYPH = str.maketrans(dict.fromkeys(SPINNER_GLYPHS, "|"))


class ProgressMeter:
    """Judges one stream. An unfinished line counts at once: a bar of stars may never end."""

    def __init__(self, progress: str | None = None, ignore: str | None = None) -> None:
        self._progress = Pattern(progress) if progress else None
        self._ignore = Pattern(ignore) if ignore else None
        self._line = ""  # since the last newline or redraw
        self._redrawn = False
        self._frame = ""  # what was drawn before the last redraw
        self._noise: deque[str] = deque(maxlen=32)  # recent waiting messages, with their times masked
        self._noisy = False  # whether the last visible text was no progress

    def feed(self, text: str) -> bool:
        """Whether this output, which may be cut anywhere, is progress."""
        if len(text) > _FLOOD and not self._progress:
            # In a flood, one line that counts is enough; only the last line bears on what follows.
            whole = text.rfind("\n") + 1
            lines = (found[0][-_LONGEST_LINE:] for found in re.compile(".*\n").finditer(text, 0, whole))
            progress = any(map(self._feed, lines))
            self._line = ""
            return self._feed(text[max(whole, len(text) - _LONGEST_LINE) :]) or progress
        return self._feed(text)

    def _feed(self, text: str) -> bool:
        progress = False
        for index, part in enumerate(re.split(_BREAK, text)):
            if index % 2:
                progress |= self._end_line(newline=part.endswith("\n"))
            elif part:
                progress |= self._extend(re.sub(ESCAPE, "", part) if "\x1b" in part else part)
        return progress

    def _extend(self, text: str) -> bool:
        kept = self._line[-_LONGEST_LINE:]
        line = self._line = kept + text
        if self._progress:
            found = self._progress.search(line)
            while found and found.end() <= len(kept):
                found = self._progress.search(line, max(found.end(), found.start() + 1))
            return bool(found) and not self._ignored(line)
        if not text.strip():
            return not self._noisy and not self._redrawn
        masked = _masked(line)
        recurs = any(known.startswith(masked) for known in self._noise)
        self._noisy = recurs or self._ignored(line) or self._spins(line)
        return not self._noisy

    def _end_line(self, newline: bool) -> bool:
        line, self._line, self._redrawn = self._line, "", not newline
        if line.strip():
            self._frame = "" if newline else line
            if (re.search(_WAITING, line) or self._ignored(line)) and _masked(line) not in self._noise:
                self._noise.append(_masked(line))
        return newline and not line and not self._noisy and not self._progress

    def _ignored(self, line: str) -> bool:
        return bool(self._ignore and self._ignore.search(line))

    def _spins(self, line: str) -> bool:
        """The same text is drawn over the last, with another glyph and perhaps another time."""
        if not self._redrawn:
            return False
        now, before = (re.sub(_ELAPSED, "#", text).strip() for text in (line, self._frame))
        shape = now.translate(_ANY_GLYPH)
        return shape == "|" or (now != before and shape == before.translate(_ANY_GLYPH))


def _masked(line: str) -> str:
    return " ".join(re.sub(_TIME_OR_TRY, "#", line).split())
