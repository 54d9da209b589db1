"""The performance gate of a suite: its runs against those of earlier nights."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...model.comparisons import Change, CompareResult
from ...model.errors import StallscopeError
from ...model.run import DURATION
from ...model.suites import SuiteResult
from ...model.sweeps import SweepTrial
from ...record import store
from ...text.changes import describe
from ...text.units import counted
from ..compare.gate import compare_runs


class Baseline:
    def __init__(self, folder: Path, threshold: float) -> None:
        """A suite's folder, or a folder of those. It is read now, so that a bad one costs no night."""
        if not 0 <= threshold < 1:
            raise StallscopeError(f"a threshold of {threshold:.0%} is out of range", hint="try 5%")
        single = folder.is_file() or (folder / store.RESULT).exists()
        results = map(store.load, [folder] if single else sorted(folder.glob(f"*/{store.RESULT}")))
        suites = [result for result in results if isinstance(result, SuiteResult)]
        self._old = _passed([trial for suite in suites for case in suite.cases for trial in case.trials])
        self._threshold = threshold
        if not self._old:
            raise StallscopeError(
                f"{folder} holds no suite with a run that passed", "give --baseline an earlier --out"
            )

    def held_against(self, trials: Sequence[SweepTrial]) -> tuple[CompareResult | None, list[str]]:
        """With notes. Only runs that passed count: it is the known faults that judge the rest."""
        new = _passed(trials)
        before, now = ({trial.benchmark for trial in side} for side in (self._old, new))
        sides = {"baseline": self._old, "now": new}
        shared = {name: [t for t in side if t.benchmark in before & now] for name, side in sides.items()}
        notes = []
        if alone := sorted(now - before):
            notes.append(f"The baseline has nothing for {counted(len(alone), 'case')}, such as {alone[0]}.")
        counts = [Counter(trial.benchmark for trial in side) for side in shared.values()]
        if single := sorted({name for count in counts for name in count if count[name] == 1}):
            cases = counted(len(single), "case")
            notes.append(f"One run a side cannot be judged: give a repeat to {cases}, such as {single[0]}.")
        if not before & now:
            return None, notes
        try:
            return _with_unjudged(compare_runs(shared, threshold=self._threshold)), notes
        except StallscopeError as error:
            return CompareResult(summary=f"{error.message}.", problems=(error.message,)), notes


def _with_unjudged(result: CompareResult) -> CompareResult:
    """One run proves no slowdown, but a gate that cannot tell must not let a worse figure by."""

    def looks_worse(change: Change) -> bool:
        single = min(change.old_runs, change.new_runs) == 1 and change.metric != DURATION
        if not (single and change.better and change.ratio):
            return False
        return (change.ratio - 1) * (1 if change.better == "lower" else -1) > result.threshold

    problems = [
        f"not settled: {describe(c)}; give its case a repeat" for c in result.changes if looks_worse(c)
    ]
    summary = result.summary if result.problems or not problems else f"N{problems[0][1:]}."
    return replace(result, summary=summary, problems=(*result.problems, *problems))


def _passed(trials: Sequence[SweepTrial]) -> list[SweepTrial]:
    return [trial for trial in trials if trial.outcome == "passed"]
