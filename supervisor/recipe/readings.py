"""Which of a run's metrics a name in a recipe stands for, now that the output may have named them."""

import re
from collections.abc import Sequence

from ..model.plan import MetricRule, Plan
from ..model.run import Metric

MAX_READINGS = 10_000  # of metrics, and of phases, that one run keeps in full
PLACE = re.compile(r"\{([^{}]+)\}")  # in a name, for a group or a field


def readings(plan: Plan, name: str | None, metrics: Sequence[Metric]) -> list[Metric]:
    """The metrics of this name, and those that came from a rule of this name."""
    rules = [rule for rule in plan.metrics if rule.name == name]
    return [each for each in metrics if each.name == name or any(_gave(plan, rule, each) for rule in rules)]


def _gave(plan: Plan, rule: MetricRule, metric: Metric) -> bool:
    if rule.unit not in (None, metric.unit) and rule.pattern and "<unit>" not in rule.pattern:
        return False
    if _is_open(rule):
        return not any(_spells(other, metric.name) for other in plan.metrics if not _is_open(other))
    return _spells(rule, metric.name)


def _is_open(rule: MetricRule) -> bool:
    return "<name>" in rule.pattern and "{" not in rule.name


def _spells(rule: MetricRule, name: str) -> bool:
    first, *rest = (piece.strip() for piece in PLACE.split(rule.name)[::2])
    return name.startswith(first) and name.endswith(rest[-1]) if rest else name == rule.name
