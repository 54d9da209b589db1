"""Cuts one test's own run out of the run of a whole test runner."""

import re
import signal
from collections.abc import Sequence

from msgspec.structs import replace

from ...diagnosis.diagnoser import Diagnoser
from ...diagnosis.history import StallHistory
from ...model.evidence import Look, Thread
from ...model.run import Chunk, Crash, RunResult, Stall
from ...model.signature import Signature
from ...record.faults.printed import Tail, masked
from ...record.faults.signature import FAILURE, is_vague, printed_error, signature, worded
from ...runner.shell import in_shell
from ...text.units import format_duration
from .runners.base import SeenTest


def of_ended(whole: RunResult, test: SeenTest, command: Sequence[str], lone_crash: bool) -> RunResult:
    """For a test with a fault that the runner itself reported."""
    run = replace(
        _own(whole, test, command), stalls=(), cause=None, crash=None, stopped_for=None, findings=()
    )
    if test.outcome == "crashed":
        name = signal.Signals(test.signal).name if test.signal else "a signal or an early exit"
        # With --catch-crash there is the stack of one crash, which must be known to be this test's.
        caught = whole.crash if lone_crash and whole.crash and whole.crash.signal == test.signal else None
        crash = caught or Crash(test.signal or 0, name)
        return _signed(
            replace(run, outcome="crashed", crash=crash, exit_code=None, summary=f"Ended by {name}.")
        )
    if test.outcome == "timeout":
        summary = f"The runner's own time limit ended it after {format_duration(test.seconds)}."
        start_s = _start_s(whole, test)
        last = [s for s in whole.stalls if s.cause and abs((s.end_s or 0) - start_s - test.seconds) < 1]
        if last and not test.in_company and (cause := last[-1].cause):
            run = replace(run, stalls=(replace(_from(last[-1], start_s), end_s=None),), cause=cause)
            summary += f" {cause.summary}"
        return _signed(replace(run, outcome="timeout", exit_code=None, summary=summary))
    # A runner does not say a test's exit status. Any will do to have its output read for an error.
    run = replace(run, outcome="failed", exit_code=1)
    error, ending = printed_error(run), next((line for line in reversed(test.lines) if line.strip()), "")
    said = test.said or (error.phrase if error else Tail(run.output).complaint() or ending)
    # Words such as "assert 1 == 2" fit any fault, so a failure that names no place has its test for one.
    place = test.place or _place(error.place if error and error.place else test.name)
    if error and not test.said:
        said = error._replace(place=None).phrase
    fault = worded(Signature(outcome="failed", cause=FAILURE, place=place, message=masked(said)))
    summary = test.said or (error.phrase if error else f"It failed. {ending[:300]}".strip())
    return replace(run, exit_code=None, summary=summary, signature=fault)


def of_cut_short(
    whole: RunResult, test: SeenTest, command: Sequence[str], looks: Sequence[Look]
) -> RunResult:
    """For a test that was running when the runner ended. With `looks`, other processes ran beside it."""
    start_s = _start_s(whole, test)
    test.seconds = max(whole.duration_s - start_s, 0)
    run = replace(_own(whole, test, command), stalls=tuple(s for s in whole.stalls[-1:] if s.end_s is None))
    if whole.outcome == "crashed":
        return _signed(run)
    if not whole.stopped_for:
        summary = f"The program exited with status {whole.exit_code} in the middle of this test."
        run = replace(run, outcome="failed", exit_code=whole.exit_code, summary=summary)
        return _signed(run, None if whole.exit_code else Signature(outcome="failed", cause="exit status 0"))
    if run.stalls:
        stall = _from((test.pid and _diagnosed(run.stalls[0], looks, test.pid)) or run.stalls[0], start_s)
        run = replace(run, stalls=(stall,), cause=stall.cause)
    if whole.stopped_for in ("hung", "timeout"):
        why = "beyond the time limit" if whole.limits.lead_in_s else "unfinished and seemingly stuck"
        lead = "Hung after {}." if whole.stopped_for == "hung" else f"Ended after {{}}, {why}."
        shared = " Of the tests that were stuck together, one shows this:" * (bool(looks) and not test.pid)
        doing = f"{shared} {run.cause.summary}" if run.cause else ""
        run = replace(run, summary=lead.format(format_duration(test.seconds)) + doing)
    return _signed(run)


def _start_s(whole: RunResult, test: SeenTest) -> float:
    return next((phase.start_s for phase in whole.phases if phase.name == test.key), 0)


def _from(stall: Stall, start_s: float) -> Stall:
    """By the test's own clock."""
    return replace(stall, start_s=max(stall.start_s - start_s, 0), phase=None, lanes=())


def _own(whole: RunResult, test: SeenTest, command: Sequence[str]) -> RunResult:
    return replace(
        whole,
        name=test.name,
        command=tuple(command),
        reproduce=in_shell(["stallscope", "run", "--", *command]),
        reproducer=in_shell(command),
        params={"test": test.name},
        duration_s=test.seconds,
        output=(Chunk(0, "stdout", "".join(f"{line}\n" for line in test.lines)),) if test.lines else (),
        timeline=(),
        phases=(),
        pauses=(),
        failures=(),
        attachments=(),
    )


def _signed(run: RunResult, fault: Signature | None = None) -> RunResult:
    if (fault := fault or signature(run)) and is_vague(fault):
        fault = worded(replace(fault, place=_place(run.name)))
    return replace(run, signature=fault)


def _place(name: str) -> str:
    """A test's name, without its parameters."""
    return re.sub(r"(?<=.)\[.*\]$|/\d+(?=\.|$)", "", name)


def _diagnosed(stall: Stall, looks: Sequence[Look], root: int) -> Stall | None:
    """The stall, diagnosed again as if only this process and its descendants had run."""
    diagnoser, history = Diagnoser(stall.hang_after_s or 300), StallHistory(stall)
    for look in looks:
        if own := _narrowed(look, root):
            history.add(own, diagnoser.assess(own))
    return history.stall() if history.cause else None


def _narrowed(look: Look, root: int) -> Look | None:
    pids = {root}
    while more := {p.pid for p in look.snapshot.processes if p.ppid in pids} - pids:
        pids |= more
    runner = {process.pid for process in look.snapshot.processes} - pids

    def is_own(thread: Thread) -> bool:
        """A worker has a thread that awaits its runner's orders."""
        channels = thread.wait.channels if thread.wait and thread.tid not in pids else ()
        return not any(runner.intersection(channel.peers) for channel in channels)

    processes = tuple(
        replace(process, threads=tuple(filter(is_own, process.threads)))
        for process in look.snapshot.processes
        if process.pid in pids
    )
    tids = {thread.tid for process in processes for thread in process.threads}
    own = replace(
        look,
        snapshot=replace(look.snapshot, root=root, processes=processes),
        stacks=tuple(stack for stack in look.stacks if stack.pid in pids and not tids.isdisjoint(stack.tids)),
        rings=tuple(ring for ring in look.rings if ring.pid in pids),
        bursts=tuple(burst for burst in look.bursts if burst.pid in pids),
        memory=tuple(watch for watch in look.memory if watch.pid in pids),
        traces=tuple(trace for trace in look.traces if trace.tid in tids),
    )
    return own if processes else None
