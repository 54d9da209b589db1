"""Another process's address space, read without stopping it."""

import os
import struct
from typing import NamedTuple, Self

from . import procfs


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str
    offset: int
    path: str


def mappings(tid: int) -> list[Mapping]:
    found = []
    for line in procfs.read(f"{tid}/maps").splitlines():
        span, permissions, offset, _device, _inode, *path = line.split(maxsplit=5)
        start, end = span.split("-")
        found.append(Mapping(int(start, 16), int(end, 16), permissions, int(offset, 16), "".join(path)))
    return found


class Memory:
    """What is unmapped or forbidden reads as empty."""

    def __init__(self, tid: int) -> None:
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
