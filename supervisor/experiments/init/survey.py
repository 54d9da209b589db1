"""Guesses a program's phases and metrics from the output of one run, and keeps those that read it back."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...model.errors import RecipeError
from ...model.plan import MetricRule, Plan
from ...model.run import Chunk, Metric
from ...model.verdict import Finding
from ...recipe.reader import OutputReader
from ...recipe.vetting import vetted
from ...text.quantities import direction, factor
from ...text.terminal import plain
from .clues import SeenMetric, literal, title
from .labelled import head_of, labelled
from .records import in_csv, in_json
from .tables import HEADER_LINES, row_of, table

MAX_ENTRIES = 30
LEAST_PHASE_S = 0.1
LEAST_PHASE_SHARE = 0.03
_LONGEST_LINE = 500
# Warnings come and go, and a status line holds whatever it last showed.
_IN_PASSING = re.compile(r"(?i)^\W*warn(?:ing)?\b|\beta\b")
_BRACKETED = re.compile(r"[(\[]([^\s()\[\]]+)[)\]]\W*$")


@dataclass
class SeenPhase:
    name: str
    start: str
    line: str
    length_s: float


@dataclass
class _Section:
    """A line of words, and the figures under it."""

    at_s: float
    line: str
    figures: list[SeenMetric] = field(default_factory=list)


def survey(output: Sequence[Chunk], duration_s: float) -> tuple[list[SeenPhase], list[SeenMetric]]:
    """A metric is a time or a rate. A phase starts at a line that heads figures or a long wait."""
    every = _lines(output)
    text = "".join(f"{line}\n" for _, line in every)
    lines = [
        (at_s, line) for at_s, line in every if len(line) <= _LONGEST_LINE and not _IN_PASSING.search(line)
    ]
    if structured := _proven(in_json(text) or in_csv([line for _, line in lines]), text):
        return [], _ranked(structured)
    sections = _sections(lines)
    metrics: dict[str, SeenMetric] = {}
    for figure in (figure for section in sections for figure in section.figures):
        first = metrics.setdefault(
            figure.rule.pattern, SeenMetric(figure.rule, figure.line, [], figure.rank, count=0)
        )
        first.count += 1
        if not factor(figure.rule.unit, first.rule.unit):  # then each line's own unit must do
            first.rule = replace(first.rule, unit=None, better=None)
    kept = _ranked(_proven(list(metrics.values()), text))
    wanted = {metric.rule.pattern for metric in kept if not metric.doubtful}
    for section in sections:
        section.figures = [figure for figure in section.figures if figure.rule.pattern in wanted]
    return _phases(sections, duration_s), kept


def _ranked(metrics: list[SeenMetric]) -> list[SeenMetric]:
    """Only the best kind of figure that there is counts; the rest are doubtful."""
    best = min((each.rank for each in metrics), default=0)
    for each in metrics:
        each.doubtful = each.rank > best
    return metrics


def _sections(lines: Sequence[tuple[float, str]]) -> list[_Section]:
    sections = [_Section(0, "")]
    tables: list[list[SeenMetric]] = []
    unit = None  # of the heading, while nothing but its figures has come since
    labels: set[str] = set()
    for number, (at_s, line) in enumerate(lines):
        row = row_of(line)
        columns = next((each for each in tables if re.search(each[0].rule.pattern, line)), [])
        if row and not columns:
            above = [text for _, text in lines[max(0, number - 2 * HEADER_LINES) : number]]
            columns = table(above, line, row)
            tables += [columns] if columns and len(tables) < MAX_ENTRIES else []
        figures = columns or labelled(line, unit)
        head = head_of(line)
        # "bw (KiB/s): avg=…" says again what "BW=…" has said.
        if head and title(head).lower() in labels:
            figures = []
        labels.update(figure.rule.name.lower().partition(" ")[2] for figure in figures if head)
        last = sections[-1]
        # "Precision: double" straight after another line only describes what that one announced.
        describes = number and at_s - last.at_s < LEAST_PHASE_S and re.match(r"[^:]+:\s+\S", line)
        following = lines[number + 1][1] if number + 1 < len(lines) else ""
        is_parent = figures and head and _indent(following) > _indent(line) + 1
        has_words = re.search(r"[^\W\d_]{3}", line) and not (figures or row or describes)
        if is_parent or (has_words and _start(line) != _start(last.line)):
            sections.append(_Section(at_s, line))
            unit = _heading_unit(line)
        elif not re.fullmatch(r"[^:=]+[:=\s]\s*[-\d.,]+\s*|\W*", line):
            unit = None
        sections[-1].figures += figures
    return sections


def _phases(sections: Sequence[_Section], duration_s: float) -> list[SeenPhase]:
    headed = Counter(pattern for each in sections for pattern in {f.rule.pattern for f in each.figures})
    phases: dict[str, SeenPhase] = {}
    ends = [section.at_s for section in sections[2:]] + [duration_s]
    filed = False  # an earlier phase heads figures, and must not be taken to head these too
    for section, end_s in zip(sections[1:], ends, strict=False):
        line, length_s = section.line, end_s - section.at_s
        is_long = length_s >= max(LEAST_PHASE_S, LEAST_PHASE_SHARE * duration_s)
        outlined = phases and any(_indent(figure.line) > _indent(line) for figure in section.figures)
        heads = section.figures and (
            filed
            or outlined
            or _heading_unit(line)
            or any(headed[f.rule.pattern] > 1 for f in section.figures)
        )
        if is_long or heads:
            phases.setdefault(
                _start(line),
                SeenPhase(title(_steady(line).lstrip("])")) or "unnamed", _start(line), line, length_s),
            )
            filed = filed or bool(heads)
    return list(phases.values())[:MAX_ENTRIES]


def _proven(guesses: list[SeenMetric], text: str) -> list[SeenMetric]:
    """Those that the real reader reads from this output without a fault, under names of their own."""
    kept: list[SeenMetric] = []
    names: Counter[str] = Counter()
    for guess in sorted(guesses, key=lambda each: each.rank)[: 2 * MAX_ENTRIES]:
        events = _read(guess.rule, text)
        if any(isinstance(event, Finding) and "decimal:" in event.text for event in events):
            # The draft shows its choice, where the user can see and change it.
            guess.rule = replace(
                guess.rule, decimal="comma" if re.search(r"\d,\d\d?(?!\d)", text) else "point"
            )
            events = _read(guess.rule, text)
        guess.values = [event.value for event in events if isinstance(event, Metric)]
        # A pattern that matches more lines than it was made from has strayed.
        is_exact = len(guess.values) == len(events) == (guess.count if guess.rule.pattern else len(events))
        if guess.values and is_exact and len(kept) < MAX_ENTRIES:
            name = guess.rule.name
            names[name] += 1
            guess.rule = replace(guess.rule, name=f"{name} ({names[name]})" if names[name] > 1 else name)
            kept.append(guess)
    return kept


def _read(rule: MetricRule, text: str) -> Sequence[object]:
    try:
        if rule.pattern:
            vetted(rule.pattern)
        reader = OutputReader(Plan(name="", argv=(), metrics=(rule,)))
    except RecipeError:
        return []
    return reader.feed(0, "stdout", text) + reader.finish(0)


def _lines(output: Sequence[Chunk]) -> list[tuple[float, str]]:
    """Each line that is not blank, with the time at which it began."""
    lines = []
    unfinished: dict[str, tuple[float, str]] = {}
    for chunk in output:
        # After a cut, the first line has lost its start.
        text = chunk.text.partition("\n")[2] if chunk.skipped_bytes else chunk.text
        if chunk.skipped_bytes:
            unfinished.clear()
        at_s, begun = unfinished.pop(chunk.stream, (chunk.at_s, ""))
        *whole, last = (begun + text).split("\n")
        for line in whole:
            lines.append((at_s, line))
            at_s = chunk.at_s
        if last:
            unfinished[chunk.stream] = at_s, last
    ordered = sorted([*lines, *unfinished.values()], key=lambda each: each[0])
    return [(at_s, shown) for at_s, line in ordered if (shown := plain(line).rstrip())]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _heading_unit(line: str) -> str | None:
    match = _BRACKETED.search(line)
    return match[1] if match and direction(match[1]) and not re.search(r"\S\s\s+\S", line) else None


def _steady(line: str) -> str:
    """The first words of a line, without the counters, paths and values that another run would change."""
    if _heading_unit(line):
        return line.strip()
    pieces = re.split(r"(?<!\w)[-+]?\d\S*|(?<!\S)[.~]*/\S+|[:=](?=\s)|\.{2,}|\t", line)
    return next((piece.strip() for piece in pieces if re.search(r"[^\W\d_]{3}", piece)), line.strip())


def _start(line: str) -> str:
    words = _steady(line)
    anchor = r"^\s*" if line.lstrip().startswith(words) else ""
    if (unit := _heading_unit(words)) is not None:
        head, _, tail = words.rpartition(unit)
        return rf"{anchor}{literal(head)}(?P<unit>[\w/]+){literal(tail)}"
    ending = r"\s*$" if line.strip() == words else ":" if f"{words}:" in line else ""
    return anchor + literal(words) + ending
