"""Reads phases, metrics and failures from a run's output, however it is cut into chunks.

Memory is bounded, and nothing is raised: a recipe that cannot read a run must not end it.
"""

from __future__ import annotations

import re
from collections import deque
from functools import partial
from typing import TYPE_CHECKING

from ..model.errors import RecipeError
from ..model.plan import MetricRule, Plan
from ..model.run import Metric, Phase
from ..model.verdict import Finding
from ..text.patterns import Pattern
from ..text.terminal import UNFINISHED_ESCAPE, plain, without_codes
from .figures.afterwards import Afterwards
from .figures.collector import Collector
from .figures.headings import LOOK_BACK, Filing
from .figures.spots import Search, Spot, digit_mask, named, spots, tidy
from .readings import MAX_READINGS
from .sieve import needles

if TYPE_CHECKING:
    from regex import Match

Extracted = Phase | Metric | Finding

LINE_END = 4096  # of a longer line, this many characters are read at each end
MAX_FAILURES = 10
_MOST_SHAPES, _LONGEST_SHAPE = 2048, 300


class _Line:
    """The unfinished line of one stream."""

    def __init__(self) -> None:
        self.drawing = ""  # since the last carriage return
        self.shown = ""  # the last drawing before that which was not blank
        self.started: set[int] = set()  # the phase rules that this drawing has already set off
        self.headed = False  # some drawing of it has begun a phase
        self.before: deque[str] = deque(maxlen=LOOK_BACK)  # the last lines since a figure or a phase's start

    def add(self, text: str) -> None:
        self.drawing += text
        if len(self.drawing) > 2 * LINE_END + 1:
            self.drawing = self.drawing[: LINE_END + 1] + self.drawing[-LINE_END:]

    def text(self) -> str:
        if len(self.drawing) <= 2 * LINE_END:
            return plain(self.drawing)
        # Cut between words: half of a number is a wrong number.
        head, tail = plain(self.drawing[:LINE_END]), plain(self.drawing[-LINE_END:])
        return f"{head.rstrip('0123456789.,eE+-')} … {tail.lstrip('0123456789.,+-')}"


class OutputReader:
    """Make one just before the program starts: a result file that has not changed since is not read."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._printed = [rule for rule in plan.metrics if rule.pattern and not rule.file]
        sources = [rule.start for rule in plan.phases]
        sources += [rule.end for rule in plan.phases if rule.end]
        sources += [rule.pattern for rule in self._printed] + [rule.pattern for rule in plan.fail_on]
        in_files = [_source(rule) for rule in plan.metrics if rule.pattern and rule.file]
        self._patterns = {source: Pattern(source) for source in (*sources, *in_files)}
        self._needles = {source: needles(source) for source in self._patterns}
        wanted = [self._needles[source] for source in sources]
        self._sieve = frozenset().union(*filter(None, wanted)) if all(wanted) else None
        # The lines of a flood differ in little but their digits, so patterns are tried once on each shape.
        self._mask = digit_mask(sources)
        self._shapes: dict[bytes, list[Spot]] = {}
        self._lines: dict[str, _Line] = {}
        self._events: list[Extracted] = []
        self._collector = Collector(self._events.append, self._refuse)
        self._afterwards = Afterwards(plan, self._collector, self._refuse)
        self._filing = Filing()
        self.phase_rule: str | None = None  # the name of the rule that began the current phase
        self._phase_count = 0
        self._open: dict[str, str] = {}  # the phases that have an end and have not met it, and their rules
        self._failures: set[str] = set()
        self.unreadable: set[str] = set()  # the metric rules for which a failure says why they gave no value

    def feed(self, at_s: float, stream: str, text: str) -> list[Extracted]:
        """What this output adds. A Phase marks a start, and a Finding is a failure."""
        self._afterwards.hold(stream, text)
        if self._sieve == frozenset():
            return []
        line = self._lines.setdefault(stream, _Line())
        first, newline, rest = text.partition("\n")
        self._extend(at_s, line, first)
        if newline:
            self._end(at_s, line)
            whole, newline, last = rest.rpartition("\n")
            if newline:
                self._read_lines(at_s, line, whole)
            self._extend(at_s, line, last)
        if line.drawing and self._plan.phases:
            self._peek(at_s, line)
        return self._take()

    def finish(self, at_s: float, even_stale: bool = False) -> list[Extracted]:
        """What is left in unfinished lines, in JSON and CSV, and in result files."""
        for line in self._lines.values():
            self._end(at_s, line)
        self.phase_rule = None
        self._afterwards.read(at_s, even_stale, self._searcher)
        self._collector.finish()
        return self._take()

    def _take(self) -> list[Extracted]:
        events = self._events.copy()
        self._events.clear()
        return events

    def _read_lines(self, at_s: float, line: _Line, block: str) -> None:
        needed = self._needles_in(block)
        if needed == []:
            line.before.extend(block.rsplit("\n", LOOK_BACK)[-LOOK_BACK:])
            return
        holds = re.compile("|".join(map(re.escape, needed or [""]))).search
        shown = block if "\b" in block else without_codes(block)
        shapes = shown.encode(errors="replace").translate(self._mask).split(b"\n")
        known, before = self._shapes.get, line.before
        for raw, seen, shape in zip(block.split("\n"), shown.split("\n"), shapes, strict=True):
            if found := known(shape):
                self._measure(at_s, line, seen, found)
            elif found is not None or not holds(seen):
                before.append(raw)
            else:
                self._extend(at_s, line, raw)
                found = self._end(at_s, line)
                is_simple = len(raw) <= _LONGEST_SHAPE and seen.rstrip("\r").expandtabs().isprintable()
                if found is not None and is_simple:
                    if len(self._shapes) >= _MOST_SHAPES:
                        self._shapes.clear()
                    self._shapes[shape] = found

    def _needles_in(self, block: str) -> list[str] | None:
        """Text that any line worth reading holds; None if there is no telling."""
        if self._sieve is None or "\b" in block:
            return None
        visible = without_codes(block)
        return sorted(needle for needle in self._sieve if needle in visible)

    def _extend(self, at_s: float, line: _Line, text: str) -> None:
        *finished, last = text.split("\r")
        if len(finished) > 2 and self._needles_in(redrawn := "\r".join(finished[1:])) == []:
            finished[1:] = [plain(redrawn)]
        for piece in finished:
            line.add(piece)
            # A status line that is redrawn announces phases, though only its last drawing has metrics.
            if (drawn := line.text()).strip():
                for _, index, match in self._starts(line, drawn):
                    self._start(at_s, line, index, match)
                line.shown = drawn
            line.drawing, line.started = "", set()
        line.add(last)

    def _end(self, at_s: float, line: _Line) -> list[Spot] | None:
        """Reads the finished line. Returns its figures, unless it also began a phase or failed the run."""
        drawn = line.text()
        starts = self._starts(line, drawn) if drawn.strip() else []
        text = drawn if drawn.strip() else line.shown
        for _, index, match in starts:
            self._start(at_s, line, index, match)
        if heads := line.headed:
            self._filing.heading = text
        line.drawing, line.shown, line.started, line.headed = "", "", set(), False
        found = [spot for rule in self._printed if text for spot in spots(rule, self._searcher(rule), text)]
        if found:
            self._measure(at_s, line, text, found)
        elif not heads:
            line.before.append(text)
        heads |= self._close(at_s, text)
        for failure in self._plan.fail_on if text else ():
            if self._search(failure.pattern, text):
                said = f'The program printed "{text.strip()[:300]}"'
                self._fail("failure-output", f"{said}: {failure.message}" if failure.message else f"{said}.")
                return None
        return None if heads else found

    def _measure(self, at_s: float, line: _Line, text: str, found: list[Spot]) -> None:
        filing = self._filing
        if line.before:
            filing.passed(line.before)
            line.before.clear()
        for spot in found:
            phase, unit = filing.place(spot.rule.pattern, text)
            if (
                (only := spot.rule.phase) is None
                or only == phase
                or (only, phase) == (self.phase_rule, filing.phase)
            ):
                self._collector.from_line(spot, text, at_s, phase, unit)

    def _peek(self, at_s: float, line: _Line) -> None:
        """Starts a phase from an unfinished line, which is all that a hang may leave."""
        if len(line.drawing) > LINE_END or "\b" in line.drawing:
            return
        text = plain(re.sub(UNFINISHED_ESCAPE, "", line.drawing))
        for _, index, match in self._starts(line, text):
            # Wait if the rest of the line could change the name, or undo the match as it would `^step 1$`.
            source = self._plan.phases[index].start
            for more in "0a .":
                longer = self._search(source, text + more)
                if not longer or longer.groupdict() != match.groupdict():
                    return
            line.started.add(index)
            self._start(at_s, line, index, match)

    def _starts(self, line: _Line, text: str) -> list[tuple[int, int, Match[str]]]:
        """The first phase rule to be satisfied as the line is read from the left, unless one has been."""
        if line.started:
            return []
        found = [
            (match.end(), index, match)
            for index, rule in enumerate(self._plan.phases)
            if (match := self._search(rule.start, text))
        ]
        return sorted(found, key=lambda each: each[:2])[:1]

    def _start(self, at_s: float, line: _Line, index: int, match: Match[str]) -> None:
        rule, groups = self._plan.phases[index], match.groupdict()
        name = named(rule.name, groups.get)
        self._enter(at_s, Filing(name, tidy(groups.get("unit"))), rule.name)
        if rule.end and len(self._open) < MAX_READINGS:
            self._open[name] = rule.name
        line.headed = True
        for each in self._lines.values():
            each.before.clear()

    def _enter(self, at_s: float, filing: Filing, rule: str) -> None:
        if (
            filing.phase is not None
            and filing.phase != self._filing.phase
            and self._phase_count < MAX_READINGS
        ):
            self._phase_count += 1
            self._events.append(Phase(filing.phase, at_s))
        self._filing, self.phase_rule = filing, rule

    def _close(self, at_s: float, text: str) -> bool:
        """Whether this line ends a phase. The run is then in the latest of those that go on."""
        for rule in self._plan.phases:
            if rule.end and (found := self._search(rule.end, text)):
                self._open.pop(named(rule.name, found.groupdict().get), None)
                if self._open:
                    name, rule_name = next(reversed(self._open.items()))
                    self._enter(at_s, Filing(name), rule_name)
                return True
        return False

    def _searcher(self, rule: MetricRule) -> Search:
        return partial(self._search, _source(rule))

    def _search(self, source: str, text: str, start: int = 0) -> Match[str] | None:
        wanted = self._needles[source]
        if wanted is not None and start == 0:
            for needle in wanted:
                if needle in text:
                    break
            else:
                return None
        try:
            return self._patterns[source].search(text, start)
        except RecipeError as error:
            self._needles[source] = frozenset()
            self.unreadable.update(r.name for r in self._plan.metrics if source == _source(r))
            self._fail("slow-pattern", f"Output went unread, since {error.message}: {error.hint}.")
            return None

    def _refuse(self, rule: MetricRule, text: str) -> None:
        self.unreadable.add(rule.name)
        self._fail("bad-metric", text)

    def _fail(self, kind: str, text: str) -> None:
        if text not in self._failures and len(self._failures) < MAX_FAILURES:
            self._failures.add(text)
            self._events.append(Finding(kind, text))


def _source(rule: MetricRule) -> str:
    """A file is searched whole."""
    return f"(?m){rule.pattern}" if rule.file else rule.pattern
