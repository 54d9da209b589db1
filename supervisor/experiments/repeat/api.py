"""`run --repeat N`: how often does it hang, and in how many ways does it fail?"""

import math
from collections.abc import Mapping, Sequence
from typing import Unpack

from ...model.base import Value
from ...model.errors import StallscopeError
from ...model.searches import RepeatResult
from ...runner.options import Keywords
from ...runner.target import Source, Target
from ...runner.trials.request import Request
from ...runner.trials.search import Folder, Search, answered
from .strategy import Repetition


def repeat(
    target: Source,
    params: Mapping[str, Value] | None = None,
    *,
    count: int,
    args: Sequence[str] = (),
    out: Folder = None,
    **options: Unpack[Keywords],
) -> RepeatResult:
    """Run it `count` times. The same call with the same `out` resumes, and a larger `count` adds runs."""
    return answered(prepare(Target.of(target, params, args, **options), count).run(out))


def prepare(target: Target, count: int, expected_s: dict[str, float] | None = None) -> Search[RepeatResult]:
    if count < 1:
        raise StallscopeError("the number of runs must be at least 1")
    if target.options.on_hang == "keep":
        raise StallscopeError(
            "--on-hang keep cannot be used with --repeat", hint="a hung run would disturb the next"
        )
    if target.options.leftovers == "leave":  # They would disturb the next run.
        target = target.with_options(leftovers="finish")
    known_good, scale = None, target.recipe.scale
    if scale and (least := target.recipe.param(scale).min) is not None and least != target.params()[scale]:
        known_good = Request(
            params={scale: math.ceil(least)}, purpose="confirmation", setting=f"{scale}={math.ceil(least)}"
        )
    return Search(
        target,
        RepeatResult,
        lambda trials: Repetition(trials, count, known_good, expected_s),
        ["--repeat", str(count)],
    )
