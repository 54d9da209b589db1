"""Turns a printed number into a metric's value: its decimal mark, its suffix and its unit."""

import re

from ...model.plan import MetricRule
from ...text.quantities import counts_bytes, direction, factor, prefix_of
from .numbers import SPACED, AmbiguousNumberError, Mark, mark_of, seconds_in, suffix_of, value_of

_WORD_AFTER = re.compile(r" *[(\[]?([^\W\d_]*(?:/[^\W\d_]+)?)(?![\w/]|\s*[:=](?!=))")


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
                'or put "\\s" after that group for the second'
            )
        text = text.replace(" ", "")
    if (number := seconds_in(text)) is not None:
        printed = "s"
    else:
        # A unit after "12,5" shows that it is one number, and no list.
        seen = seen or (mark_of(text) if printed else None)
        number = value_of(text, rule.decimal, seen) * _multiplier(rule, suffix_of(text), printed)
    scale, unit = converted(rule, printed)
    return float(f"{number * scale:.15g}"), unit


def _multiplier(rule: MetricRule, suffix: str, printed: str | None) -> float:
    if not suffix:
        return 1
    # In a metric of GB/s, "17.4G" is 17.4, and "900M" is 0.9.
    own = "" if printed and not printed.startswith("/") else prefix_of(rule.unit, suffix)
    steps = " KMGT".index(suffix[0].upper()) - " KMGT".index(own.upper() or " ")
    binary = "i" in suffix or rule.suffix == "binary"
    if steps and not (binary or rule.suffix) and counts_bytes(rule.unit or printed):
        raise AmbiguousNumberError(
            f'where {suffix} could count in 1000s or in 1024s. Add "suffix: decimal" or "suffix: binary" '
            "to the metric"
        )
    return float(1024 if binary else 1000) ** steps
