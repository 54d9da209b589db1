"""Sorts the runs of all results into cases, and names each by what tells it from the others."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

from ...model.history import CaseHistory, CaseNight
from ...model.verdict import WORST_FIRST
from ..compare.benchmarks import benchmark_names
from .digest import Appearance, CaseKey, Entry, Machine


class Followed(NamedTuple):
    """One case through time."""

    name: str
    params: dict[str, str]
    machine: Machine
    routine: bool
    appearances: list[Appearance]


class _Launch(NamedTuple):
    name: str
    command: tuple[str, ...]
    params: dict[str, str]


def follow_cases(
    entries: Sequence[Entry], night_of: Sequence[int], ignored: Collection[str]
) -> list[Followed]:
    """In order of name. `ignored` are the parameters that do not make another case."""
    found: dict[tuple[CaseKey, bool], list[Appearance]] = defaultdict(list)
    for index, entry in enumerate(entries):
        for seen in entry.digest.cases:
            found[seen.case_without(ignored), entry.digest.routine].append((index, seen))
    cases = [
        Followed(name, dict(params), machine, routine, appearances)
        for ((program, params, machine), routine), every in found.items()
        if any(seen.sightings or not seen.whole for _, seen in every)
        for name, appearances in _by_command(program, every, night_of).items()
    ]
    return sorted(cases, key=lambda case: (not case.routine, natural(case.name)))


def natural(name: str) -> str:
    """For sorting night2 before night10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), name)


def _by_command(name: str, every: list[Appearance], night_of: Sequence[int]) -> dict[str, list[Appearance]]:
    """One program, such as `python`, can be several benchmarks."""
    if len({seen.command for _, seen in every}) == 1:
        return {name: every}
    ordered = sorted(every, key=lambda one: night_of[one[0]])
    nights = [list(group) for _, group in groupby(ordered, key=lambda one: night_of[one[0]])]
    names = benchmark_names([[_Launch(name, seen.command, {}) for _, seen in night] for night in nights])
    found = defaultdict(list)
    for night, named in zip(nights, names, strict=True):
        for appearance, own in zip(night, named, strict=True):
            found[own].append(appearance)
    return {own: sorted(appearances, key=lambda one: one[0]) for own, appearances in found.items()}


def case_histories(cases: Sequence[Followed], night_of: Sequence[int]) -> list[CaseHistory]:
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for case in cases:
        for name, value in case.params.items():
            values[case.name, name].add(value)
    shapes: dict[str, list[set[str]]] = defaultdict(list)
    for case in cases:
        shapes[case.name].append(set(case.params))
    in_all = {name: set.intersection(*each) for name, each in shapes.items()}
    machines = _machine_names({case.machine for case in cases})
    return [
        CaseHistory(
            name=case.name,
            params={
                name: value
                for name, value in case.params.items()
                if len(values[case.name, name]) > 1 or name not in in_all[case.name]
            },
            machine=machines[case.machine],
            host=case.appearances[-1][1].host,
            user=case.appearances[-1][1].user,
            routine=case.routine,
            nights=_nights(case, night_of),
        )
        for case in cases
    ]


def _machine_names(machines: Collection[Machine]) -> dict[Machine, str]:
    """The host, and whatever else differs among the machines of that name."""
    alike = defaultdict(list)
    for machine in machines:
        alike[machine.host].append(machine)
    names: dict[Machine, str] = {}
    for host, group in alike.items():
        varying = [at for at, parts in enumerate(zip(*group, strict=True)) if len(set(parts)) > 1]
        names |= {one: ", ".join(filter(None, [host, *(one[at] for at in varying)])) for one in group}
    return names


def within(folder: str, inner: str) -> str:
    return f"{folder}/{inner}" if inner else folder


def _nights(case: Followed, night_of: Sequence[int]) -> tuple[CaseNight, ...]:
    cells: dict[int, CaseNight] = {}
    for index, seen in case.appearances:
        night, known = night_of[index], bool(seen.sightings) and all(one.known for one in seen.sightings)
        cell = CaseNight(night, index, seen.outcome, seen.runs, seen.count, known)
        if other := cells.get(night):
            worst = min(cell, other, key=lambda one: (WORST_FIRST.index(one.outcome), one.known))
            count = sum(one.count for one in (cell, other) if one.outcome == worst.outcome)
            cell = CaseNight(night, worst.result, worst.outcome, cell.runs + other.runs, count, worst.known)
        cells[night] = cell
    return tuple(cells.values())
