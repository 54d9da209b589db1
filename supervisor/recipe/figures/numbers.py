"""Numbers as programs print them: where one begins and ends, and what it is worth.

Where a number ends never depends on which digits it has, so one answer serves every line of that shape.
"""

import math
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Span = tuple[int, int]
Mark = Literal["point", "comma"]

_GROUPERS = "'’_\u00a0\u2009\u202f"
_SIGN = r"(?:(?<![\w.)%\]+-])[-+−])?"
_AND = r",? ?(?:and )?"
_DAYS, _HOURS = rf"\d+ ?d(?:ays?)?{_AND}", r"\d+ ?h(?:(?:ou)?rs?)?"
_MINUTES = r"\d+ ?m(?:in(?:ute)?s?)?"
_SECONDS = r"\d+(?:[.,]\d+)? ?s(?:ec(?:ond)?s?)?(?:\b|(?=\d{1,3}ms))"
_MILLIS = r"(?<=\ds) ?\d{1,3}ms(?![\w/])"  # not Keras's "2s 500ms/step"
_LENGTH = (
    rf"(?:(?:{_DAYS})?{_HOURS}{_AND})?{_MINUTES}{_AND}{_SECONDS}(?:{_MILLIS})?"
    rf"|(?<![\w.])(?:(?:{_DAYS})?{_HOURS}{_AND}(?:{_MINUTES}\b|{_SECONDS})|{_DAYS}{_HOURS}\b|\d+s{_MILLIS}"
    r"|(?<![:/-])(?:\d+ days?, |\d{1,3}-)\d\d?:\d\d:\d\d(?:\.\d+)?)"  # as Python and Slurm count days
)
_SECONDS_IN = {"d": 86400, "-": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_CLOCK = r"(?<![\w:.])\d+:\d\d(?::\d\d)?(?:\.\d+)?(?![\d:])"
_NOT_FINITE = r"(?i:(?<![\w.])(?:nan|inf(?:inity)?|1\.#[a-z]+\d*)(?![\w/]))"
_EXPONENT = r"[eE][-+]?\d+|[dDQ][-+]\d+|(?<=\.\d)[dD]\d+| ?[×x*] ?10\^[-+]?\d+"
LETTER_FOR = {"thousand": "k", "million": "M", "billion": "G", "trillion": "T"}
_SUFFIX = rf"(?:[kKMGT]i?| ?(?i:{'|'.join(LETTER_FOR)})s?)(?![^\W_])"
_LOOSE_LETTER = r" [kKMGT]i?| ?B"
_DIGITS = rf"(?:\d+|(?<![\w.])\.\d+)(?:[.,]\d+|[{_GROUPERS}]\d{{3}}(?!\d))*(?:\.(?=[eEdD][-+]?\d))?"
_DECIMAL = rf"{_SIGN}(?:{_NOT_FINITE}|0x[\da-fA-F]+|{_DIGITS}(?:{_EXPONENT}|{_SUFFIX})?)"
_NUMBERS = {True: re.compile(f"{_LENGTH}|{_CLOCK}|{_DECIMAL}"), False: re.compile(f"{_LENGTH}|{_DECIMAL}")}
_PARTS = re.compile(rf"([-+−]?)([\d.,{_GROUPERS}]+)({_EXPONENT})?({_SUFFIX}|{_LOOSE_LETTER})?")
_COMMA_GROUPS = re.compile(r"\d{1,3}(?:,\d{2,3})*,\d{3}(?:\.\d*)?")
_COMMA_DECIMAL = re.compile(rf"(?:\d+|\d{{1,3}}(?:[.{_GROUPERS}]\d{{3}})+),\d+")
_POINT_GROUPS = re.compile(r"\d{1,3}(?:\.\d{3})+")
REACH = 32  # how far before a match its number can begin

PLAIN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
"""What `float` reads, and everybody means alike."""

SPACED = re.compile(r"[-+]?\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?![.,]?\d)")
"""One number with its thousands parted by spaces, or several."""

_SIMPLE = r"\d+(?:[.,]\d+)*"
_JOINTS = {
    "fraction": r"(?<!/)\d+/\d+(?![\d/]|\.\d)",
    "colons": r"(?<!\d:)\d+(?:\.\d+)?(?::\d+)+(?:\.\d+|,\d{3}(?![\d,.]))?",
    "power": rf"(?:{_SIMPLE} ?[×x*·] ?)?{_SIMPLE}(?:(?:\^|\*\*)\(?[-+]?\d+\)?|[⁻⁰¹²³⁴-⁹]+| ?[¼-¾⅐-⅞])",
    "lengths": r"\d+(?:[wdhms]\d+(?:\.\d+)?)+[a-zµ]*",
    "word": rf"{_SIMPLE} ?(?i:hundred|dozen|lakh|crore|quadrillion|mio|mln|bn)s?\b",
    "letter": rf"{_SIMPLE}(?:{_LOOSE_LETTER})(?![\w/-]|\s*[:=\d])",  # not a label, as in "N 256 K 64"
    "spaced": r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?![.,]?\d)",
}
JOINED = re.compile(
    r"(?<![\w.])(?=\d)(?:" + "|".join(f"(?P<{kind}>{form})" for kind, form in _JOINTS.items()) + ")"
)
"""A number, and a neighbour that may change what it is worth. The ends of a range or a list do not."""


class Fences(NamedTuple):
    """The marks that a pattern spells out around its value, which are therefore no part of a number."""

    before: str = ""
    after: str = ""
    commas: bool = False  # they part its fields


_NO_FENCES = Fences()


class AmbiguousNumberError(ValueError):
    """The rest of a sentence about the number: what it could mean, and the key that settles it."""


def numbers_in(line: str) -> Iterator[Span]:
    return (match.span() for match in _NUMBERS[True].finditer(line))


def whole_number(line: str, part: Span, fences: Fences = _NO_FENCES, mark: Mark | None = None) -> Span | None:
    """The number that `part` of a line lies in, or begins with."""
    start, end = part
    match = _number_at(line, part, clocks=True)
    if match and ":" in match[0]:
        # "8:12" is a time only from its start; "8:12.50" is one unless the pattern parts it.
        inside = match.start() < start and (":" in fences.before or not re.search(r"\.|:.*:", match[0]))
        if inside or (match.end() > end and ":" in fences.after):
            match = _number_at(line, part, clocks=False)
    if match is None:
        return None
    low, high = match.span()
    if parts := _PARTS.fullmatch(match[0]):
        digits = parts[2]
        grouped = _COMMA_GROUPS.fullmatch(digits)
        # In a line that puts a space after its commas, one without is within a number.
        fields = fences.commas and not (grouped and line.startswith(", ", high))
        if "," in digits and (
            fields or not (grouped or (mark != "point" and _COMMA_DECIMAL.fullmatch(digits)))
        ):
            low = max(low, line.rfind(",", low, start) + 1)
            high = comma if (comma := line.find(",", max(start, end - 1), high)) >= 0 else high
    if low < start and line[start - 1] in fences.before:
        low = start
    # Columns of fixed width can touch. A pattern that counts their digits knows best.
    if line.count(".", low, high) > 1 and line[end - 1 : end + 1].isdigit() and end < high:
        return part
    return low, high


def _number_at(line: str, part: Span, clocks: bool) -> re.Match[str] | None:
    start, end = part
    far = max(0, start - REACH)
    found = _NUMBERS[clocks].finditer(line, max(far, line.rfind("\n", far, start)), end + 2 * REACH)
    match = next((each for each in found if each.end() > start), None)
    return match if match and match.start() < end else None


def simplified(text: str) -> list[str]:
    """Plain numbers to stand in for this one, to see whether a pattern was meant for it."""
    if "#" in text or not any(map(str.isdigit, text)):
        return ["1", "1.0", "1.00", "1.000", "1.000000"]
    if SPACED.fullmatch(text):
        return simplified(text.replace(" ", "")) or [text.replace(" ", "")]
    if not (parts := _PARTS.fullmatch(text)):
        return ["1.0s", "1.0 s", "1.0"] if text.endswith(("s", "c")) else []
    digits = parts[2]
    if _COMMA_DECIMAL.fullmatch(digits) and not _COMMA_GROUPS.fullmatch(digits):
        digits = digits.replace(".", "").replace(",", ".")
    digits = re.sub(r"[^\d.]", "", digits)
    return [digits] if digits != text else []


def seconds_in(text: str) -> float | None:
    """The seconds in `1m30.5s` or `1:30.5`; None for any other number."""
    if not re.fullmatch(f"{_LENGTH}|{_CLOCK}", text):
        return None
    parts = re.findall(r"(\d+(?:[.,]\d+)?) ?(ms|[-dhms])", text)
    clock = found[0].split(":") if (found := re.search(r"\d+:.*", text)) else []
    named = sum(float(count.replace(",", ".")) * _SECONDS_IN[unit] for count, unit in parts)
    return named + sum(float(part) * 60.0**power for power, part in enumerate(reversed(clock)))


def suffix_of(text: str) -> str:
    parts = _PARTS.fullmatch(text)
    return (parts and parts[4]) or ""


def mark_of(text: str) -> Mark | None:
    """The decimal mark that this number shows its program to use."""
    digits = parts[2] if (parts := _PARTS.fullmatch(text)) else ""
    if _COMMA_DECIMAL.fullmatch(digits):
        return None if _COMMA_GROUPS.fullmatch(digits) and digits[0] != "0" else "comma"
    return "point" if digits.count(".") == 1 or _COMMA_GROUPS.fullmatch(digits) else None


def value_of(text: str, stated: Mark | None = None, seen: Mark | None = None) -> float:
    """What a whole number is worth, less its suffix; NaN if it is none.

    `stated` is the recipe's decimal mark, and `seen` the output's so far, which only settles doubts.
    """
    if not (parts := _PARTS.fullmatch(text)):
        return math.nan
    digits = re.sub(f"[{_GROUPERS}]", "", parts[2])
    as_point = as_comma = None
    if digits.count(".") < 2 and (
        "," not in digits or (_COMMA_GROUPS.fullmatch(digits) and digits[0] != "0")
    ):
        as_point = digits.replace(",", "")
    if digits.isdigit() or _COMMA_DECIMAL.fullmatch(digits) or _POINT_GROUPS.fullmatch(digits):
        as_comma = digits.replace(".", "").replace(",", ".")
    if stated:
        chosen = as_point if stated == "point" else as_comma
        if chosen is None and (as_point or as_comma):
            raise AmbiguousNumberError(f'which is not written as "decimal: {stated}" says')
    elif as_comma is None or (as_point and "," not in digits and (seen != "comma" or digits.isdigit())):
        chosen = as_point
    elif seen == "comma" and "," in digits:
        chosen = as_comma
    elif seen == "point" and as_point:
        chosen = as_point
    else:
        other = as_point or ("a list of numbers" if "," in digits else "a version")
        raise AmbiguousNumberError(
            f'which could be {as_comma} or {other}. Add "decimal: comma" to the metric for the first, '
            'or "decimal: point" for the second'
        )
    try:
        sign, exponent = (
            parts[1].replace("−", "-"),
            "e" + re.split(r"[eEdDQ^]", parts[3])[-1] if parts[3] else "",
        )
        return math.nan if chosen is None else float(f"{sign}{chosen}{exponent}")
    except ValueError:
        return math.nan
