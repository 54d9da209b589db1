"""Whether a process outside the tree, which the tree waits for, is itself alive or idle."""

import os
from collections.abc import Callable

import psutil

from ...linux import procfs
from ...model.evidence import Outsider, Wait


def outsider(pid: int, wait_of: Callable[[int], Wait | None]) -> Outsider | None:
    """Our own ancestors wait for us, and their other children are no concern of ours."""
    try:
        process = psutil.Process(pid)
        if process in psutil.Process(os.getpid()).parents():
            return Outsider(pid=pid, name=process.name(), cpu_s=sum(process.cpu_times()[:2]))
        family = [process, *process.children(recursive=True)]
        naps = [nap for member in family if (nap := _nap_s(member.pid, wait_of)) is not None]
        cpu_s = sum(sum(member.cpu_times()[:4]) for member in family)
        return Outsider(pid=pid, name=process.name(), cpu_s=cpu_s, nap_s=min(naps, default=None))
    except psutil.Error:
        return None


def _nap_s(pid: int, wait_of: Callable[[int], Wait | None]) -> float | None:
    if procfs.state(pid) in "RD":
        return 0.0
    if "nanosleep" not in procfs.read(f"{pid}/wchan"):
        return None
    wait = wait_of(pid)
    if wait and not wait.timed:
        return None
    return (wait.timeout_s if wait else None) or 0.0
