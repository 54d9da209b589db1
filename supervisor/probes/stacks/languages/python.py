"""Python frames, through py-spy. It never pauses the process: its way of doing so would interrupt waits."""

import os
import shutil
import sys
import sysconfig
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from ....linux.helper import run_helper
from ....model.base import Frozen
from ....model.stacks import Frame
from ....model.verdict import Gap
from . import asyncio_tasks
from .subject import Answer, Subject, Unreadable, source_frame

_DEADLINE_S = 5.0
_TRIES = 2  # without a pause, py-spy can catch a frame in mid-change

# The only variables that we look at, by the end of the file's path and the function.
_VARIABLES = {
    ("torch/multiprocessing/spawn.py", "_wrap"): "i",
    ("torch/utils/data/_utils/worker.py", "_worker_loop"): "worker_id",
    ("asyncio/runners.py", "run"): "main",
}


class _Variable(Frozen, frozen=True):
    name: str
    addr: int
    repr: str | None = None


class _SpyFrame(Frozen, frozen=True):
    name: str
    filename: str
    line: int
    locals: list[_Variable] | None = None

    @property
    def wanted(self) -> str | None:
        rows = _VARIABLES.items()
        return next(
            (name for (file, f), name in rows if f == self.name and self.filename.endswith(file)), None
        )

    @property
    def variable(self) -> _Variable | None:
        return next((each for each in self.locals or () if each.name == self.wanted), None)


class _SpyThread(Frozen, frozen=True):
    os_thread_id: int | None
    frames: list[_SpyFrame]


def stacks(subject: Subject) -> Answer:
    threads = _dump(subject.process.pid)
    if any(frame.wanted for thread in threads for frame in thread.frames):
        with suppress(Unreadable):  # The frames matter more.
            threads = _dump(subject.process.pid, "--locals")
    found = [
        replace(
            subject.stack("python", list(map(_frame, thread.frames))),
            tids=(subject.tid(thread.os_thread_id) or thread.os_thread_id,) if thread.os_thread_id else (),
        )
        for thread in threads
        if thread.frames
    ]
    main = {f.variable.addr for thread in threads for f in thread.frames if f.variable and f.wanted == "main"}
    try:
        return asyncio_tasks.among(found, subject, subject.runtime, main)
    except Unreadable as error:
        return [
            *found,
            Gap(f"asyncio tasks of {subject.process.name} (pid {subject.process.pid})", str(error)),
        ]


def _frame(frame: _SpyFrame) -> Frame:
    value = frame.variable.repr or "" if frame.variable else ""
    number = int(value) if value.isdecimal() else None
    return replace(source_frame(frame.name, frame.filename, frame.line), number=number)


def _dump(pid: int, *flags: str) -> list[_SpyThread]:
    # pip puts py-spy beside our own command, which need not be on PATH.
    beside = (sysconfig.get_path("scripts"), os.path.dirname(sys.argv[0]))
    program = shutil.which("py-spy", path=os.pathsep.join((*os.get_exec_path(), *beside))) or "py-spy"
    for _ in range(_TRIES):
        done = run_helper(
            [program, "dump", "--nonblocking", "--json", *flags, "--pid", str(pid)], _DEADLINE_S
        )
        if not done.status:
            break
    if done.problem:
        raise Unreadable(done.problem, "`stallscope doctor` says what py-spy may read here")
    try:
        return msgspec.json.decode(done.stdout, type=list[_SpyThread])
    except msgspec.DecodeError as error:
        raise Unreadable(f"py-spy's answer is unreadable: {error}") from None
