"""Python frames, through py-spy."""

import os
import re
import shutil
import sys
import sysconfig

import msgspec

from ...linux.helper import run_helper
from ...linux.memory import DELETED, mappings
from ...model.base import Frozen
from ...model.evidence import Process
from ...model.stacks import Frame, Stack
from ...model.verdict import Gap

_DEADLINE_S = 5.0
_TRIES = 2  # without a pause, py-spy can catch a frame in mid-change
_INTERPRETER = re.compile(r"/(lib)?python([23][^/]*)?$")  # `venv --copies` leaves the version out


class _Frame(Frozen, frozen=True):
    name: str
    filename: str
    line: int


class _Thread(Frozen, frozen=True):
    os_thread_id: int | None
    frames: list[_Frame]


def is_python(process: Process) -> bool:
    code = mappings(process.threads[0].tid, only_code=True)
    return any(_INTERPRETER.search(mapping.path.removesuffix(DELETED)) for mapping in code)


def python_stacks(process: Process) -> list[Stack] | Gap:
    """It never pauses the process: py-spy's own way of doing so would interrupt waits."""
    # pip puts py-spy beside our own command, which need not be on PATH.
    beside = (sysconfig.get_path("scripts"), os.path.dirname(sys.argv[0]))
    program = shutil.which("py-spy", path=os.pathsep.join((*os.get_exec_path(), *beside))) or "py-spy"
    for _ in range(_TRIES):
        done = run_helper(
            [program, "dump", "--nonblocking", "--json", "--pid", str(process.pid)], _DEADLINE_S
        )
        if not done.status:
            break
    what = f"Python frames of {process.name} (pid {process.pid})"
    if done.problem:
        return Gap(what, done.problem, "`stallscope doctor` says what py-spy may read here")
    try:
        threads = msgspec.json.decode(done.stdout, type=list[_Thread])
    except msgspec.DecodeError as error:
        return Gap(what, f"py-spy's answer is unreadable: {error}")
    tids = {thread.inner_tid: thread.tid for thread in process.threads}
    return [
        Stack(
            pid=process.pid,
            tids=(tids.get(thread.os_thread_id, thread.os_thread_id),) if thread.os_thread_id else (),
            frames=tuple(Frame(f.name, f.filename, file=f.filename, line=f.line) for f in thread.frames),
            language="python",
            process=process.name,
        )
        for thread in threads
        if thread.frames
    ]
