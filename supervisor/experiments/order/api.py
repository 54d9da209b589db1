"""`order`: which earlier test breaks this one?"""

from collections.abc import Mapping, Sequence
from typing import Unpack

from ...model.base import Value
from ...model.errors import StallscopeError
from ...model.searches import OrderResult
from ...runner.options import SearchKeywords
from ...runner.target import Source, Target
from ...runner.trials.lab import Trials
from ...runner.trials.request import Request
from ...runner.trials.search import Folder, Search, answered, flag_words
from ..reduce.api import with_list
from .discover import suite_behind
from .strategy import OrderSearch


def order(
    target: Source,
    params: Mapping[str, Value] | None = None,
    *,
    victim: str | None = None,
    param: str | None = None,
    args: Sequence[str] = (),
    out: Folder = None,
    **options: Unpack[SearchKeywords],
) -> OrderResult:
    """Find the tests that break `victim` (default: the first that fails), and an order that passes.

    `param` is the list of tests, for a program other than GoogleTest.
    The same call with the same `out` resumes.
    """
    return answered(prepare(Target.of(target, params, args, **options), victim, param).run(out))


def prepare(target: Target, victim: str | None, param: str | None) -> Search[OrderResult]:
    named = {"--victim": victim, "--param": param}
    if param is None and "tests" in target.recipe.params and target.plan().tests is None:
        param = "tests"
    if param:
        target, _ = with_list(target, param)

    def strategy(trials: Trials) -> OrderSearch:
        whole = trials.run(Request(setting="every test"))
        whole.judge(None)
        found = suite_behind(trials, whole, param, victim)
        if found is None:
            raise StallscopeError(
                f"found no GoogleTest tests in the output of {target.name}",
                hint="for another program, name its list of tests with --param",
            )
        return OrderSearch(trials, found[0], victim, found[1])

    return Search(target, OrderResult, strategy, flag_words(named))
