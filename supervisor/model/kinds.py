"""The one table of result kinds. Its entries are names, so that a plain run imports no other kind."""

from importlib import import_module
from typing import NamedTuple

from .base import Result


class Kind(NamedTuple):
    model: str  # the module here that defines its type
    type_name: str
    view: str  # the module in report/kinds/ that says what it shows
    template: str

    @property
    def result_type(self) -> type[Result]:
        found: type[Result] = getattr(import_module(f".{self.model}", __package__), self.type_name)
        return found


KINDS = {
    "run": Kind("run", "RunResult", "runs", "run.html"),
    "attach": Kind("run", "AttachResult", "runs", "run.html"),
    "repeat": Kind("searches", "RepeatResult", "searches", "search.html"),
    "bisect": Kind("searches", "BisectResult", "searches", "search.html"),
    "reduce": Kind("searches", "ReduceResult", "searches", "search.html"),
    "order": Kind("searches", "OrderResult", "searches", "search.html"),
    "triage": Kind("searches", "TriageResult", "searches", "search.html"),
    "extract": Kind("searches", "ExtractResult", "extracts", "extract.html"),
    "sweep": Kind("sweeps", "SweepResult", "sweeps", "sweep.html"),
    "suite": Kind("suites", "SuiteResult", "suites", "suite.html"),
    "compare": Kind("comparisons", "CompareResult", "comparisons", "compare.html"),
    "ranks": Kind("ranks", "RanksResult", "ranks", "ranks.html"),
    "history": Kind("history", "HistoryResult", "history", "history.html"),
}
