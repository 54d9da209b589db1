"""What the reports of many runs show: a sweep's grid, a comparison's intervals, and merged ranks."""

import math
from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from ...model.base import Frozen, Value
from ...model.comparisons import Change, CompareResult
from ...model.ranks import RanksResult
from ...model.run import DURATION
from ...model.sweeps import Cell, Spread, SweepResult
from ...model.verdict import FAULTS, Finding, Outcome, tally
from ...text.units import counted
from ..charts.axes import Scale
from ..charts.stacks import Group
from ..headline import Headline
from ..words import number, percent, ranges, setting, settings

MAX_COLUMNS = 10
MAX_ROWS = 1500


class Grid(Frozen, frozen=True):
    down: list[str]  # the axes that tell rows apart
    columns: list[str]
    rows: list[tuple[list[str], list[Cell | None]]]
    omitted: int  # rows
    metric: Spread | None  # the one shown in the cells


class ForestRow(Frozen, frozen=True):
    change: Change
    point: float | None
    at: float
    width: float


class Forest(Frozen, frozen=True):
    rows: list[ForestRow]
    same: float  # where the band of `same` starts. 1× is at the middle.
    reach: float  # the ratio at the right edge


def headline(result: SweepResult | CompareResult | RanksResult) -> Headline:
    if isinstance(result, SweepResult):
        return _sweep_headline(result)
    return _compare_headline(result) if isinstance(result, CompareResult) else _ranks_headline(result)


def _sweep_headline(sweep: SweepResult) -> Headline:
    counts = tally(trial.outcome for trial in sweep.trials)
    word: str = next(iter(counts), "incomplete")
    if word not in FAULTS:
        word = "odd node" if sweep.odd_nodes else word if sweep.complete else "incomplete"
    fault = sweep.faults[0] if sweep.faults else None
    cause = fault.cause if fault else None
    rules = [Finding("rule", rule.text) for rule in sweep.rules if rule.text[1:] not in sweep.summary]
    return Headline(
        word=word,
        sentence=sweep.summary or f"{counted(len(sweep.trials), 'trial')}.",
        detail=sweep.notes,
        cause=cause.kind if cause else "",
        facts=[
            ("Combinations", number(len(sweep.cells))),
            ("Trials", number(len(sweep.trials)) + ("" if sweep.complete else f" of {sweep.planned:,}")),
            *_counts(counts),
        ],
        findings=rules + [Finding(odd.node, odd.why) for odd in sweep.odd_nodes],
        where=f"the first of {len(sweep.faults)} distinct faults" if sweep.faults[1:] else "",
        frames=fault.frames if fault else (),
        confidence=cause.confidence if cause else "",
        evidence=(cause.summary, *cause.evidence) if cause else (),
        next_step=cause.next_step if cause else "",
        reproduce=sweep.reproduce,
        environment=sweep.environment,
    )


def _compare_headline(comparison: CompareResult) -> Headline:
    verdicts = Counter([c.verdict for c in comparison.changes] + [r.verdict for r in comparison.rates])
    word = next((word for word in ("worse", "better", "unknown", "same") if verdicts[word]), "unknown")
    unsettled = [c.more_runs for c in comparison.changes if c.verdict == "unknown" and c.more_runs]
    if any(not problem.startswith("not settled") for problem in comparison.problems):
        word = "worse"
    problems = [problem for problem in comparison.problems if problem[1:] not in comparison.summary]
    return Headline(
        word=word,
        tone="good" if word == "same" else "",
        sentence=comparison.summary or "Nothing was compared.",
        detail=comparison.notes,
        facts=[
            *(
                ("New" if i else "Old", f"{s.name}: {outcomes(s.counts)}")
                for i, s in enumerate(comparison.sides)
            ),
            ("Counts as the same", f"within {percent(comparison.threshold)}"),
            ("Differences underneath", number(len(comparison.differences))),
        ],
        findings=[Finding("problem", problem) for problem in problems[:5]],
        next_step=f"About {counted(min(unsettled), 'more run')} a side would settle the first unknown."
        if unsettled
        else "",
        reproduce=comparison.reproduce,
    )


def _ranks_headline(merged: RanksResult) -> Headline:
    troubled = [rank for rank in merged.ranks if rank.outcome != "passed"]
    rank = min(troubled, key=lambda r: (r.rank not in merged.odd_ranks, r.cause is None), default=None)
    cause = rank.cause if rank else None
    stack = next((shared.stack for shared in merged.stacks if rank and rank.rank in shared.ranks), None)
    listed = (("Not with the rest", merged.odd_ranks), ("Left no result", merged.missing_ranks))
    return Headline(
        word=merged.outcome,
        sentence=merged.summary or f"{counted(len(merged.ranks), 'rank')}.",
        cause=cause.kind if cause else "",
        facts=_counts(tally(r.outcome for r in merged.ranks))
        + [(name, f"rank {ranges(ns)}") for name, ns in listed if ns],
        where=f"rank {rank.rank}" + (f" on {rank.host}" if rank.host else "") if rank else "",
        frames=stack.frames if stack else (),
        confidence=cause.confidence if cause else "",
        evidence=(cause.summary, *cause.evidence) if cause else (),
        next_step=cause.next_step if cause else "",
        reproduce=merged.reproduce,
    )


def _counts(counts: Mapping[Outcome, int]) -> list[tuple[str, str]]:
    return [(outcome.capitalize(), number(count)) for outcome, count in counts.items()]


def outcomes(counts: Mapping[Outcome, int]) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()) or "no runs"


def rank_stacks(merged: RanksResult) -> list[Group]:
    """Each rank has a culprit of its own. Where some ranks are odd, only theirs are shown as one."""
    groups = []
    for shared in merged.stacks:
        usual = merged.odd_ranks and set(shared.ranks).isdisjoint(merged.odd_ranks)
        role = "waiting" if usual and shared.stack.role == "culprit" else shared.stack.role
        groups.append(Group(replace(shared.stack, role=role), shared.threads, shared.ranks))
    return groups


def metric_name(metric: Spread | Change) -> str:
    name = (
        "run time"
        if (own := metric.name if isinstance(metric, Spread) else metric.metric) == DURATION
        else own
    )
    return f"{metric.phase} / {name}" if metric.phase else name


def measures(sweep: SweepResult) -> list[Spread]:
    """One of each metric in the sweep. The run time, which every benchmark has, comes last."""
    found = {(spread.phase, spread.name): spread for cell in sweep.cells for spread in cell.metrics}
    return sorted(found.values(), key=lambda spread: (spread.name == DURATION, spread.better is None))


def reading(cell: Cell, like: Spread | None) -> Spread | None:
    return next((s for s in cell.metrics if like and (s.phase, s.name) == (like.phase, like.name)), None)


def highest(sweep: SweepResult, like: Spread | None) -> float:
    return max((spread.median for cell in sweep.cells if (spread := reading(cell, like))), default=0)


def grid(sweep: SweepResult) -> Grid:
    """The last axis that is short enough goes across, and the others down."""
    axes = list(sweep.axes)
    short = [axis for axis in axes if len(sweep.axes[axis]) <= MAX_COLUMNS]
    across = short[-1:] if len(axes) > 1 else []
    down = [axis for axis in axes if axis not in across]

    def column(params: Mapping[str, Value]) -> str:
        return settings({axis: params[axis] for axis in across}) or "Outcome"

    columns = [column({axis: value}) for axis in across for value in sweep.axes[axis]] or [column({})]
    rows: dict[tuple[str, ...], dict[str, Cell]] = {}
    for cell in sweep.cells:
        rows.setdefault(tuple(setting(cell.params[axis]) for axis in down), {})[column(cell.params)] = cell
    kept = list(rows.items())[: MAX_ROWS // len(columns)]
    return Grid(
        down=down,
        columns=columns,
        rows=[(list(labels), [cells.get(name) for name in columns]) for labels, cells in kept],
        omitted=len(rows) - len(kept),
        metric=next(iter(measures(sweep)), None),
    )


def ranked_changes(comparison: CompareResult) -> list[Change]:
    order = ("worse", "better", "unknown", "same")
    return sorted(comparison.changes, key=lambda change: order.index(change.verdict))


def forest(comparison: CompareResult) -> Forest:
    """On a logarithmic scale, so half and double are equally far from 1×. A wild interval is cut off."""
    changes = ranked_changes(comparison)[:MAX_ROWS]

    def furthest(*ratios: float | None) -> float:
        return max((abs(math.log(ratio)) for ratio in ratios if ratio and ratio > 0), default=0)

    needed = max(furthest(*(c.ratio for c in changes)), 2 * math.log1p(comparison.threshold), 0.01)
    wanted = furthest(*(end for c in changes for end in (c.low, c.high)))
    reach = math.exp(1.1 * min(max(needed, wanted), 2.5 * needed))
    x = Scale(1 / reach, reach, log=True)
    rows = [
        ForestRow(c, None if c.ratio is None else x(c.ratio), x(c.low or 0), x.width(c.low or 0, c.high or 0))
        for c in changes
    ]
    return Forest(rows, x(1 / (1 + comparison.threshold)), reach)
