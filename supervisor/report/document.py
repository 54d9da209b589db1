"""Writes GitHub's Markdown. Whatever it is given stays text, and no part takes more than its room."""

import html
import re
from collections.abc import Iterable, Sequence

from ..text.terminal import visible
from .words import clip

_SPECIAL = re.compile(r"[\\`*\[\]<>&|~#$]|(?<![^\W_])_|_(?![^\W_])")
_STARTS_A_BLOCK = re.compile(r"^(?=[-+=])|^\d+(?=[.)](?: |$))")
# GitHub makes mentions, references, links and emoji of these even when they are escaped, but not in code.
_LIVE_WORD = r"(?<!\S)\S*(?:@\w|#\d|GH-\d|://|www\.|:[\w+-]+:)\S*"
_CODE_OR_LIVE = re.compile(rf"`([^`]+)`|({_LIVE_WORD})")


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    # A bar ends a table's cell even within code, so it stays outside.
    pieces = [(piece, _backticks(piece, 1), " " * ("`" in piece)) for piece in text.split("|")]
    return "\\|".join(piece and f"{ticks}{pad}{piece}{pad}{ticks}" for piece, ticks, pad in pieces)


def inline(text: str) -> str:
    """One line of text. What it has in backticks stays code."""
    written, at = [], 0
    text = " ".join(visible(text).split())
    for found in _CODE_OR_LIVE.finditer(text):
        between = _SPECIAL.sub(r"\\\g<0>", text[at : found.start()])
        # Two spans that touched would read as one run of backticks.
        written += [between or " " * (at > 0), _span(found[1] or found[2])]
        at = found.end()
    return _STARTS_A_BLOCK.sub(r"\g<0>\\", "".join(written) + _SPECIAL.sub(r"\\\g<0>", text[at:]))


class Document:
    """A part with nothing in it is left out, title and all. A folded part's title must be our own words."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._blocks: list[str] = []

    def text(self) -> str:
        return "\n\n".join(self._blocks) + "\n"

    def heading(self, text: str, level: int = 3) -> None:
        self._blocks.append(f"{'#' * level} {self._inline(text, 200)}")

    def paragraph(self, text: str) -> None:
        if text:
            self._blocks.append(self._inline(text, 4000))

    def bullets(self, items: Sequence[str], title: str = "") -> None:
        kept = self._fitting(f"- {self._inline(item, 1000)}" for item in items)
        self._add(kept, len(items) - len(kept), title)

    def table(
        self, headings: Sequence[str], rows: Sequence[Sequence[object]], title: str, folded: bool = False
    ) -> None:
        used = [i for i in range(len(headings)) if any(row[i] not in (None, "") for row in rows)][:20]

        def line(cells: Sequence[object]) -> str:
            texts = (self._inline("" if cells[i] is None else str(cells[i]), 400) for i in used)
            return f"| {' | '.join(texts)} |"

        if kept := self._fitting(map(line, rows)):
            self._add([line(headings), "|---" * len(used) + "|", *kept], len(rows) - len(kept), title, folded)

    def code(
        self,
        lines: Sequence[str],
        title: str = "",
        language: str = "text",
        folded: bool = False,
        keep_end: bool = False,
    ) -> None:
        step = -1 if keep_end else 1
        if kept := self._fitting(clip(visible(line), self._room) for line in lines[::step])[::step]:
            fence = _backticks("\n".join(kept), 3)
            self._add([fence + language, *kept, fence], len(lines) - len(kept), title, folded)

    def _inline(self, text: str, limit: int) -> str:
        return inline(clip(text, min(limit, self._room)))

    def _fitting(self, lines: Iterable[str]) -> list[str]:
        kept: list[str] = []
        left = self._room
        for line in lines:
            left -= len(line) + 1
            if kept and left < 0:
                break
            kept.append(line)
        return kept

    def _add(self, lines: list[str], omitted: int, title: str, folded: bool = False) -> None:
        if not lines:
            return
        body = "\n".join(lines) + (f"\n\n*Left out for length: {omitted:,} more.*" if omitted else "")
        if folded:
            body = f"<details><summary>{html.escape(title)}</summary>\n\n{body}\n\n</details>"
        elif title:
            self.heading(title)
        self._blocks.append(body)
