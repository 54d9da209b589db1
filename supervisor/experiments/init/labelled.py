"""Guesses the metrics in a line of prose or of labels: "read: IOPS=502, BW=2010KiB/s"."""

import re

from ...model.plan import MetricRule
from ...recipe.figures.numbers import PLAIN, Span, numbers_in
from ...recipe.figures.values import unit_after
from ...text.quantities import direction, factor
from .clues import (
    MENTION,
    OTHER,
    SPEED,
    VALUE,
    SeenMetric,
    better_for,
    is_aside,
    literal,
    prefix_end,
    shape,
    title,
    unit_in,
)

_LABEL = re.compile(r"((?:\d+th )?[^\W\d_](?:[^,;|\t=:]|, (?=\S+/))*?)[.\s]*([:=]?)\s*$")
_HEAD = re.compile(r"\s*([^\W\d_][^:=,\d]*?(?:(?<=\w)\d+)?)\s*:\s")
_HEAD_UNIT = re.compile(r"(.*?)\s*\(\s*(\S+?)\s*\)")
_PER_SECOND = re.compile(r" (?:([^\W\d_]+) )?per sec")
_WORD = re.compile(r" ?\(?(%|[^\W\d]+)")
_AVERAGE = re.compile(r"(?i)avg|mean|average|median")
_TIME_UNIT = r"[nuµm]?s(?:ec(?:ond)?s?)?"


def head_of(line: str) -> str | None:
    """The word that all of a line's figures belong to, as "read" in "read: IOPS=502"."""
    match = None if prefix_end(line) else _HEAD.match(line)
    return match[1] if match and re.match(r"\s*[^\W\d]", line[match.end() :]) else None


def labelled(line: str, heading_unit: str | None) -> list[SeenMetric]:
    """`heading_unit` is that of a heading just above, for a line that is only a label and a number."""
    spans = [span for span in numbers_in(line) if span[0] >= prefix_end(line) and _stands_alone(line, span)]
    found: list[SeenMetric] = []
    label_from = prefix_end(line)
    for start, end in spans:
        label = _LABEL.search(line, label_from, start)
        is_only = len(spans) == 1 and not line[end:].strip()
        unit = None if line.startswith(" ops ", end) else unit_after(line, end)
        word = _WORD.match(line, end)
        seen = None
        if per_second := _PER_SECOND.match(line, end):
            seen = _unlabelled(line, start, f"{per_second[1] or 'ops'}/s", literal(per_second[0]))
        elif label and line[start - 1] in ":= \t":
            other = word[1] if word and not unit and not re.match(r"\s*[:=]", line[word.end() :]) else None
            seen = _with_label(line, label, (start, end), unit, other, heading_unit if is_only else None)
        elif unit and not any(factor(unit, earlier.rule.unit) for earlier in found):
            seen = _unlabelled(line, start, unit, None)
        found += [seen] if seen else []
        label_from = line.index(unit, end) + len(unit) if unit else end
    return found


def _stands_alone(line: str, span: Span) -> bool:
    """It is no part of a word, version, date, range, fraction or ordinal."""
    start, end = span
    joined = re.search(r"(?:[\w#/+-]|\w\.|\d:)$", line[max(0, start - 2) : start])
    text = line[start:end]
    runs_on = re.match(r"[:/-]\d|th\b|x\d|=", line[end:]) or text.count(".") > 1 or text.count(":") > 1
    return not (joined or runs_on) and any(map(str.isdigit, text)) and "x" not in text


def _with_label(
    line: str, label: re.Match[str], span: Span, unit: str | None, other: str | None, heading_unit: str | None
) -> SeenMetric | None:
    words, joint, text = label[1], label[2], line[slice(*span)]
    head = head_of(line)
    head = head if head and label.start() >= len(head) else None
    leads = not line[: label.start()].strip()
    spelt = literal(words) if leads else shape(words)
    if (
        ")" in words
        and "(" not in words
        and (opened := _LABEL.search(line[: label.start()].rpartition("(")[0]))
    ):
        words, spelt = opened[1], rf"{literal(opened[1])}\s*\(.*\)"
    if is_aside(words) or (head and is_aside(head)) or not re.fullmatch(r".{1,60}[\w)\]%]", words):
        return None
    head_unit = _HEAD_UNIT.fullmatch(head or "")
    head_unit = head_unit if head_unit and direction(head_unit[2]) else None
    is_average = bool(_AVERAGE.fullmatch(words))
    if not (unit or other):
        unit = unit_in(words) or (head_unit[2] if head_unit and is_average else None)
    better = (
        None if other else better_for(f"{head or '' if is_average else ''} {words}", unit or heading_unit)
    )
    is_whole = text.isdigit()
    in_prose = not joint and not (leads and not is_whole and not line[span[1] :].strip())
    # In prose, a whole number of seconds is often a setting: "running for 10 s".
    is_setting = is_whole and better == "lower" and not re.search(r"\b(?:(?<!are )in|took)$", words)
    if in_prose and (not unit or is_setting):
        return None
    if not better and not is_average and (is_whole or (other not in (None, "%")) or not (leads or other)):
        return None
    anchor = r"^\s*" if leads else r"\b"
    if head_unit:
        anchor = rf"^\s*{literal(head_unit[1])}\s*\(\s*(?P<unit>\S+?)\s*\)\s*:.*?\b"
    elif head:
        anchor = rf"^\s*{literal(head)}\s*:.*?\b"
    dots = r"\.*" if ".." in label[0] else ""
    between = rf"{dots}\s*{joint}\s*" if joint else r"\s+"
    name = title(f"{title(head or '')} {words}")
    rule = MetricRule(
        name=name or "result",
        pattern=f"{anchor}{spelt}{between}{VALUE}",
        unit=unit or other,
        better=better if unit or not heading_unit else None,
        # A statistic is often left out of a short run, and a sentence is often worded otherwise.
        optional=bool(head and is_average) or (in_prose and not leads),
        decimal="point" if re.fullmatch(r"\d+(?:,\d{3})+\.\d+|\d+(?:,\d{3}){2,}", text) else None,
    )
    return SeenMetric(
        rule, line, rank=OTHER if not better else MENTION if in_prose and better == "lower" else SPEED
    )


def _unlabelled(line: str, start: int, unit: str, after: str | None) -> SeenMetric | None:
    """A figure known only by its unit, and by the first words of its line."""
    before = line[:start]
    words = re.compile(r"[^\W\d_]{3}[^\d:=,()]*").search(before, prefix_end(line))
    is_rate = direction(unit) == "higher"
    if (
        is_aside(before)
        or before.rstrip().endswith(("/", "±", "<", ">", "["))
        or (not is_rate and "." not in _number(line, start))
    ):
        return None
    above, slash, below = unit.partition("/")
    family = rf"[kKMGT]?i?{literal(re.sub(r'^[kKMGT]i?(?=.)', '', above))}" if is_rate else _TIME_UNIT
    after = after or rf"\s*[(\[]?(?P<unit>{family}{slash}{literal(below)})(?![\w/])"
    anchor = rf"{literal(words[0].strip())}.*?(?<![\w.,])" if words else rf"^{shape(before.rstrip())}\s*"
    name = title(f"{words[0] if words else ''} {'rate' if is_rate else 'time'}")
    return SeenMetric(
        MetricRule(name, f"{anchor}{VALUE}{after}", unit, direction(unit)),
        line,
        rank=SPEED if is_rate else MENTION,
    )


def _number(line: str, start: int) -> str:
    match = PLAIN.match(line, start)
    return match[0] if match else ""
