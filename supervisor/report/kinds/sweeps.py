"""What the report of a sweep shows."""

from collections.abc import Iterator, Mapping

from ...model.base import Frozen, Value, label
from ...model.run import DURATION
from ...model.sweeps import Cell, Spread, SweepResult
from ...model.verdict import FAULTS, Finding, tally
from ...text.units import counted
from ..document import Document
from ..headline import Headline
from ..words import metric_name, number, outcome_facts, outcomes, setting, settings
from .cases import JunitCase, evidence, status_of
from .listings import frame_lines
from .rows import Row, fields_of, row_of

MAX_COLUMNS = 10
MAX_ROWS = 1500


class Grid(Frozen, frozen=True):
    down: list[str]  # the axes that tell rows apart
    columns: list[str]
    rows: list[tuple[list[str], list[Cell | None]]]
    omitted: int  # rows
    metric: Spread | None  # the one shown in the cells


def headline(sweep: SweepResult) -> Headline:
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
            *outcome_facts(counts),
        ],
        findings=rules + [Finding(odd.node, odd.why) for odd in sweep.odd_nodes],
        where=f"the first of {len(sweep.faults)} distinct faults" if sweep.faults[1:] else "",
        frames=fault.frames if fault else (),
        confidence=cause.confidence if cause else "",
        evidence=(cause.summary, *cause.evidence) if cause else (),
        next_step=cause.next_step if cause else "",
        reproduce=sweep.reproduce,
        running=sweep.running,
        environment=sweep.environment,
    )


def measures(sweep: SweepResult) -> list[Spread]:
    """One of each metric in the sweep. The run time, which every benchmark has, comes last."""
    found = {(spread.phase, spread.name): spread for cell in sweep.cells for spread in cell.metrics}
    return sorted(found.values(), key=lambda spread: (spread.name == DURATION, spread.better is None))


def reading(cell: Cell, like: Spread | None) -> Spread | None:
    return next((s for s in cell.metrics if like and (s.phase, s.name) == (like.phase, like.name)), None)


def mixture(cell: Cell) -> str:
    """What follows the worst outcome's name: `1, failed 2 of 3`. Passes are the rest."""
    (_, worst), *others = cell.counts.items()
    listed = [str(worst), *(f"{outcome} {count}" for outcome, count in others if outcome != "passed")]
    return f"{', '.join(listed)} of {len(cell.trials)}"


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


def junit_cases(sweep: SweepResult) -> Iterator[JunitCase]:
    groups = {index: group for group in sweep.faults for index in group.trials}
    for index, trial in enumerate(sweep.trials):
        name = label(sweep.cells[trial.cell].params) or sweep.name
        details = [f"evidence: {trial.folder}"]
        if group := groups.get(index):
            rule = [f"this fault occurs {group.when}"] if group.when else []
            example = sweep.trials[group.trials[0]]
            first = [] if example is trial else [f"it has the signature of {example.folder}, which showed:"]
            details = [*rule, *first, *evidence(group.cause, group.frames), *details]
        yield JunitCase(
            name + (f" #{trial.repeat + 1}" if sweep.repeat > 1 else ""),
            status_of(trial.outcome),
            "scheduler" if trial.scheduler else trial.outcome,
            trial.summary,
            details,
            trial.duration_s,
            trial.metrics,
        )
    for odd in sweep.odd_nodes:
        yield JunitCase(f"{odd.node} is like the other nodes", "failure", "odd-node", odd.why)
    if len(sweep.trials) < sweep.planned:
        yield JunitCase("every trial ran", "error", "incomplete", sweep.summary)


def csv_rows(sweep: SweepResult) -> list[Row]:
    names = ("repeat", "outcome", "cause", "duration_s", "host", "job", "scheduler", "folder", "summary")
    return [row_of(trial.params, fields_of(trial, *names), trial.metrics) for trial in sweep.trials]


def write_markdown(doc: Document, sweep: SweepResult) -> None:
    table = grid(sweep)
    rows = []
    for labels, cells in table.rows:
        row = list(labels)
        for cell in cells:
            spread = cell and reading(cell, table.metric)
            median = f": {number(spread.median)} {spread.unit or ''}" if spread else ""
            row.append(outcomes(cell.counts) + median if cell else "excluded")
        rows.append(row)
    title = "Settings tried" + (
        f", with the median of {metric_name(table.metric.name, table.metric.phase)}" if table.metric else ""
    )
    doc.table(table.down + table.columns, rows, title)
    for fault in sweep.faults[:5]:
        doc.heading(f"{counted(len(fault.trials), 'trial')}: {fault.signature} {fault.when}")
        doc.paragraph(fault.summary)
        doc.code(list(frame_lines(fault.frames)))
        doc.code(fault.reproduce.splitlines(), language="sh")
