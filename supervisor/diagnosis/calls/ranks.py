"""Finds the first launch at which ranks differ. Where they use NCCL, only the collectives must agree."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from ...model.calls import Calls
from ...text.calls import short_name
from ...vendors.apis import collective_of


class _Sequence(NamedTuple):
    total: int
    last: list[str]  # the names of its latest

    def at(self, number: int) -> str | None:
        return self.last[number - self.total - 1] if number <= self.total else None


def first_difference(ranks: Mapping[str, Calls]) -> str | None:
    """`ranks` has each one's calls, under its name, such as "0"."""
    collectives = any(collective_of(use.name) for calls in ranks.values() for use in calls.kernels)
    sequences = {rank: _sequence(calls, collectives) for rank, calls in ranks.items()}
    if len(sequences) < 2:
        return None
    first = max(each.total - len(each.last) for each in sequences.values()) + 1
    fewest, noun = min(each.total for each in sequences.values()), "collective" if collectives else "launch"
    for number in range(min(first, fewest + 1), fewest + 2):
        groups = defaultdict(list)
        for rank, each in sequences.items():
            forgotten = number <= each.total - len(each.last)
            groups["it" if forgotten else each.at(number)].append(rank)
        if len(groups) > 1:
            parts = (
                f"{_named(names)} {f'launched {name}' if name else 'never launched it'}"
                for name, names in sorted(groups.items(), key=lambda item: -len(item[1]))
            )
            since = f" (of those from {first:,} on)" if 1 < first <= fewest else ""
            return f"The ranks first differ at {noun} {number:,}{since}: {'; '.join(parts)}."
    return None


def _sequence(calls: Calls, collectives: bool) -> _Sequence:
    launches = [call for call in calls.recent if call.kind == "launch" and not call.error]
    launches += [call for call in calls.in_progress if call.kind == "launch"]
    # The record may have holes, and the numbering holds only after the last of them.
    serials = [call.serial for call in calls.recent]
    whole_from = max((b for a, b in pairwise(serials) if b - a > 2), default=0)
    kernels = [call.kernel or "" for call in launches if not 0 < call.serial < whole_from]
    total = sum(use.launches for use in calls.kernels if not collectives or collective_of(use.name))
    names = list(filter(None, map(collective_of, kernels))) if collectives else list(map(short_name, kernels))
    return _Sequence(max(total, len(names)), names)


def _named(ranks: list[str]) -> str:
    shown = [*ranks[:6], f"{len(ranks) - 6} more"] if len(ranks) > 7 else ranks
    return f"rank {shown[0]}" if len(shown) == 1 else f"ranks {', '.join(shown[:-1])} and {shown[-1]}"
