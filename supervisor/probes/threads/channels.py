"""Says what a descriptor is, and which processes hold its other end."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property

from ...linux import procfs
from ...model.evidence import Channel, ChannelKind
from .sockets import Socket, sockets

OpenFiles = Mapping[int, Mapping[int, str]]
"""Link targets by pid and descriptor."""

_KINDS: tuple[tuple[str, ChannelKind], ...] = (
    (r"pipe:", "pipe"),
    (r"socket:", "socket"),
    (r"anon_inode:\[timerfd\]", "timer"),
    (r"anon_inode:(sync_file|dmabuf)|/dmabuf", "device"),
    (r"anon_inode:\[(eventfd|eventpoll|signalfd|pidfd|fanotify)\]|anon_inode:inotify|pidfd:", "event"),
    (r"anon_inode:", "listener"),  # io_uring and others that anything on the machine may set off
    (r"/dev/(pts/|tty|console)", "terminal"),
    (r"/dev/(?!shm/)", "device"),
)


def _holders(files: OpenFiles) -> dict[str, list[tuple[int, int]]]:
    holders = defaultdict(list)
    for pid, targets in files.items():
        for fd, target in targets.items():
            holders[target].append((pid, fd))
    return holders


class Channels:
    """Serves one snapshot: processes outside the tree are searched at most once, and only if need be."""

    def __init__(self, files: OpenFiles, entry: Mapping[int, int], stdin: str, own: Collection[int]) -> None:
        self._files = files
        self._entry = entry  # a live thread of each process in the tree
        self._stdin = stdin
        self._own = own  # our processes, which hold stdin too
        self._inside = _holders(files)

    @cached_property
    def _outside(self) -> dict[str, list[tuple[int, int]]]:
        others = (pid for pid in procfs.numbers() if pid not in self._files and pid not in self._own)
        return _holders({pid: procfs.descriptors(pid) for pid in others})

    @cached_property
    def _ours(self) -> dict[str, list[tuple[int, int]]]:
        return _holders({pid: procfs.descriptors(pid) for pid in self._own})

    @cached_property
    def _sockets(self) -> dict[int, Socket]:
        return sockets(next(iter(self._entry.values())))

    def is_epoll(self, pid: int, fd: int) -> bool:
        return self._files[pid].get(fd) == "anon_inode:[eventpoll]"

    def describe(self, pid: int, fd: int, writing: bool) -> Channel:
        target = self._files[pid].get(fd, "")
        kind: ChannelKind = next((kind for pattern, kind in _KINDS if re.match(pattern, target)), "file")
        peers: tuple[int, ...] = ()
        remote = None
        if kind == "file" and self._is_fifo(pid, fd):
            kind = "pipe"
        if kind == "pipe":
            peers = self._pipe_ends(self._inside, target, writing)
        if kind == "pipe" and writing and not peers and self._pipe_ends(self._ours, target, writing):
            kind = "terminal"  # or what stands for one, under --no-pty
        elif kind == "pipe":
            if target == self._stdin or not peers or not target.startswith("pipe:"):
                peers += self._pipe_ends(self._outside, target, writing)
            if not peers and not target.startswith("pipe:") and target != self._stdin:
                kind = "listener"  # a FIFO that nobody has opened yet
            elif not peers:
                remote = "a process that this user cannot see"
        elif kind == "event" and "notify" in target:
            remote = "a change to a file"
        elif kind == "event" and "pidfd" in target:
            awaited = int(procfs.fields(self._path(pid, "fdinfo", fd)).get("Pid", 0))
            kind = kind if awaited in self._files else "listener"
        elif kind == "socket":
            end = self._socket(target)
            others = (f"socket:[{peer}]" for peer in end.peers)
            holders = (
                one for name in others for one in self._inside.get(name) or self._outside.get(name, [])
            )
            peers = tuple(sorted({holder for holder, _ in holders}))
            kind, remote = (
                ("listener", None) if end.address is None else (kind, None if peers else end.address)
            )
        return Channel(
            fd=fd,
            target=target,
            kind=kind,
            writing=writing,
            is_stdin=target == self._stdin,
            peers=peers,
            remote=remote,
        )

    def locked(self, pid: int, fd: int) -> Channel:
        """A file that a thread waits to lock. /proc/locks names who took a lock; fdinfo, who has it now."""
        target = self._files[pid].get(fd, "")

        def holding(holders: dict[str, list[tuple[int, int]]]) -> tuple[int, ...]:
            others = (holder for holder in holders.get(target, []) if holder != (pid, fd))
            return tuple(
                sorted({p for p, n in others if "lock" in procfs.fields(self._path(p, "fdinfo", n))})
            )

        peers = holding(self._inside) or holding(self._outside)
        remote = None if peers else "a process of another user or machine"
        return Channel(fd=fd, target=target, kind="file", peers=peers, remote=remote)

    def timer_s(self, pid: int, fd: int) -> float | None:
        """The time left on a timerfd, if it is armed."""
        value = procfs.fields(self._path(pid, "fdinfo", fd)).get("it_value", "")
        whole, nanoseconds = map(int, re.findall(r"\d+", value) or (0, 0))
        return whole + nanoseconds / 1e9 or None

    def connections(self, pid: int) -> list[int]:
        """The descriptors of a process's connected sockets."""
        targets = self._files[pid].items()
        return [fd for fd, target in targets if target.startswith("socket:") and self._socket(target).address]

    def queued(self, pid: int) -> dict[str, int]:
        """Nothing counts the bytes through a Unix or UDP socket, but its queue may show them come and go."""
        ends = ((fd, name) for fd, name in self._files[pid].items() if name.startswith("socket:"))
        return {f"{fd}:{name}": size for fd, name in ends if (size := self._socket(name).queued)}

    def remote_peers(self, pid: int) -> tuple[str, ...]:
        found = set()
        for target in self._files[pid].values():
            if target.startswith(("/dev/infiniband/", "/dev/cxi", "/dev/hfi1")):
                found.add(target)
            elif target.startswith("socket:") and target != self._stdin:
                end = self._socket(target)
                if end.address and not any(f"socket:[{peer}]" in self._inside for peer in end.peers):
                    found.add(end.address)
        return tuple(sorted(found))

    def _socket(self, target: str) -> Socket:
        return self._sockets.get(int(target[len("socket:[") : -1]), Socket((), "an unknown peer"))

    def _path(self, pid: int, folder: str, fd: int) -> str:
        return f"{self._entry.get(pid, pid)}/{folder}/{fd}"

    def _is_fifo(self, pid: int, fd: int) -> bool:
        # stat would hang with the file's server, but a thread asleep on a file is in state D, not here.
        try:
            return stat.S_ISFIFO(os.stat(f"/proc/{self._path(pid, 'fd', fd)}").st_mode)
        except OSError:
            return False

    def _pipe_ends(
        self, holders: dict[str, list[tuple[int, int]]], target: str, writing: bool
    ) -> tuple[int, ...]:
        wanted = (os.O_RDWR, os.O_RDONLY if writing else os.O_WRONLY)
        ends = set()
        for pid, fd in holders.get(target, []):
            flags = procfs.fields(self._path(pid, "fdinfo", fd)).get("flags")
            if flags and int(flags, 8) & os.O_ACCMODE in wanted:
                ends.add(pid)
        return tuple(sorted(ends))
