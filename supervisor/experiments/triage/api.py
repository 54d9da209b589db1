"""`triage`: do everything that a maintainer would ask for, and write the bug report."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from ...diagnosis.calls.words import made_unseen_calls
from ...model.base import Scalar, Value, as_text
from ...model.errors import StallscopeError
from ...model.searches import Purpose, TriageResult
from ...recipe.audit import audit_sizes
from ...runner.options import SearchKeywords
from ...runner.target import Source, Target
from ...runner.trials.lab import Trials
from ...runner.trials.request import Attempt, Request
from ...runner.trials.search import Folder, Search, answered, flag_words
from ...runner.varying import reaches_program, varied
from ...vendors.runtimes import RUNTIMES
from ..bisect.api import smallest, whole_number
from ..bisect.scale import Axis
from ..extract.api import after_triage
from ..order.discover import suite_behind
from ..reduce.api import selects
from .strategy import Triage
from .subject import Subject


def triage(
    target: Source,
    params: Mapping[str, Value] | None = None,
    *,
    scale: str | None = None,
    runs: int | None = None,
    args: Sequence[str] = (),
    out: Folder = None,
    **options: Unpack[SearchKeywords],
) -> TriageResult:
    """Climb `scale` to the value asked for, and follow up any trouble.

    The same call with the same `out` resumes.
    """
    return answered(prepare(Target.of(target, params, args, **options), scale, runs).run(out))


def prepare(target: Target, scale: str | None, runs: int | None) -> Search[TriageResult]:
    if runs is not None and runs < 1:
        raise StallscopeError("the number of runs must be at least 1")
    axis = _axis(target, scale)
    return Search(
        target,
        TriageResult,
        lambda trials: Triage(trials, _subject(trials, axis), runs),
        flag_words({"--scale": scale, "--runs": runs}),
    )


def _axis(target: Target, scale: str | None) -> Axis | None:
    name = scale or target.recipe.scale
    if name is None:
        return None
    varied(target, name)
    param, value = target.recipe.param(name), target.params()[name]
    if value == "" and not scale:
        return None  # left to the program's own default
    asked = whole_number(param, value)
    if param.choices:
        sizes = sorted(
            size for size in (whole_number(param, choice) for choice in param.choices) if size <= asked
        )
        return Axis(name, 0, len(sizes) - 1, tuple(sizes))
    return Axis(name, smallest(param, asked), asked)


def _counts(target: Target) -> list[str]:
    """The whole numbers that the user gave."""
    return [
        name
        for name, value in target.params().items()
        if name in target.given and isinstance(value, int) and value > 1 and reaches_program(target, name)
        if name != target.recipe.device and not target.recipe.param(name).choices
    ]


def _other_counts(target: Target) -> list[Axis]:
    axes = []
    for name, unset in target.recipe.other_counts.items():
        param, value = target.recipe.param(name), target.params()[name]
        asked = unset if value == "" else whole_number(param, value)
        axes.append(Axis(name, smallest(param, asked), asked))
    return axes


def _subject(trials: Trials, axis: Axis | None) -> Subject:
    recipe, plan = trials.target.recipe, trials.target.plan()
    choices: dict[str, Sequence[Scalar]] = {}
    lists: dict[str, tuple[Sequence[Scalar], Sequence[Scalar]]] = {}
    for name, value in plan.params.items():
        param = recipe.param(name)
        if not isinstance(value, list):
            if param.choices and not (axis and axis.param == name):
                choices[name] = [choice for choice in param.choices if choice != value]
        elif value and not (plan.tests and plan.tests.param == name) and not selects(param):
            lists[name] = value, param.candidates
    purposes: tuple[Purpose, ...] = ("debug", "checker", "crash")
    return Subject(
        name=recipe.name,
        scale=axis,
        counts=() if axis else _counts(trials.target),
        other_counts=_other_counts(trials.target) if axis else (),
        choices=choices,
        lists=lists,
        reruns=[
            p
            for p, how in zip(
                purposes, (plan.debug_env, plan.checker, plan.crash_args or plan.crash_env), strict=True
            )
            if how
        ],
        narrow=recipe.narrow,
        suite=lambda attempt: suite_behind(trials, attempt),
        needs_preload=lambda attempt: (
            plan.calls == trials.target.options.calls == "auto" and made_unseen_calls(trials.stored(attempt))
        ),
        device_control=lambda attempt: _device_control(trials, attempt),
        extract=lambda attempt: after_triage(trials, attempt),
        audit_sizes=lambda passed: audit_sizes(
            [(trials.plan(one.request), one.run.metrics) for one in passed]
        ),
    )


def _device_control(trials: Trials, attempt: Attempt) -> Request | None:
    """A short `peak`, if the run loaded a compute driver."""
    layers = {library.layer for library in trials.stored(attempt).environment.libraries}
    roles = {runtime.role for runtime in RUNTIMES if runtime.name in layers}
    if not roles & {"gpu", "cpu-device"}:
        return None
    picker = trials.target.recipe.device
    picked = as_text(attempt.run.params.get(picker, "")) if picker else ""
    # Every program numbers devices in its own way, so a number means something only to our own kernels.
    ours = trials.plan(attempt.request).program.endswith("stallscope-kernels")
    device = picked if ours and picked else "gpu" if "gpu" in roles else "cpu"
    return Request(params={"short": True, "device": device}, purpose="device", setting=f"peak on {device}")
