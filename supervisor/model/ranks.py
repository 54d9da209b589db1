"""The runs of one parallel job's ranks, merged."""

from .base import Frozen, Result
from .stacks import Stack
from .verdict import Cause, Outcome


class Rank(Frozen, frozen=True, kw_only=True):
    rank: int
    folder: str
    outcome: Outcome
    host: str = ""
    summary: str = ""
    cause: Cause | None = None
    duration_s: float = 0.0


class RankStack(Frozen, frozen=True):
    """A stack that some ranks share. Its pid and tids are those of the first of them."""

    ranks: tuple[int, ...]
    threads: int
    stack: Stack


class RanksResult(Result, frozen=True, kw_only=True, tag="ranks"):
    summary: str = ""
    outcome: Outcome = "passed"  # the worst
    ranks: tuple[Rank, ...] = ()
    stacks: tuple[RankStack, ...] = ()  # culprits first, and among them the rarest
    odd_ranks: tuple[int, ...] = ()  # those that are not where most of the others are
    missing_ranks: tuple[int, ...] = ()  # those that left no result
