"""Turns figures into a run's metrics, in bounded memory, and says why one cannot be read."""

import math
import re
from collections.abc import Callable

from msgspec.structs import replace

from ...model.plan import MetricRule
from ...model.run import Metric
from ...text.quantities import direction
from ..readings import MAX_READINGS
from .numbers import PLAIN, AmbiguousNumberError, Mark, mark_of, whole_number
from .sample import MOST_KINDS, MOST_SAMPLES, Kind, Sample
from .spots import Spot, name_in, named, tidy
from .structured import Field
from .values import measured, unit_after

_DECIMAL = re.compile(r"(?<![\w.])\d+\.\d+(?![.,]?\d)")


class Collector:
    def __init__(self, keep: Callable[[Metric], None], refuse: Callable[[MetricRule, str], None]) -> None:
        self._keep = keep
        self._refuse = refuse
        self._room = MAX_READINGS
        self._samples: dict[Kind, Sample] = {}
        self._mark: Mark | None = None  # as the figures so far have shown

    def from_line(
        self, spot: Spot, line: str, at_s: float, phase: str | None, phase_unit: str | None
    ) -> None:
        rule, start, end, groups, name, printed, scale, unit, is_plain, label = spot
        text = line[start:end]
        name = name or name_in(rule, line, groups)
        if is_plain and self._mark != "comma" and math.isfinite(value := float(text) * scale):
            value = value if scale == 1 else float(f"{value:.15g}")
            self._mark = self._mark or ("point" if "." in text else None)
        elif read := self._read(rule, name, text, printed, phase_unit, _mark_beside(line, start, end)):
            value, unit = read
        else:
            return
        if self._room:
            self._add(
                rule, (name, phase, unit or phase_unit), value, at_s, label and tidy(line[slice(*label)])
            )
        elif sample := self._samples.get((name, phase, unit or phase_unit)):
            sample.add(value, at_s, len(self._samples))
        else:
            self._add(rule, (name, phase, unit or phase_unit), value, at_s)

    def from_field(self, rule: MetricRule, field: Field, at_s: float) -> None:
        name = named(rule.name, field.beside) if "{" in rule.name else rule.name
        if rule.unit and "{" in rule.unit:
            rule = replace(rule, unit=named(rule.unit, field.beside) or None)
        # A JSON number has a point, whatever its program prints elsewhere.
        if not isinstance(field.value, str) or (field.decimal_comma and not rule.decimal):
            rule = replace(rule, decimal="comma" if field.decimal_comma else "point")
        if isinstance(field.value, dict | list):
            what = (
                "an object"
                if isinstance(field.value, dict)
                else "a list; end the path with [*] for its items"
            )
            self._refuse(rule, f"The metric {name} is no number: {rule.json} is {what}.")
            return
        read: tuple[float, str | None] | None
        text, printed = (
            str(int(field.value) if isinstance(field.value, bool) else field.value).strip(),
            field.unit,
        )
        if not printed and rule.decimal != "comma" and PLAIN.fullmatch(text) and math.isfinite(float(text)):
            read = float(text), rule.unit
            self._mark = self._mark or ("point" if "." in text and rule.csv else None)
        else:
            number = whole_number(text, (0, len(text)), mark=rule.decimal)
            after = number and number[0] == 0 and (unit_after(text, number[1]) or "%")
            if number and after and text[number[1] :].strip() == after:
                text, printed = text[: number[1]], after
            read = self._read(rule, name, text, printed, None, "point" if rule.json else None)
        if read:
            self._add(rule, (name, rule.phase, read[1]), read[0], at_s)

    def finish(self) -> None:
        for sample in self._samples.values():
            for metric in sample.metrics(MOST_SAMPLES // len(self._samples)):
                self._keep(metric)
        self._samples.clear()

    def _read(
        self,
        rule: MetricRule,
        name: str,
        text: str,
        printed: str | None,
        implied: str | None,
        mark: Mark | None,
    ) -> tuple[float, str | None] | None:
        """`implied` is the unit of its heading, and `mark` what its surroundings suggest."""
        said = f'The metric {name} is "{text.strip()[:80]}"'
        try:
            value, unit = measured(
                rule, text.strip(), printed or (None if rule.unit else implied), self._mark or mark
            )
        except AmbiguousNumberError as error:
            self._refuse(rule, f"{said}, {error}.")
            return None
        if math.isfinite(value):
            self._mark = self._mark or mark_of(text)
            return value, unit
        if not rule.optional:
            self._refuse(rule, f"{said}, which is not a finite number.")
        return None

    def _add(self, rule: MetricRule, kind: Kind, value: float, at_s: float, label: str | None = None) -> None:
        if not self._room and kind not in self._samples and len(self._samples) >= MOST_KINDS:
            kind = (rule.name, None, rule.unit)
        name, phase, unit = kind
        metric = Metric(name, phase, value, unit, rule.better or direction(unit), at_s, label)
        if self._room:
            self._room -= 1
            self._keep(metric)
        else:
            if kind not in self._samples:
                self._samples[kind] = Sample(metric)
            self._samples[kind].add(value, at_s, len(self._samples))


def _mark_beside(line: str, start: int, end: int) -> Mark | None:
    """A point, if another number near this one has a decimal point."""
    around = f"{line[max(0, start - 200) : start]} {line[end : end + 200]}"
    return "point" if _DECIMAL.search(around) else None
