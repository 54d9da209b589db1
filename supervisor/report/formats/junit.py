"""Any result as JUnit XML.

A failure is the benchmark's doing. An error is ours, the scheduler's or an interruption's: it must not
pass, and it must not be blamed on the benchmark. What could not be judged is skipped.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from ...model.base import Result, label
from ...model.comparisons import Change, CompareResult, RateChange
from ...model.ranks import RanksResult
from ...model.run import Metric, RunResult
from ...model.searches import RepeatResult, SearchResult, TriageResult
from ...model.stacks import Frame
from ...model.sweeps import SweepResult
from ...model.verdict import FAULTS, STUCK, Cause, Outcome
from ...text.changes import describe, place
from ...text.terminal import visible
from .. import output
from ..charts.stacks import telling_stack
from ..words import clip, frame_name, frame_place

_FRAMES = 12
Status = Literal["failure", "error", "skipped"] | None


@dataclass(frozen=True)
class _Case:
    name: str
    status: Status = None
    type: str = ""
    message: str = ""
    details: Sequence[str] = ()
    seconds: float = 0.0
    metrics: Sequence[Metric] = ()
    output: str = ""


def _status(outcome: Outcome) -> Status:
    return None if outcome == "passed" else "failure" if outcome in FAULTS else "error"


def _evidence(cause: Cause | None, frames: Sequence[Frame], reproduce: str = "") -> list[str]:
    lines = []
    if cause:
        lines += [f"cause: {cause.kind} ({cause.confidence}): {cause.summary}"]
        lines += [f"  {fact}" for fact in cause.evidence]
    for depth, frame in enumerate(frames[:_FRAMES]):
        lines.append(f"#{depth} {frame_name(frame)} {frame_place(frame)}".rstrip())
    if cause and cause.next_step:
        lines.append(f"next: {cause.next_step}")
    return lines + ([f"reproduce: {reproduce}"] if reproduce else [])


def _run_evidence(run: RunResult | None, reproduce: str) -> list[str]:
    if run is None:
        return _evidence(None, (), reproduce)
    stack = telling_stack(run)
    findings = [f"{finding.kind}: {finding.text}" for finding in run.findings]
    return findings + _evidence(run.cause, stack.frames if stack else (), reproduce)


def _run(run: RunResult) -> Iterator[_Case]:
    status = _status(run.outcome)
    if run.kind == "attach" and run.outcome == "running":
        status = "failure" if run.cause and run.cause.kind in STUCK else None
    yield _Case(
        run.name,
        status,
        run.outcome,
        run.summary or run.outcome,
        _run_evidence(run, run.reproduce),
        run.duration_s,
        run.metrics,
        "\n".join(line.text for line in output.lines(run, head=20, tail=100)),
    )


def _search(search: SearchResult) -> Iterator[_Case]:
    """A search that found a fault has done its job, but the benchmark has still failed."""
    kind: str = search.signature.outcome if search.signature else "fault"
    found = bool(search.example) or any(trial.judgement == "reproduced" for trial in search.trials)
    if isinstance(search, TriageResult):
        kind = search.verdict
        found = kind not in ("healthy", "slow", "undecided")
    status: Status = "failure" if found else "error" if search.exit_status else None
    details = [*search.notes, *_run_evidence(search.example, search.reproducer_supervised)]
    kind = kind if found else "undecided"
    yield _Case(search.name, status, kind, search.summary, details, search.duration_s, output=search.summary)


def _repeat(repeat: RepeatResult) -> Iterator[_Case]:
    example = next((trial for trial in repeat.trials if trial.folder == repeat.example_folder), None)
    for trial in repeat.trials:
        like = repeat.example if example is None or trial.signature == example.signature else None
        details = [
            *([f"signature: {trial.signature.text}"] if trial.signature else []),
            *_run_evidence(like, repeat.reproduce),
            f"evidence: {trial.folder}",
        ]
        name = f"run {trial.number}"
        yield _Case(name, _status(trial.outcome), trial.outcome, trial.summary, details, trial.duration_s)
    if repeat.ending != "finished":
        yield _Case("every run was made", "error", repeat.ending, repeat.summary)


def _sweep(sweep: SweepResult) -> Iterator[_Case]:
    groups = {index: group for group in sweep.faults for index in group.trials}
    for index, trial in enumerate(sweep.trials):
        name = label(sweep.cells[trial.cell].params) or sweep.name
        details = [f"evidence: {trial.folder}"]
        if group := groups.get(index):
            rule = [f"this fault occurs {group.when}"] if group.when else []
            example = sweep.trials[group.trials[0]]
            first = [] if example is trial else [f"it has the signature of {example.folder}, which showed:"]
            details = [*rule, *first, *_evidence(group.cause, group.frames), *details]
        yield _Case(
            name + (f" #{trial.repeat + 1}" if sweep.repeat > 1 else ""),
            _status(trial.outcome),
            "scheduler" if trial.scheduler else trial.outcome,
            trial.summary,
            details,
            trial.duration_s,
            trial.metrics,
        )
    for odd in sweep.odd_nodes:
        yield _Case(f"{odd.node} is like the other nodes", "failure", "odd-node", odd.why)
    if len(sweep.trials) < sweep.planned:
        yield _Case("every trial ran", "error", "incomplete", sweep.summary)


def _compare(comparison: CompareResult) -> Iterator[_Case]:
    several = len(comparison.sides) > 2
    differences = [f"{d.what}: {d.old or '(none)'} -> {d.new or '(none)'}" for d in comparison.differences]
    rows: list[Change | RateChange] = [*comparison.changes, *comparison.rates]
    statuses: dict[str, Status] = {"worse": "failure", "unknown": "skipped"}
    reported = set()
    for row in rows:
        if isinstance(row, Change):
            name = row.metric + (f" in {row.phase}" if row.phase else "")
        else:
            name = f"{row.fault} rate"
        name += place(row.side if several else "", row.params)
        text = describe(row, several)
        reported.add(text)
        yield _Case(name, statuses.get(row.verdict), row.verdict, text, differences[:20], output=text)
    if others := [problem for problem in comparison.problems if problem not in reported]:
        yield _Case("gate", "failure", "gate", others[0], others[1:])


def _ranks(merged: RanksResult) -> Iterator[_Case]:
    frames = {rank: shared.stack.frames for shared in reversed(merged.stacks) for rank in shared.ranks}
    for rank in merged.ranks:
        details = _evidence(rank.cause, frames.get(rank.rank, ()))
        name = f"rank {rank.rank}"
        yield _Case(name, _status(rank.outcome), rank.outcome, rank.summary, details, rank.duration_s)
    for number in merged.missing_ranks:
        yield _Case(f"rank {number}", "error", "missing", "It left no result.")


def _cases(result: Result) -> Iterable[_Case]:
    match result:
        case RunResult():
            return _run(result)
        case RepeatResult():
            return _repeat(result)
        case SearchResult():
            return _search(result)
        case SweepResult():
            return _sweep(result)
        case CompareResult():
            return _compare(result)
        case RanksResult():
            return _ranks(result)
    raise TypeError(result.kind)


def _text(text: str) -> str:
    """XML cannot hold these two, nor most control characters, even escaped."""
    return visible(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


def _add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: str) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, {name: _text(value) for name, value in attributes.items()})
    element.text = _text(text)
    return element


def render(result: Result) -> str:
    cases = list(_cases(result))
    statuses = [case.status for case in cases]
    totals = {
        "tests": str(len(cases)),
        "failures": str(statuses.count("failure")),
        "errors": str(statuses.count("error")),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
    title = f"stallscope.{result.kind}.{result.name}".rstrip(".")
    root = ElementTree.Element("testsuites", totals)
    suite = _add(root, "testsuite", name=title, skipped=str(statuses.count("skipped")), **totals)
    if result.started_at:
        suite.set("timestamp", _text(result.started_at[:19]))  # the schema allows no offset
    for case in cases:
        element = _add(suite, "testcase", name=case.name, classname=title, time=f"{case.seconds:.3f}")
        if case.metrics:
            properties = _add(element, "properties")
            for metric in case.metrics:
                name = "/".join(filter(None, [metric.phase, metric.name]))
                _add(properties, "property", name=name, value=str(metric.value))
        if case.status == "skipped":
            _add(element, "skipped", message=case.message)
        elif case.status:
            text = "\n".join([case.message, *case.details])
            _add(element, case.status, text, type=case.type, message=clip(case.message, 500))
        if case.output:
            _add(element, "system-out", case.output)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
