"""Reads what CPython holds back in `sys.stdout`, which does not go through glibc.

PYTHONUNBUFFERED is no substitute: under it, processes that share a pipe tear each other's lines, and a
signal cuts a long write short. The object is found by its shape, and each pointer's type is checked.
"""

import re
import struct
from collections.abc import Iterator

from ...linux.memory import Memory, is_plain, mappings, resident_runs
from ...linux.procfs import PAGE

_MOST_SEARCHED_BYTES = 64 << 20
_MOST_PIECES, _MOST_BYTES = 400, 16 << 10

# Byte offsets in a 64-bit CPython with the GIL.
_TYPE, _TYPE_NAME, _LENGTH, _ITEMS, _BYTES = 8, 24, 16, 24, 32
_SHAPE, _SHAPE_AT = struct.pack("iiq", 1, 0, 8192), 16  # a TextIOWrapper: ready, attached, its chunk size
_WRITER, _PENDING = 32, 136  # in that
_RAW, _DATA, _WRITE_START = 16, 56, 88  # in a BufferedWriter
_FD = 16  # in a FileIO


def find(memory: Memory) -> int | None:
    """The address of the text stream on descriptor 1."""
    space = mappings(memory.tid)
    code = (mapping.path.rpartition("/")[2] for mapping in space if "x" in mapping.permissions)
    if not any(name.startswith(("python", "libpython")) for name in code):
        return None
    # It is among the first objects made, and the first arenas lie highest.
    regions = [m for m in reversed(space) if is_plain(m) and not m.path.startswith(("/", "[stack"))]
    left = _MOST_SEARCHED_BYTES
    try:
        for start, pages in (run for m in regions for run in reversed(resident_runs(memory.tid, m))):
            for found in re.finditer(re.escape(_SHAPE), memory.read(start, pages * PAGE)):
                if held(memory, stream := start + found.start() - _SHAPE_AT):
                    return stream
            if (left := left - pages * PAGE) <= 0:
                break
    except OSError:  # It has gone, or is not ours to read.
        pass
    return None


def held(memory: Memory, stream: int) -> tuple[int, bytes] | None:
    """How many bytes wait there, and the last of them. None if this is stdout no more."""
    if _type(memory, stream) != b"_io.TextIOWrapper":
        return None
    writer = _word(memory, stream + _WRITER)
    if _is_stdout(memory, writer):  # under `python -u`
        return 0, b""
    if _type(memory, writer) != b"_io.BufferedWriter" or not _is_stdout(memory, _word(memory, writer + _RAW)):
        return None
    pending, size = memory.unpack("Qq", stream + _PENDING) or (0, 0)
    pieces = list(_pieces(memory, pending)) if pending and size > 0 else []
    text = b"".join(_text(memory, piece) for piece in pieces)
    start, end = memory.unpack("qq", writer + _WRITE_START) or (0, 0)
    written = end - start if 0 <= start < end else 0
    if written and len(text) >= size:
        last = min(written, _MOST_BYTES)
        text = memory.read(_word(memory, writer + _DATA) + end - last, last) + text
    return (written + max(size, 0), text[-_MOST_BYTES:]) if text else (0, b"")


def _is_stdout(memory: Memory, raw: int) -> bool:
    return _type(memory, raw) == b"_io.FileIO" and memory.unpack("i", raw + _FD) == (1,)


def _pieces(memory: Memory, pending: int) -> Iterator[int]:
    if _type(memory, pending) != b"list":
        yield pending
        return
    count = _word(memory, pending + _LENGTH)
    last = min(count, _MOST_PIECES)
    yield from memory.unpack(f"{last}Q", _word(memory, pending + _ITEMS) + 8 * (count - last)) or ()


def _text(memory: Memory, piece: int) -> bytes:
    """Text that is not ASCII has been encoded already."""
    kind, length = _type(memory, piece), _word(memory, piece + _LENGTH)
    if kind not in (b"str", b"bytes"):
        return b""
    # Before 3.12, an unused pointer comes first.
    start = _BYTES if kind == b"bytes" else 40 if _word(memory, piece + 40) else 48
    last = min(length, _MOST_BYTES)
    return memory.read(piece + start + length - last, last)


def _type(memory: Memory, address: int) -> bytes:
    name = _word(memory, _word(memory, address + _TYPE) + _TYPE_NAME)
    return memory.read(name, 24).partition(b"\0")[0]


def _word(memory: Memory, address: int) -> int:
    return (memory.unpack("Q", address) or (0,))[0]
