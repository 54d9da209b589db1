"""What each language's reader is given."""

from msgspec import Struct

from ....linux.memory import Mapping, Memory
from ....model.evidence import Process
from ....model.stacks import Frame, Stack
from ....model.verdict import Gap
from ..unwind import Unwinder


class Timers(Struct):
    """Those of an event loop, which tells the kernel only of the nearest."""

    pid: int
    due: list[float]  # on the monotonic clock


Answer = list[Stack | Timers | Gap]


class Unreadable(Exception):
    """Says why, and perhaps what to do. A runtime may be of an unknown version, or change as we read."""


class Subject(Struct):
    process: Process
    children: list[Process]
    space: list[Mapping]
    runtime: list[str]  # the paths of the objects that show its language
    memory: Memory
    unwinder: Unwinder | None  # None: libdw is missing
    may_ask: bool  # its runtime may be made to do a little work, since that delays nothing
    doomed: bool
    earlier: Answer  # in this stall

    def symbols(self, paths: list[str], prefixes: tuple[str, ...]) -> dict[str, int]:
        """The addresses of those whose names begin so."""
        tables = [self.unwinder.symbols.named(path, prefixes) for path in paths] if self.unwinder else []
        return {name: address for table in tables for name, address in table.items()}

    def number(self, address: int, size: int = 8, signed: bool = False) -> int:
        return int.from_bytes(self.read(address, size), "little", signed=signed)

    def read(self, address: int, size: int) -> bytes:
        data = self.memory.read(address, size) if 0 <= size <= 1 << 26 else b""
        if len(data) != size:
            raise Unreadable("its memory cannot be read, or is not laid out as expected")
        return data

    def text(self, address: int) -> str:
        """A C string."""
        return self.memory.read(address, 512).partition(b"\0")[0].decode(errors="replace")

    def tid(self, inner_tid: int) -> int | None:
        """A thread as we number it, from how the process does."""
        return next((thread.tid for thread in self.process.threads if thread.inner_tid == inner_tid), None)

    def stack(
        self, language: str, frames: list[Frame], tid: int | None = None, label: str = "", waits_on: str = ""
    ) -> Stack:
        pid, name = self.process.pid, self.process.name
        return Stack(
            pid, (tid or pid,), tuple(frames), language, process=name, label=label, waits_on=waits_on
        )


def source_frame(function: str, file: str, line: int | None) -> Frame:
    return Frame(function, file, file=file or None, line=line or None)
