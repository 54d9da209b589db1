"""One supervised run of a plan."""

import os
import shlex
import threading
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from .. import __version__
from ..keeper.job import Job
from ..keeper.link import at_persons_terminal
from ..model.events import Noted
from ..model.options import Options
from ..model.plan import Plan
from ..model.run import RunResult
from ..model.verdict import Finding
from ..probes.machine import environment
from ..record.run_folder import RunFolder
from ..text.secrets.known import KNOWN
from .findings import findings_after
from .follow import Observer, Recording, Unsaved
from .shell import own_command
from .signals import Interrupted, forwarding
from .steps import prepared, step_plans

_TROUBLE = ("failed", "crashed", "hung", "timeout", "running")


def supervise(
    plan: Plan,
    folder: Path | RunFolder,
    options: Options,
    reproduce: str = "",
    *,
    observer: Observer | None = None,
    watched: bool = False,
    stop: threading.Event | None = None,
) -> RunResult:
    """Safe on any thread. A signal to this process, or setting `stop`, gives the outcome `interrupted`."""
    KNOWN.learn_plan(plan)
    folder = folder if isinstance(folder, RunFolder) else RunFolder(folder.absolute())
    with forwarding() as received, closing(folder):
        result = _recorded(plan, folder, options, received, stop, reproduce, observer, watched)
    # The caller must hear of a signal that came too late for the run.
    if received and result.outcome != "interrupted":
        raise Interrupted(128 + received[0], result)
    return result


def _recorded(
    plan: Plan,
    folder: RunFolder,
    options: Options,
    received: list[int],
    stop: threading.Event | None,
    reproduce: str = "",
    observer: Observer | None = None,
    watched: bool = False,
) -> RunResult:
    recording = Recording(folder, _skeleton(plan, options, reproduce), options.report)
    if options.report and (plan.setup or plan.warmup):  # These may take long.
        recording.refresh_page()
    steps = partial(_steps, plan, folder, options)
    if all(prepared(recording, steps(kind, received, stop)) for kind in ("setup", "warmup")):
        attended = options.stdin and not plan.answers and at_persons_terminal()
        job = job_for(plan, options, recording)
        recording.follow(
            replace(job, group=os.getpgrp() if attended else None, watched=watched), received, observer, stop
        )
    for name, step in steps("cleanup", received, None):
        if step.outcome != "passed":
            recording.add(Noted(findings=(Finding("cleanup", f"The step {name} failed. {step.summary}"),)))
    recording.add(Noted(findings=tuple(findings_after(plan, recording.fold.result()))))
    if not received:
        add_details(recording, plan, options)
    return recording.finish()


def job_for(plan: Plan, options: Options, recording: Recording) -> Job:
    found = recording.fold.result().environment
    return Job(
        plan=plan,
        options=options,
        folder=str(recording.folder.work),
        files=recording.files,
        environment=found,
    )


def add_details(recording: Recording, plan: Plan | None, options: Options) -> None:
    result = recording.fold.result()
    if options.details == "always" or (options.details == "trouble" and result.outcome in _TROUBLE):
        recording.add(Noted(environment=environment.detail(result.environment, plan)))


def started_now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _skeleton(plan: Plan, options: Options, reproduce: str) -> RunResult:
    return RunResult(
        version=__version__,
        name=plan.name,
        started_at=started_now(),
        reproduce=reproduce or shlex.join(("stallscope", "run", "--", *plan.argv)),
        reproducer=own_command(plan, plan.argv),
        labels=options.labels,
        recipes=options.recipes,
        outcome="running",
        command=plan.argv,
        cwd=os.path.abspath(plan.cwd or "."),
        params=plan.params,
        limits=plan.limits,
        environment=environment.basic({**os.environ, **plan.env}, plan.env),
    )


def _steps(
    plan: Plan,
    folder: RunFolder,
    options: Options,
    kind: str,
    received: list[int],
    stop: threading.Event | None,
) -> Iterator[tuple[str, RunResult]]:
    """Each step is supervised like the run itself, in a folder of its own, and its output is not shown."""
    quiet = Options(
        pty=options.pty, passive=options.passive, calls=options.calls, details="never", report=False
    )
    for step in step_plans(plan, kind):
        with forwarding() as heard, closing(folder.for_step(step.name)) as own:
            if kind != "cleanup":  # A signal ends the clean-up step that it meets, and no other.
                heard += received[:1]
            try:
                result = _recorded(step, own, quiet, heard, stop)
            except Unsaved as error:  # The run goes on, and its own folder has the same fault to tell of.
                result = error.result
        received += heard
        yield step.name, result
