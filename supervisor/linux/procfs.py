"""Single files of /proc. A process may end at any moment, so what is gone reads as empty."""

import os
import re
import select
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ..model.evidence import Io
from .abandonable import Abandonable

TICK_S = 1 / os.sysconf("SC_CLK_TCK")
PAGE = os.sysconf("SC_PAGE_SIZE")
HIDDEN = "?"  # our own state for a process that a /proc mounted with hidepid does not show
_STATUS = r"\n(Name|Tgid|TracerPid|Uid|NStgid|NSpid|SigBlk|SigCgt|Seccomp\w*|voluntary_ctxt_switches):\t(.*)"
_MOST_PARENT_THREADS = 32
_OFFSET_CLOCKS = {"monotonic": time.CLOCK_MONOTONIC, "boottime": time.CLOCK_BOOTTIME}
_OFFSET_CLOCKS |= {str(clock): clock for clock in _OFFSET_CLOCKS.values()}  # as Linux 5.6 names them


class Stat(NamedTuple):
    pid: int
    name: str
    state: str
    ppid: int
    group: int
    session: int
    major_faults: int
    user_s: float
    kernel_s: float
    reaped_s: float
    threads: int
    started: int  # with the pid, this identifies a process for good
    rss_bytes: int
    mapped_bytes: int = 0

    @property
    def dead(self) -> bool:
        """A leader that has exited is a zombie while its other threads run on."""
        return self.state in "ZX" and self.threads <= 1


class Scheduled(NamedTuple):
    """One thread, since it began."""

    cpu_s: float
    queued_s: float  # waiting for a CPU
    turns: int  # times that it was given one


def read(path: str) -> str:
    try:
        with open(f"/proc/{path}", "rb", buffering=0) as file:
            return file.readall().decode(errors="replace")
    except OSError:
        return ""


def link(path: str) -> str:
    try:
        return os.readlink(f"/proc/{path}".encode()).decode(errors="replace")
    except OSError:
        return ""


def numbers(folder: str = "") -> list[int]:
    """The pids, tids or descriptors in a folder."""
    try:
        return sorted(int(name) for name in os.listdir(f"/proc/{folder}") if name.isdigit())
    except OSError:
        return []


def fields(path: str) -> dict[str, str]:
    """A file of `key: value` lines."""
    pairs = (line.partition(":") for line in read(path).splitlines())
    return {key: value.strip() for key, _, value in pairs}


def status(tid: int) -> dict[str, str]:
    """The few lines that we use: there are sixty, for each of perhaps a thousand threads."""
    return dict(re.findall(_STATUS, "\n" + read(f"{tid}/task/{tid}/status")))


def stat(pid: int, tid: int | None = None) -> Stat | None:
    text = read(f"{pid}/stat" if tid is None else f"{pid}/task/{tid}/stat")
    head, _, tail = text.rpartition(") ")
    if not head:
        return None
    field = tail.split()
    return Stat(
        pid=tid or pid,
        name=head.partition("(")[2],
        state=field[0],
        ppid=int(field[1]),
        group=int(field[2]),
        session=int(field[3]),
        major_faults=int(field[9]),
        user_s=int(field[11]) * TICK_S,
        kernel_s=int(field[12]) * TICK_S,
        reaped_s=(int(field[13]) + int(field[14])) * TICK_S,
        threads=int(field[17]),
        started=int(field[19]),
        rss_bytes=int(field[21]) * PAGE,
        mapped_bytes=int(field[20]),
    )


def hidden_children(parent: int) -> list[Stat]:
    """Under hidepid, a live child that is setuid or undumpable shows only in its parent's list."""
    tids = numbers(f"{parent}/task")[:_MOST_PARENT_THREADS]
    found = []
    for pid in (int(word) for tid in tids for word in read(f"{parent}/task/{tid}/children").split()):
        if os.path.exists(f"/proc/{pid}/stat"):
            continue
        with suppress(OSError), open(os.pidfd_open(pid), "rb", buffering=0) as process:
            ending = select.poll()
            ending.register(process, select.POLLIN)
            if not ending.poll(0):
                ids = parent, os.getpgid(pid), os.getsid(pid)
                found.append(Stat(pid, "a hidden process", HIDDEN, *ids, 0, 0.0, 0.0, 0.0, 1, 0, 0))
    return found


def state(tid: int) -> str:
    found = stat(tid, tid)
    return found.state if found else "X"


def scheduled(tid: int) -> Scheduled | None:
    """None if the thread is gone, or the kernel keeps no such counts."""
    counts = read(f"{tid}/task/{tid}/schedstat").split()
    if not counts or not _counts_turns():
        return None
    return Scheduled(int(counts[0]) / 1e9, int(counts[1]) / 1e9, int(counts[2]))


@cache
def _counts_turns() -> bool:
    """A kernel that does not shows three zeros, as any kernel does for a thread that is yet to run."""
    return read("self/schedstat").split() != ["0"] * 3


def cpu_s(pid: int) -> float | None:
    """A process's CPU time, finer than clock ticks, with that of its ended threads."""
    try:
        return time.clock_gettime((~pid << 3) | 2)  # the id that clock_getcpuclockid(3) gives
    except OSError:
        return None


def clock_offsets_s(pid: int | str) -> dict[int, float]:
    """How far a time namespace sets each clock ahead of the machine's."""
    rows = map(str.split, read(f"{pid}/timens_offsets").splitlines())
    return {_OFFSET_CLOCKS[clock]: int(whole) + int(part) / 1e9 for clock, whole, part in rows}


def io(pid: int, tid: int | None = None) -> Io:
    path = f"{pid}/io" if tid is None else f"{pid}/task/{tid}/io"
    found = Counter({key: int(value) for key, value in fields(path).items()})
    return Io(
        read_bytes=found["rchar"],
        written_bytes=found["wchar"],
        writes=found["syscw"],
        disk_bytes=found["read_bytes"] + found["write_bytes"],
    )


def descriptors(tid: int) -> dict[int, str]:
    return {fd: target for fd in numbers(f"{tid}/fd") if (target := link(f"{tid}/fd/{fd}"))}


def live_tid(process: Stat) -> int:
    """A thread through which the process's memory and files can be reached, even if its leader has exited."""
    if process.state != "Z":
        return process.pid
    return next((tid for tid in numbers(f"{process.pid}/task") if tid != process.pid), process.pid)


def traced_by_us(lines: dict[str, str]) -> bool:
    return os.path.exists(f"/proc/self/task/{lines.get('TracerPid', 0)}")


def debugger(lines: dict[str, str]) -> int | None:
    """Who traces a thread, unless we do. One outside our pid namespace does not show."""
    tracer = int(lines.get("TracerPid", 0))
    return tracer if tracer and not traced_by_us(lines) else None


def catches(lines: dict[str, str], signal: int) -> bool:
    return bool(int(lines.get("SigCgt", "0"), 16) >> (signal - 1) & 1)


def machine_count(event: str) -> int:
    """From vmstat: on the whole machine, since it started."""
    return int(read("vmstat").partition(f"\n{event} ")[2].partition("\n")[0] or 0)


def command_line(pid: int, limit_s: float = 1.0) -> list[str]:
    """Empty if the read blocks: it needs a lock on the process's memory, which a wedged driver may hold."""
    text = Abandonable(lambda: read(f"{pid}/cmdline")).result(limit_s)
    return text.removesuffix("\0").split("\0") if text else []
