"""Checks a recipe's phases, metrics, checks and audits against one another. schema.py checks each alone."""

from collections.abc import Collection

from ..model.errors import RecipeError
from ..text.patterns import Pattern
from ..text.quantities import seconds_per
from .params import number, suggestion
from .planning import Spec
from .templates import is_template


def _names(entries: list[Spec], pattern_key: str, noun: str) -> Collection[str] | None:
    """The names that these phases or metrics can have, or None if only a run can tell."""
    is_open = False
    for entry in entries:
        if (pattern := entry.get(pattern_key)) is None:
            is_open |= "{" in entry["name"]
            continue
        from_output = is_template(pattern) or "name" in Pattern(pattern).compiled.groupindex
        if "name" not in entry and not from_output:
            raise pattern.place.error(f'this {noun} has no "name"', "add one, or a group (?P<name>…)")
        is_open |= from_output or "{" in entry["name"]
    return None if is_open else [entry["name"] for entry in entries]


def _check_source(metric: Spec) -> None:
    given = [key for key in ("pattern", "json", "csv") if key in metric]
    if not metric:
        raise RecipeError('a metric has no "pattern"')
    place = next(iter(metric.values())).place
    if not given:
        raise place.error('this metric has no "pattern"', "add one with a group (?P<value>…), or json or csv")
    if given[1:]:
        raise place.error(f'this metric has both "{given[0]}" and "{given[1]}"', "keep one")
    if "name" not in metric and given != ["pattern"]:
        raise place.error('this metric has no "name"', "add one")


def check_references(spec: Spec) -> None:
    for metric in spec.get("metrics", []):
        _check_source(metric)
    phases = _names(spec.get("phases", []), "start", "phase")
    metrics = _names(spec.get("metrics", []), "pattern", "metric")
    for entry in spec.get("metrics", []) + spec.get("checks", []) + spec.get("audit", []):
        for key, known, noun in (
            ("phase", phases, "phase"),
            ("metric", metrics, "metric"),
            ("like", metrics, "metric"),
        ):
            name = entry.get(key)
            if name is not None and known is not None and not is_template(name) and name not in known:
                raise name.place.error(f'unknown {noun} "{name}"', suggestion(name, known, f"{noun}s"))
    for check in spec.get("checks", []):
        name, low, high = check["metric"], number(check.get("min", "")), number(check.get("max", ""))
        if "min" not in check and "max" not in check:
            raise name.place.error(f'the check on "{name}" has no bound', "add min or max")
        if low is not None and high is not None and low > high:
            raise name.place.error(f"{name}: min {check['min']} is above max {check['max']}", "swap them")
    for entry in spec.get("audit", []):
        if "bandwidth" in entry and "bytes" not in entry:
            raise entry["bandwidth"].place.error('"bandwidth" needs "bytes"', 'add bytes: "{{ n * 4 }}"')
        for name in filter(None, (entry["metric"], entry.get("like"))):
            for metric in spec.get("metrics", []):
                unit = metric.get("unit", "")
                from_output = "<unit>" in metric.get("pattern", "") or "{" in unit
                if metric.get("name") == name and not from_output and not seconds_per(unit):
                    raise name.place.error(f'"{name}" is not a duration', "give it a unit: ns, us, ms or s")
