"""Any result as a GitHub issue, ready to paste."""

import shlex
from collections.abc import Iterable, Sequence

from ...model.base import Result
from ...model.comparisons import CompareResult
from ...model.ranks import RanksResult
from ...model.run import RunResult
from ...model.searches import OrderResult, ReduceResult, RepeatResult, SearchResult, TriageResult
from ...model.stacks import Frame
from ...model.sweeps import SweepResult
from ...text.units import counted, format_duration
from ...vendors.runtimes import runtime_of
from .. import machine, output, words
from ..charts import stacks
from ..headline import Headline
from ..kinds import runs, searches, sweeps
from .markdown_text import Document
from .templating import view_of

# GitHub takes 65,536 characters. The rest is for what the person filing it wants to add.
MAX_BYTES = 62_000


def render(result: Result) -> str:
    """Every part is cut to the same room, which shrinks until the whole fits. So none is crowded out."""
    head = view_of(result).headline(result)
    room = 24_000
    while len((text := _issue(Document(room), result, head)).encode()) > MAX_BYTES:
        room = room * 2 // 3
    return text


def _issue(doc: Document, result: Result, head: Headline) -> str:
    doc.heading(f"{result.name or result.kind}: {head.word}" + (f" ({head.cause})" if head.cause else ""), 2)
    doc.paragraph(" ".join([head.sentence, *head.detail]))
    doc.bullets(
        [f"{name}: {value}" for name, value in head.facts] + [f"Where: {head.where}"] * bool(head.where)
    )
    doc.bullets(head.evidence, f"Why ({head.confidence})" if head.confidence else "Why")
    doc.bullets([f"{finding.kind}: {finding.text}" for finding in head.findings], "Findings")
    doc.code(head.smallest.splitlines(), "Smallest reproducer", "sh")
    doc.code(head.reproduce.splitlines(), "Command", "sh")
    match result:
        case RunResult():
            _run(doc, result)
        case SearchResult():
            _search(doc, result)
        case SweepResult():
            _sweep(doc, result)
        case CompareResult():
            _compare(doc, result)
        case RanksResult():
            _stacks(doc, sweeps.rank_stacks(result))
            rows = [(r.rank, r.host, r.outcome, r.summary) for r in result.ranks]
            doc.table(["Rank", "Host", "Outcome", "Summary"], rows, "Ranks")
    if environment := head.environment:
        doc.table(["Layer", "Version"], machine.layers(environment), "Environment")
        doc.code([f"{name}={value}" for name, value in environment.variables.items()], "Variables")
        for item in environment.collected[:4]:
            lines = (item.output or item.problem or "").splitlines()
            doc.code([f"$ {shlex.join(item.command)}", *lines], "Collected output", folded=True)
    doc.paragraph(f"Written by stallscope {result.version} {result.kind}, {words.when(result.started_at)}")
    return doc.text()


def _frames(frames: Sequence[Frame]) -> Iterable[str]:
    for depth, frame in enumerate(frames):
        runtime = runtime_of(frame)
        line = f"  #{depth:<2} {words.frame_name(frame)}  {words.frame_place(frame)}".rstrip()
        yield line + (f"  [{runtime}]" if runtime else "")


def _stacks(doc: Document, groups: Iterable[stacks.Group]) -> None:
    lines: list[str] = []
    build_ids: dict[str, str] = {}
    for group in stacks.by_importance(groups):
        stack = group.stack
        who = f"rank {words.ranges(group.ranks)}" if group.ranks else f"tid {words.ranges(stack.tids, 4)}"
        notes = [stack.role, who, *["Python"] * (stack.language == "python"), *["partial"] * stack.partial]
        lines.append(
            f"{counted(group.threads, 'thread')} of {stack.process or stack.pid} ({', '.join(notes)})"
        )
        lines += [*_frames(stacks.shortened(stack.frames)), ""]
        build_ids |= {f.module: f.build_id for f in stack.frames if f.build_id and not f.function}
    doc.code(lines[:-1], "Stacks")
    doc.code([f"{found}  {module}" for module, found in build_ids.items()], "Build ids", folded=True)


def _run(doc: Document, run: RunResult) -> None:
    ranked = runs.ranked_stalls(run)
    stall = ranked[0] if ranked else None
    if run.crash and run.crash.stacks:
        _stacks(doc, stacks.of_crash(run.crash))
    elif stall:
        _stacks(doc, stacks.grouped(stall.stacks))
    if stall and stall.cause:
        links = stall.cause.cycle or stall.cause.chain
        waits = [f"{link.name} ({link.tid}) waits for {link.waits_for}" for link in links if link.waits_for]
        doc.bullets(waits, "A cycle of waits" if stall.cause.cycle else "Who waits for whom")
    if stall:
        profile = stall.profile
        shares = (("CPU", profile.libraries), ("System calls", profile.syscalls)) if profile else ()
        seen = [f"{name}: {_shares(counts)}" for name, counts in shares if any(counts.values())]
        seen += [f"{device.name or device.id}: {device.state}. {device.why}" for device in stall.devices]
        doc.bullets(seen, "During the stall")
    if any(s.end_s is not None for s in ranked):
        rows = [
            (
                format_duration(s.start_s),
                format_duration(runs.stall_length(run, s)),
                s.phase,
                s.cause and s.cause.kind,
            )
            for s in ranked
        ]
        doc.table(["From", "Lasted", "Phase", "Cause"], rows, "Stalls")
    messages = runs.kernel_messages(run, 30)
    doc.code([f"[{message.at_s:9.3f}] {message.text}" for message in messages], "Kernel log")
    doc.bullets(list(dict.fromkeys(message.explanation for message in messages if message.explanation)))
    if run.kernel_log.source and not messages:
        doc.bullets([f"No known fault appeared in {run.kernel_log.source}."], "Kernel log")
    values = [(metric.phase, metric.name, words.number(metric.value), metric.unit) for metric in run.metrics]
    doc.table(["Phase", "Metric", "Value", "Unit"], values, "Metrics")
    lines = [
        f"{'':9}  [{line.text}]" if line.remark else f"{words.clock(line.at_s):>9}  {line.text}"
        for line in output.lines(run, 20, 80)
    ]
    doc.code(lines, "Output, with the time of each line", folded=True, keep_end=True)
    doc.bullets(
        [f"{gap.what}: {gap.why.rstrip('.')}. {gap.fix}" for gap in runs.gaps(run)], "Missing evidence"
    )
    doc.table(["Setting", "Value"], runs.setup(run), "Settings")


def _shares(counts: dict[str, int]) -> str:
    total = sum(counts.values())
    return ", ".join(f"{name} {words.percent(count / total)}" for name, count in list(counts.items())[:5])


def _search(doc: Document, search: SearchResult) -> None:
    if isinstance(search, TriageResult):
        doc.bullets([step.text for step in search.steps], "What was tried")
        for step in [step for step in search.steps if step.output][:4]:
            doc.code(step.output.splitlines(), f"Output of the {step.name} run", folded=True, keep_end=True)
    if isinstance(search, RepeatResult):
        faults = [(fault.signature.text, searches.rate(fault.rate)) for fault in search.faults]
        doc.table(["Fault", "Runs (95% interval)"], faults, "Distinct faults")
    if isinstance(reduced := searches.part(search, "reduce"), ReduceResult) and reduced.cure:
        doc.code([words.setting(list(reduced.cure))], f"Adding this to {reduced.param} cures it")
    if isinstance(order := searches.part(search, "order"), OrderResult):
        doc.code(order.culprits, "Culprits")
        doc.code(order.passing_command.splitlines(), "An order that passes", "sh", folded=True)
    rows = [
        (t.number, t.setting, t.purpose, t.outcome, t.judgement, format_duration(t.duration_s))
        for t in searches.trials(search)
    ]
    doc.table(["Run", "Setting", "Purpose", "Outcome", "Judged", "Took"], rows, "Settings tried", folded=True)
    if search.example:
        _run(doc, search.example)


def _sweep(doc: Document, sweep: SweepResult) -> None:
    grid = sweeps.grid(sweep)
    rows = []
    for labels, cells in grid.rows:
        row = list(labels)
        for cell in cells:
            spread = cell and sweeps.reading(cell, grid.metric)
            median = f": {words.number(spread.median)} {spread.unit or ''}" if spread else ""
            row.append(sweeps.outcomes(cell.counts) + median if cell else "excluded")
        rows.append(row)
    title = "Settings tried" + (
        f", with the median of {sweeps.metric_name(grid.metric)}" if grid.metric else ""
    )
    doc.table(grid.down + grid.columns, rows, title)
    for fault in sweep.faults[:5]:
        doc.heading(f"{counted(len(fault.trials), 'trial')}: {fault.signature} {fault.when}")
        doc.paragraph(fault.summary)
        doc.code(list(_frames(fault.frames)))
        doc.code(fault.reproduce.splitlines(), language="sh")


def _compare(doc: Document, comparison: CompareResult) -> None:
    changes = [
        (
            sweeps.metric_name(c),
            c.side,
            words.settings(c.params),
            words.number(c.old),
            words.number(c.new),
            c.unit,
            words.ratio(c.ratio)
            + ("" if c.low is None else f" ({words.ratio(c.low)} to {words.ratio(c.high)})"),
            c.verdict,
        )
        for c in sweeps.ranked_changes(comparison)
    ]
    doc.table(
        ["Metric", "Side", "With", "Old", "New", "Unit", "New/old (95%)", "Verdict"], changes, "Changes"
    )
    rates = [
        (
            r.fault,
            r.side,
            words.settings(r.params),
            f"{r.old_faults} of {r.old_runs}",
            f"{r.new_faults} of {r.new_runs}",
            f"{r.p_value:.2g}",
            r.verdict,
        )
        for r in comparison.rates
    ]
    doc.table(["Fault", "Side", "With", "Old", "New", "p", "Verdict"], rates, "Hangs and failures")
    differences = [(d.what, d.side, d.old or "absent", d.new or "absent") for d in comparison.differences]
    doc.table(["What", "Side", "Old", "New"], differences, "What differs underneath")
