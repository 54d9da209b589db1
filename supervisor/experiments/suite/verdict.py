"""Turns the runs of a suite's cases into its faults and its one verdict. Runs nothing."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...model.run import RunResult
from ...model.suites import Case, KnownFault, SuiteFault, SuiteResult
from ...model.verdict import WORST_FIRST
from ...record.faults.signature import is_vague
from ...record.hiding import hidden
from ...text.units import counted
from .known import gone, listed

_WORDS = {"timeout": "timed out", "error": "could not be run", "pending": "not run"}
_NAMED = 3


@dataclass
class Tried:
    """A case, and those of its runs that had a fault, by their folders."""

    case: Case
    faulty: dict[str, RunResult] = field(default_factory=dict)


def judge(blank: SuiteResult, tried: Iterable[Tried], known: Sequence[KnownFault]) -> SuiteResult:
    cases: list[Case] = []
    faults: dict[tuple[str, KnownFault | None, object], SuiteFault] = {}
    commands: dict[str, object] = {}  # by entry, whose combinations are one program
    for each in tried:
        case, new = each.case, []
        keys = {folder: run.signature.key for folder, run in each.faulty.items() if run.signature}
        counts = Counter(keys.values())
        for folder, key in keys.items():
            run, entry = each.faulty[folder], listed(known, hidden(case.name), hidden(key))
            new += [] if entry else [folder]
            command = commands.setdefault(case.name.partition("[")[0], run.command)
            whose = command if run.signature and is_vague(run.signature) else None
            fault = faults.get((key, entry, whose)) or SuiteFault(
                signature=key,
                cases=(),
                known=entry,
                example=replace(run, folder="", recipes={}),
                folder=folder,
            )
            if case.name not in fault.cases[-1:]:
                sometimes = (case.name,) * (counts[key] < len(case.trials))
                fault = replace(
                    fault, cases=(*fault.cases, case.name), intermittent=fault.intermittent + sometimes
                )
            faults[key, entry, whose] = fault
        if keys:
            # A new fault is the news, even beside a graver one that is known.
            folder = min(new or keys, key=lambda one: WORST_FIRST.index(each.faulty[one].outcome))
            run = each.faulty[folder]
            case = replace(
                case,
                outcome=run.outcome,
                cause=run.cause.kind if run.cause else None,
                known=not new and all(trial.judged for trial in case.trials),
                summary=run.summary,
                signature=run.signature,
                folder=folder,
            )
        cases.append(case)
    ordered = sorted(
        faults.values(), key=lambda f: (f.known is not None, WORST_FIRST.index(f.example.outcome))
    )
    result = replace(blank, cases=tuple(cases), faults=tuple(ordered))
    return replace(result, gone=tuple(gone(known, result)) if result.complete else ())


def worded(result: SuiteResult) -> SuiteResult:
    noun = "test" if result.framework else "case"
    counts = Counter("known" if case.known else case.outcome for case in result.cases)
    words = _WORDS | {"known": "had known faults" if counts["known"] > 1 else "had a known fault"}
    kinds = (*WORST_FIRST[:-1], "known", "passed", "skipped", "pending")
    parts = [f"{counts[kind]:,} {words.get(kind, kind)}" for kind in kinds if counts[kind]]
    if not result.cases:
        totals = f"No {noun} has ended."
    elif list(counts) == ["passed"] and result.complete:
        totals = (
            f"All {len(result.cases):,} {noun}s passed." if result.cases[1:] else f"The one {noun} passed."
        )
    else:
        whole = counted(len(result.cases), noun) + " so far" * (not result.complete)
        totals = f"Of {whole}: {', '.join(parts)}."
    bad = [case for case in result.cases if case.outcome in WORST_FIRST[:-1] and not case.known]
    bad.sort(key=lambda case: WORST_FIRST.index(case.outcome))
    named = [f"{case.name} {_WORDS.get(case.outcome, case.outcome)}" for case in bad[:_NAMED]]
    more = f"; and {len(bad) - _NAMED:,} more" if bad[_NAMED:] else ""
    sentences = [totals, *([f"{'; '.join(named)}{more}."] if named else [])]
    if result.comparison and result.comparison.trouble:
        sentences.append(f"Against the baseline: {result.comparison.summary}")
    notes = [f'The known fault of {one.case}, "{one.signature}", has gone.' for one in result.gone]
    return replace(result, summary=" ".join(sentences), notes=(*result.notes, *notes))
