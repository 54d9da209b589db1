"""Which runs are of the same benchmark."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Protocol

from ...model.base import Value, label

_LONGEST = 60


class Launch(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def command(self) -> Sequence[str]: ...
    @property
    def params(self) -> Mapping[str, Value]: ...


def benchmark_names(groups: Sequence[Sequence[Launch]]) -> list[list[str]]:
    """A name for each run of each group: a side, or a night.

    It is the recipe's or the program's. A command can hold a date or a build's path, so it counts only where
    one group has several under one name and the same parameters, and one of them recurs in another group.
    """
    commands: dict[tuple[str, str], list[set[tuple[str, ...]]]] = defaultdict(lambda: [set() for _ in groups])
    for at, group in enumerate(groups):
        for run in group:
            commands[run.name, label(run.params)][at].add(tuple(run.command))
    names: dict[tuple[str, str, tuple[str, ...]], str] = {}
    for (name, params), by_group in commands.items():
        if any(len(own) > 1 for own in by_group):
            names |= {
                (name, params, command): f"{name} {own}".strip()
                for command, own in _own_words(by_group).items()
            }
    return [
        [names.get((run.name, label(run.params), tuple(run.command)), run.name) for run in group]
        for group in groups
    ]


def _own_words(by_group: Sequence[set[tuple[str, ...]]]) -> dict[tuple[str, ...], str]:
    """For each command, the words that not all of its group have; nothing, if none of those recur."""
    found: dict[tuple[str, ...], str] = {}
    # What a whole group shares, such as tonight's build folder, tells no benchmark from another.
    for own in sorted(filter(None, by_group), key=len, reverse=True):
        shared = set.intersection(*map(set, own))
        homes = [
            word.rpartition("/")[0].split("/") for each in own for word in set(each) - shared if "/" in word
        ]
        alike = takewhile(lambda names: len(set(names)) == 1, zip(*homes, strict=False))
        folder = "".join(f"{names[0]}/" for names in alike)
        for command in own - found.keys():
            if len(own) > 1:
                found[command] = "\0".join(
                    word.removeprefix(folder) for word in command if word not in shared
                )
            else:
                fitting = [text for text in found.values() if _has_all(command, text.split("\0"))]
                found[command] = max(fitting, key=len, default="\0".join(command[1:2]))
    seen = [{found[command] for command in own} for own in by_group]
    if len(seen) > 1 and sum(map(len, seen)) == len(set().union(*seen)):
        return {}
    texts = {command: text.replace("\0", " ") for command, text in found.items()}
    brief = {
        command: text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…" for command, text in texts.items()
    }
    return brief if len(set(brief.values())) == len(set(texts.values())) else texts


def _has_all(command: Sequence[str], words: Sequence[str]) -> bool:
    return all(not word or any(f"/{own}".endswith(f"/{word}") for own in command) for word in words)
