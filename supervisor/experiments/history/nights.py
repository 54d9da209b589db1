"""Tells which results belong to one night. Changes are found among results, and not among nights."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from itertools import groupby, pairwise

from ...model.history import Night
from .digest import Entry

LABEL = "night"
_LONGEST_S = 20 * 3600


def nights_of(entries: Sequence[Entry], ignored: Collection[str]) -> tuple[list[Night], list[int]]:
    """The nights, and the night of each entry. The entries are in order of time."""
    keys: Sequence[Hashable] = _by_label(entries) or _by_folder(entries) or _by_rounds(entries, ignored)
    members: dict[Hashable, list[Entry]] = {}
    for key, entry in zip(keys, entries, strict=True):
        members.setdefault(key, []).append(entry)
    days = Counter(group[0].digest.started_at[:10] for group in members.values())
    nights = []
    for number, (key, group) in enumerate(members.items(), 1):
        first = group[0].digest
        shared = {n: v for n, v in first.labels.items() if all(e.digest.labels.get(n) == v for e in group)}
        day = first.started_at[:10]
        name = key if isinstance(key, str) else day if days[day] == 1 else f"night {number}"
        nights.append(Night(name, first.started_at, shared))
    numbers = {key: number for number, key in enumerate(members)}
    return nights, [numbers[key] for key in keys]


def _by_label(entries: Sequence[Entry]) -> list[str]:
    """A result without the label, such as a triage on the morning after, joins the night before it."""
    given = [entry.digest.labels.get(LABEL) for entry in entries]
    if not any(given) or not all(name for name, e in zip(given, entries, strict=True) if e.digest.routine):
        return []
    names = [next(filter(None, given))]
    for name in given:
        names.append(name or names[-1])
    return [f"night {name}" if name.isdigit() and len(name) < 6 else name for name in names[1:]]


def _by_folder(entries: Sequence[Entry]) -> list[str]:
    """Folders at one depth are nights if they follow one another, last under a day, and share cases."""
    paths = [entry.folder.split("/") for entry in entries]
    for depth in range(1, min(map(len, paths))):
        names = ["/".join(path[:depth]) for path in paths]
        pairs = groupby(zip(names, entries, strict=True), key=lambda pair: pair[0])
        groups = [[entry for _, entry in group] for _, group in pairs]
        if len(groups) > len(set(names)) or any(
            g[-1].digest.at_s - g[0].digest.at_s > 24 * 3600 for g in groups
        ):
            continue
        cases = [{seen.name for entry in group for seen in entry.digest.cases} for group in groups]
        if len(groups) > 1 and sum(bool(one & other) for one, other in pairwise(cases)) * 2 >= len(groups):
            return names
    return []


def _by_rounds(entries: Sequence[Entry], ignored: Collection[str]) -> Sequence[Hashable]:
    """A night ends when one of its cases comes round again, or when it has lasted too long."""
    commands: dict[Hashable, list[tuple[str, ...]]] = defaultdict(list)
    for entry in entries:
        for seen in entry.digest.cases:
            if commands[seen.case][-1:] != [seen.command]:
                commands[seen.case].append(seen.command)
    # Commands that take turns are different benchmarks. One that gives way to another has been edited.
    taking_turns = {case for case, turns in commands.items() if len(turns) - len(set(turns)) >= 2}
    rounds: list[int] = []
    number, began_s, ran = 0, entries[0].digest.at_s, set[Hashable]()
    for entry in entries:
        cases = {
            (*seen.case_without(ignored), seen.case in taking_turns and seen.command)
            for seen in entry.digest.cases
            if entry.digest.routine
        }
        if not ran.isdisjoint(cases) or entry.digest.at_s - began_s > _LONGEST_S:
            number, began_s, ran = number + 1, entry.digest.at_s, set()
        ran |= cases
        rounds.append(number)
    # Where each night is one result, its folder names it, unless the name is as long as those that we make.
    names = [os.path.basename(entry.folder) for entry in entries]
    if number + 1 == len(entries) == len(set(names)) and max(map(len, names)) <= 16 and "." not in names:
        return names
    return rounds
