"""Where a metric's figures stand in a line. That holds for every line that differs only in its digits."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from ...model.plan import MetricRule
from ...text.quantities import counts_bytes, factor, seconds_per
from ..readings import PLACE
from ..sieve import needles
from .extent import spells, stand_apart, widened
from .numbers import JOINED, PLAIN, Span, numbers_in, simplified
from .values import converted, unit_after, word_after

if TYPE_CHECKING:
    from regex import Match

Search = Callable[[str, int], "Match[str] | None"]

_needles = lru_cache(maxsize=1024)(needles)
_MOST_ODD_NUMBERS = 8  # in one line, that are tried in a plainer form
_LONGEST_NEAR_MISS = 1000
_LONGEST_LABEL = 60
_MEASURED = re.compile(r"\d\.\d|\d ?(?:[nuµm]?s|[num]?secs?)\b")
_LONE_M = re.compile(r"m(?![\w/])| m\s*$")
_WORD = re.compile(r"(?<!\\)[^\W\d]+")
_LABEL = re.compile(r"\W*(.*\d(?:[^\W\d]+| (?:[kKMGT]i?)?(?:B|bytes|threads|ranks)\b)?)")


class Spot(NamedTuple):
    rule: MetricRule
    start: int
    end: int
    groups: dict[str, Span]  # those that its name is made of
    name: str | None  # None: it has digits of the line in it
    printed: str | None  # the unit that the line gives
    scale: float  # from that to `unit`
    unit: str | None
    plain: bool  # `float` reads it as it is
    label: Span | None  # the words and whole numbers that lead up to it: "size 4096"


def spots(rule: MetricRule, search: Search, line: str) -> list[Spot]:
    """Each match, widened to the number that it lies in; or the number that only its spelling kept out."""
    return list(_matches(rule, search, line)) or _near_miss(rule, search, line)


def spots_in_file(rule: MetricRule, search: Search, text: str) -> Iterator[tuple[Spot, str]]:
    """Each with the text that it lies in. A match may span lines, and a near miss is within one."""
    at = 0
    for spot in (*_matches(rule, search, text), None):
        between = text[at : spot.start if spot else None].split("\n")
        for line in between[bool(at) : -1 if spot else None]:
            yield from ((missed, line) for missed in _near_miss(rule, search, line))
        if spot:
            yield spot, text
            at = spot.end


def _matches(rule: MetricRule, search: Search, line: str) -> Iterator[Spot]:
    at = last_end = 0
    while at < len(line) and (match := search(line, at)):
        groups = _groups(match)
        at = max(match.end(), at + 1)
        if (part := groups.pop("value", None)) and line[slice(*part)].strip(" \t.,"):
            begin = line.rfind("\n", 0, match.start()) + 1
            number = widened(rule, line, part, partial(_as_if_plain, search, line, begin=begin))
            if any(low < number[1] and number[0] < high for low, high in _outside(part, groups.values())):
                # Another group took the rest of the number, as a unit of ",900.0".
                number, groups = _as_if_plain(search, line, number, begin) or (part, groups)
            if number[0] >= last_end:
                yield _spot(rule, line, number, groups)
            at = max(at, last_end := number[1])


def _near_miss(rule: MetricRule, search: Search, line: str) -> list[Spot]:
    wanted = _needles(rule.pattern)
    if len(line) > _LONGEST_NEAR_MISS or (wanted and not any(needle in line for needle in wanted)):
        return []
    odd = [span for span in numbers_in(line) if simplified(line[slice(*span)])]
    odd = [span for span in odd[:_MOST_ODD_NUMBERS] if widened(rule, line, span, lambda _: False) == span]
    joined = [one.span() for one in JOINED.finditer(line) if not stand_apart(rule, line, one, one.span())]
    for span in dict.fromkeys(odd + joined[:_MOST_ODD_NUMBERS]):
        if missed := _as_if_plain(search, line, span):
            return [_spot(rule, line, *missed)]
    return []


def digit_mask(sources: Iterable[str]) -> bytes:
    """A table for `bytes.translate` that makes alike all the digits that no pattern tells apart."""
    text = re.sub(r"(?<!\\)\{\d*,?\d*\}|\(\?P?<\w+>|0-9(?=[^\[\]]*\])", "", "\n".join(sources))
    if re.search(r"[\d/.!-,]-[^\]\\]*\d|\d-|\\[\dxuUNgpP]|\(\?P=|\{[^}]*[deis]", text):
        return bytes(range(256))  # a range, an escape or a reference could stand for any
    alike = bytes(digit for digit in b"0123456789" if chr(digit) not in text)
    return bytes.maketrans(alike, alike[:1] * len(alike))


def tidy(text: str | None) -> str | None:
    return " ".join(text.split())[:200] or None if text else None


def named(declared: str, group: Callable[[str], str | None]) -> str:
    """The group `name`; or the declared name, with each {group} in it filled in."""
    if "{" not in declared:
        return tidy(group("name")) or declared
    return PLACE.sub(lambda place: tidy(group(place[1])) or "", declared).strip()


def name_in(rule: MetricRule, line: str, groups: dict[str, Span]) -> str:
    return named(rule.name, lambda group: line[slice(*groups[group])] if group in groups else None)


def _groups(match: Match[str]) -> dict[str, Span]:
    spans = {name: match.span(name) for name in match.re.groupindex}
    if "value" not in spans:
        spans["value"] = match.span(1)
    return {name: span for name, span in spans.items() if span[0] >= 0}


def _outside(part: Span, spans: Iterable[Span]) -> Iterator[Span]:
    return (span for span in spans if span[0] < span[1] and (span[1] <= part[0] or span[0] >= part[1]))


def _as_if_plain(
    search: Search, line: str, number: Span, begin: int = 0
) -> tuple[Span, dict[str, Span]] | None:
    """The groups that the pattern would find if this number were written plainly, and were its value."""
    start, end = number
    for stand_in in simplified(line[start:end]) or ["1", "1.0"]:
        text = line[begin:start] + stand_in + line[end : end + _LONGEST_NEAR_MISS]
        shift, at = end - start - len(stand_in), 0
        while begin + at <= start and (match := search(text, at)):
            groups = {name: (a + begin, b + begin) for name, (a, b) in _groups(match).items()}
            low, high = groups.pop("value", (-1, -1))
            if low == start and high >= start + len(stand_in.rstrip(" s")):
                moved = {
                    name: (a + shift * (a > start), b + shift * (b > start))
                    for name, (a, b) in groups.items()
                }
                return number, moved
            at = max(match.end(), at + 1)
    return None


def _spot(rule: MetricRule, line: str, number: Span, groups: dict[str, Span]) -> Spot:
    start, end = number
    printed = tidy(line[slice(*groups["unit"])]) if "unit" in groups else None
    # The recipe has the last word on a unit that its pattern spells out: the program may mislabel it.
    if not printed and (after := unit_after(line, end) or _size_after(rule, line, end)):
        converts = factor(after, rule.unit) and not spells(rule.pattern, after)
        printed = after if converts or not rule.unit else None
    # A lone "m" is minutes only in a metric of time.
    if not printed and _LONE_M.match(line, end) and not spells(rule.pattern, "m"):
        printed = "m" if not rule.unit or seconds_per(rule.unit) else None
    if printed == "m" and seconds_per(rule.unit):
        printed = "min"
    name = name_in(rule, line, groups)
    varies = name != rule.name and re.sub(r"\D", "", name) != re.sub(r"\D", "", rule.name)
    is_plain = bool(PLAIN.fullmatch(line, start, end)) and rule.decimal != "comma"
    label = None if varies else _label(line, start, rule if name == rule.name else None)
    return Spot(
        rule,
        start,
        end,
        groups,
        None if varies else name,
        printed,
        *converted(rule, printed),
        is_plain,
        label,
    )


def _size_after(rule: MetricRule, line: str, at: int) -> str | None:
    """A lone B is bytes only in a metric that has a unit of them."""
    word = word_after(line, at)
    return word if counts_bytes(word) and (len(word) > 1 or rule.unit) else None


@lru_cache(maxsize=1024)
def _words(name: str, source: str) -> frozenset[str]:
    return frozenset(_WORD.findall(f"{name} {source}".lower()))


def _label(line: str, value_at: int, rule: MetricRule | None) -> Span | None:
    """Words alone make one only for a `rule` whose name does not come from the line."""
    far = max(0, value_at - 4 * _LONGEST_LABEL)
    lead = line[far:value_at]
    begin = lead.rfind("\n") + 1
    if far and not begin:
        return None
    other = _MEASURED.search(lead, begin)
    end = len(lead[: other.start()].rstrip("0123456789")) if other else len(lead)
    if match := _LABEL.match(lead, begin, end):
        low, high = match.span(1)
    elif words := rule and [
        w for w in _WORD.finditer(lead, begin, end) if w[0].lower() not in _words(rule.name, rule.pattern)
    ]:
        low, high = words[0].start(), words[-1].end()
    else:
        return None
    return (far + low, far + high) if high - low <= _LONGEST_LABEL else None
