"""`run --repeat N`: how often does it hang, and in how many ways does it fail?"""

import math
from collections.abc import Mapping, Sequence

from ...model.base import Value
from ...model.errors import StallscopeError
from ...model.limits import EndOn, Options
from ...model.searches import RepeatResult
from ...runner.target import Duration, Source, Target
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
    stall_after: Duration = None,
    hang_after: Duration = None,
    end_on: EndOn | None = None,
    timeout: Duration = None,
    grace: Duration = None,
) -> RepeatResult:
    """Run it `count` times. The same call with the same `out` resumes, and a larger `count` adds runs."""
    limits = {"stall_after": stall_after, "hang_after": hang_after, "timeout": timeout, "grace": grace}
    return answered(
        prepare(Target.of(target, params, args=args, end_on=end_on, **limits), count, Options()).run(out)
    )


def prepare(
    target: Target, count: int, options: Options, expected_s: dict[str, float] | None = None
) -> Search[RepeatResult]:
    if count < 1:
        raise StallscopeError("the number of runs must be at least 1")
    if options.on_hang == "keep":
        raise StallscopeError(
            "--on-hang keep cannot be used with --repeat", hint="a hung run would disturb the next"
        )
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
        math.inf,
        options,
        controls=known_good is not None,
    )
