"""What the user asked to have done between the verdict and the kill: dumps, and the recipe's own commands."""

import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from threading import Event
from typing import NamedTuple

from ..linux.helper import LEAVING_S, run_helper
from ..linux.ptrace import Tracer, Unstoppable
from ..model.events import Noted
from ..model.verdict import Gap
from ..probes.stacks.core import write_core
from ..record.hiding import hidden
from .job import Job
from .mailbox import Mailbox, Worker

_DEADLINE_S, _BLOCKED_S = 120.0, 300.0
_CORE, _INTERRUPTED = "the core file", "stallscope was interrupted"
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


class LastStep(NamedTuple):
    what: str
    perform: Callable[[Event], Noted]  # until the event cancels it
    finishes: bool = False  # once begun, whatever the user says

    def missed(self, why: str) -> Noted:
        return Noted(gaps=(Gap(self.what, why),))


def asked_for(job: Job, pid: int, tracer: Tracer | None) -> Iterator[LastStep]:
    if "core" in job.options.dumps:
        yield LastStep(_CORE, partial(_dump_core, Path(job.folder), pid, tracer))
    commands = {f"before-kill-{n}.txt": command for n, command in enumerate(job.plan.before_kill, 1)}
    if "gdb" in job.options.dumps:
        commands["gdb.txt"] = (*_GDB, "-p", str(pid))
    for name, command in commands.items():
        # A debugger that is cut off may leave a process stopped, and `attach` may send it no CONT.
        yield LastStep(_quoted(command), partial(_save_output, job, pid, name, command), bool(job.attach))


def carry_out(step: LastStep, mailbox: Mailbox, hurried: Callable[[], bool]) -> Noted:
    """Cancels it if the user interrupts us. It runs on a thread that is abandoned if it blocks."""
    mailbox.wait(0)
    if hurried():
        return step.missed(_INTERRUPTED)
    cancelled = Event()
    future = Worker(mailbox).submit(partial(step.perform, cancelled))
    deadline = time.monotonic() + _BLOCKED_S
    while not future.done():
        if hurried() and not (step.finishes or cancelled.is_set()):
            cancelled.set()
            deadline = time.monotonic() + 3 * LEAVING_S
        if time.monotonic() > deadline:
            why = _INTERRUPTED if cancelled.is_set() else "it took too long"
            cancelled.set()
            return step.missed(why)
        mailbox.wait(1)
    error = future.exception()
    return step.missed(f"stallscope failed with {error!r}") if error else future.result()


def _dump_core(folder: Path, pid: int, tracer: Tracer | None, cancelled: Event) -> Noted:
    try:
        write_core(pid, folder / f"core.{pid}", tracer, cancelled)
    except InterruptedError:
        return Noted(gaps=(Gap(_CORE, _INTERRUPTED),))
    except OSError as error:
        return Noted(gaps=(Gap(_CORE, error.strerror or str(error)),))
    except Unstoppable:
        return Noted(gaps=(Gap(_CORE, "a thread could not be stopped"),))
    return Noted(attachments=(f"core.{pid}",))


def _save_output(job: Job, pid: int, name: str, command: Sequence[str], cancelled: Event) -> Noted:
    variables = {**job.plan.env, "STALLSCOPE_PID": str(pid), "STALLSCOPE_OUT": job.folder}
    done = run_helper(command, _DEADLINE_S, env=variables, cwd=job.plan.cwd, cancelled=cancelled)
    problem, files = _INTERRUPTED if cancelled.is_set() else done.problem, []
    try:
        if done.stdout or done.stderr:
            Path(job.folder, name).write_text(hidden(done.stdout + done.stderr))
            files.append(name)
    except OSError as error:
        problem = f"its output could not be saved: {error.strerror}"
    return Noted(gaps=(Gap(_quoted(command), problem),) if problem else (), attachments=tuple(files))


def _quoted(command: Sequence[str]) -> str:
    return f"`{shlex.join(command)}`"
