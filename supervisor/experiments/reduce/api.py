"""`reduce`: which of these flags matter?"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Unpack

from ...model.base import Scalar, Value, as_text
from ...model.errors import StallscopeError
from ...model.searches import ReduceResult
from ...recipe.params import Param
from ...runner.options import SearchKeywords
from ...runner.target import Source, Target
from ...runner.trials.search import Folder, Search, answered
from ...runner.varying import varied
from ...text.secrets.known import KNOWN
from .strategy import Reduction


def reduce(
    target: Source,
    params: Mapping[str, Value] | None = None,
    *,
    param: str | None = None,
    add: Sequence[Scalar] = (),
    args: Sequence[str] = (),
    out: Folder = None,
    **options: Unpack[SearchKeywords],
) -> ReduceResult:
    """Find the fewest items of the list `param` that show the fault, and the fewest more that cure it.

    `add` holds further items to try. The same call with the same `out` resumes.
    """
    return answered(prepare(Target.of(target, params, args, **options), param, add).run(out))


def prepare(target: Target, param: str | None, add: Sequence[Scalar]) -> Search[ReduceResult]:
    name = param or _only_list(target)
    target, given = with_list(target, name)
    declared = target.recipe.param(name)
    extra = [*map(declared.parse_item, add), *declared.candidates]
    rule = target.plan().tests
    selection = (rule is not None and rule.param == name) or selects(declared)
    if selection and not given:
        given = list(declared.choices)
    elif not selection:
        extra += declared.choices
    KNOWN.learn_alternatives({name: [given, extra]})
    if not given and not extra:
        raise StallscopeError(f'the list "{name}" is empty', hint=f"give its items, as in -p {name}=A,B,C")
    return Search(
        target,
        ReduceResult,
        lambda trials: Reduction(trials, name, given, extra, empty_is_all=selection),
        ["--param", name, *(f"--add={as_text(item)}" for item in add)],
    )


def selects(param: Param) -> bool:
    """Whether the list picks among named parts, so that an empty one means them all and is no small case."""
    return bool(param.choices) and param.default == []


def with_list(target: Target, name: str) -> tuple[Target, list[Scalar]]:
    """The target with this parameter read as a list, and its items."""
    varied(target, name)
    target = dataclasses.replace(target, recipe=target.recipe.as_list(name))
    items = target.params()[name]
    assert isinstance(items, list)
    return target, items


def _only_list(target: Target) -> str:
    params = target.recipe.params
    lists = [
        name for name, param in params.items() if param.is_list or (param.type == "any" and len(params) == 1)
    ]
    if len(lists) != 1:
        known = f"its lists are {', '.join(lists)}" if lists else "it must be a list, as in -p flags=-O2,-g"
        raise StallscopeError("--param must name the parameter to reduce", hint=known)
    return lists[0]
