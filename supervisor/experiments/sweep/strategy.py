"""Lays out a sweep's trials, and reads a grid, rules and faults off their outcomes. Runs nothing."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from ...model.base import Frozen, Value, as_text
from ...model.signature import Signature
from ...model.sweeps import Cell, Rule, Spread, SweepFault, SweepResult, SweepTrial
from ...model.verdict import FAULTS, Outcome, tally
from ...record.faults.signature import same_fault
from ...stats.series import Measure, Series, measurements
from ...text.units import counted
from .nodes import odd_nodes
from .rule import Observation, RuleFit, fit

Params = dict[str, Value]
_VERBS = {"hung": "hangs", "timeout": "times out", "crashed": "crashes", "failed": "fails"}


class Slot(NamedTuple):
    """One run to make. They sort in the order that they are made."""

    measured: bool  # False: a warm-up
    repeat: int
    cell: int


class Finished(Frozen, frozen=True):
    """All that a sweep keeps of a run that has ended."""

    slot: Slot
    trial: SweepTrial
    signature: Signature | None = None
    fault: SweepFault | None = None  # of this trial alone


def combinations(axes: Mapping[str, Sequence[Value]]) -> Iterator[Params]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def matches(params: Mapping[str, Value], pattern: Mapping[str, Sequence[Value]]) -> bool:
    return all(as_text(params[name]) in map(as_text, values) for name, values in pattern.items())


def schedule(cells: int, repeat: int, warmup: int) -> list[Slot]:
    """Every combination once, then every one again: a machine that drifts must not favour any."""
    rounds = [*((False, n) for n in range(warmup)), *((True, n) for n in range(repeat))]
    return [Slot(measured, n, cell) for measured, n in rounds for cell in range(cells)]


def summarise(blank: SweepResult, finished: Iterable[Finished], *, by_node: bool = False) -> SweepResult:
    """Fill in a result that has its axes and empty cells."""
    ordered = sorted(finished, key=lambda entry: entry.slot)
    measured = [entry for entry in ordered if entry.slot.measured]
    runs = tuple(entry.trial for entry in measured)
    members: list[list[int]] = [[] for _ in blank.cells]
    for index, trial in enumerate(runs):
        members[trial.cell].append(index)
    figures = measurements([[runs[index] for index in indexes] for indexes in members], by_place=False)
    result = replace(
        blank,
        trials=runs,
        warmups=tuple(entry.trial for entry in ordered if not entry.slot.measured),
        cells=tuple(_cell(cell, members[at], runs, figures[at]) for at, cell in enumerate(blank.cells)),
        complete=sum(run.judged for run in runs) == blank.planned,
        odd_nodes=tuple(odd_nodes(runs, list(blank.axes))) if by_node else (),
    )
    rules = [_rule(result, outcome) for outcome in FAULTS if any(run.outcome == outcome for run in runs)]
    result = replace(result, rules=tuple(rules), faults=tuple(_faults(result, measured)))
    return replace(result, summary=_summary(result), notes=(*blank.notes, *_notes(result)))


def _cell(
    cell: Cell, indexes: Sequence[int], runs: Sequence[SweepTrial], figures: dict[Measure, Series]
) -> Cell:
    own = [runs[index] for index in indexes]
    counts = tally(trial.outcome for trial in own)
    spreads = (
        Spread(
            name=measure.name,
            phase=measure.phase,
            unit=measure.unit,
            better=found.better,
            median=median(found.values),
            min=min(found.values),
            max=max(found.values),
            runs=len(found.values),
        )
        for measure, found in figures.items()
    )
    return replace(
        cell, outcome=next(iter(counts), None), counts=counts, trials=tuple(indexes), metrics=tuple(spreads)
    )


def _fit(result: SweepResult, faulty: Collection[int]) -> RuleFit:
    faults = Counter(result.trials[index].cell for index in faulty)
    runs = Counter(trial.cell for trial in result.trials if trial.judged)
    return fit(
        result.axes, [Observation(cell.params, faults[n], runs[n]) for n, cell in enumerate(result.cells)]
    )


def _rule(result: SweepResult, outcome: Outcome) -> Rule:
    faulty = [index for index, trial in enumerate(result.trials) if trial.outcome == outcome]
    found, judged = _fit(result, faulty), sum(trial.judged for trial in result.trials)
    when = found.when or f"in {len(faulty)} of {judged} trials, by no simple rule"
    return Rule(outcome=outcome, text=f"{_VERBS[outcome]} {when}", clauses=found.clauses, exact=found.exact)


def _faults(result: SweepResult, measured: Sequence[Finished]) -> Iterator[SweepFault]:
    groups: list[tuple[Signature, SweepFault, list[int]]] = []
    for index, entry in enumerate(measured):
        if not (entry.signature and entry.fault):
            continue
        for signature, fault, members in groups:
            if fault.outcome == entry.fault.outcome and same_fault(signature, entry.signature):
                members.append(index)
                break
        else:
            groups.append((entry.signature, entry.fault, [index]))
    for _, fault, members in sorted(
        groups, key=lambda group: (FAULTS.index(group[1].outcome), -len(group[2]))
    ):
        yield replace(fault, trials=tuple(members), when=_fit(result, members).when)


def _summary(result: SweepResult) -> str:
    counts = tally(trial.outcome for trial in result.trials if trial.judged)
    if result.complete and list(counts) == ["passed"]:
        totals = f"All {result.planned:,} trials passed." if result.planned > 1 else "The one trial passed."
    else:
        parts = [f"{n:,} {'timed out' if outcome == 'timeout' else outcome}" for outcome, n in counts.items()]
        taken = sum(trial.scheduler is not None for trial in result.trials)
        broken = sum(trial.outcome == "error" and not trial.scheduler for trial in result.trials)
        left = result.planned - sum(counts.values()) - taken - broken
        others = {"lost to the scheduler": taken, "could not be run": broken, "still to run": left}
        parts += [f"{count:,} {what}" for what, count in others.items() if count]
        totals = f"Of {counted(result.planned, 'trial')}: {', '.join(parts)}."
    sentences = [f"Node {odd.node} is the odd one out: {odd.why}." for odd in result.odd_nodes[:3]]
    if result.rules:
        lead = "It" if result.complete else "So far it"
        sentences.append(f"{lead} {'; it '.join(rule.text for rule in result.rules)}.")
    return " ".join([*sentences, totals])


def _notes(result: SweepResult) -> Iterator[str]:
    if result.repeat == 1 and any(rule.exact and any(rule.clauses) for rule in result.rules):
        yield "Each combination ran once. With --repeat 3, a fault that comes and goes would show as such."
    if faulty := [trial for trial in result.warmups if trial.outcome in FAULTS]:
        first = faulty[0]
        yield (
            f"{counted(len(faulty), 'warm-up')} did not pass; they are in no cell or rule. The first was "
            f"{first.folder}: {first.summary}"
        )
    for trial in [trial for trial in result.trials if trial.outcome == "error" and not trial.scheduler][:1]:
        yield f"The first trial that could not be run was {trial.folder}. {trial.summary}"
