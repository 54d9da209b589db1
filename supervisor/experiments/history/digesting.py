"""Reads a results folder of any kind, and boils it down to its digest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ...model.base import Result, as_text
from ...model.comparisons import CompareResult
from ...model.environment import Environment
from ...model.errors import RecordError
from ...model.history import HistoryResult
from ...model.ranks import RanksResult
from ...model.run import Metric, RunResult
from ...model.searches import RepeatResult, SearchResult
from ...model.signature import Signature
from ...model.suites import Case, SuiteResult
from ...model.sweeps import SweepResult, SweepTrial
from ...model.verdict import FAULTS, WORST_FIRST, Outcome
from ...record import store
from ...record.faults.printed import masked
from ...record.faults.stored import signed
from ...runner.trials.saved import run_if_kept
from ...stats.places import Printed, typical
from ...vendors.variables import DEVICE_CHOOSERS
from ..ranks.folders import merge
from .digest import CaseDigest, CaseKey, Digest, KeptMetric, Machine, PassedRun, Sighting, encode

MACHINE_LABEL = "machine"
MOST_READINGS = 200  # of one metric in one run; more are kept as their median


class CaseRun(NamedTuple):
    name: str
    folder: str
    run: RunResult
    known: bool = False
    timed: bool = True


def digest_of(folder: Path) -> Digest:
    result = store.load(folder) if store.holds_result(folder) else merge(folder)
    if result is None:
        raise RecordError(f"no results in {folder}")
    try:
        at_s = datetime.fromisoformat(result.started_at).timestamp()
    except (ValueError, OverflowError):
        raise RecordError(f'it says that it started at "{result.started_at}", which is no time') from None
    routine = result.kind in ("run", "repeat", "sweep", "suite", "ranks")
    cases = _cases(_runs(result, folder) if routine else _verdict(result), result.labels)
    if isinstance(result, SuiteResult | SweepResult | RepeatResult):
        cases += tuple(replace(case, whole=True) for case in _cases([_as_a_whole(result)], result.labels))
    return Digest(result.kind, result.started_at, at_s, result.labels, routine, cases)


def _as_a_whole(result: SuiteResult | SweepResult | RepeatResult) -> CaseRun:
    """One that stops on an error leaves no trace in the cases that it never reached."""
    why = result.summary * (result.ending == "wedged") if isinstance(result, RepeatResult) else result.stopped
    run = RunResult(outcome="error" if why else "passed", summary=why, environment=result.environment)
    return CaseRun(f"{result.name} ({result.kind})", "", run, timed=False)


def _runs(result: Result, folder: Path) -> Iterator[CaseRun]:
    """Each run's own record, or what the result says of it if that folder has been cleared away."""
    match result:
        case RunResult():
            yield CaseRun(result.name, "", result)
        case RepeatResult():
            for trial in result.trials:
                row = RunResult(outcome=trial.outcome, params=trial.params, duration_s=trial.duration_s)
                row = replace(row, signature=trial.signature, environment=result.environment)
                yield CaseRun(result.name, trial.folder, run_if_kept(folder / trial.folder) or row)
        case SweepResult():
            for one in result.trials:
                yield CaseRun(result.name, one.folder, _of_trial(one, result.environment, folder))
        case SuiteResult():
            for case in result.cases:
                yield from _of_suite(result, case, folder)
        case RanksResult() if result.ranks:
            # One job is one run: that of its odd rank if it has one, and else of the first with its outcome.
            rank = min(
                result.ranks, key=lambda r: (r.outcome != result.outcome, r.rank not in result.odd_ranks)
            )
            run = run_if_kept(folder / rank.folder) or signed(RunResult(outcome=result.outcome))
            first = run_if_kept(folder / result.ranks[0].folder) or run
            size = {"ranks": len(result.ranks) + len(result.missing_ranks)}
            whole = replace(
                run, params=first.params | size, command=first.command, environment=first.environment
            )
            yield CaseRun(result.name, rank.folder, whole)


def _of_suite(suite: SuiteResult, case: Case, folder: Path) -> Iterator[CaseRun]:
    """A test has no run of its own, and is too short for its time to be a measurement."""
    for trial in case.trials:
        yield CaseRun(case.name, trial.folder, _of_trial(trial, suite.environment, folder), case.known)
    if not case.trials and case.outcome != "skipped" and case.outcome != "pending":
        row = RunResult(outcome=case.outcome, summary=case.summary, signature=case.signature)
        row = replace(row, environment=suite.environment)
        yield CaseRun(case.name, case.folder, row, case.known, timed=False)


def _of_trial(trial: SweepTrial, environment: Environment, folder: Path) -> RunResult:
    row = RunResult(
        outcome=trial.outcome, params=trial.params, duration_s=trial.duration_s, metrics=trial.metrics
    )
    machine = replace(environment, host=trial.host or environment.host)
    return run_if_kept(folder / trial.folder) or signed(
        replace(row, summary=trial.summary, environment=machine)
    )


def _verdict(result: Result) -> Iterator[CaseRun]:
    """A search, a comparison or a look from outside stands in the grid as one run."""
    name = f"{result.name} ({result.kind})"
    match result:
        case RunResult():
            yield CaseRun(name, "", result)
        case SearchResult(example=RunResult() as example):
            yield CaseRun(name, result.example_folder or "", replace(example, params={}, command=()))
        case SearchResult():
            outcome: Outcome = "failed" if result.exit_status else "passed"
            outcome = outcome if result.ending in ("finished", "budget") else "interrupted"
            yield CaseRun(name, "", RunResult(outcome=outcome, environment=result.environment))
        case CompareResult():
            yield CaseRun(name, "", RunResult(outcome="failed" if result.trouble else "passed"))
        case HistoryResult():
            pass
        case _:
            yield CaseRun(
                name, "", RunResult(outcome="failed" if getattr(result, "exit_status", 0) else "passed")
            )


def _cases(runs: Iterable[CaseRun], labels: Mapping[str, str]) -> tuple[CaseDigest, ...]:
    groups: dict[CaseKey, list[CaseRun]] = defaultdict(list)
    for name, folder, run, known, timed in runs:
        params = tuple(sorted((name, as_text(value)) for name, value in run.params.items()))
        # Only this much is held, since a sweep may have thousands.
        brief = RunResult(outcome=run.outcome, duration_s=run.duration_s, command=run.command)
        who = Environment(host=run.environment.host, user=run.environment.user)
        brief = replace(brief, metrics=_kept(run.metrics), signature=_fault(run), environment=who)
        groups[name, params, _machine(run.environment, labels)].append(
            CaseRun(name, folder, brief, known, timed)
        )
    cases = []
    for key, group in groups.items():
        outcomes = [one.run.outcome for one in group]
        worst = min(group, key=lambda one: (WORST_FIRST.index(one.run.outcome), one.known))
        passed = [one.run for one in group if one.run.outcome == "passed" and one.timed]
        cases.append(
            CaseDigest(
                *key,
                host=worst.run.environment.host,
                user=worst.run.environment.user,
                command=worst.run.command,
                folder=worst.folder,
                outcome=worst.run.outcome,
                runs=len(group),
                count=outcomes.count(worst.run.outcome),
                judged=sum(outcome in (*FAULTS, "passed") for outcome in outcomes),
                sightings=tuple(
                    Sighting(one.folder, one.run.outcome, one.run.signature, one.known)
                    for one in group
                    if one.run.signature
                ),
                passed=msgspec.Raw(
                    encode([PassedRun("passed", r.duration_s, _kept(r.metrics)) for r in passed])
                ),
            )
        )
    return tuple(cases)


def _fault(run: RunResult) -> Signature | None:
    """A run that could not be made has no signature of its own, but a night must not pass on it."""
    if run.outcome != "error":
        return run.signature
    said = masked(run.summary.removesuffix("."))
    return Signature(outcome="failed", message=said, key=f"error: {said or 'not run'}")


def _machine(environment: Environment, labels: Mapping[str, str]) -> Machine:
    chosen = sorted(item for item in environment.variables.items() if item[0] in DEVICE_CHOOSERS)
    return Machine(
        host=labels.get(MACHINE_LABEL) or environment.host,
        cpu=environment.cpu,
        gpus=" ".join(sorted(gpu.pci_id for gpu in environment.gpus)),
        device=" ".join(f"{name}={value}" for name, value in chosen),
    )


def _kept(metrics: Sequence[Metric]) -> tuple[KeptMetric, ...]:
    readings: dict[tuple[str, str | None, str | None], list[Metric]] = defaultdict(list)
    for metric in metrics:
        if metric.weight:
            readings[metric.name, metric.phase, metric.unit].append(metric)
    kept = []
    for found in readings.values():
        if len(found) > MOST_READINGS:
            middle = typical([Printed(metric.value, metric.weight, None) for metric in found])
            found = [replace(found[0], value=middle, label=None, weight=1)]
        kept += [KeptMetric(m.name, m.phase, m.value, m.unit, m.better, 0, m.label, m.weight) for m in found]
    return tuple(kept)
