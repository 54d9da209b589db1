"""Writes a core file of a live process. It needs no gdb, and no core-file setting."""

import errno
import os
import struct
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ...linux import procfs
from ...linux.abi import abi_of
from ...linux.memory import Mapping, Memory, is_plain, mappings, resident_runs
from ...linux.procfs import PAGE
from ...linux.ptrace import Registers, Tracer

_NT_PRSTATUS, _NT_AUXV, _NT_FILE = 1, 6, 0x46494C45
_PT_LOAD, _PT_NOTE, _ET_CORE = 1, 4, 4
_HEADER, _SEGMENT = struct.Struct("<16sHHIQQQIHHHHHH"), struct.Struct("<IIQQQQQQ")
_LARGEST_MAPPING = 64 << 30  # GPU runtimes reserve terabytes that they never touch


def write_core(
    pid: int, path: Path, tracer: Tracer | None = None, cancelled: threading.Event | None = None
) -> None:
    """Resident, writable memory, and the general registers of each thread that can be stopped."""
    tracer = tracer or Tracer()
    tids = [tid for tid in procfs.numbers(f"{pid}/task") if procfs.state(tid) not in "ZX"]
    if not tids:
        raise _ended()
    abi = abi_of(tids[0])
    if abi.word_bytes != 8:
        raise OSError(errno.ENOTSUP, "only 64-bit processes can be dumped")

    def job() -> None:
        with ExitStack() as held:
            stopped = [held.enter_context(tracer.held(tid, abi)) for tid in tids if procfs.state(tid) != "D"]
            _write(tids[0], stopped, path, cancelled)

    tracer.run(job)


def _ended() -> OSError:
    return OSError(errno.ESRCH, "the process has ended")


@contextmanager
def _whole_or_absent(path: Path) -> Iterator[BinaryIO]:
    """A debugger would show the holes in a partial core as the program's own zeros."""
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)  # It holds the process's secrets.
    try:
        with open(fd, "wb") as file:
            yield file
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _note(kind: int, body: bytes) -> bytes:
    return struct.pack("<III8s", 5, len(body), kind, b"CORE") + body + bytes(-len(body) % 4)


def _notes(tid: int, stopped: list[Registers], space: list[Mapping]) -> bytes:
    notes = [
        _note(_NT_PRSTATUS, struct.pack(f"<32xi76x{len(thread.general)}q8x", thread.tid, *thread.general))
        for thread in stopped
    ]
    files = [mapping for mapping in space if mapping.path.startswith("/")]
    table = b"".join(struct.pack("<QQQ", m.start, m.end, m.offset // PAGE) for m in files)
    names = b"".join(mapping.path.encode() + b"\0" for mapping in files)
    notes.append(_note(_NT_FILE, struct.pack("<QQ", len(files), PAGE) + table + names))
    notes.append(_note(_NT_AUXV, Path(f"/proc/{tid}/auxv").read_bytes()))
    return b"".join(notes)


def _wanted(mapping: Mapping) -> bool:
    """Code is read from the program's own files. Read-only data may have been relocated."""
    relocated = (
        mapping.permissions == "r--p"
        and mapping.path.startswith("/")
        and not mapping.path.startswith("/dev/")
    )
    plain = is_plain(mapping) and mapping.end - mapping.start <= _LARGEST_MAPPING
    return plain or (relocated and mapping.end - mapping.start <= 1 << 20) or mapping.path == "[vdso]"


def _write(tid: int, stopped: list[Registers], path: Path, cancelled: threading.Event | None) -> None:
    space = mappings(tid)
    regions, notes = list(filter(_wanted, space))[:60_000], _notes(tid, stopped, space)
    with open(f"/proc/{tid}/exe", "rb") as program:
        identity, _, machine = struct.unpack("<16sHH", program.read(20))
    count = len(regions) + 1
    at = _HEADER.size + _SEGMENT.size * count
    head = _HEADER.pack(
        identity, _ET_CORE, machine, 1, 0, _HEADER.size, 0, 0, _HEADER.size, _SEGMENT.size, count, 0, 0, 0
    )
    head += _SEGMENT.pack(_PT_NOTE, 0, at, 0, 0, len(notes), 0, 4)
    at = -(-(at + len(notes)) // PAGE) * PAGE
    with _whole_or_absent(path) as core, Memory(tid) as memory:
        for region in regions:
            size = region.end - region.start
            flags = sum(
                bit for letter, bit in zip("rwx", (4, 2, 1), strict=True) if letter in region.permissions
            )
            head += _SEGMENT.pack(_PT_LOAD, flags, at, region.start, 0, size, size, PAGE)
            # Anonymous pages that were never touched stay holes in the file.
            whole = size <= 1 << 20
            for address, pages in [(region.start, size // PAGE)] if whole else resident_runs(tid, region):
                if cancelled and cancelled.is_set():
                    raise InterruptedError
                core.seek(at + address - region.start)
                core.write(memory.read(address, pages * PAGE))
            at += size
        if not mappings(tid):  # It was killed meanwhile, and its memory read as empty.
            raise _ended()
        core.seek(0)
        core.write(head + notes)
        with suppress(OSError):
            core.truncate(at)
