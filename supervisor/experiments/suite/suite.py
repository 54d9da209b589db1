"""What both kinds of suite share: known faults, triage, and the verdict."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ...model.comparisons import CompareResult
from ...model.environment import Environment
from ...model.errors import StallscopeError
from ...model.suites import KnownFault, SuiteFault, SuiteResult
from ...record.store import folder_name
from ...runner.target import Target
from ...runner.trials.batch import Batch
from ...runner.trials.engine import Engine
from ...runner.trials.search import answered
from .verdict import Tried, judge, worded


@dataclass(frozen=True)
class Night:
    """What the user asks of a suite, beside its cases."""

    known: Sequence[KnownFault] = ()
    triage_s: float | None = None  # for each new fault
    flags: Sequence[str] = ()  # that ask for these again


class Suite(Batch[SuiteResult]):
    def __init__(self, header: SuiteResult, night: Night) -> None:
        self.header, self.night = header, night
        self.environment = Environment()
        self.comparison: CompareResult | None = None
        self.resumable = True  # whether the same command would run what is left
        self.notes: list[str] = []
        self.complete_so_far, self._running = False, True
        self._triaged: dict[str, tuple[str, str]] = {}  # by the fault's folder: the summary, and its folder

    @abstractmethod
    def run_cases(self, engine: Engine) -> None: ...

    @abstractmethod
    def tried(self) -> Iterable[Tried]: ...

    @abstractmethod
    def alone(self, case: str) -> Target | None:
        """What runs only this case."""

    def work(self, engine: Engine) -> None:
        try:
            self.run_cases(engine)
            for fault in self.so_far().faults if self.night.triage_s else ():
                if not fault.known and (target := self.alone(fault.cases[0])):
                    self._triage(engine, fault, target)
        finally:
            self._running = False

    def _triage(self, engine: Engine, fault: SuiteFault, target: Target) -> None:
        from ..triage.api import prepare

        folder = f"triage/{folder_name(fault.folder.partition('/')[2], 100)}"
        self.watcher.notice(f"triage of {fault.cases[0]}: {fault.signature}")
        try:
            search = prepare(target.with_options(stdin=False, budget_s=self.night.triage_s), None, None)
            found = answered(search.run(engine.place.folder / folder))
        except StallscopeError as error:
            self.notes.append(f"The triage of {fault.cases[0]} could not be run: {error.message}.")
            return
        self._triaged[fault.folder] = found.summary, folder
        if found.ending == "wedged":
            raise StallscopeError(found.summary)

    def so_far(self) -> SuiteResult:
        blank = replace(
            self.header,
            complete=self.complete_so_far,
            running=self._running,
            comparison=self.comparison,
            stopped=self.stopped,
            notes=(*filter(None, [self.stopped]), *self.header.notes, *self.notes),
            environment=self.environment,
        )
        result = judge(blank, self.tried(), self.night.known)
        faults = []
        for fault in result.faults:
            triage, folder = ("", "") if fault.known else self._triaged.get(fault.folder, ("", ""))
            faults.append(replace(fault, triage=triage, triage_folder=folder))
        return worded(replace(result, faults=tuple(faults)))
