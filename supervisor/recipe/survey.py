"""Guesses a program's phases and metrics from the output of one run."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..model.run import Chunk
from ..text.quantities import direction
from ..text.terminal import plain

MAX_ENTRIES = 30
LEAST_PHASE_S = 0.1
LEAST_PHASE_SHARE = 0.03
_LONGEST_LINE = 500
_VALUE = r"[-+]?\d[\d,]*(?:\.\d+)?(?:[eE][-+]?\d+)?"
# A number that is no part of a word, version, date, time of day or fraction; then the word after it.
_FIGURE = re.compile(
    r"(?<![\w.#/+-])(?<!\d:)([-+]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?)(?!\d|[.:/-]\d)"
    r"(?: ?\(?(%|[^\W\d]+(?:/[^\W\d]+)?)(?![\w/])\)?)?"
)
_SIZE = re.compile(r"[kKMGT]i?B|[MG]Hz")  # of a buffer or a clock, which is a setting
_BRACKETED = re.compile(r"[(\[]([^\s()\[\]]+)[)\]]\W*$")


@dataclass
class SeenPhase:
    name: str
    start: str
    line: str
    length_s: float


@dataclass
class SeenMetric:
    name: str
    pattern: str
    unit: str | None
    line: str
    values: list[float]


def survey(output: Sequence[Chunk], duration_s: float) -> tuple[list[SeenPhase], list[SeenMetric]]:
    """A metric is a labelled figure. A phase starts at a line that heads figures or a long wait."""
    metrics: dict[str, SeenMetric] = {}
    sections: list[tuple[float, str, list[SeenMetric]]] = []  # each line of words, and the figures under it
    for at_s, line in _lines(output):
        heading = sections[-1][1] if sections else ""
        figures = _figures(line, heading)
        for figure in figures:
            if figure.pattern in metrics:
                metrics[figure.pattern].values += figure.values
            else:
                metrics[figure.pattern] = figure
        # "Precision: double" straight after another line only describes what that one announced.
        describes = sections and at_s - sections[-1][0] < LEAST_PHASE_S and re.match(r"[^:]+:\s+\S", line)
        if not (figures or describes) and re.search(r"[^\W\d_]{3}", line) and _start(line) != _start(heading):
            sections.append((at_s, line, []))
        elif sections:
            sections[-1][2].extend(figures)
    headed = Counter(pattern for _, _, under in sections for pattern in {each.pattern for each in under})
    phases: dict[str, SeenPhase] = {}
    ends = [at_s for at_s, _, _ in sections[1:]] + [duration_s]
    for (at_s, line, under), end_s in zip(sections, ends, strict=False):
        is_long = end_s - at_s >= max(LEAST_PHASE_S, LEAST_PHASE_SHARE * duration_s)
        if is_long or (under and _heading_unit(line)) or any(headed[each.pattern] > 1 for each in under):
            phases.setdefault(_start(line), SeenPhase(_title(line), _start(line), line, end_s - at_s))
    kept = list(metrics.values())[:MAX_ENTRIES]
    names: Counter[str] = Counter()
    for metric in kept:
        names[metric.name] += 1
        metric.name += f" {names[metric.name]}" if names[metric.name] > 1 else ""
    return list(phases.values())[:MAX_ENTRIES], kept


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
    shown = [
        (at_s, plain(line)) for at_s, line in sorted([*lines, *unfinished.values()], key=lambda each: each[0])
    ]
    return [(at_s, line) for at_s, line in shown if line.strip() and len(line) <= _LONGEST_LINE]


def _figures(line: str, heading: str) -> list[SeenMetric]:
    found = []
    label_from = 0
    for match in _FIGURE.finditer(line):
        before = line[label_from : match.start()]
        word = match[2]
        unit = word if word == "%" or direction(word) else None
        leads = label_from == 0
        label_from = match.end() if unit else match.end(1)
        label = re.search(r"[^\W\d_][^,;|\t=:]*?(?=\s*[:=]?\s*$)", before)
        is_decimal = bool(re.search("[.eE]", match[1]))
        is_row = leads and bool(re.fullmatch(rf"(?:\s+{_VALUE})+\s*", line[match.end(1) :]))
        is_last = leads and ":" not in before and bool(re.fullmatch(r"\d+\.\d\d+\s*", line[match.start() :]))
        is_stated = is_decimal and (is_row or is_last or before.rstrip().endswith((":", "=")))
        # A bare count is a setting, and a whole percentage is progress.
        is_figure = is_stated or (unit and (is_decimal or unit != "%"))
        if not label or not is_figure or "version" in label[0].lower() or _SIZE.fullmatch(word or ""):
            continue
        columns = heading.split()
        if is_row and len(columns) > 1 and direction(columns[1]):
            unit = columns[1]
        anchor = r"^\s*" if leads and not before[: label.start()].strip() else r"\b"
        joint = r"\s*" + before.strip()[-1] + r"\s*" if before.rstrip().endswith((":", "=")) else r"\s+"
        bracket = r"\(" * ("(" in match[0])
        suffix = f" ?{bracket}{_literal(word)}" if word and word == unit else ""
        # A later run may have an exponent, or commas between thousands; but not where commas end fields.
        value = r"[-+]?\d[\d.e+-]*" if re.match(r",\S", line[match.end(1) :]) else r"[-+]?\d[\d.,e+-]*"
        pattern = f"{anchor}{_literal(label[0])}{joint}(?P<value>{value}){suffix}"
        if not re.search(pattern, line):
            continue
        unit = unit or _heading_unit(label[0])
        found.append(SeenMetric(_title(label[0]), pattern, unit, line, [float(match[1].replace(",", ""))]))
    return found


def _heading_unit(line: str) -> str | None:
    match = _BRACKETED.search(line)
    return match[1] if match and direction(match[1]) else None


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
        return f"{anchor}{_literal(head)}(?P<unit>{_literal(unit)}){_literal(tail)}"
    return anchor + _literal(words) + (r"\s*$" if line.strip() == words else "")


def _title(line: str) -> str:
    words = _steady(line)
    words = _BRACKETED.sub("", words) if _heading_unit(words) else words
    return " ".join(re.sub(r"[{}]", "", words).strip(" -=*#>.:[]").split())[:60] or "unnamed"


def _literal(text: str) -> str:
    # A brace is spelled out, since two of them would begin a template.
    escaped = re.sub(r"[\\.^$*+?()\[\]|}]", r"\\\g<0>", text).replace("{", r"\x7b")
    return re.sub(r"\s{2,}|[^\S ]", r"\\s+", escaped)
