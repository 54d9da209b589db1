"""Turns a printed number into a metric's value: its decimal mark, its suffix and its unit."""

import math
import re

from ...model.plan import MetricRule
from ...text.quantities import counts_bytes, direction, factor, prefix_of
from .numbers import (
    JOINED,
    LETTER_FOR,
    SPACED,
    AmbiguousNumberError,
    Mark,
    mark_of,
    seconds_in,
    suffix_of,
    value_of,
)

_WORD_AFTER = re.compile(r" *[(\[]?([^\W\d_]*(?:/[^\W\d_]+)?)(?![\w/]|\s*[:=](?!=))")


def word_after(line: str, at: int) -> str:
    match = _WORD_AFTER.match(line, at)
    return match[1] if match else ""


def unit_after(line: str, at: int) -> str | None:
    """The unit of time or rate that is printed after a number."""
    match = _WORD_AFTER.match(line, at)
    if not match or not direction(match[1]):
        return None
    is_label = match[1].lower() in ("min", "h") and re.match(r"\s+[-\d]", line[match.end() :])
    return None if is_label else match[1]


def converted(rule: MetricRule, printed: str | None) -> tuple[float, str | None]:
    """What to multiply by, and the unit then: the recipe's, where the printed one converts to it."""
    scale = factor(printed, rule.unit) if printed and rule.unit else None
    return (scale, rule.unit) if scale else (1.0, printed or rule.unit)


def measured(rule: MetricRule, text: str, printed: str | None, seen: Mark | None) -> tuple[float, str | None]:
    """The value of a whole number, which is NaN if it has none, and its unit."""
    if SPACED.fullmatch(text):
        if not re.search(r"<value>[^()]*(?: |\\s)", rule.pattern):
            raise AmbiguousNumberError(
                'which could be one number or several. Write "(?P<value>[\\d. ]+)" for the first, '
                'or for the second put "\\s" after that group, or "\\d\\s" before it'
            )
        text = text.replace(" ", "")
    if (number := seconds_in(text)) is not None:
        printed = "s"
    elif fraction := re.fullmatch(r"([-+]?\d+)/(\d+)", text):
        if not re.search(r"<value>[^()]*/", rule.pattern):
            raise AmbiguousNumberError(
                'which could be a fraction or two numbers. Write "(?P<value>[\\d./]+)" for the first, '
                'or put "/" beside that group for one of the two'
            )
        number = float(fraction[1]) / (float(fraction[2]) or math.nan)
    else:
        # A unit after "12,5" shows that it is one number, and no list.
        seen = seen or (mark_of(text) if printed else None)
        number = value_of(text, rule.decimal, seen) * _multiplier(rule, suffix_of(text), printed)
        if math.isnan(number) and JOINED.fullmatch(text.lstrip("-+")):
            raise AmbiguousNumberError(
                "which cannot be read as one number. To take a part of it, spell the rest out in the pattern"
            )
    scale, unit = converted(rule, printed)
    return float(f"{number * scale:.15g}"), unit


def _multiplier(rule: MetricRule, suffix: str, printed: str | None) -> float:
    if not suffix:
        return 1
    in_words = _letter_in(suffix)
    letter = in_words or suffix.strip().replace("B", "G")
    # In a metric of GB/s, "17.4G" is 17.4, and "900M" is 0.9.
    own = _letter_in(rule.unit or "") or prefix_of(rule.unit, letter)
    own = "" if printed and not printed.startswith("/") else own
    steps = " KMGT".index(letter[0].upper()) - " KMGT".index(own.upper() or " ")
    if in_words:
        return 1000.0**steps
    binary = "i" in letter or rule.suffix == "binary"
    if steps and letter != suffix and not (binary or rule.suffix or direction(printed) == "higher"):
        raise AmbiguousNumberError(
            f'where {suffix.strip()} could be a multiplier or not. Add "suffix: decimal" or "suffix: binary" '
            "to the metric for the first, or spell it out in the pattern for the second"
        )
    if steps and not (binary or rule.suffix) and counts_bytes(rule.unit or printed):
        raise AmbiguousNumberError(
            f'where {suffix} could count in 1000s or in 1024s. Add "suffix: decimal" or "suffix: binary" '
            "to the metric"
        )
    return float(1024 if binary else 1000) ** steps


def _letter_in(text: str) -> str:
    """M, if it says "million"."""
    return next((letter for word, letter in LETTER_FOR.items() if word in text.lower()), "")
