"""Starts the program. Not with subprocess or pexpect: both mistake a ptrace stop for an exit."""

import ctypes
import errno
import os
import signal
from collections.abc import Callable, Mapping
from typing import NoReturn

from ..linux.libc import PR_SET_PDEATHSIG, PR_SET_PTRACER, PR_SET_PTRACER_ANY, libc, prctl
from .job import Job
from .output.terminals import Terminals

_PAGERS = ("PAGER", "GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER")


class CannotStart(Exception):
    def __init__(self, message: str, missing: bool) -> None:
        super().__init__(message)
        self.missing = missing


def stdin_for(job: Job, terminals: Terminals) -> int:
    if job.plan.answers:
        return terminals.lines["tty"].theirs
    return 0 if job.options.stdin else os.open(job.plan.stdin or os.devnull, os.O_RDONLY)


def start(
    job: Job,
    variables: Mapping[str, str],
    terminals: Terminals,
    stdin: int,
    before_exec: Callable[[int], None],
) -> int:
    """The pid. Call it before any thread is started; `before_exec` may start one."""
    go_read, go_write = os.pipe()
    error_read, error_write = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(go_write)
        os.environ.update(variables)
        _become(job, terminals, stdin, go_read, error_write)
    os.close(go_read)
    os.close(error_write)
    before_exec(pid)
    os.write(go_write, b"!")
    os.close(go_write)
    with open(error_read, "rb") as errors:
        code, _, path = os.fsdecode(errors.read()).partition(" ")
    if not code:
        return pid
    if path == job.plan.cwd:
        raise CannotStart(f"Cannot enter {path}: {os.strerror(int(code))}.", missing=False)
    hint = " Say where it is with -p binary=PATH." if "binary" in job.plan.params else ""
    raise CannotStart(
        f"Cannot run {path}: {os.strerror(int(code))}.{hint}", missing=int(code) == errno.ENOENT
    )


def _become(job: Job, terminals: Terminals, stdin: int, go: int, errors: int) -> NoReturn:
    plan, keep = job.plan, job.options.on_hang == "keep"
    try:
        os.setpgid(0, job.group or 0)
        if "tty" in terminals.lines:
            os.tcsetpgrp(terminals.lines["tty"].theirs, os.getpid())
        os.dup2(stdin, 0)
        if stdin == 0 and 0 in job.closed_streams:
            os.close(0)
        terminals.install()
        # Under Yama this lets our py-spy in, or the debugger of a user who keeps the process.
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY if keep else os.getppid())
        if not keep:
            prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if "stdout" not in terminals.piped:
            for pager in _PAGERS:  # Nobody can type into this terminal.
                os.environ.setdefault(pager, "cat")
        if plan.cwd:
            os.chdir(plan.cwd)
            os.environ["PWD"] = os.getcwd()
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_IGN if number in job.ignored_signals else signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, job.blocked_signals)
        if os.read(go, 1):
            # Unlike os.execvp, this runs a script without a #! line, as timeout(1) does.
            words = [os.fsencode(word) for word in plan.argv]
            libc.execvp(words[0], (ctypes.c_char_p * (len(words) + 1))(*words, None))
            raise OSError(ctypes.get_errno(), "", plan.argv[0])
    except OSError as error:
        os.write(errors, os.fsencode(f"{error.errno} {error.filename or plan.argv[0]}"))
    finally:
        os._exit(127)
