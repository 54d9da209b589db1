"""`run --like DIR`: predicts a run from earlier results, so that an endless kernel ends as overdue."""

from pathlib import Path

from ..model.base import Value
from ..model.errors import StallscopeError
from ..model.plan import Plan
from ..model.run import RunResult
from ..model.searches import RERUNS, BisectResult, SearchResult, TriageResult
from ..recipe.params import typed
from ..record import store
from ..record.hiding import hidden
from ..stats import fit


def expected_from(folder: Path, plan: Plan) -> dict[str, float]:
    """Seconds by phase, for Limits.expected_s. Only a count may differ: no fit holds for other flags."""
    result, plan = store.load(folder), hidden(plan)
    if result.name != plan.name:
        raise StallscopeError(f"{folder} holds results of {result.name}, not of {plan.name}")
    runs = _passed(folder if folder.is_dir() else folder.parent, result)
    if not runs:
        raise StallscopeError(
            f"no run in {folder} passed", hint="--like needs a run, a bisect or a triage with one that did"
        )
    scale = (
        result.param
        if isinstance(result, BisectResult)
        else result.scale
        if isinstance(result, TriageResult)
        else None
    )
    differing = [name for name, value in plan.params.items() if runs[-1].params.get(name) != value]
    if scale is None and len(differing) == 1:
        scale = differing[0]
    count = _count(plan.params.get(scale or ""))
    free = scale if scale and count is not None else ""
    alike = [run for run in runs if run.params | {free: 0} == plan.params | {free: 0}]
    if not alike or (not plan.params and alike[-1].command != plan.argv):
        what = ", ".join(name for name in differing if name != free) or "command"
        raise StallscopeError(
            f"no run in {folder} passed with this {what}", hint="a time holds only for the same flags"
        )
    if not free or count is None:
        return fit.expected([(1, fit.phase_seconds(run)) for run in alike], 1)
    timings = [
        (n, fit.phase_seconds(run)) for run in alike if (n := _count(run.params.get(free))) is not None
    ]
    if not (expected := fit.expected(timings, count)):
        largest = max((n for n, _ in timings), default=0)
        raise StallscopeError(
            f"{free}={count} is too far above {largest}, the largest that passed in {folder}",
            hint=f"a prediction reaches {fit.REACH} times that; stallscope triage climbs further",
        )
    return expected


def _count(value: Value | None) -> int | None:
    value = typed(value, numeric=True) if isinstance(value, str) else value
    return value if isinstance(value, int) and not isinstance(value, bool) else None


def _passed(folder: Path, result: object) -> list[RunResult]:
    if isinstance(result, SearchResult):
        rows = sorted((*result.trials, *result.controls), key=lambda trial: trial.number)
        plain = (row for row in rows if row.outcome == "passed" and row.purpose not in RERUNS)
        return [run for row in plain for run in _passed(folder, store.load(folder / row.folder))]
    return [result] if isinstance(result, RunResult) and result.outcome == "passed" else []
