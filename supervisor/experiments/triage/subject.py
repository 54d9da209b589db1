"""What triage may do with a target."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ...model.base import Scalar, Value
from ...model.searches import ExtractResult, Purpose
from ...model.verdict import Finding
from ...runner.trials.request import Attempt, Request
from ..bisect.scale import Axis
from ..order.frameworks import Suite


@dataclass(frozen=True)
class Subject:
    name: str
    scale: Axis | None = None  # up to the value asked for
    counts: Sequence[str] = ()  # without a scale: the parameters that might be one
    other_counts: Sequence[Axis] = ()  # that add to the scale's work, each up to its present value
    choices: Mapping[str, Sequence[Scalar]] = field(default_factory=dict)  # the values not asked for
    # For each list: its items, and those that may be added.
    lists: Mapping[str, tuple[Sequence[Scalar], Sequence[Scalar]]] = field(default_factory=dict)
    reruns: Sequence[Purpose] = ()  # debug and checker, where the recipe says how
    narrow: Callable[[str], dict[str, Value]] = lambda phase: {}
    # The tests behind a run, and that run if it is one of the whole suite.
    suite: Callable[[Attempt], tuple[Suite, Attempt | None] | None] = lambda attempt: None
    needs_preload: Callable[[Attempt], bool] = lambda attempt: False  # for its compute calls to be seen
    device_control: Callable[[Attempt], Request | None] = lambda attempt: None
    extract: Callable[[Attempt], ExtractResult | None] = lambda attempt: None
    audit_sizes: Callable[[Sequence[Attempt]], list[Finding]] = lambda attempts: []
