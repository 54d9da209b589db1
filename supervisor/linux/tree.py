"""Finds a process's descendants, cheaply enough to do it all along a healthy run."""

import os
import threading

from . import helper, procfs
from .deaths import Deaths
from .procfs import Stat


def childless() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return True
    return False


def _listed() -> dict[int, int]:
    """The inode of every process."""
    with os.scandir("/proc") as entries:
        return {int(entry.name): entry.inode() for entry in entries if entry.name.isdigit()}


class Tree:
    """The live descendants of `top`, without our own helpers, and with `top` unless it is this process."""

    def __init__(self, top: int) -> None:
        self._top = top
        self._lock = threading.Lock()
        self._members: dict[int, int] = {}  # pid: start time
        # A stranger never becomes a descendant, so it is read once. The inode tells a reused pid.
        self._strangers = _listed() if top == os.getpid() and childless() else {}
        self._newest_pid = ""
        self._hidepid = "hidepid=" in procfs.read("self/mounts")
        self.names: dict[int, str] = {}  # of the members and threads seen lately, for the kernel log
        self.deaths = Deaths()
        if top != os.getpid() and (found := procfs.stat(top)):
            self._members[top] = found.started

    def scan(self) -> list[Stat]:
        """Parents come before their children."""
        with self._lock:
            known = (procfs.stat(pid) for pid in self._members)
            members = {stat.pid: stat for stat in known if stat and stat.started == self._members[stat.pid]}
            newest = procfs.read("sys/kernel/ns_last_pid")
            if self._hidepid:  # An exec hides a process, or shows it again, with no new pid.
                newest = ""
                for parent in [*members, *({self._top} & {os.getpid()})]:
                    members.update((stat.pid, stat) for stat in procfs.hidden_children(parent))
            if not newest or newest != self._newest_pid:
                self._newest_pid = newest
                self._adopt(members)
                self._remember(members)
            self._members = {pid: stat.started for pid, stat in members.items()}
            self.names.update((pid, stat.name) for pid, stat in members.items())
            helpers = helper.sessions()
            members = {pid: stat for pid, stat in members.items() if stat.session not in helpers}
            self.deaths.update(members)
            return [stat for stat in members.values() if not stat.dead]

    def _adopt(self, members: dict[int, Stat]) -> None:
        listed = _listed()
        self._strangers = {pid: inode for pid, inode in self._strangers.items() if listed.get(pid) == inode}
        unseen = listed.keys() - members.keys() - self._strangers.keys()
        new = sorted(filter(None, map(procfs.stat, unseen)), key=lambda stat: (stat.started, stat.pid))
        for stat in new:
            if stat.pid != os.getpid() and (stat.ppid in members or stat.ppid == self._top == os.getpid()):
                members[stat.pid] = stat
            elif stat.ppid == 0 or stat.ppid in self._strangers or stat.pid == os.getpid():
                self._strangers[stat.pid] = listed[stat.pid]
            else:
                self._newest_pid = ""  # Its parent has just ended, or is hidden: place it next time.

    def _remember(self, members: dict[int, Stat]) -> None:
        names = dict(list(self.names.items())[-20_000:])
        for pid, stat in members.items():
            if stat.threads > 1 and (stat.threads < 100 or pid not in names):
                names.update(dict.fromkeys(procfs.numbers(f"{pid}/task"), stat.name))
        self.names = names
