"""Tells silences that grow with the work from pauses that break a rhythm, in runs that finished."""

import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from ...model.run import RunResult, Stall

FAR_BEYOND = 10  # times the usual gap
_BEAT_S = 0.005  # output closer together than this is one burst


def pauses(run: RunResult) -> list[Stall]:
    """Its stalls that ended, and that interrupted steady progress. Longest first."""
    found = [stall for stall in run.stalls if _is_pause(run, stall)]
    return sorted(found, key=length_s, reverse=True)


def pause_beside(run: RunResult, usual: RunResult) -> Stall | None:
    """Its longest stall, if that is far beyond any silence in another run of the same thing."""
    stall = max(run.stalls, key=length_s, default=None)
    if stall is None or length_s(stall) <= FAR_BEYOND * usual.longest_stall_s:
        return None
    return replace(stall, usual_gap_s=usual.longest_stall_s)


def length_s(stall: Stall) -> float:
    return (stall.end_s or stall.start_s) - stall.start_s


def _is_pause(run: RunResult, stall: Stall) -> bool:
    if stall.end_s is None or not stall.usual_gap_s or (stall.cause and stall.cause.kind == "compiling"):
        return False
    # A banner, a long computation and its result are no rhythm.
    before = [chunk.at_s for chunk in run.output if chunk.at_s <= stall.start_s + _BEAT_S]
    beats = sum(later - earlier > _BEAT_S for earlier, later in itertools.pairwise(before))
    after = [chunk.at_s for chunk in run.output if chunk.at_s >= stall.end_s - _BEAT_S]
    resumed = sum(later - earlier > _BEAT_S for earlier, later in itertools.pairwise(after))
    flood = any(chunk.skipped_bytes for chunk in run.output)
    rhythm = flood or (beats >= 1 and beats + resumed >= (4 if resumed else 6))
    return rhythm and length_s(stall) > FAR_BEYOND * stall.usual_gap_s


def grow_with_count(runs: Sequence[tuple[int, RunResult]]) -> bool:
    """Whether the longest silence rises step by step with the count, and not in one leap."""
    least: dict[int, float] = {}
    for count, run in runs:
        least[count] = min(run.longest_stall_s, least.get(count, run.longest_stall_s))
    top = max(least)
    below = max((count for count in least if 0 < count <= top / 2), default=None)
    if below is None:
        return False
    more_work, longer = top / below, least[top] / max(least[below], 1e-3)
    smaller = [least[count] for count in least if count < below]
    rising_before = not smaller or least[below] > 1.3 * min(smaller)
    return longer > 1.3 and longer <= (2 * more_work**3 if rising_before else 1.5 * more_work)
