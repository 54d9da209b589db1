"""Learns which signal killed a process that is not our child, and whose parent may never say."""

import contextlib
import fcntl
import os
import struct
from collections.abc import Mapping
from typing import NamedTuple

from . import procfs
from .procfs import Stat

_MOST_FOLLOWED = 128  # each takes a descriptor
_PIDFD_GET_INFO, _INFO_EXIT = 0xC040_FF0B, 8  # since Linux 6.15, it answers even once the process is reaped


class Death(NamedTuple):
    pid: int
    name: str
    signal: int


class Deaths:
    def __init__(self) -> None:
        self._followed: dict[int, tuple[str, int | None]] = {}  # name and pidfd; None once it has ended
        self.seen: list[Death] = []

    def update(self, descendants: Mapping[int, Stat]) -> None:
        """`descendants` include zombies. The program itself is not followed: its end is the run's."""
        for pid, stat in descendants.items():
            if pid in self._followed:
                self._followed[pid] = stat.name, self._followed[pid][1]
            elif stat.ppid in descendants and len(self._followed) < _MOST_FOLLOWED:
                with contextlib.suppress(OSError):
                    self._followed[pid] = stat.name, os.pidfd_open(pid)
        for pid, (name, pidfd) in list(self._followed.items()):
            if pidfd is not None and (pid not in descendants or descendants[pid].dead):
                status = _zombie_status(pid) if pid in descendants else _reaped_status(pidfd)
                if os.WIFSIGNALED(status):
                    self.seen = [*self.seen[-_MOST_FOLLOWED:], Death(pid, name, os.WTERMSIG(status))]
                os.close(pidfd)
                self._followed[pid] = name, None
            if pid not in descendants:
                del self._followed[pid]


def _zombie_status(pid: int) -> int:
    return int((procfs.read(f"{pid}/stat").split() or ["0"])[-1])


def _reaped_status(pidfd: int) -> int:
    try:
        answer = fcntl.ioctl(pidfd, _PIDFD_GET_INFO, struct.pack("Q56x", _INFO_EXIT))
    except OSError:
        return 0
    known, status = struct.unpack("Q52xi", answer)
    return int(status) if known & _INFO_EXIT else 0
