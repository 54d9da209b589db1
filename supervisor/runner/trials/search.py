"""What every search does around its strategy: the folder, reports on the way, and the final result."""

import hashlib
import math
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import msgspec
from msgspec.structs import replace

from ... import __version__
from ...model.base import Result, as_text
from ...model.errors import StallscopeError
from ...model.plan import Plan
from ...model.searches import SearchResult
from ...probes.machine.environment import detail
from ...text.units import format_duration
from ..supervise import started_now
from ..target import Target
from .commands import supervised_command
from .examples import with_examples
from .lab import Trials, Watcher
from .request import Attempt, NoMoreTrials, tables
from .resume import Resumable
from .stdin import Input, our_stdin

R = TypeVar("R", bound=SearchResult)
R_co = TypeVar("R_co", bound=SearchResult, covariant=True)
BUDGET_S = 30 * 60.0
Folder = str | os.PathLike[str] | None


class Strategy(Protocol[R_co]):
    def search(self) -> R_co: ...

    def smallest_failure(self) -> Attempt | None: ...


@dataclass
class Search(Generic[R]):
    """One search of one target, checked and ready to run."""

    target: Target
    kind: type[R]
    strategy: Callable[[Trials], Strategy[R]]
    flags: Sequence[str] = ()  # those that say which search this is
    manual: bool = False  # a person swaps the software between trials
    folder: Path | None = None  # once it has begun

    @property
    def budget_s(self) -> float:
        return math.inf if self.kind().kind == "repeat" else self.target.options.budget_s or BUDGET_S

    def run(self, out: Folder, watcher: Watcher | None = None) -> R:
        verb = "run" if self.kind().kind == "repeat" else self.kind().kind
        plan = self.target.plan()
        slurm = self.target.slurm
        node = slurm.one_node() if slurm else ""

        def identity(seen: Callable[[Plan], object]) -> dict[str, object]:
            return {
                "command": self.kind().kind,
                "options": [*self.flags] if verb != "run" else [],  # more repeats may follow
                "recipe, parameters or limits": _digest(seen(plan)),
                "working folder": os.getcwd(),
            }

        more = [] if self.budget_s in (BUDGET_S, math.inf) else ["--budget", f"{self.budget_s:.10g}s"]
        more += slurm.flags() if slurm else []
        header = self.kind(
            version=__version__,
            name=self.target.name,
            started_at=started_now(),
            labels=self.target.options.labels,
            recipes=self.target.options.recipes,
            reproduce=self.target.command_line(verb, flags=[*self.flags, *more]),
        )
        watcher = watcher or Watcher()
        stdin = our_stdin(plan.limits.stall_after_s, watcher.notice) if self.target.options.stdin else Input()
        header = replace(header, reproduce=header.reproduce + stdin.redirection)
        folder = Path(out) if out else None
        with Resumable.open(folder, header.name, identity, stdin, not self.manual) as place:
            self.folder = place.folder
            trials = Trials(self.target, place, self.budget_s, watcher, header, node)
            try:
                result = self._finished_or_interrupted(trials, header)
            except StallscopeError as error:
                summary = f"Stopped: {error.message.removesuffix('.')}."
                place.conclude(replace(trials.so_far(), ending="interrupted", summary=summary))
                raise
            return place.conclude(with_examples(result, place.folder))

    def _finished_or_interrupted(self, trials: Trials, header: R) -> R:
        try:
            return self._finished(trials, header)
        except KeyboardInterrupt:
            # The strategy says what the trials so far come to.
            trials.stopped = "interrupted"
            trials.rewind()
            return self._finished(trials, header)

    def _finished(self, trials: Trials, header: R) -> R:
        smallest = example = None
        try:
            strategy = self.strategy(trials)
            result = strategy.search()
            smallest = strategy.smallest_failure()
            example = getattr(strategy, "example", None) or smallest
        except NoMoreTrials as stop:
            result = self.kind(summary="Undecided: no trial finished.", ending=stop.ending, exit_status=1)
        rows, controls = tables(trials.attempts)
        result = replace(
            result,
            **{name: getattr(header, name) for name in Result.__struct_fields__},
            trials=rows,
            controls=controls,
            duration_s=sum(attempt.run.duration_s for attempt in trials.attempts),
            ending="wedged" if trials.problem else result.ending,
        )
        if smallest:
            supervised = supervised_command(self.target, smallest.request)
            given = trials.place.stdin.redirection
            result = replace(
                result, reproducer=smallest.command + given, reproducer_supervised=supervised + given
            )
            if not given and (mark := trials.place.stdin.mark()) and mark[0]:
                note = "Every trial read the same stdin. It is not stored: give it to the reproducer."
                result = replace(result, notes=(*result.notes, note))
        if shown := example or next(iter(trials.attempts), None):
            run = trials.stored(shown)
            environment = run.environment
            wanted = self.target.options.details == "always" or (
                example and result.ending in ("finished", "budget")
            )
            if wanted and not self.target.slurm:
                environment = detail(environment, trials.plan(shown.request))
            result = replace(result, environment=environment)
            if example:
                result = replace(
                    result, example=replace(run, environment=environment), example_folder=example.folder
                )
        return self._with_ending(result, trials)

    def _with_ending(self, result: R, trials: Trials) -> R:
        resume = f"The same command with --out {trials.place.folder} resumes."
        allowed = format_duration(self.target.options.budget_s or BUDGET_S)
        budget = f"The budget of {allowed} was not enough for everything."
        why, status = {
            "budget": (budget, result.exit_status),
            "interrupted": ("Interrupted.", 128 + signal.SIGINT),
            "paused": ("Paused for a manual step.", 1),
            "wedged": ("Reset the device, reboot, or remove the lock.", result.exit_status or 1),
        }.get(result.ending, ("", result.exit_status))
        if trials.problem:
            result = replace(
                result, summary=trials.problem, notes=(f"Until then: {result.summary}", *result.notes)
            )
        return (
            replace(result, notes=(*result.notes, f"{why} {resume}"), exit_status=status) if why else result
        )


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def flag_words(given: Mapping[str, object]) -> list[str]:
    return [word for flag, value in given.items() if value is not None for word in (flag, as_text(value))]


def answered(result: R) -> R:
    """For the Python API: Ctrl-C reaches the caller, once the partial result is saved."""
    if result.ending == "interrupted":
        raise KeyboardInterrupt
    return result
