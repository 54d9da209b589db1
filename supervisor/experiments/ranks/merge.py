"""Merges the runs of a parallel job's ranks, and finds those that are not where the others are."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from os.path import basename

from ...diagnosis.calls.ranks import first_difference
from ...model.ranks import Rank, RanksResult, RankStack
from ...model.run import RunResult
from ...model.stacks import Stack
from ...model.verdict import tally
from ...text.units import counted
from ...vendors.ownership import most_telling_first

_ROLES = ("culprit", "busy", "waiting", "idle")


def _last_stacks(run: RunResult) -> tuple[Stack, ...]:
    """Where a rank ended. When one rank is ended the launcher ends the rest, so theirs are mid-stall."""
    if run.outcome == "passed":
        return ()
    if run.crash and run.crash.stacks:
        return run.crash.stacks
    last = run.stalls[-1] if run.stalls else None
    return last.stacks if last and last.end_s is None else ()


def _shape(stack: Stack) -> Hashable:
    """Nameless frames count by their module alone: a polling thread is at a new address at each look."""
    return stack.language, *((frame.function, basename(frame.module), frame.line) for frame in stack.frames)


def _position(run: RunResult) -> Hashable:
    """The program's own calls on the way to where the rank stopped; what a library does below them varies."""
    stacks = _last_stacks(run)
    if not stacks:
        return run.outcome
    culprits = [stack for stack in stacks if stack.role == "culprit"] or stacks[:1]
    stack = most_telling_first(culprits)[0]
    own = [depth for depth, frame in enumerate(stack.frames) if ".so" not in basename(frame.module)]
    # A return address says which call was made. In the frame at the top there is none, only a moving pc.
    calls = [(stack.frames[depth], depth > 0) for depth in own]
    return tuple((frame.function, (frame.line, frame.offset) if called else None) for frame, called in calls)


def merge_ranks(runs: Mapping[int, tuple[str, RunResult]], size: int) -> RanksResult:
    """`runs` gives each rank's folder and result; `size` is how many ranks there were."""
    ordered = {number: runs[number][1] for number in sorted(runs)}
    shared: dict[Hashable, list[tuple[int, Stack]]] = defaultdict(list)
    for number, run in ordered.items():
        for stack in _last_stacks(run):
            shared[_shape(stack)].append((number, stack))
    stacks = [
        RankStack(
            ranks=tuple(dict.fromkeys(number for number, _ in members)),
            threads=sum(len(stack.tids) for _, stack in members),
            stack=min((stack for _, stack in members), key=lambda stack: _ROLES.index(stack.role)),
        )
        for members in shared.values()
    ]
    stacks.sort(key=lambda group: (_ROLES.index(group.stack.role), len(group.ranks)))

    counts = tally(run.outcome for run in ordered.values())
    positions = {number: _position(run) for number, run in ordered.items()}
    usual, agreeing = Counter(positions.values()).most_common(1)[0]
    odd = [number for number in ordered if positions[number] != usual] if 2 * agreeing > len(ordered) else []
    missing = tuple(number for number in range(size) if number not in runs)

    parts = [f"{count} {outcome}" for outcome, count in counts.items()]
    parts += [f"{len(missing)} left no result"] if missing else []
    summary = f"Of {counted(size, 'rank')}: {', '.join(parts)}."
    if odd:
        run = ordered[odd[0]]
        others = f" (nor {'are' if odd[2:] else 'is'} {counted(len(odd) - 1, 'other')})" if odd[1:] else ""
        where = f" on {run.environment.host}" if run.environment.host else ""
        summary = f"Rank {odd[0]}{where} is not where the rest are{others}. {summary}"
    worst_passed = next(iter(counts)) == "passed"
    recorded = {str(number): run.calls for number, run in ordered.items() if run.calls}
    # Ranks that pass may well be meant to do different work.
    if not worst_passed and (difference := first_difference(recorded)):
        summary = f"{summary} {difference}"
    first = next(iter(ordered.values()))
    worst = next(iter(counts))
    return RanksResult(
        version=first.version,
        name=first.name,
        started_at=first.started_at,
        reproduce=first.reproduce,
        labels=first.labels,
        recipes=first.recipes,
        summary=summary,
        outcome="error" if missing and worst == "passed" else worst,
        ranks=tuple(
            Rank(
                rank=number,
                folder=runs[number][0],
                outcome=run.outcome,
                host=run.environment.host,
                summary=run.summary,
                cause=run.cause or (run.stalls[-1].cause if _last_stacks(run) and run.stalls else None),
                duration_s=run.duration_s,
            )
            for number, run in ordered.items()
        ),
        stacks=tuple(stacks),
        odd_ranks=tuple(odd),
        missing_ranks=missing,
    )
