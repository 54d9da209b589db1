"""What the report of a suite shows."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...model.base import label
from ...model.run import DURATION, Metric, RunResult
from ...model.stacks import Frame
from ...model.suites import Case, KnownFault, SuiteFault, SuiteResult
from ...model.verdict import FAULTS, WORST_FIRST, Finding
from ...stats.series import series
from ...text.units import counted, format_duration
from ..charts.stacks import telling_stack
from ..document import Document
from ..headline import Headline
from ..words import metric_name, number
from .cases import JunitCase, run_evidence
from .listings import frame_lines
from .rows import Row, fields_of, row_of

MOST_FAULTS = 40
MOST_EXAMPLES = 20
MOST_CASES = 5000
_METRICS = 3


def headline(suite: SuiteResult) -> Headline:
    new = [case.outcome for case in suite.cases if not case.known]
    worst = next((outcome for outcome in WORST_FIRST[:-1] if outcome in new), None)
    worse = "worse" if suite.comparison and suite.comparison.trouble else None
    rest = "running" if suite.running else "passed" if suite.complete else "incomplete"
    counts = Counter("known" if case.known else case.outcome for case in suite.cases)
    return Headline(
        word=worst or worse or rest,
        sentence=suite.summary,
        detail=suite.notes,
        facts=[
            ("Tests" if suite.framework else "Cases", number(len(suite.cases))),
            *((word.capitalize(), number(count)) for word, count in counts.most_common()),
        ],
        findings=[Finding("baseline", text) for text in suite.comparison.problems]
        if suite.comparison
        else (),
        reproduce=suite.reproduce,
        running=suite.running,
        environment=suite.environment,
    )


def frames(run: RunResult) -> Sequence[Frame]:
    return stack.frames if (stack := telling_stack(run)) else ()


def troubled(suite: SuiteResult) -> list[Case]:
    """New faults first."""
    return sorted(
        (case for case in suite.cases if case.outcome in WORST_FIRST[:-1]), key=lambda case: case.known
    )


def title(case: Case) -> str:
    """With a test's parameters, where its name does not give them."""
    return case.name + (
        f" ({case.params['parameters']})" if "parameters" in case.params and not case.trials else ""
    )


def measured(case: Case) -> str:
    """The medians of its first few metrics."""
    return "; ".join(
        f"{metric_name(m.name, m.phase)} {number(m.value, 4)} {m.unit or ''}".strip()
        for m in _medians(case)[:_METRICS]
    )


def _medians(case: Case) -> list[Metric]:
    """Over the runs that passed."""
    from statistics import median

    return [
        Metric(name=measure.name, value=median(each.values), unit=measure.unit, phase=measure.phase)
        for measure, each in series(case.trials).items()
        if measure.name != DURATION
    ]


def only_measured(suite: SuiteResult) -> str:
    """A comparison names its cases only if it has several."""
    measured = [case.name for case in suite.cases if any(t.outcome == "passed" for t in case.trials)]
    return measured[0] if len(measured) == 1 else ""


def tally(case: Case) -> str:
    counts = Counter(trial.outcome for trial in case.trials)
    return ", ".join(f"{count} {word}" for word, count in counts.items()) if len(case.trials) > 1 else ""


def remark(known: KnownFault | None) -> str:
    return (
        " ".join(filter(None, ("Known flaky." if known.flaky else "Known.", known.note, known.link)))
        if known
        else ""
    )


def _fault_of(suite: SuiteResult) -> dict[tuple[str, str], SuiteFault]:
    return {(name, fault.signature): fault for fault in suite.faults for name in fault.cases}


def junit_cases(suite: SuiteResult) -> Iterator[JunitCase]:
    faults = _fault_of(suite)
    for case in suite.cases:
        fault = faults.get((case.name, case.signature.key)) if case.signature else None
        details = [f"parameters: {label(case.params)}"] * bool(case.params)
        if fault:
            details += [
                f"signature: {fault.signature}",
                *([f"triage: {fault.triage}"] if fault.triage else []),
            ]
            details += [f"it has the signature of {fault.cases[0]}, which showed:"] * (
                fault.cases[0] != case.name
            )
            details += [*run_evidence(fault.example, fault.example.reproduce), f"evidence: {case.folder}"]
        message = f"{remark(fault.known)} {case.summary}" if fault and case.known else case.summary
        if case.outcome == "passed":
            status = None
        else:
            status = (
                "skipped"
                if case.known or case.outcome == "skipped"
                else "failure"
                if case.outcome in FAULTS
                else "error"
            )
        metrics = _medians(case)
        message = message or ("It was not run." if case.outcome == "pending" else "")
        yield JunitCase(case.name, status, case.outcome, message, details, case.duration_s, metrics)  # type: ignore[arg-type]
    if suite.comparison:
        failed, summary = suite.comparison.trouble, suite.comparison.summary
        yield JunitCase(
            "no worse than the baseline",
            "failure" if failed else None,
            "worse",
            summary,
            suite.comparison.problems,
        )
    if not suite.complete:
        yield JunitCase("every case ran", "error", "incomplete", suite.summary, suite.notes)


def csv_rows(suite: SuiteResult) -> list[Row]:
    rows = []
    for case in suite.cases:
        own: Row = {"case": case.name, "known": case.known}
        for run in case.trials or (case,):
            fields = fields_of(run, "outcome", "cause", "duration_s", "folder", "summary")
            rows.append(row_of(run.params, own | fields, getattr(run, "metrics", ())))
    return rows


def write_markdown(doc: Document, suite: SuiteResult) -> None:
    faults = _fault_of(suite)
    rows = []
    for case in troubled(suite):
        fault = faults.get((case.name, case.signature.key)) if case.signature else None
        rows.append(
            [
                title(case),
                case.outcome,
                fault.signature if fault else case.summary,
                remark(fault.known if fault else None),
            ]
        )
    doc.table(["Case", "Outcome", "Fault", "Known"], rows, "Did not pass")
    for fault in [fault for fault in suite.faults if not fault.known][:5]:
        doc.heading(f"{fault.cases[0]}{f' and {len(fault.cases) - 1:,} more' if fault.cases[1:] else ''}")
        doc.paragraph(fault.example.summary)
        doc.paragraph(fault.triage and f"Triage: {fault.triage}")
        doc.code(list(frame_lines(frames(fault.example)[:12])))
        doc.code(fault.example.reproduce.splitlines(), language="sh")
    if suite.comparison:
        doc.heading("Against the baseline")
        doc.paragraph(suite.comparison.summary)
    if not suite.framework:
        every = [
            [c.name, tally(c) or c.outcome, format_duration(c.duration_s), measured(c)] for c in suite.cases
        ]
        doc.table(
            ["Case", "Outcome", "Time", "Measured"], every, f"All {counted(len(every), 'case')}", folded=True
        )
