"""The sparse file that holds a ring for each process of one run. It has no name, so nothing is left behind.

Programs open it through our /proc, and may write anything in it. Its size is sealed, and it is read with
pread, so nothing that they do can fault us.
"""

import fcntl
import os
import struct
import time
from collections.abc import Iterable

PROCESSES, INDEX_BYTES, RING_BYTES = 256, 1 << 16, 3 << 19
_ASKED = 12  # the offset of a futex in each ring; the answer follows it
_HAS_ASKER = 22
_LOCK = struct.Struct("hhqqi4x")
_FUTEX_CALL = {"x86_64": 202, "aarch64": 98}
_FUTEX_WAKE = 1


class RingFile:
    def __init__(self) -> None:
        """Raises OSError, as under a small `ulimit -f`."""
        name = f"stallscope-{os.urandom(6).hex()}"
        self._fd = os.memfd_create(name, os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        try:
            os.ftruncate(self._fd, INDEX_BYTES + PROCESSES * RING_BYTES)
            fcntl.fcntl(
                self._fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
            )
            self.address = f"{name}:/proc/{os.readlink('/proc/self')}/fd/{self._fd}"
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        os.close(self._fd)

    def taken(self) -> list[int]:
        index = os.pread(self._fd, PROCESSES, 0)
        return [place for place, byte in enumerate(index) if byte] if any(index) else []

    @property
    def turned_away(self) -> bool:
        """Some process found no room."""
        return os.pread(self._fd, 1, PROCESSES) != b"\0"

    def alive(self, place: int) -> bool:
        """Its owner holds a lock until it exits or execs."""
        wanted = _LOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, place, 1, 0)
        return bool(_LOCK.unpack(fcntl.fcntl(self._fd, fcntl.F_OFD_GETLK, wanted))[0] != fcntl.F_UNLCK)

    def can_answer(self, place: int) -> bool:
        return self.read(place, 2, _HAS_ASKER) != bytes(2) and self.alive(place)

    def read(self, place: int, length: int = RING_BYTES, offset: int = 0) -> bytes:
        return os.pread(self._fd, length, _start(place) + offset)

    def free(self, place: int) -> None:
        """Give a dead process's memory back, and its place to the next."""
        import mmap

        with mmap.mmap(self._fd, RING_BYTES, offset=_start(place)) as ring:
            ring.madvise(mmap.MADV_REMOVE)
        os.pwrite(self._fd, b"\0", place)

    def ask(self, places: Iterable[int], limit_s: float) -> set[int]:
        """Have these processes ask their drivers how far their queues have come. Returns those that did."""
        questions = {place: self._wake(place) for place in places}
        deadline, answered = time.monotonic() + limit_s, set[int]()
        while True:
            answered |= {
                place for place, asked in questions.items() if self.read(place, 2, _ASKED + 4) == asked
            }
            if len(answered) == len(questions) or time.monotonic() > deadline:
                return answered
            time.sleep(0.002)

    def _wake(self, place: int) -> bytes:
        import ctypes
        import mmap

        with mmap.mmap(self._fd, mmap.PAGESIZE, offset=_start(place)) as page:
            count = ctypes.c_uint16.from_buffer(page, _ASKED)  # the process counts in the other half
            count.value += 1
            asked = bytes(count)
            ctypes.CDLL(None).syscall(_FUTEX_CALL[os.uname().machine], ctypes.byref(count), _FUTEX_WAKE, 1)
            del count  # a mapping cannot close while it is lent
        return asked


def _start(place: int) -> int:
    return INDEX_BYTES + place * RING_BYTES
