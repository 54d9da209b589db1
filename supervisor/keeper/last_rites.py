"""What the user asked to have done between the verdict and the kill: dumps, and the recipe's own commands."""

import os
import shlex
import time
from collections.abc import Callable
from pathlib import Path

from ..model.events import Noted
from ..model.verdict import Gap
from ..probes.core import write_core
from ..probes.helper import run_helper
from ..probes.ptrace import Tracer, Unstoppable
from .job import Job
from .mailbox import Mailbox, Worker

_DEADLINE_S = 120.0
_GDB = (
    "gdb",
    "-batch",
    "-nx",
    "-iex",
    "set auto-load off",
    "-ex",
    "info threads",
    "-ex",
    "thread apply all bt full",
)


def missed(why: str = "stallscope was interrupted") -> Noted:
    return Noted(gaps=(Gap("what `--dump` or `before_kill` asks for", why),))


def attend(job: Job, pid: int, tracer: Tracer | None, mailbox: Mailbox, hurried: Callable[[], bool]) -> Noted:
    """Performs them on a thread that is abandoned if the user interrupts us, or if it blocks."""
    if hurried():
        return missed()
    future = Worker(mailbox).submit(lambda: perform(job, pid, tracer))
    deadline = time.monotonic() + 300 * (1 + len(job.plan.before_kill))
    while not future.done():
        if hurried():
            return missed()
        if time.monotonic() > deadline:
            return missed("it took too long")
        mailbox.wait(1)
    return missed(f"stallscope failed with {error!r}") if (error := future.exception()) else future.result()


def perform(job: Job, pid: int, tracer: Tracer | None) -> Noted:
    folder, files, gaps = Path(job.folder), [], []
    commands = {f"before-kill-{n}.txt": command for n, command in enumerate(job.plan.before_kill, 1)}
    if "gdb" in job.options.dumps:
        commands["gdb.txt"] = (*_GDB, "-p", str(pid))
    if "core" in job.options.dumps:
        try:
            write_core(pid, folder / f"core.{pid}", tracer)
            files.append(f"core.{pid}")
        except (OSError, Unstoppable) as error:
            gaps.append(Gap("the core file", str(error) or "a thread could not be stopped"))
    variables = {**job.plan.env, "STALLSCOPE_PID": str(pid), "STALLSCOPE_OUT": os.fspath(folder)}
    for name, command in commands.items():
        done = run_helper(command, _DEADLINE_S, env=variables, cwd=job.plan.cwd)
        problem = done.problem
        try:
            if done.stdout or done.stderr:
                (folder / name).write_text(done.stdout + done.stderr)
                files.append(name)
        except OSError as error:
            problem = f"its output could not be saved: {error.strerror}"
        if problem:
            gaps.append(Gap(f"`{shlex.join(command)}`", problem))
    return Noted(gaps=tuple(gaps), attachments=tuple(files))
