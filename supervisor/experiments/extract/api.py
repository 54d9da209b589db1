"""`extract`: from a fault in an OpenCL launch or build to a stand-alone program."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from ...model.base import Value
from ...model.errors import StallscopeError
from ...model.searches import ExtractResult
from ...runner.options import SearchKeywords
from ...runner.target import Source, Target
from ...runner.trials.lab import Trials
from ...runner.trials.request import Attempt
from ...runner.trials.search import Folder, Search, answered, flag_words
from ...text.quantities import parse_size
from .capturing import obstacle
from .strategy import MOST_BYTES, Extraction, NoRoom, Wishes
from .suspect import NoReproducer, find


def extract(
    target: Source,
    params: Mapping[str, Value] | None = None,
    *,
    kernel: str | None = None,
    launch: int | None = None,
    max_size: int | str | None = None,
    quick: bool = False,
    args: Sequence[str] = (),
    out: Folder = None,
    **options: Unpack[SearchKeywords],
) -> ExtractResult:
    """Write reproducer/ for the launch or build that hangs or crashes, or for the one that is named.

    The same call with the same `out` resumes.
    """
    chosen = Target.of(target, params, args, **options)
    return answered(prepare(chosen, kernel, launch, max_size, quick).run(out))


def prepare(
    target: Target, kernel: str | None, launch: int | None, max_size: int | str | None, quick: bool
) -> Search[ExtractResult]:
    if error := obstacle():
        raise error
    if launch is not None and not 0 < launch < 2**63:
        raise StallscopeError(f"there is no launch {launch}", hint="they are numbered from 1")
    if kernel is not None and not kernel.strip():
        raise StallscopeError("the kernel's name is empty")
    most_bytes = MOST_BYTES if max_size is None else min(int(parse_size(str(max_size))), 2**62)
    wishes = Wishes(kernel and kernel.strip(), launch, most_bytes, quick)
    given = {"--kernel": kernel, "--launch": launch, "--max-size": max_size}
    return Search(
        target.with_options(calls="auto"),  # Each trial's plan says.
        ExtractResult,
        lambda trials: Extraction(trials, wishes),
        flag_words(given) + ["--quick"] * quick,
    )


def after_triage(trials: Trials, faulty: Attempt) -> ExtractResult | None:
    """None, and no trial, unless the fault may lie in a launch or a build."""
    try:
        find(trials.stored(faulty))
        return None if obstacle() else Extraction(trials, Wishes(), faulty).search()
    except NoReproducer as why:
        named = ExtractResult(answer=why.answer, summary=why.summary, kernel=why.kernel, exit_status=1)
        return named if why.answer == "not-covered" else None
    except NoRoom as error:  # That must not cost triage its own answer.
        return ExtractResult(summary=f"There is no reproducer: {error.message}.", exit_status=1)
