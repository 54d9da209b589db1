"""Reads the sides of a comparison from their folders."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ...model.base import Value, as_text
from ...model.environment import Environment
from ...model.errors import StallscopeError
from ...model.run import RunResult
from ...model.searches import RepeatResult
from ...model.suites import Case, SuiteResult
from ...model.sweeps import SweepResult, SweepTrial
from ...record import store
from ...runner.trials.saved import load_run, run_if_kept
from ...stats.series import as_trial
from .benchmarks import benchmark_names

_DEEPEST = 4  # folders within folders


@dataclass(frozen=True)
class Part:
    """One stored result of a side."""

    name: str  # of the recipe or program
    command: Sequence[str]  # and then its folder
    params: dict[str, Value]
    started_at: str
    trials: Sequence[SweepTrial]  # their folders are relative to the side's
    environment: Environment
    suite: str = ""  # that it is a case of


@dataclass(frozen=True)
class SavedSide:
    path: Path  # as given
    parts: Sequence[Part]

    @property
    def trials(self) -> list[SweepTrial]:
        return [trial for part in self.parts for trial in part.trials]

    def environments(self) -> dict[str, Environment]:
        """For each benchmark, that of a run that passed if any did, and with the most gathered."""
        ranked = sorted(
            (part for part in self.parts if part.trials),
            key=lambda part: (
                all(trial.outcome != "passed" for trial in part.trials),
                not part.environment.detailed,
                -len(part.environment.libraries),
            ),
        )
        return {part.trials[0].benchmark: part.environment for part in reversed(ranked)}


def load_sides(paths: Sequence[Path]) -> dict[str, SavedSide]:
    """Each is named by the part of its path that tells it from the others."""
    groups = [_parts(path, _base(path)) for path in paths]
    places = [os.path.abspath(path.parent if path.name == store.RESULT else path) for path in paths]
    common = os.path.commonpath([os.path.dirname(place) for place in places])
    named: dict[str, SavedSide] = {}
    for number, (parts, names) in enumerate(zip(groups, benchmark_names(groups), strict=True)):
        name = os.path.relpath(places[number], common)
        own = [
            _with(part, [replace(t, benchmark=of) for t in part.trials])
            for part, of in zip(parts, names, strict=True)
        ]
        named[f"{name} ({number + 1})" if name in named else name] = SavedSide(paths[number], own)
    return named


def split(sweep: SavedSide, by: str) -> dict[str, SavedSide]:
    """The values of one axis, as sides."""
    axis, _, listed = (part.strip() for part in by.partition("="))
    trials = sweep.trials
    values = list(dict.fromkeys(as_text(trial.params[axis]) for trial in trials if axis in trial.params))
    if len(values) < 2:
        first = trials[0].params if trials else {}
        varied = [name for name in first if any(t.params.get(name) != first[name] for t in trials)]
        raise StallscopeError(
            f'"{axis}" does not vary in {sweep.path}', hint=f"these do: {', '.join(varied) or 'none'}"
        )
    chosen = list(dict.fromkeys(value.strip() for value in listed.split(","))) if listed else []
    for value in chosen:
        if value not in values:
            raise StallscopeError(f'no trial has {axis}="{value}"', hint=f"there are {', '.join(values)}")
    if len(chosen) < 2:
        chosen += [value for value in values if value not in chosen]
    return {f"{axis}={value}": _only(sweep, axis, value) for value in chosen}


def _only(sweep: SavedSide, axis: str, value: str) -> SavedSide:
    """An axis may be the driver, so each side needs the environment that its own trials saw."""
    parts = []
    for part in sweep.parts:
        if trials := [t for t in part.trials if axis in t.params and as_text(t.params[axis]) == value]:
            typical = next((trial for trial in trials if trial.outcome == "passed"), trials[0])
            run = run_if_kept(_base(sweep.path) / typical.folder)
            parts.append(_with(part, trials, run.environment if run else None))
    return SavedSide(sweep.path, parts)


def _with(part: Part, trials: Sequence[SweepTrial], environment: Environment | None = None) -> Part:
    return dataclasses.replace(part, trials=trials, environment=environment or part.environment)


def _base(path: Path) -> Path:
    return path.parent if path.is_file() else path


def _folders(path: Path, depth: int) -> list[Path]:
    if (path / store.RESULT).exists() or path.is_file():
        return [path]
    inner = sorted(each for each in path.glob("*") if each.is_dir()) if depth else []
    return [found for each in inner for found in _folders(each, depth - 1)]


def _parts(path: Path, base: Path) -> list[Part]:
    parts = [part for folder in _folders(path, _DEEPEST) or [path] for part in _read(folder, base)]
    if not parts:
        raise StallscopeError(f"{path} holds only comparisons", hint="name a folder of runs")
    return parts


def _read(path: Path, base: Path) -> list[Part]:
    result, home = store.load(path), _base(path)
    run: RunResult | None = None
    match result:
        case SweepResult():
            # Which device a trial happened to get is no part of its combination.
            trials = [
                replace(trial, params={n: v for n, v in trial.params.items() if n != result.device})
                for trial in result.trials
            ]
        case SuiteResult():
            cases = [_case(case, os.path.relpath(home, base)) for case in result.cases]
            return [
                Part(case.name, (), {}, result.started_at, trials, result.environment, result.name)
                for case, trials in zip(result.cases, cases, strict=True)
            ]
        case RepeatResult():
            trials = []
            for trial in result.trials:
                run = load_run(home / trial.folder)
                trials.append(as_trial(run, trial.folder))
        case RunResult() if result.kind == "run":
            run, trials = result, [as_trial(result, ".")]
        case _ if result.kind == "compare" and home != base:
            return []
        case _:
            raise StallscopeError(
                f"{path} holds the result of {result.kind}, which cannot be compared",
                hint="compare takes the results of run, run --repeat, sweep and suite",
            )
    trials = [
        replace(trial, folder=os.path.join(os.path.relpath(home, base), trial.folder)) for trial in trials
    ]
    command, params = ((*run.command, run.cwd), run.params) if run else ((), {})
    return [Part(result.name, command, params, result.started_at, trials, result.environment)]


def _case(case: Case, home: str) -> list[SweepTrial]:
    """A test has no runs of its own, and stands for one."""
    trials = list(case.trials)
    if not trials and case.outcome not in ("skipped", "pending"):
        trials = [SweepTrial(params={}, outcome=case.outcome, folder=case.folder, duration_s=case.duration_s)]
    return [replace(trial, folder=os.path.join(home, trial.folder)) for trial in trials]
