"""Which languages run in a process. Each has a reader here, of its own name, that gives `stacks`."""

from collections.abc import Sequence

from ....linux import procfs
from ....linux.memory import DELETED, Mapping, Memory
from ....vendors.matching import match

# By the file name of the program or of a library.
_OBJECTS = {
    "python": r"(lib)?python([23].*)?$",  # `venv --copies` leaves the version out
    "java": r"libjvm\.so$",
    "javascript": r"node(js)?$|libnode\.so",
    "shell": r"(ba|da|a|z|m?k)?sh$",
}
_GO_MARK = b"\xff Go buildinf:\x08"  # of a 64-bit program, near the start of its variables


def runtimes_in(space: Sequence[Mapping], memory: Memory) -> dict[str, list[str]]:
    """The paths of the objects that hold each language's runtime."""
    code = dict.fromkeys(m.path.removesuffix(DELETED) for m in space if "x" in m.permissions)
    found = {
        language: [path for path in code if match(pattern, path.rpartition("/")[2])]
        for language, pattern in _OBJECTS.items()
    }
    program = procfs.link(f"{memory.tid}/exe")
    data = next((m for m in space if m.path == program and m.permissions.startswith("rw")), None)
    found["go"] = [program] if data and _GO_MARK in memory.read(data.start, 1 << 16) else []
    return {language: paths for language, paths in found.items() if paths}
