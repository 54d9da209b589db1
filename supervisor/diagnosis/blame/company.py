"""Says where the other ranks, workers and threads are, grouped by place."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import groupby

from ...model.evidence import Process
from ...text.units import counted
from ...vendors.languages import language
from ...vendors.matching import search
from ..graph import WaitGraph
from ..places import place_of
from ..situation import Situation

_MOST_GROUPS, _MOST_TASKS = 3, 2
_UNNAMED = r"\.(func|gowrap)\d"
_VERBS = {"spinning": "spin", "polling": "poll", "sleeping": "sleep", "computing": "work"}


def groups(graph: WaitGraph, tid: int, left_out: Collection[int]) -> list[list[int]]:
    """The group of this thread, and then those of the others that are worth naming."""
    situation = graph.situation
    by_place: dict[object, list[int]] = defaultdict(list)
    for other in sorted(graph.stances, key=lambda other: other != tid):
        stance, member = graph.stances[other], situation.members.get(other)
        own = situation.place(other).tells and other not in left_out
        if other == tid or ((member or own) and not stance.incidental):
            kin = (member.title, member.of) if member else None
            by_place[kin, situation.place(other).text, _VERBS.get(stance.kind)].append(other)
    first, *rest = by_place.values()
    return [
        first,
        *sorted(rest, key=lambda tids: (tids[0] not in situation.members, tids[0] not in graph.awaited)),
    ]


def doing(graph: WaitGraph, tids: Sequence[int]) -> str:
    """As in "ranks 0 and 1 wait in all_reduce"."""
    situation = graph.situation
    verb = _VERBS.get(graph.stances[tids[0]].kind, "wait")
    return f"{_names(situation, tids)} {verb}{'s' * (len(tids) == 1)}{situation.where(tids[0])}"


def beside(graph: WaitGraph, others: Sequence[Sequence[int]]) -> str:
    """To follow a sentence, before its full stop."""
    rest = sum(map(len, others[_MOST_GROUPS:]))
    more = f"; {rest:,} more {'is' if rest == 1 else 'are'} elsewhere" * bool(rest)
    return "".join(f"; {doing(graph, tids)}" for tids in others[:_MOST_GROUPS]) + more


def tasks(situation: Situation, process: Process) -> str:
    """Where its other goroutines or asyncio tasks are, to follow a sentence. Named functions go first."""
    said = {situation.place(thread.tid).text for thread in process.threads}
    stacks = (stack for thread in process.threads for stack in situation.stacks.get(thread.tid, ()))
    nouns = {
        place.text: noun
        for stack in stacks
        if stack.label and (noun := language(stack.language).task)
        if (place := place_of([stack])).own and place.text not in said
    }
    places = sorted(nouns, key=lambda text: bool(search(_UNNAMED, text)))[:_MOST_TASKS]
    if not places:
        return ""
    who = f"other {nouns[places[0]]}s wait" if places[1:] else f"another {nouns[places[0]]} waits"
    return f"; {who} in {' and in '.join(places)}"


def _names(situation: Situation, tids: Sequence[int]) -> str:
    member = situation.members.get(tids[0])
    if not member:
        return situation.who(tids[0]) if len(tids) == 1 else counted(len(tids), "thread")
    if len(tids) == 1:
        return str(member)
    numbers = sorted(situation.members[tid].number for tid in tids)
    parts = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    *rest, last = parts
    return f"{member.title}s {', '.join(rest)}{' and ' * bool(rest)}{last}{member.of}"
