"""Which runs are of the same benchmark."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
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
                (name, params, command): f"{name} {own}" for command, own in _own_words(by_group).items()
            }
    return [
        [names.get((run.name, label(run.params), tuple(run.command)), run.name) for run in group]
        for group in groups
    ]


def _own_words(by_group: Sequence[set[tuple[str, ...]]]) -> dict[tuple[str, ...], str]:
    """For each command, the words that not all of its group have; nothing, if none of those recur."""
    found: dict[tuple[str, ...], str] = {}
    # A word that a whole group shares, such as tonight's build folder, tells no benchmark from another.
    for own in sorted(by_group, key=len, reverse=True):
        shared = set.intersection(*map(set, own)) if own else set()
        for command in own - found.keys():
            words = [word for word in command if word not in shared]
            alone = [text for text in found.values() if set(text.split("\0")) <= set(command)]
            found[command] = "\0".join(words) if len(own) > 1 else max(alone, key=len, default=command[-1])
    seen = [{found[command] for command in own} for own in by_group]
    if len(seen) > 1 and sum(map(len, seen)) == len(set().union(*seen)):
        return {}
    texts = {command: text.replace("\0", " ") for command, text in found.items()}
    brief = {
        command: text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…" for command, text in texts.items()
    }
    return brief if len(set(brief.values())) == len(set(texts.values())) else texts
