"""How much of a line is the figure that a pattern points at.

A neighbour that would change what the number is worth is part of it, unless the pattern or the line shows
the two to be apart. values.py then reads the whole, or refuses it.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from ...model.plan import MetricRule
from ...text.quantities import direction, factor
from .numbers import JOINED, REACH, SPACED, Fences, Span, suffix_of, whole_number
from .values import unit_after

# The number after such a word is that word's own, and no thousands of the next.
_COUNTED = re.compile(
    r"(?i)(?:#|\b(?:n|id|size|iter(?:ation)?|step|epoch|run|round|pass|trial|test|case|batch|frame|rank"
    r"|thread|worker|node|device|gpu|cpu|core)s?)[\s:=]*$|\d $"
)
_WHOLE_NUMBERS_ONLY = re.compile(r"\((?:\?P?<value>)?(?:\\d|\[\\d\]|\[0-9\])(?:\+|\{[\d,]+\})\)")


def widened(rule: MetricRule, line: str, part: Span, fits: Callable[[Span], object]) -> Span:
    """`fits` says whether the pattern would find its value in a span, were that one plain number.

    Text that is more than a number and its unit stays as it is, to be refused.
    """
    number = whole_number(line, part, _fences(rule.pattern), rule.decimal)
    if number is None:
        return part
    if (word := suffix_of(line[slice(*number)]).strip())[2:] and spells(rule.pattern, word):
        number = number[0], len(line[: number[1] - len(word)].rstrip())
    elif (spaced := SPACED.match(line, number[0])) and _may_be_one(rule, line, spaced.span(), part):
        number = spaced.span()
    else:
        number = _with_neighbour(rule, line, number, fits)
    before, after = line[part[0] : number[0]].strip(" \t."), line[number[1] : part[1]].strip(" \t.,;%")
    if before in ("-", "+"):
        return part[0], number[1]
    return part if before or (after and after != unit_after(line, number[1])) else number


@lru_cache(maxsize=1024)
def spells(source: str, unit: str) -> bool:
    return bool(re.search(rf"\)(?:(?: |\\s)[*+?]?)*{re.escape(unit)}(?![\w?|])", source))


def _with_neighbour(rule: MetricRule, line: str, number: Span, fits: Callable[[Span], object]) -> Span:
    start, end = number
    for joined in JOINED.finditer(line, max(0, start - REACH), end + 2 * REACH):
        whole = min(joined.start(), start), max(joined.end(), end)
        if joined.start() < end and start < joined.end() and whole != number:
            if stand_apart(rule, line, joined, number):
                continue
            # A pattern that allows for several letters cannot have allowed for what each is worth.
            if (joined.lastgroup == "letter" and _is_rate_after(line, whole[1])) or fits(whole):
                return whole
    return number


def stand_apart(rule: MetricRule, line: str, joined: re.Match[str], number: Span) -> bool:
    """Whether the pattern or the line shows that this number is not one with its neighbour."""
    (start, end), (low, high), fences = number, joined.span(), _fences(rule.pattern)
    if (low < start and line[start - 1] in fences.before) or (
        end < high and line[end] in fences.after + "," * fences.commas
    ):
        return True
    counts = bool(_WHOLE_NUMBERS_ONLY.search(rule.pattern))  # as in "3/4 passed"
    match joined.lastgroup:
        case "fraction":
            return counts
        case "colons":
            return joined[0].count(":") == 1 and (counts or low < start)
        case "letter":
            letter = suffix_of(joined[0]).strip()
            is_bytes = letter == "B" and (not rule.unit or bool(factor("B", rule.unit)))
            return is_bytes or spells(rule.pattern, letter)
        case "spaced":
            lead, rest = line[max(0, low - REACH) : low], line[high : high + REACH].partition("\n")[0]
            in_a_row = not re.search(r"(?:^|[\n:=])\s*$", lead) and not re.match(r"\s*(?:[^\W\d]|%)", rest)
            return (low == start and end < high) or in_a_row or bool(_COUNTED.search(lead))
    return False


def _is_rate_after(line: str, at: int) -> bool:
    return direction(unit_after(line, at)) == "higher"


def _may_be_one(rule: MetricRule, line: str, spaced: Span, part: Span) -> bool:
    """Whether nothing in the pattern or the line shows "1 900.5" to be two columns."""
    start, end = spaced
    if line[start : part[1]].strip().count(" "):
        return True
    if not re.search(r"<value>[^()]*\)(?:$|(?: |\\s)[*?]\(\?P?<unit>)", rule.pattern):
        return False
    if unit := unit_after(line, end):
        return not rule.unit or bool(factor(unit, rule.unit))
    return line[:start].rstrip().endswith((":", "=")) and not line[end:].partition("\n")[0].strip()


@lru_cache(maxsize=1024)
def _fences(source: str) -> Fences:
    before = "".join(re.findall(r"([-:_'/])(?:\\s\*| [*?])?\((?:\?P?<value>|(?!\?))", source))
    after = "".join(map("".join, re.findall(r"<value>[^()]*\)([:/])|^[^(]*\([^?()][^()]*\)([:/])", source)))
    bare = re.sub(r"\{\d*,\d*\}|\[(?!\^)[^\]]*(?:\\d|0-9)[^\]]*\]|,\\d\{3\}|\[\.,\]|\[,\.\]", "", source)
    return Fences(before, after, bool(re.search(r",(?! (?![*?])|\\s(?![*?]))", bare)))
