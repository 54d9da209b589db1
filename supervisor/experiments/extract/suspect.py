"""Says from a run's calls which launch or build to capture, or why there is none."""

from dataclasses import dataclass
from typing import Literal

from ...model.calls import Calls
from ...model.run import RunResult
from ...model.searches import ExtractAnswer
from ...text.units import format_duration

Kind = Literal["hang", "crash", "error"]
_BY_HAND = "To capture a launch all the same, give --kernel NAME."


class NoReproducer(Exception):
    def __init__(self, answer: ExtractAnswer, summary: str, *notes: str, kernel: str | None = None) -> None:
        self.answer, self.summary, self.notes, self.kernel = answer, summary, notes, kernel


@dataclass(frozen=True)
class Fault:
    """What a replay has to show."""

    kind: Kind
    code: int = 0  # the signal, or OpenCL's error
    age_s: float = 0.0  # for which the launch or build had gone on
    proven: bool = False
    cut_short: bool = False  # a time limit ended it, and nothing says that it was stuck
    compiling: bool = False


@dataclass(frozen=True)
class Suspect:
    kernel: str = ""  # empty: any launch
    number: int = 0
    build: int = 0
    sure: bool = False


def kind_of(run: RunResult) -> Kind | None:
    kinds: dict[str, Kind] = {"hung": "hang", "timeout": "hang", "crashed": "crash", "failed": "error"}
    return kinds.get(run.outcome)


def fault_of(run: RunResult, began_s: float = 0.0, error: int = 0) -> Fault:
    return Fault(
        kind_of(run) or "error",
        code=run.crash.signal if run.crash else error,
        age_s=max(run.duration_s - began_s, 0.0),
        proven=run.outcome == "hung" and run.cause is not None and run.cause.confidence == "proven",
        cut_short=run.stopped_for == "timeout",
        compiling=run.cause is not None and run.cause.kind == "compiling",
    )


def not_in_a_kernel(run: RunResult, why: str) -> NoReproducer:
    return NoReproducer(
        "not-in-a-kernel", f"The fault is not in a kernel, so there is no reproducer: {why}.", run.summary
    )


def find(run: RunResult) -> tuple[Suspect, Fault]:
    """Raises NoReproducer."""
    kind, calls = kind_of(run), run.calls
    if kind is None:
        took = format_duration(run.duration_s)
        raise NoReproducer("no-fault", f"It passed in {took}, so there is nothing to extract.", _BY_HAND)
    if calls is None:
        if gap := next((gap for gap in run.gaps if "CUDA calls" in gap.what), None):
            raise NoReproducer("undecided", f"Its calls could not be recorded: {gap.why}.", run.summary)
        raise not_in_a_kernel(run, "no OpenCL, Level Zero or CUDA call was seen")
    alone = len(calls.processes) <= 1
    if kind == "error":
        return _failed(run, calls)
    for call in (call for call in calls.in_progress if call.kind == "build"):
        if not call.name.startswith("cl"):
            raise NoReproducer("not-covered", f"It is in {call.name}. Only OpenCL builds can be extracted.")
        return Suspect(build=call.build, sure=alone and kind == "hang"), fault_of(run, call.start_s)
    for launch in (one for one in calls.pending if one.state not in ("waiting", "queued")):
        sure = launch.state != "unknown"
        if launch.api != "OpenCL":
            summary = (
                f"The fault is {'' if sure else 'probably '}in launch {launch.number:,} of kernel "
                f"{launch.kernel}. For {launch.api} only the launch can be named: "
                "reproducers are made for OpenCL."
            )
            raise NoReproducer("not-covered", summary, run.summary, kernel=launch.kernel)
        # After a crash nobody could ask the driver how far it had come.
        named = Suspect(launch.kernel, launch.number, sure=sure and alone)
        return named if kind == "hang" else Suspect(), fault_of(run, launch.start_s)
    if waiting := next((one for one in calls.pending if one.state == "waiting"), None):
        why = f"launch {waiting.number:,} of {waiting.kernel} never started, since it waits for an event"
        raise not_in_a_kernel(run, why)
    raise not_in_a_kernel(run, "no launch or build was under way")


def _failed(run: RunResult, calls: Calls) -> tuple[Suspect, Fault]:
    """A GPU reports a kernel's crash as an error of the next wait."""
    waits = [call for call in calls.failed if call.kind == "wait" or call.blocking]
    if not waits or not calls.launches:
        summary = "It fails, but no launch or build hung or crashed, so there is no reproducer."
        raise NoReproducer("not-in-a-kernel", summary, run.summary, _BY_HAND)
    if not waits[0].name.startswith("cl"):
        summary = f"{waits[0].name} returned {waits[0].error}. Reproducers are made only for OpenCL."
        raise NoReproducer("not-covered", summary, run.summary)
    return Suspect(), fault_of(run, error=waits[0].error)
