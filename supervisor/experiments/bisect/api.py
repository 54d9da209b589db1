"""`bisect`: at which count, size or version does it start?"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Unpack

from ...model.base import Scalar, Value, as_text
from ...model.errors import StallscopeError
from ...model.searches import BisectResult
from ...recipe.bare import bare
from ...recipe.params import Param, number, split_list
from ...runner.options import SearchKeywords
from ...runner.target import Source, Target
from ...runner.trials.search import Folder, Search, answered, flag_words
from ...runner.varying import varied
from .condition import Condition
from .scale import Axis, CountSeries
from .strategy import Bisection


def bisect(
    target: Source,
    params: Mapping[str, Value] | None = None,
    *,
    param: str | None = None,
    good: Scalar | None = None,
    bad: Scalar | None = None,
    choices: Sequence[Scalar] = (),
    bad_if: str | None = None,
    args: Sequence[str] = (),
    out: Folder = None,
    **options: Unpack[SearchKeywords],
) -> BisectResult:
    """Find the first bad value of `param` (default: the recipe's scale).

    The same call with the same `out` resumes.
    """
    chosen = Target.of(target, params, args, **options)
    return answered(prepare(chosen, param, good, bad, choices, bad_if).run(out))


def prepare(
    target: Target,
    param: str | None,
    good: Scalar | None,
    bad: Scalar | None,
    choices: Sequence[Scalar],
    bad_if: str | None,
    pause: bool = False,
) -> Search[BisectResult]:
    name = param or target.recipe.scale
    if name is None:
        raise StallscopeError(f"{target.name} has no scale to bisect", hint="name a parameter with --param")
    choices = split_list(choices) if isinstance(choices, str) else choices
    first = next((value for value in (bad, good, *choices[-1:]) if value is not None), None)
    target = _declaring(target, name, first)
    target = dataclasses.replace(target, recipe=target.recipe.among(name, choices))
    if not pause:  # a manual step may be all that changes
        varied(target, name)
    condition = Condition.parse(bad_if) if bad_if else None
    declared = target.recipe.param(name)
    if declared.is_list:
        raise StallscopeError(f'"{name}" is a list', hint=f"use stallscope reduce --param {name}")
    if choices or declared.choices:
        axis = _choice_axis(
            declared, [declared.parse_item(value) for value in choices or declared.choices], good, bad
        )
    else:
        axis = _count_axis(declared, target.params()[name], good, bad, name in target.given)
    axis = dataclasses.replace(axis, manual=pause)
    listed = target.recipe.spell(name, list(choices)) if choices else None
    named = {"--param": name, "--good": good, "--bad": bad, "--choices": listed, "--bad-if": bad_if}
    return Search(
        target,
        BisectResult,
        lambda trials: Bisection(CountSeries(trials, axis), condition=condition),
        flag_words(named) + ["--pause"] * pause,
        manual=pause,
    )


def _declaring(target: Target, name: str, value: Scalar | None) -> Target:
    """The ends of the search are enough to declare a bare command's parameter, or to give a required one."""
    known = target.recipe.params.get(name)
    if value is None or name in target.given or (known and known.default is not None):
        return target
    given = {**target.given, name: value}
    recipe = target.recipe if isinstance(target.source, str) else bare(target.source, given)
    return dataclasses.replace(target, recipe=recipe, given=given)


def _choice_axis(param: Param, choices: list[Scalar], good: Scalar | None, bad: Scalar | None) -> Axis:
    ends = []
    for given, default in ((good, 0), (bad, len(choices) - 1)):
        if given is not None and param.parse_item(given) not in choices:
            raise StallscopeError(
                f'"{given}" is not among the choices', hint=f"they are {', '.join(map(as_text, choices))}"
            )
        ends.append(default if given is None else choices.index(param.parse_item(given)))
    start, end = ends
    span = choices[start : end + 1] if start <= end else choices[end : start + 1][::-1]
    if len(span) < 2:
        raise StallscopeError(
            f'bisecting "{param.name}" takes two different values', hint="check --good and --bad"
        )
    return Axis(param.name, 0, len(span) - 1, tuple(span), anchor=len(span) - 1)


def _count_axis(param: Param, asked: Value, good: Scalar | None, bad: Scalar | None, by_user: bool) -> Axis:
    start, end = (
        None if given is None else whole_number(param, param.parse_item(given)) for given in (good, bad)
    )
    if start is not None and end is not None and start >= end:
        if start == end:
            raise StallscopeError(f"--good and --bad are both {start}")
        return Axis(param.name, 0, start - end, range(start, end - 1, -1), anchor=start - end)
    anchor = end if end is not None else None if asked == "" else whole_number(param, asked)
    low = start if start is not None else smallest(param, 1 if anchor is None else anchor)
    # A larger value may fill a disk, so the top is always one that somebody gave.
    limit = None if param.max is None else math.floor(param.max)
    tops = (end,) if end is not None else (anchor, limit) if by_user else (limit, anchor)
    high = next((top for top in tops if top is not None and top > low), None)
    if high is None:
        raise StallscopeError(
            f'there is nothing to bisect: no value of "{param.name}" above {low} was given',
            hint="give --bad the largest value that is safe to run",
        )
    return Axis(param.name, low, high, anchor=anchor if anchor and anchor > low else None)


def smallest(param: Param, asked: int) -> int:
    return min(1, asked) if param.min is None else math.ceil(param.min)


def whole_number(param: Param, value: Value) -> int:
    """Searched as a count, `1e6` is a number even where nothing declares it one."""
    if isinstance(value, str) and (spelled := number(value)) is not None:
        value = spelled
    if isinstance(value, bool) or not isinstance(value, int | float) or value != int(value):
        raise StallscopeError(
            f'{param.name} is "{as_text(value)}", which is not a whole number',
            hint="only counts can be climbed; bisect takes other values in order, as --choices A,B,C",
        )
    return int(value)
