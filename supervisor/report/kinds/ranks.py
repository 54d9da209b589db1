"""What the report of a job's merged ranks shows."""

from collections.abc import Iterator

from msgspec.structs import replace

from ...model.ranks import RanksResult
from ...model.verdict import tally
from ...text.units import counted
from ..charts.stacks import Group
from ..document import Document
from ..headline import Headline
from ..words import outcome_facts, ranges
from .cases import JunitCase, evidence, status_of
from .listings import write_stacks
from .rows import Row, fields_of


def headline(merged: RanksResult) -> Headline:
    troubled = [rank for rank in merged.ranks if rank.outcome != "passed"]
    rank = min(troubled, key=lambda r: (r.rank not in merged.odd_ranks, r.cause is None), default=None)
    cause = rank.cause if rank else None
    stack = next((shared.stack for shared in merged.stacks if rank and rank.rank in shared.ranks), None)
    listed = (("Not with the rest", merged.odd_ranks), ("Left no result", merged.missing_ranks))
    return Headline(
        word=merged.outcome,
        sentence=merged.summary or f"{counted(len(merged.ranks), 'rank')}.",
        cause=cause.kind if cause else "",
        facts=outcome_facts(tally(r.outcome for r in merged.ranks))
        + [(name, f"rank {ranges(ns)}") for name, ns in listed if ns],
        where=f"rank {rank.rank}" + (f" on {rank.host}" if rank.host else "") if rank else "",
        frames=stack.frames if stack else (),
        confidence=cause.confidence if cause else "",
        evidence=(cause.summary, *cause.evidence) if cause else (),
        next_step=cause.next_step if cause else "",
        reproduce=merged.reproduce,
    )


def rank_stacks(merged: RanksResult) -> list[Group]:
    """Each rank has a culprit of its own. Where some ranks are odd, only theirs are shown as one."""
    groups = []
    for shared in merged.stacks:
        usual = merged.odd_ranks and set(shared.ranks).isdisjoint(merged.odd_ranks)
        role = "waiting" if usual and shared.stack.role == "culprit" else shared.stack.role
        groups.append(Group(replace(shared.stack, role=role), shared.threads, shared.ranks))
    return groups


def junit_cases(merged: RanksResult) -> Iterator[JunitCase]:
    frames = {rank: shared.stack.frames for shared in reversed(merged.stacks) for rank in shared.ranks}
    for rank in merged.ranks:
        details = evidence(rank.cause, frames.get(rank.rank, ()))
        name = f"rank {rank.rank}"
        yield JunitCase(name, status_of(rank.outcome), rank.outcome, rank.summary, details, rank.duration_s)
    for number in merged.missing_ranks:
        yield JunitCase(f"rank {number}", "error", "missing", "It left no result.")


def csv_rows(merged: RanksResult) -> list[Row]:
    names = ("rank", "host", "outcome", "duration_s", "folder", "summary")
    return [{**fields_of(r, *names), "cause": r.cause.kind if r.cause else None} for r in merged.ranks]


def write_markdown(doc: Document, merged: RanksResult) -> None:
    write_stacks(doc, rank_stacks(merged))
    rows = [(r.rank, r.host, r.outcome, r.summary) for r in merged.ranks]
    doc.table(["Rank", "Host", "Outcome", "Summary"], rows, "Ranks")
