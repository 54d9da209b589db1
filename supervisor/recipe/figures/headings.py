"""Notices a heading that no phase's pattern matched, by its likeness to the one that did.

Such a heading only re-files figures. It starts no phase, so a wrong guess never changes a run's limits.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...text.quantities import direction
from ...text.terminal import plain

LOOK_BACK = 5  # lines between a heading and its first figure: a rule, a table's header
_LONGEST = 100
_UNIT = re.compile(r"\s*[(\[]([^\s()\[\]]+)[)\]]\W*$")
_REMARK = re.compile(r"(?i)\W*(?:warn|note|info|debug|error|hint|trace)")
_WORDS = re.compile(r"[^\W\d_]{2,}")
_NUMBER = re.compile(r"(?<![\w.])\d+(?!\w)")


class Heading(NamedTuple):
    name: str
    unit: str | None


class Filing:
    """Where the figures of one phase belong."""

    def __init__(self, phase: str | None = None, unit: str | None = None) -> None:
        self.phase = phase
        self.heading = ""  # the line that began it
        self._own = (phase, unit)
        self._figures: dict[str, str] = {}  # for each kind of figure that it has had, the first line
        self._subheadings: set[str] = set()  # came before its first figure, so they are its own
        self._other: Heading | None = None

    def passed(self, lines: Iterable[str]) -> None:
        """These lines, which no pattern matched, came just before a figure."""
        if not self.heading:
            return
        known, figure = self.heading, next(iter(self._figures.values()), None)
        for line in map(plain, lines):
            if (
                not line.strip()
                or len(line) > _LONGEST
                or _indent(line) != _indent(known)
                or _REMARK.match(line)
            ):
                continue
            unit, words = _unit(line), _NUMBER.sub("", line).strip()
            if figure is None and not (unit and _unit(known)):
                self._subheadings.add(words)
            elif (unit and _unit(known)) or (
                words not in self._subheadings and _alike(line, known, figure or "")
            ):
                title = _UNIT.sub("", line) if unit else line
                self._other = Heading(" ".join(title.strip(" \t-=*#>.:[]").split()), unit)

    def place(self, kind: str, line: str) -> tuple[str | None, str | None]:
        """A figure's phase and unit. One of a new kind stays, as a total under "Results:" should."""
        if self._other and (self._other.unit or kind in self._figures):
            return self._other
        if not self._other:
            self._figures.setdefault(kind, line)
        return self._own


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _unit(line: str) -> str | None:
    match = _UNIT.search(line)
    return match[1] if match and direction(match[1]) else None


def _frame(line: str) -> tuple[str, str]:
    """The marks around its words, such as those of "== copy ==" and "Copy:"."""
    text = _UNIT.sub("", line.strip()) or line
    lead, tail = text[0], text[-1]
    return "" if lead.isalnum() else lead, "" if tail.isalnum() else tail


def _alike(line: str, known: str, figure: str) -> bool:
    words, known_words = _WORDS.findall(line.lower()), _WORDS.findall(known.lower())
    if not (words and known_words) or _frame(line) != _frame(known) or (": " in line) != (": " in known):
        return False
    if _NUMBER.search(line) and not _NUMBER.search(known):
        return False
    shares_an_end = words[0] == known_words[0] or words[-1] == known_words[-1]
    return shares_an_end or _frame(known) not in (("", ""), ("", ".")) or _indent(figure) > _indent(known)
