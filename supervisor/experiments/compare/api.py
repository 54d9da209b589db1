"""Compares saved results: runs, repeats and sweeps, from any day or machine."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ... import __version__
from ...model.base import as_text
from ...model.comparisons import CompareResult, SideDifference
from ...model.environment import Environment
from ...model.errors import StallscopeError
from ...model.run import RunResult
from ...model.searches import RepeatResult
from ...model.sweeps import SweepResult, SweepTrial
from ...record import store
from ...runner.publish import publish
from ...runner.supervise import started_now
from ...runner.trials.saved import load_run, run_if_kept
from ...stats.series import as_trial
from .differences import environment_differences
from .gate import compare_runs

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class _Side:
    path: Path  # as given
    base: Path  # what its trials' folders are relative to
    name: str  # of the recipe or program
    started_at: str
    trials: Sequence[SweepTrial]
    environment: Environment


def compare(
    *results: Folder,
    by: str | None = None,
    threshold: float = 0.05,
    metrics: Sequence[str] = (),
    strict: bool = False,
    out: Folder | None = None,
) -> CompareResult:
    """Hold each later result against the first.

    A result is the folder of a run, a repeat or a sweep, or a folder of such folders. With `by="driver"`,
    the values of that axis in one sweep are the sides; `by="driver=b,a"` picks them and their order.
    `threshold` is a fraction. With `strict`, an `unknown` counts among the result's `problems`.
    """
    return compare_into(results, by, threshold, metrics, strict, out)[1]


def compare_into(
    results: Sequence[Folder],
    by: str | None,
    threshold: float,
    metrics: Sequence[str],
    strict: bool,
    out: Folder | None,
) -> tuple[Path, CompareResult]:
    if not 0 <= threshold < 1:
        raise StallscopeError(f"a threshold of {threshold:.0%} is out of range", hint="try 5%")
    if by is not None and len(results) != 1:
        raise StallscopeError("--by splits one sweep into sides", hint="name only that sweep's folder")
    if by is None and len(results) < 2:
        raise StallscopeError(
            "there is nothing to compare with", hint="name a second result, or split a sweep with --by AXIS"
        )
    loaded = [_load(Path(result)) for result in results]
    sides = _named(loaded) if by is None else _split(loaded[0], by)
    result = compare_runs(
        {name: side.trials for name, side in sides.items()},
        threshold=threshold,
        metrics=metrics,
        strict=strict,
    )
    (_, old), *others = sides.items()
    underneath = [
        SideDifference(difference.what, difference.old, difference.new, name)
        for name, new in others
        for difference in environment_differences(old.environment, new.environment)
    ]
    programs = [
        SideDifference("benchmark", old.name, new.name, name) for name, new in others if new.name != old.name
    ]
    flags = [
        *(["--by", by] if by else []),
        *(["--threshold", f"{threshold * 100:g}%"] if threshold != 0.05 else []),
        *(word for name in metrics for word in ("--metric", name)),
        *(["--strict"] if strict else []),
    ]
    result = replace(
        result,
        version=__version__,
        name=old.name,
        started_at=started_now(),
        reproduce=shlex.join(["stallscope", "compare", *(os.fspath(path) for path in results), *flags]),
        sides=tuple(
            replace(side, folder=str(found.path), started_at=found.started_at, host=found.environment.host)
            for side, found in zip(result.sides, sides.values(), strict=True)
        ),
        differences=(*programs, *result.differences, *underneath),
    )
    folder = _claim(None if out is None else Path(out), old.name)
    return folder, publish(folder, result)


def _claim(out: Path | None, name: str) -> Path:
    """A comparison can be made again from its inputs, so an earlier one may be replaced."""
    if out and (out / store.RESULT).is_file() and isinstance(store.load(out), CompareResult):
        return out.absolute()
    return store.claim(out, f"compare-{name}")


def _load(path: Path) -> _Side:
    base = path.parent if path.is_file() else path
    inner = sorted(found.parent for found in path.glob(f"*/{store.RESULT}"))
    if inner and not (path / store.RESULT).exists():
        parts = [_load(folder) for folder in inner]
        trials = [
            replace(trial, folder=os.path.join(part.base.name, trial.folder))
            for part in parts
            for trial in part.trials
        ]
        return _Side(path, base, parts[0].name, parts[0].started_at, trials, parts[0].environment)
    result = store.load(path)
    match result:
        case SweepResult():
            # Which device a trial happened to get is no part of its combination.
            trials = [
                replace(trial, params={n: v for n, v in trial.params.items() if n != result.device})
                for trial in result.trials
            ]
        case RepeatResult():
            trials = [as_trial(load_run(base / trial.folder), trial.folder) for trial in result.trials]
        case RunResult() if result.kind == "run":
            trials = [as_trial(result, ".")]
        case _:
            raise StallscopeError(
                f"{path} holds the result of {result.kind}, which cannot be compared",
                hint="compare takes the results of run, run --repeat and sweep",
            )
    return _Side(path, base, result.name, result.started_at, trials, result.environment)


def _named(sides: Sequence[_Side]) -> dict[str, _Side]:
    """Name each by the part of its path that tells it from the others."""
    paths = [os.path.abspath(side.base if side.path.name == store.RESULT else side.path) for side in sides]
    common = os.path.commonpath([os.path.dirname(path) for path in paths])
    named: dict[str, _Side] = {}
    for number, (path, side) in enumerate(zip(paths, sides, strict=True), 1):
        name = os.path.relpath(path, common)
        named[f"{name} ({number})" if name in named else name] = side
    return named


def _split(sweep: _Side, by: str) -> dict[str, _Side]:
    axis, _, listed = (part.strip() for part in by.partition("="))
    groups: dict[str, list[SweepTrial]] = {}
    for trial in sweep.trials:
        if axis in trial.params:
            groups.setdefault(as_text(trial.params[axis]), []).append(trial)
    if len(groups) < 2:
        first = sweep.trials[0].params if sweep.trials else {}
        varied = [name for name in first if any(t.params.get(name) != first[name] for t in sweep.trials)]
        raise StallscopeError(
            f'"{axis}" does not vary in {sweep.path}', hint=f"these do: {', '.join(varied) or 'none'}"
        )
    chosen = list(dict.fromkeys(value.strip() for value in listed.split(","))) if listed else []
    for value in chosen:
        if value not in groups:
            raise StallscopeError(f'no trial has {axis}="{value}"', hint=f"there are {', '.join(groups)}")
    if len(chosen) < 2:
        chosen += [value for value in groups if value not in chosen]
    return {f"{axis}={value}": _part(sweep, groups[value]) for value in chosen}


def _part(sweep: _Side, trials: Sequence[SweepTrial]) -> _Side:
    """An axis may be the driver, so each side needs the environment that its own trials saw."""
    typical = next((trial for trial in trials if trial.outcome == "passed"), trials[0])
    run = run_if_kept(sweep.base / typical.folder)
    environment = run.environment if run else sweep.environment
    return _Side(sweep.path, sweep.base, sweep.name, sweep.started_at, trials, environment)
