"""The programs and shared objects that a process really has mapped."""

import os
import re
import struct
from collections.abc import Container

from ...linux.memory import DELETED, mappings
from ...model.environment import Library
from ...model.stacks import Frame
from ...vendors.runtimes import kernel_name, runtime_of

_PT_NOTE = 4
_BUILD_ID_NOTE = re.compile(rb"\x04\0\0\0(.)\0\0\0\x03\0\0\0GNU\0", re.DOTALL)


def mapped(pid: int, known: Container[str]) -> list[Library]:
    """Those whose paths are not yet `known`. Reading a process's map can block."""
    libraries = []
    for shown, code in {mapping.path: mapping for mapping in mappings(pid, only_code=True)}.items():
        path = shown.removesuffix(DELETED)
        if path in known or not path.startswith("/") or path.startswith(("/memfd:", "/dev/", "/SYSV")):
            continue
        frame = Frame(None, path)
        if kernel_name([frame]):  # a kernel that the runtime has just compiled
            continue
        deleted = path != shown
        source = f"/proc/{pid}/" + (f"map_files/{code.start:x}-{code.end:x}" if deleted else f"root{path}")
        version = re.search(r"-(\d+(?:\.\d+)+|\d{1,3})\.so|\.so\.(\d[\w.]*)$", os.path.basename(path))
        libraries.append(
            Library(
                path=path,
                layer=runtime_of(frame) or "",
                version=(version[1] or version[2]) if version else "",
                # The process may be gone by now.
                build_id=build_id(source) or (None if deleted or os.path.exists(source) else build_id(path)),
                deleted=deleted,
            )
        )
    return libraries


def build_id(path: str) -> str | None:
    """From a little-endian ELF file's note segments. A few short reads, with no libdw to load."""
    try:
        with open(path, "rb") as file:
            header = file.read(64)
            if not header.startswith(b"\x7fELF"):
                return None
            table_layout, entry_layout = (
                ("<32xQ14xHH", "<I4xQ16xQ") if header[4] == 2 else ("<28xI10xHH", "<II8xI")
            )
            table_at, entry_size, count = struct.unpack_from(table_layout, header)
            table = os.pread(file.fileno(), min(entry_size * count, 1 << 16), table_at)
            for index in range(count):
                kind, at, size = struct.unpack_from(entry_layout, table, index * entry_size)
                notes = os.pread(file.fileno(), min(size, 1 << 16), at) if kind == _PT_NOTE else b""
                if note := _BUILD_ID_NOTE.search(notes):
                    return notes[note.end() : note.end() + note[1][0]].hex()
    except (OSError, struct.error, OverflowError):
        pass
    return None
