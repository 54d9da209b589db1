"""Another process's address space, read without stopping it."""

import os
import re
import struct
from typing import NamedTuple, Self

from . import procfs
from .procfs import PAGE

DELETED = " (deleted)"  # follows the path of a file that was removed or replaced
_AT_ONCE = 256  # pages
# Never a device's memory, where a read can be slow or have effects.
_PLAIN_SHARED = ("/dev/shm/", "/dev/zero", "/memfd:", "/SYSV", "/tmp/", "/run/", "[anon_shmem")


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str
    offset: int
    path: str

    @property
    def is_named_shared(self) -> bool:
        """Any process may map this file, and write to it."""
        return (
            self.permissions.endswith("s") and self.path.startswith("/") and not self.path.endswith(DELETED)
        )


def mappings(tid: int, only_code: bool = False) -> list[Mapping]:
    found = []
    # Not splitlines: a path may hold any other line break. Only the newline comes escaped.
    for line in procfs.read(f"{tid}/maps").split("\n")[:-1]:
        if only_code and line[line.index(" ") + 3] != "x":
            continue
        span, permissions, offset, _device, _inode, *rest = line.split(maxsplit=5)
        start, end = span.split("-")
        path = "".join(rest).replace("\\012", "\n")
        found.append(Mapping(int(start, 16), int(end, 16), permissions, int(offset, 16), path))
    return found


def is_plain(mapping: Mapping) -> bool:
    if not mapping.permissions.startswith("rw"):
        return False
    private = "p" in mapping.permissions and not mapping.path.startswith(("/dev/", "/sys/", "anon_inode:"))
    return private or mapping.path.startswith(_PLAIN_SHARED)


def resident_runs(tid: int, region: Mapping) -> list[tuple[int, int]]:
    """Runs of pages, as (address, count). Reading a page that is absent would fault it in."""
    with open(f"/proc/{tid}/pagemap", "rb", buffering=0) as pagemap:
        pagemap.seek(region.start // PAGE * 8)
        top_bytes = pagemap.read((region.end - region.start) // PAGE * 8)[7::8]
    present = re.finditer(rb"[\x80-\xff]{1,%d}" % _AT_ONCE, top_bytes)
    return [(region.start + run.start() * PAGE, len(run[0])) for run in present]


class Memory:
    """What is unmapped or forbidden reads as empty."""

    def __init__(self, tid: int) -> None:
        self.tid = tid
        try:
            self._fd = os.open(f"/proc/{tid}/mem", os.O_RDONLY)
        except OSError:
            self._fd = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._fd >= 0:
            os.close(self._fd)

    def read(self, address: int, size: int) -> bytes:
        try:
            return os.pread(self._fd, size, address)
        except (OSError, OverflowError):
            return b""

    def unpack(self, layout: str, address: int) -> tuple[int, ...] | None:
        size = struct.calcsize(layout)
        data = self.read(address, size)
        return struct.unpack(layout, data) if len(data) == size else None
