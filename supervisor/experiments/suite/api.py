"""`suite`: run many cases, past any hang, for one verdict."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from ...model.base import Scalar, as_text
from ...model.errors import StallscopeError
from ...model.suites import SuiteResult
from ...runner.options import Duration, Keywords, StrPath
from ...runner.target import Target
from ...text.units import parse_duration
from .known import read_known
from .suite import Night, Suite

TRIAGE_S = 10 * 60.0


def suite(
    source: StrPath | Sequence[str],
    *,
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    known: StrPath | None = None,
    baseline: StrPath | None = None,
    threshold: float = 0.05,
    triage: bool = False,
    budget: Duration = None,
    jobs: int | None = None,
    devices: str | Sequence[Scalar] = (),
    framework: str | None = None,
    out: StrPath | None = None,
    **options: Unpack[Keywords],
) -> SuiteResult:
    """Run the cases of a suite file, or the tests of a GoogleTest, ctest or pytest command (a list of words).

    The result's `trouble` says whether the night fails. On Ctrl-C the partial result is saved and
    KeyboardInterrupt is raised. The same call with the same `out` resumes.
    """
    chosen = prepare(
        source,
        only,
        skip,
        known,
        baseline,
        threshold,
        triage,
        budget,
        jobs,
        devices,
        framework,
        dict(options),
    )
    return chosen.run(None if out is None else Path(out))


def prepare(
    source: StrPath | Sequence[str],
    only: Sequence[str],
    skip: Sequence[str],
    known: StrPath | None,
    baseline: StrPath | None,
    threshold: float,
    triage: bool,
    budget: Duration,
    jobs: int | None,
    devices: str | Sequence[Scalar],
    framework: str | None,
    keywords: dict[str, Any],
) -> Suite:
    if budget is not None and not triage:
        raise StallscopeError("--budget is the time for each fault's triage", hint="add --triage")
    if (budget_s := TRIAGE_S if budget is None else parse_duration(budget)) <= 0:
        raise StallscopeError("the budget must be longer than 0")
    named = {
        "--known": known and os.fspath(known),
        "--baseline": baseline and os.fspath(baseline),
        "--threshold": threshold != 0.05 and f"{threshold * 100:g}%",
        "--budget": budget is not None and f"{budget_s:.10g}s",
    }
    flags = ["--triage"] * triage + [f"{flag}={value}" for flag, value in named.items() if value]
    night = Night(read_known(Path(known)) if known else (), budget_s if triage else None, flags)
    if isinstance(source, str | os.PathLike):
        from .baseline import Baseline
        from .listed import ListedSuite

        if framework:
            raise StallscopeError("--framework is for a command", hint="put the command after --")
        listed = devices.split(",") if isinstance(devices, str) else map(as_text, devices)
        return ListedSuite(
            Path(source),
            night,
            keywords,
            only=[only] if isinstance(only, str) else only,
            skip=[skip] if isinstance(skip, str) else skip,
            jobs=jobs,
            devices=list(dict.fromkeys(filter(None, map(str.strip, listed)))),
            baseline=Baseline(Path(baseline), threshold) if baseline else None,
        )
    from .rounds import RunnerSuite

    for flag, given, hint in (
        ("--only and --skip are", only or skip, "use the runner's own filter"),
        ("--jobs and --devices are", jobs or devices, "use ctest -j or pytest -n"),
        ("--baseline is", baseline, "tests have no metrics to compare"),
        ("the Slurm options are", keywords.get("slurm"), "run stallscope under srun or sbatch"),
    ):
        if given:
            raise StallscopeError(f"{flag} for a suite file", hint)
    return RunnerSuite(Target.of(source, **keywords), night, framework)
