"""Pending asyncio tasks and timers, which are on no thread, found in the interpreter's memory."""

import re
import struct
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from ....linux.memory import is_plain, resident_runs
from ....linux.procfs import PAGE
from ....model.stacks import Frame, Stack
from .subject import Answer, Subject, Timers, Unreadable, source_frame

_SEARCH_S = 1.0
_DEEPEST = 100
_BOOLEANS = ("_Py_FalseStruct", "_Py_TrueStruct")


class _Layout(NamedTuple):
    """Byte offsets in a 64-bit CPython with the GIL."""

    state: int  # in a coroutine
    frame: int
    suspended: tuple[int, ...]  # values of the state
    code: int  # in a frame
    first_line: int  # in a code object
    ascii_text: int  # in a string; other text is 16 or 24 bytes further on
    stack_is_pointer: bool = False


_LAYOUTS = {
    (3, 11): _Layout(75, 80, (-1,), 32, 72, 48),
    (3, 12): _Layout(67, 72, (-1,), 0, 68, 40),
    (3, 13): _Layout(67, 72, (-1, -2), 0, 68, 40),
    (3, 14): _Layout(67, 72, (-1, -2), 0, 68, 40, stack_is_pointer=True),
}
# The same in all of them.
_TYPE, _TYPE_NAME, _TYPE_SIZE, _LENGTH, _CONTENT = 8, 24, 32, 16, 32
_INSTRUCTION, _STACK_TOP, _LOCALS = 56, 64, 72
_FILE, _NAME, _LINE_TABLE = 112, 128, 136
_CANCELLED, _FLOAT = 32, 16  # in a TimerHandle, and in a float


def among(threads: list[Stack], subject: Subject, paths: list[str], main: Collection[int]) -> Answer:
    """The threads' stacks with the tasks' own. A loop that only waits says less than its tasks do."""
    loops = [stack for stack in threads if any(map(_runs_loop, stack.frames))]
    if not loops:
        return [*threads]
    interpreter = _Interpreter(subject, paths)
    coroutines, handles = interpreter.search()
    tasks, timers = interpreter.tasks(coroutines, main), interpreter.timers(handles)
    if len(loops) > 1:  # Which loop has which task is not known.
        return [*threads, *tasks, timers]
    tasks = [replace(task, tids=loops[0].tids) for task in tasks]
    innermost = loops[0].frames[0]
    only_waits = innermost.library == "selectors.py" or _runs_loop(innermost)
    return [*tasks, *threads, timers] if only_waits else [*threads, *tasks, timers]


def _runs_loop(frame: Frame) -> bool:
    return (frame.function or "").rpartition(".")[2] in ("run", "_run_once") and frame.module.endswith(
        ("asyncio/runners.py", "asyncio/base_events.py")
    )


class _Interpreter:
    def __init__(self, subject: Subject, paths: list[str]) -> None:
        self._subject = subject
        symbols = subject.symbols(paths, ("Py_Version", "PyCoro_Type", "PyCode_Type", *_BOOLEANS))
        version = subject.number(symbols["Py_Version"], 4) if "Py_Version" in symbols else 0
        layout = _LAYOUTS.get((version >> 24, version >> 16 & 0xFF))
        # Without the GIL an object's header is longer, and the name is elsewhere.
        if not layout or self._name_of(symbols["PyCoro_Type"]) != "coroutine":
            raise Unreadable("they can be read only in CPython 3.11 to 3.14, with the GIL")
        self._layout, self._coroutine, self._code = layout, symbols["PyCoro_Type"], symbols["PyCode_Type"]
        # A timer's slots, from `_cancelled` to `_scheduled` and `_when`. Python 3.11 has one more.
        false, true = (re.escape(symbols[name].to_bytes(8, "little")) for name in _BOOLEANS)
        self._pending = re.compile(false + rb".{32}(?:\0{8})?" + true + rb"(.{8})", re.DOTALL)

    def search(self) -> tuple[list[int], dict[int, int]]:
        """Where coroutines may be; and where timers may be, each with the address of its time."""
        wanted, coroutines, handles = self._coroutine.to_bytes(8, "little"), [], {}
        for start, data in self._heap():
            at = 0
            while (at := data.find(wanted, at) + 1) > 0:
                coroutines.append(start + at - 1 - _TYPE)
            for found in self._pending.finditer(data):
                handles[start + found.start() - _CANCELLED] = int.from_bytes(found[1], "little")
        return coroutines, handles

    def timers(self, handles: dict[int, int]) -> Timers:
        subject, timers = self._subject, Timers(self._subject.process.pid, [])
        for handle, when in handles.items():
            with suppress(Unreadable):
                if self._name_of(subject.number(handle + _TYPE)) == "TimerHandle":
                    timers.due += struct.unpack("<d", subject.read(when + _FLOAT, 8))
        return timers

    def tasks(self, coroutines: list[int], main: Collection[int]) -> list[Stack]:
        """Those that wait for other tasks or for the clock come last, and otherwise the main one first."""
        suspended: dict[int, tuple[Frame, int]] = {}
        for address in coroutines:
            with suppress(Unreadable):  # Any word may look like a type.
                suspended[address] = self._suspended(address)
        awaited = {target for _, target in suspended.values()}
        ranks: dict[tuple[Frame, ...], tuple[bool, bool]] = {}
        counts: Counter[tuple[Frame, ...]] = Counter()
        for root in suspended.keys() - awaited:
            chain: list[Frame] = []
            target = root
            while target in suspended and len(chain) < _DEEPEST:
                frame, target = suspended[target]
                chain.append(frame)
            frames = tuple(reversed(chain))
            counts[frames] += 1
            ranks[frames] = (self._is_bystander(frames[0], target), root not in main)
        return [
            self._subject.stack(
                "python",
                list(frames),
                label="asyncio task" if counts[frames] == 1 else f"{counts[frames]} asyncio tasks",
            )
            for frames in sorted(counts, key=lambda frames: (ranks[frames], repr(frames)))
        ]

    def _is_bystander(self, innermost: Frame, target: int) -> bool:
        if innermost.module.endswith(("asyncio/tasks.py", "asyncio/taskgroups.py")):
            return True
        with suppress(Unreadable):
            future = self._subject.number(target + 16)  # the first field of its iterator
            return self._name_of(self._subject.number(future + _TYPE)).endswith(("Task", "_GatheringFuture"))
        return False

    def _heap(self) -> Iterator[tuple[int, bytes]]:
        subject, deadline = self._subject, time.monotonic() + _SEARCH_S
        # The allocator's arenas are small and have no file; a large region is most likely an array.
        regions = (m for m in subject.space if is_plain(m) and not m.path.startswith(("/", "[stack")))
        for region in sorted(regions, key=lambda region: region.end - region.start):
            for start, pages in resident_runs(subject.memory.tid, region):
                if time.monotonic() > deadline:
                    return
                yield start, subject.memory.read(start, pages * PAGE)

    def _suspended(self, address: int) -> tuple[Frame, int]:
        """Where a coroutine is, and the object that it awaits."""
        number, layout = self._subject.number, self._layout
        frame = address + layout.frame
        code = number(frame + layout.code) & ~3  # References may be tagged.
        if number(address + layout.state, 1, signed=True) not in layout.suspended:
            raise Unreadable
        if number(code + _TYPE) != self._code:
            raise Unreadable
        top = number(frame + _STACK_TOP)
        top = top if layout.stack_is_pointer else frame + _LOCALS + 8 * (top & 0xFFFF_FFFF)
        instruction = (number(frame + _INSTRUCTION) - code - number(self._code + _TYPE_SIZE)) // 2
        table = number(code + _LINE_TABLE)
        lines = self._subject.read(table + _CONTENT, number(table + _LENGTH))
        line = number(code + layout.first_line, 4) + lines_down(lines, instruction)
        name, file = self._string(number(code + _NAME)), self._string(number(code + _FILE))
        return source_frame(name, file, line), number(top - 8) & ~3

    def _name_of(self, type_object: int) -> str:
        return self._subject.text(self._subject.number(type_object + _TYPE_NAME))

    def _string(self, address: int) -> str:
        length, state = self._subject.number(address + _LENGTH), self._subject.number(address + _CONTENT, 1)
        width, start = state >> 2 & 7, self._layout.ascii_text
        start += 0 if state & 0x40 else 24 if start == 48 else 16
        encoding = {2: "utf-16-le", 4: "utf-32-le"}.get(width, "latin-1")
        return self._subject.read(address + start, length * width).decode(encoding, "replace")


def lines_down(table: bytes, instruction: int) -> int:
    """How far an instruction is below its function's first line, by CPython's table of locations."""
    line = 0
    for at, head in enumerate(table):
        if head < 0x80:
            continue
        form = head >> 3 & 15
        if form in (13, 14):
            number = 0
            for place, byte in enumerate(table[at + 1 : at + 7]):
                number |= (byte & 63) << 6 * place
                if byte < 64:
                    break
            line += -(number >> 1) if number & 1 else number >> 1
        elif form in (11, 12):
            line += form - 10
        if (instruction := instruction - (head & 7) - 1) < 0:
            break
    return line
