"""What a report says about one run, in any format: its facts, next step and the stalls worth a close look."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...model.machine import KernelMessage
from ...model.run import RunResult, Stall, ThreadRow
from ...model.verdict import STUCK, Gap
from ...text.units import counted, format_bytes, format_duration
from .. import output
from ..charts.stacks import grouped, of_crash, telling_stack
from ..charts.timeline import stall_end
from ..headline import Headline
from ..words import clip, clock, number, percent, settings
from .cases import JunitCase, run_evidence, status_of
from .listings import write_stacks
from .rows import Row, fields_of, row_of

if TYPE_CHECKING:  # A plain run writes no Markdown.
    from ..charts.values import Bars, Plot
    from ..document import Document

_NEXT_STEPS = {
    "failed": "`--repeat 20` shows how often it fails, and `stallscope triage` looks for the trigger.",
    "crashed": "Run it under `stallscope triage` to find the smallest settings that crash.",
    "timeout": "Raise `--timeout`, or let `stallscope triage` tell slow from hung.",
    "hung": "Run it under `stallscope triage` to find the smallest settings that hang.",
}


def headline(run: RunResult) -> Headline:
    cause, stack = run.cause, telling_stack(run)
    stuck = run.outcome == "running" and cause is not None and cause.kind in STUCK
    sentence = run.summary or (cause.summary if cause else _so_far(run))
    evidence = list(cause.evidence) if cause else []
    if cause and cause.summary.rstrip(".")[1:] not in sentence:
        evidence.insert(0, cause.summary)
    return Headline(
        word=run.outcome,
        tone="warn" if stuck else "",
        sentence=sentence,
        cause=cause.kind if cause else "",
        facts=_facts(run),
        where=_where(run),
        frames=stack.frames if stack else (),
        last_lines=() if stack or run.outcome == "passed" else _last_lines(run),
        confidence=cause.confidence if cause else "",
        evidence=evidence,
        findings=list(dict.fromkeys((*run.failures, *run.findings))),
        next_step=_next_step(run),
        own_command=run.reproducer,
        reproduce=run.reproduce,
        running=run.outcome == "running" and run.kind == "run",
        environment=run.environment,
        run=run,
    )


def _so_far(run: RunResult) -> str:
    if run.outcome == "running":
        return f"Still running after {format_duration(run.duration_s)}."
    return f"{run.name or 'The run'}: {run.outcome}."


def metric_pictures(run: RunResult) -> tuple[list[Plot], list[Bars]]:
    from ..charts.metrics import pictures

    return pictures(run.metrics)


def _where(run: RunResult) -> str:
    if run.outcome == "passed":
        return ""
    parts = []
    stack = telling_stack(run)
    pid = stack.pid if stack else run.cause and run.cause.pid
    tid = (run.cause and run.cause.tid) or (stack and stack.tids and stack.tids[0])
    if pid:
        thread = "main thread" if tid == pid else f"thread {tid}" if tid else "a thread"
        parts.append(f"{thread} of {(stack and stack.process) or 'the program'} (pid {pid})")
    if run.phases and (run.phases[-1].end_s is None or run.crash):
        parts.append(f"in phase “{run.phases[-1].name}”")
    return ", ".join(parts)


def _last_lines(run: RunResult) -> list[str]:
    said = [line.text for line in output.lines(run, 0, 30) if line.text.strip() and not line.remark]
    return [clip(text, 200) for text in said[-4:]]


def _next_step(run: RunResult) -> str:
    if run.cause and run.cause.next_step:
        return run.cause.next_step
    if run.crash and not run.crash.stacks:
        return "Run it again with `--catch-crash` to get the stack of the thread that crashed."
    return _NEXT_STEPS.get(run.outcome, "")


def _facts(run: RunResult) -> list[tuple[str, str]]:
    found = [("Watched for" if run.kind == "attach" else "Ran for", format_duration(run.duration_s))]
    if run.stalls and run.stalls[-1].end_s is None:
        found.append(("No progress for", format_duration(stall_length(run, run.stalls[-1]))))
    elif run.longest_stall_s >= 0.1:
        found.append(("Longest silence", format_duration(run.longest_stall_s)))
    if ended := sum(stall.end_s is not None for stall in run.stalls):
        found.append(("Recovered from", counted(ended, "stall")))
    if run.crash:
        found.append(
            ("Signal", run.crash.name + ("" if run.crash.address is None else f" at {run.crash.address:#x}"))
        )
    elif run.exit_code is not None and run.stopped_for:
        found.append(("Ended by", "stallscope"))
    elif run.exit_code is not None:
        found.append(("Exit code", str(run.exit_code)))
    if peak := max((point.rss_bytes for point in run.timeline), default=0):
        found.append(("Peak memory", format_bytes(peak)))
    return found


def setup(run: RunResult) -> list[tuple[str, str]]:
    limits = run.limits
    watched = [
        f"stall after {format_duration(limits.stall_after_s)}",
        f"hang after {format_duration(limits.hang_after_s)}" + f" if {limits.end_on}" * bool(limits.end_on),
        f"timeout {format_duration(limits.timeout_s)}" if limits.timeout_s else "no timeout",
    ]
    rows = [
        ("Command", "" if run.reproducer else shlex.join(run.command)),
        ("Folder", run.cwd),
        ("Parameters", settings(run.params)),
        ("Limits", "" if run.kind == "attach" else ", ".join(watched)),
    ]
    return [(name, value) for name, value in rows if value]


def stall_length(run: RunResult, stall: Stall) -> float:
    return stall_end(run, stall) - stall.start_s


def ranked_stalls(run: RunResult) -> list[Stall]:
    """The one that never ended, then the longest."""
    return sorted(run.stalls, key=lambda stall: (stall.end_s is not None, -stall_length(run, stall)))


def ranked_threads(stall: Stall) -> list[ThreadRow]:
    culprit = stall.cause.tid if stall.cause else None
    return sorted(
        stall.threads, key=lambda row: (row.tid != culprit, row.activity == "waiting", -row.cpu_share)
    )


def kernel_messages(run: RunResult, most: int) -> list[KernelMessage]:
    """In order of time. If there are too many, those that name the program stay."""
    kept = sorted(run.kernel_log.messages, key=lambda message: message.ours is None)[:most]
    return sorted(kept, key=lambda message: message.at_s)


def gaps(run: RunResult) -> list[Gap]:
    """Each piece of missing evidence, once."""
    found = [*run.gaps, *(gap for stall in ranked_stalls(run)[:3] for gap in stall.gaps)]
    log = run.kernel_log
    if log.problem and not any("kernel" in gap.what.lower() and "log" in gap.what.lower() for gap in found):
        found.append(Gap("Kernel log", log.problem, "`stallscope doctor` says how to get access."))
    return list(dict.fromkeys(found))


def junit_cases(run: RunResult) -> Iterator[JunitCase]:
    status = status_of(run.outcome)
    if run.kind == "attach" and run.outcome == "running":
        status = "failure" if run.cause and run.cause.kind in STUCK else None
    yield JunitCase(
        run.name,
        status,
        run.outcome,
        run.summary or run.outcome,
        run_evidence(run, run.reproduce),
        run.duration_s,
        run.metrics,
        "\n".join(line.text for line in output.lines(run, head=20, tail=100)),
    )


def csv_rows(run: RunResult) -> list[Row]:
    fields = fields_of(run, "outcome", "duration_s", "exit_code", "summary")
    return [row_of(run.params, {**fields, "cause": run.cause.kind if run.cause else None}, run.metrics)]


def write_markdown(doc: Document, run: RunResult) -> None:
    ranked = ranked_stalls(run)
    stall = ranked[0] if ranked else None
    if run.crash and run.crash.stacks:
        write_stacks(doc, of_crash(run.crash))
    elif stall:
        write_stacks(doc, grouped(stall.stacks))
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
    if run.calls or (stall and stall.calls):
        from .calls import write_calls

        write_calls(doc, run)
    if any(s.end_s is not None for s in ranked):
        rows = [
            (
                format_duration(s.start_s),
                format_duration(stall_length(run, s)),
                s.phase,
                s.cause and s.cause.kind,
            )
            for s in ranked
        ]
        doc.table(["From", "Lasted", "Phase", "Cause"], rows, "Stalls")
    messages = kernel_messages(run, 30)
    doc.code([f"[{message.at_s:9.3f}] {message.text}" for message in messages], "Kernel log")
    doc.bullets(list(dict.fromkeys(message.explanation for message in messages if message.explanation)))
    if run.kernel_log.source and not messages:
        doc.bullets([f"No known fault appeared in {run.kernel_log.source}."], "Kernel log")
    values = [(metric.phase, metric.name, number(metric.value), metric.unit) for metric in run.metrics]
    doc.table(["Phase", "Metric", "Value", "Unit"], values, "Metrics")
    lines = [
        f"{'':9}  [{line.text}]" if line.remark else f"{clock(line.at_s):>9}  {line.text}"
        for line in output.lines(run, 20, 80)
    ]
    doc.code(lines, "Output, with the time of each line", folded=True, keep_end=True)
    doc.bullets([f"{gap.what}: {gap.why.rstrip('.')}. {gap.fix}" for gap in gaps(run)], "Missing evidence")
    doc.table(["Setting", "Value"], setup(run), "Settings")


def _shares(counts: dict[str, int]) -> str:
    total = sum(counts.values())
    return ", ".join(f"{name} {percent(count / total)}" for name, count in list(counts.items())[:5])
