"""Reads phases, metrics and failures from a run's output, however it is cut into chunks.

Memory is bounded, and nothing is raised: a recipe that cannot read a run must not end it.
"""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..model.errors import RecipeError
from ..model.plan import MetricRule, Plan
from ..model.run import Metric, Phase
from ..model.verdict import Finding
from ..text.patterns import Pattern
from ..text.quantities import direction
from ..text.terminal import UNFINISHED_ESCAPE, plain, without_codes
from .readings import MAX_READINGS
from .sieve import needles

if TYPE_CHECKING:
    from regex import Match

Extracted = Phase | Metric | Finding

LINE_END = 4096  # of a longer line, this many characters are read at each end
MAX_FAILURES = 10
MAX_FILE_BYTES = 16 * 2**20
_EXPONENT = re.compile(r"[eE][+-]?\d+")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")


class _Line:
    """The unfinished line of one stream."""

    def __init__(self) -> None:
        self.drawing = ""  # since the last carriage return
        self.shown = ""  # the last drawing before that which was not blank
        self.started: set[int] = set()  # the phase rules that this drawing has already set off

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
        self._printed = [rule for rule in plan.metrics if rule.file is None]
        self._files = [(rule, os.path.join(plan.cwd or "", rule.file)) for rule in plan.metrics if rule.file]
        self._stamps = {path: _stamp(path) for _, path in self._files}
        sources = [rule.start for rule in plan.phases]
        sources += [rule.pattern for rule in self._printed] + [rule.pattern for rule in plan.fail_on]
        self._patterns = {source: Pattern(source) for source in sources}
        self._patterns |= {_multiline(rule): Pattern(_multiline(rule)) for rule, _ in self._files}
        self._needles = {source: needles(source) for source in self._patterns}
        wanted = [self._needles[source] for source in sources]
        self._sieve = frozenset().union(*filter(None, wanted)) if all(wanted) else None
        self._lines: dict[str, _Line] = {}
        self._events: list[Extracted] = []
        self._phase: str | None = None
        self.phase_rule: str | None = None  # the name of the rule that began the current phase
        self._phase_unit: str | None = None
        self._phase_count = self._metric_count = 0
        self._failures: set[str] = set()
        self.unreadable: set[str] = set()  # the metric rules for which a failure says why they gave no value
        self._overflow: dict[tuple[str, str | None], tuple[Metric, Metric, Metric]] = {}

    def feed(self, at_s: float, stream: str, text: str) -> list[Extracted]:
        """What this output adds. A Phase marks a start, and a Finding is a failure."""
        if self._sieve == frozenset():
            return []
        line = self._lines.setdefault(stream, _Line())
        first, newline, rest = text.partition("\n")
        self._extend(at_s, line, first)
        if newline:
            self._end(at_s, line)
            whole, _, last = rest.rpartition("\n")
            for each in self._worth_reading(whole):
                self._extend(at_s, line, each)
                self._end(at_s, line)
            self._extend(at_s, line, last)
        if line.drawing and self._plan.phases:
            self._peek(at_s, line)
        return self._take()

    def finish(self, at_s: float, even_stale: bool = False) -> list[Extracted]:
        """What is left in unfinished lines and in result files."""
        for line in self._lines.values():
            self._end(at_s, line)
        self._phase = self.phase_rule = self._phase_unit = None
        for rule, path in self._files:
            if os.path.isfile(path) and (even_stale or _stamp(path) != self._stamps[path]):
                self._read_file(at_s, rule, path)
        for kept in self._overflow.values():
            self._events.extend(reversed(dict.fromkeys(reversed(kept))))
        self._overflow.clear()
        return self._take()

    def _take(self) -> list[Extracted]:
        events, self._events = self._events, []
        return events

    def _worth_reading(self, block: str) -> list[str]:
        if self._sieve is None or "\b" in block:
            return block.split("\n") if block else []
        visible = without_codes(block)
        present = [needle for needle in self._sieve if needle in visible]
        if not present:
            return []
        holds = re.compile("|".join(map(re.escape, sorted(present)))).search
        return [raw for raw, seen in zip(block.split("\n"), visible.split("\n"), strict=True) if holds(seen)]

    def _extend(self, at_s: float, line: _Line, text: str) -> None:
        *finished, last = text.split("\r")
        if len(finished) > 2 and not self._worth_reading(redrawn := "\r".join(finished[1:])):
            finished[1:] = [plain(redrawn)]
        for piece in finished:
            line.add(piece)
            # A status line that is redrawn announces phases, though only its last drawing has metrics.
            if (drawn := line.text()).strip():
                for _, index, match in self._starts(line, drawn):
                    self._start(at_s, index, match)
                line.shown = drawn
            line.drawing, line.started = "", set()
        line.add(last)

    def _end(self, at_s: float, line: _Line) -> None:
        drawn = line.text()
        starts = self._starts(line, drawn) if drawn.strip() else []
        text = drawn if drawn.strip() else line.shown
        line.drawing, line.shown, line.started = "", "", set()
        for _, index, match in starts:
            self._start(at_s, index, match)
        if not text:
            return
        for rule in self._printed:
            if rule.phase is None or rule.phase in (self._phase, self.phase_rule):
                for match in self._matches(rule.pattern, text):
                    self._measure(at_s, rule, match)
        for failure in self._plan.fail_on:
            if self._search(failure.pattern, text):
                said = f'The program printed "{text.strip()[:300]}"'
                self._fail("failure-output", f"{said}: {failure.message}" if failure.message else f"{said}.")
                break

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
            self._start(at_s, index, match)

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

    def _start(self, at_s: float, index: int, match: Match[str]) -> None:
        rule = self._plan.phases[index]
        name = _name(rule.name, match)
        if name != self._phase and self._phase_count < MAX_READINGS:
            self._phase_count += 1
            self._events.append(Phase(name, at_s))
        self._phase, self.phase_rule, self._phase_unit = name, rule.name, _group(match, "unit")

    def _measure(self, at_s: float, rule: MetricRule, match: Match[str]) -> None:
        group = "value" if "value" in match.re.groupindex else 1
        if match[group] is None:
            return
        # [\d.]+ stops short in 1.5e+06, and runs on into a full stop.
        exponent = _EXPONENT.match(match.string, match.end(group))
        text = match[group].strip().rstrip(".,") + (exponent[0] if exponent else "")
        name = _name(rule.name, match)
        try:
            value = float(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            if text and not rule.optional:
                self.unreadable.add(rule.name)
                self._fail("bad-metric", f'The metric {name} is "{text[:80]}", which is not a finite number.')
            return
        unit = _group(match, "unit") or rule.unit or self._phase_unit
        phase = rule.phase if rule.file else self._phase
        metric = Metric(name, phase, value, unit, rule.better or direction(unit), at_s)
        self._metric_count += 1
        key = (name, phase) if len(self._overflow) < MAX_READINGS else (rule.name, None)
        if self._metric_count <= MAX_READINGS:
            self._events.append(metric)
        else:
            # Checks still see the extremes, and users the last value.
            low, high, _ = self._overflow.get(key, (metric, metric, metric))
            self._overflow[key] = (
                metric if value < low.value else low,
                metric if value > high.value else high,
                metric,
            )

    def _read_file(self, at_s: float, rule: MetricRule, path: str) -> None:
        try:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                text = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            self.unreadable.add(rule.name)
            self._fail("bad-metric", f"The result file {path} cannot be read: {error.strerror}.")
            return
        if len(text) > MAX_FILE_BYTES:
            self.unreadable.add(rule.name)
            self._fail(
                "bad-metric", f"The result file {path} is over the limit of {MAX_FILE_BYTES >> 20} MiB."
            )
            return
        for match in self._matches(_multiline(rule), text):
            self._measure(at_s, rule, match)

    def _matches(self, source: str, text: str) -> Iterator[Match[str]]:
        start = 0
        while start < len(text) and (match := self._search(source, text, start)):
            yield match
            start = max(match.end(), start + 1)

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
            self.unreadable.update(r.name for r in self._plan.metrics if source in (r.pattern, _multiline(r)))
            self._fail("slow-pattern", f"Output went unread, since {error.message}: {error.hint}.")
            return None

    def _fail(self, kind: str, text: str) -> None:
        if text not in self._failures and len(self._failures) < MAX_FAILURES:
            self._failures.add(text)
            self._events.append(Finding(kind, text))


def _group(match: Match[str], name: str) -> str | None:
    text = match[name] if name in match.re.groupindex else None
    return " ".join(text.split())[:200] if text else None


def _name(declared: str, match: Match[str]) -> str:
    """The group `name`; or the declared name, with each {group} in it filled in."""
    if "{" not in declared:
        return _group(match, "name") or declared
    return re.sub(r"\{(\w+)\}", lambda place: _group(match, place[1]) or "", declared).strip()


def _multiline(rule: MetricRule) -> str:
    return f"(?m){rule.pattern}"


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
