"""What the report of a search shows: its answer, and run time against the count."""

from collections.abc import Iterator

from msgspec.structs import replace

from ...model.base import Scalar
from ...model.searches import (
    BisectResult,
    OrderResult,
    Rate,
    ReduceResult,
    RepeatResult,
    SearchResult,
    TriageResult,
    Trial,
)
from ...model.verdict import Finding
from ...text.units import counted, format_duration
from ..charts.axes import Tick, fitting
from ..charts.counts import Chart, Dot, curve, formula
from ..charts.metrics import by_run as by_run
from ..charts.metrics import spread_in_words
from ..charts.values import brief
from ..document import Document
from ..headline import Headline, report_command
from ..words import metric_name, number, percent, setting
from . import runs
from .cases import JunitCase, Status, run_evidence, status_of
from .rows import Row, fields_of, row_of

_UNFINISHED = {
    "budget": "The budget ran out first. Give a larger `--budget` with the same `--out` to go on.",
    "interrupted": "It was interrupted. The same command with the same `--out` goes on from here.",
    "wedged": "It stopped because the machine no longer gave trustworthy results.",
    "paused": "It is waiting for a manual step. The same command with the same `--out` goes on from here.",
    "running": "It was still running when this was written.",
}
_BISECT_WORDS = {
    "threshold": ("threshold found", "bad"),
    "gradual": ("gradual boundary", "bad"),
    "no-fault": ("no fault", "good"),
    "always": ("fails at every value", "bad"),
    "undecided": ("undecided", "plain"),
}
_ORDER_WORDS = {
    "polluted": ("broken by earlier tests", "bad"),
    "dependent": ("needs earlier tests", "bad"),
    "fails-anyway": ("fails in any order", "bad"),
    "no-fault": ("no fault", "good"),
    "undecided": ("undecided", "plain"),
}


def headline(search: SearchResult) -> Headline:
    word, tone = _verdict(search)
    run = runs.headline(search.example) if search.example else Headline(word="", sentence="")
    findings = list(search.findings) if isinstance(search, TriageResult) else []
    if search.ending != "finished":
        findings.insert(0, Finding("unfinished", _UNFINISHED[search.ending]))
    return replace(
        run,
        word=word,
        tone=tone,
        sentence=search.summary or f"{search.name}: {word}.",
        detail=search.notes,
        facts=_facts(search),
        findings=list(dict.fromkeys([*findings, *run.findings])),
        # The example's own advice is to run a search, which this is.
        next_step=(
            f"File a bug. `{report_command(search, 'markdown')} --redact` writes the issue."
            if search.reproducer and search.ending == "finished"
            else ""
        ),
        smallest="" if isinstance(search, RepeatResult) else search.reproducer,
        own_command=search.reproducer if isinstance(search, RepeatResult) else "",
        reproduce=search.reproduce,
        running=search.ending == "running",
        environment=search.environment,
    )


def _verdict(search: SearchResult) -> tuple[str, str]:
    """A word for the answer, and its tone unless that is the word's own."""
    match search:
        case BisectResult():
            return _BISECT_WORDS.get(search.answer, ("no single threshold", "warn"))
        case OrderResult():
            return _ORDER_WORDS[search.answer]
        case ReduceResult() if search.minimal is not None:
            return "reduced", "bad"
        case ReduceResult() if search.ending == "finished" and not search.signature:
            return "no fault", "good"
        case RepeatResult():
            return search.outcome, ""
        case TriageResult():
            return search.verdict, ""
    return "undecided", ""


def _facts(search: SearchResult) -> list[tuple[str, str]]:
    facts = []
    if (found := part(search, "bisect")) and isinstance(found, BisectResult):
        ends = (("Last good", found.last_good), ("First bad", found.first_bad))
        facts += [(name, f"{found.param} = {value(end)}") for name, end in ends if end is not None]
        if found.answer != "undecided":
            facts.append(("Probability of this answer", percent(found.confidence)))
    if (found := part(search, "reduce")) and isinstance(found, ReduceResult) and found.minimal is not None:
        facts.append((f"Smallest {found.param}", setting(list(found.minimal))))
    if (found := part(search, "order")) and isinstance(found, OrderResult) and found.victim:
        facts.append(("Victim", found.victim))
    if isinstance(search, RepeatResult):
        low, high = search.hang_rate_interval
        facts.append(
            ("Hung (95% interval)", rate(Rate(search.hangs, search.runs, search.hang_rate, low, high)))
        )
    elif isinstance(search, TriageResult) and search.hang_rate:
        facts.append(("Showed a fault (95% interval)", rate(search.hang_rate)))
    if isinstance(search, BisectResult | TriageResult) and search.predicted_s and not search.signature:
        count = search.predicted_at if isinstance(search, BisectResult) else search.asked
        facts.append((f"Predicted for {number(count)}", format_duration(search.predicted_s)))
    return [*facts, ("Took", f"{counted(len(trials(search)), 'run')}, {format_duration(search.duration_s)}")]


def part(search: SearchResult, kind: str) -> SearchResult | None:
    """The search of this kind: the result itself, or one within a triage."""
    return search if search.kind == kind else getattr(search, kind, None)


def trials(search: SearchResult) -> list[Trial]:
    return sorted((*search.trials, *search.controls), key=lambda trial: trial.number)


def value(scalar: Scalar) -> str:
    return number(scalar) if type(scalar) is int else setting(scalar)


def rate(found: Rate) -> str:
    return f"{found.count:,} of {found.runs:,} ({percent(found.low)} to {percent(found.high)})"


def ladder(search: BisectResult) -> list[tuple[Scalar, int, int]]:
    """Each value tried, in order, with how often it passed and how often it showed the fault."""
    tried: dict[Scalar, list[str]] = {choice: [] for choice in search.choices}
    for trial in trials(search):
        if not isinstance(used := trial.params.get(search.param, []), list):
            tried.setdefault(used, []).append(trial.judgement)
    order = list(tried) if search.choices else sorted(tried)
    return [(used, tried[used].count("passed"), tried[used].count("reproduced")) for used in order]


def subsets(search: ReduceResult) -> list[tuple[list[Scalar], Trial]]:
    """The sets tried, smallest first."""
    used = [(items, t) for t in search.trials if isinstance(items := t.params.get(search.param), list)]
    return sorted(used, key=lambda row: len(row[0]))


def chart(search: BisectResult | TriageResult) -> Chart | None:
    """None unless a count was varied."""
    param = search.param if isinstance(search, BisectResult) else search.scale or ""
    bisect = search if isinstance(search, BisectResult) else search.bisect
    # Within a triage, the other searches change more than the count.
    inner = (search.reduce, search.order) if isinstance(search, TriageResult) else ()
    others = {trial.number for found in inner if found for trial in trials(found)}
    points = [
        (count, trial)
        for trial in trials(search)
        if type(count := trial.params.get(param)) is int
        and trial.purpose in ("search", "confirmation", "control")
        and trial.number not in others
    ]
    if len({count for count, _ in points}) < 2:
        return None
    x = fitting([count for count, _ in points])
    # Against a logarithmic count, a linear time would look as if it exploded.
    y = fitting([max(trial.duration_s, 0.001) for _, trial in points], log=x.log)
    fit = next((fit for fit in search.fits or (bisect.fits if bisect else ()) if not fit.phase), None)
    boundary = None
    if bisect and bisect.param == param and type(bisect.last_good) is int and type(bisect.first_bad) is int:
        boundary = x(bisect.last_good), x.width(bisect.last_good, bisect.first_bad)
    return Chart(
        param=param,
        across=[Tick(x(mark), brief(mark)) for mark in x.marks() if mark == int(mark)],
        up=y.time_ticks(),
        dots=[
            Dot(
                x(n),
                y(t.duration_s),
                t.judgement,
                f"{param} = {n:,}: {t.outcome}, {format_duration(t.duration_s)}",
            )
            for n, t in points[-1000:]
        ],
        curve=curve(fit, x, y) if fit else "",
        formula=formula(fit, param) if fit else "",
        boundary=boundary,
        logarithmic="Both axes are logarithmic." if x.log else "Time is logarithmic." if y.log else "",
    )


def _search_cases(search: SearchResult) -> Iterator[JunitCase]:
    """A search that found a fault has done its job, but the benchmark has still failed."""
    kind: str = search.signature.outcome if search.signature else "fault"
    found = bool(search.example) or any(trial.judgement == "reproduced" for trial in search.trials)
    if isinstance(search, TriageResult):
        kind = search.verdict
        found = kind not in ("healthy", "slow", "undecided")
    status: Status = "failure" if found else "error" if search.exit_status else None
    details = [*search.notes, *run_evidence(search.example, search.reproducer_supervised)]
    kind = kind if found else "undecided"
    yield JunitCase(
        search.name, status, kind, search.summary, details, search.duration_s, output=search.summary
    )


def _repeat_cases(repeat: RepeatResult) -> Iterator[JunitCase]:
    example = next((trial for trial in repeat.trials if trial.folder == repeat.example_folder), None)
    for trial in repeat.trials:
        like = repeat.example if example is None or trial.signature == example.signature else None
        details = [
            *([f"signature: {trial.signature.text}"] if trial.signature else []),
            *run_evidence(like, repeat.reproduce),
            f"evidence: {trial.folder}",
        ]
        name = f"run {trial.number}"
        yield JunitCase(
            name, status_of(trial.outcome), trial.outcome, trial.summary, details, trial.duration_s
        )
    if repeat.ending != "finished":
        yield JunitCase("every run was made", "error", repeat.ending, repeat.summary)


def junit_cases(search: SearchResult) -> Iterator[JunitCase]:
    return _repeat_cases(search) if isinstance(search, RepeatResult) else _search_cases(search)


def csv_rows(search: SearchResult) -> list[Row]:
    names = ("number", "purpose", "outcome", "judgement", "duration_s", "phase", "folder", "summary")
    return [row_of(trial.params, fields_of(trial, *names)) for trial in trials(search)]


def write_markdown(doc: Document, search: SearchResult) -> None:
    if isinstance(search, TriageResult):
        doc.bullets([step.text for step in search.steps], "What was tried")
        for step in [step for step in search.steps if step.output][:4]:
            doc.code(step.output.splitlines(), f"Output of the {step.name} run", folded=True, keep_end=True)
    if isinstance(search, RepeatResult):
        faults = [(fault.signature.text, rate(fault.rate)) for fault in search.faults]
        doc.table(["Fault", "Runs (95% interval)"], faults, "Distinct faults")
        figures = [(metric_name(one.title, one.phase), spread_in_words(one)) for one in search.metrics]
        doc.table(["Metric", "Over the runs that passed"], figures, "Metrics")
    if isinstance(reduced := part(search, "reduce"), ReduceResult) and reduced.cure:
        doc.code([setting(list(reduced.cure))], f"Adding this to {reduced.param} cures it")
    if isinstance(order := part(search, "order"), OrderResult):
        doc.code(order.culprits, "Culprits")
        doc.code(order.passing_command.splitlines(), "An order that passes", "sh", folded=True)
    rows = [
        (t.number, t.setting, t.purpose, t.outcome, t.judgement, format_duration(t.duration_s))
        for t in trials(search)
    ]
    doc.table(["Run", "Setting", "Purpose", "Outcome", "Judged", "Took"], rows, "Settings tried", folded=True)
    if search.example:
        runs.write_markdown(doc, search.example)
