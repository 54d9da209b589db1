"""Goroutines, read from the program's memory. Go's own dump, on SIGQUIT, would end it."""

import struct
import time
from collections import defaultdict
from contextlib import suppress

from ....linux.abi import ARM64, abi_of
from ....model.evidence import Thread
from ....model.stacks import Frame
from ....model.verdict import Gap
from ..unwind import Start
from .go_tables import GoTables
from .subject import Answer, Subject, Unreadable

_READING_S = 1.0
_MOST_FRAMES = 100
# Words of the runtime's `g` that have kept their place in every version.
_LOW, _HIGH, _THREAD, _SP, _PC, _SELF, _WORDS = 0, 1, 6, 7, 8, 9, 24
_RUNNING, _IN_SYSCALL, _DEAD = 2, 3, 6
_OUTERMOST = ("runtime.goexit", "runtime.mstart0", "runtime.mcall", "runtime.systemstack")


def stacks(subject: Subject) -> Answer:
    data = [m for m in subject.space if m.path in subject.runtime and m.permissions.startswith("rw")]
    tables = GoTables(subject, _words(subject, data[0].start, (data[-1].end - data[0].start) // 8))
    goroutines = _all_goroutines(subject, tables)
    reader = _Goroutines(subject, tables, _words(subject, goroutines[0], _WORDS))
    alike: dict[tuple[int | None, tuple[Frame, ...]], list[int]] = defaultdict(list)
    answer: Answer = []
    deadline = time.monotonic() + _READING_S
    for done, address in enumerate(goroutines):
        if time.monotonic() > deadline:
            answer.append(
                Gap(f"{len(goroutines) - done} goroutines of {subject.process.name}", "time ran out")
            )
            break
        with suppress(Unreadable):  # It has moved on.
            number, tid, frames = reader.read(_words(subject, address, _WORDS))
            if not all((frame.function or "").startswith("runtime.") for frame in frames):
                alike[tid, tuple(frames)].append(number)
    # Those on a thread say what that thread does. Of the rest, the main goroutine comes first.
    for (tid, shared), numbers in sorted(alike.items(), key=lambda item: (item[0][0] is None, min(item[1]))):
        label = f"goroutine {min(numbers)}" + f" and {len(numbers) - 1} more" * (len(numbers) > 1)
        answer.append(subject.stack("go", list(shared), tid, label))
    idle = (thread for thread in subject.process.threads if all(thread.tid != tid for tid, _ in alike))
    return answer + [subject.stack("go", frames, t.tid) for t in idle if (frames := reader.of_runtime(t))]


def _words(subject: Subject, address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}Q", subject.read(address, 8 * count))


def _all_goroutines(subject: Subject, tables: GoTables) -> tuple[int, ...]:
    """`runtime.allgs`, found without its symbol: a slice of pointers to things that point to themselves."""
    start, end = tables.zeroed
    words = _words(subject, start, min(end - start, 1 << 24) // 8)
    for array, length, capacity in zip(words, words[1:], words[2:], strict=False):
        if array >> 16 and 1 < length <= capacity < 1 << 23:
            with suppress(Unreadable):
                if all(g and subject.number(g + 8 * _SELF) == g for g in _words(subject, array, 2)):
                    return _words(subject, array, length)
    raise Unreadable("its list of goroutines was not found")


class _Goroutines:
    def __init__(self, subject: Subject, tables: GoTables, main: tuple[int, ...]) -> None:
        """The fields that move between versions are found in the main goroutine, whose number is 1."""
        self._subject, self._tables = subject, tables
        self._arm = abi_of(subject.memory.tid) is ARM64
        self._stops = subject.unwinder.stops if subject.unwinder else {}
        # The top of its stack comes three words before the number.
        places = [at for at in range(16, _WORDS) if main[at] == 1 and 0 <= main[_HIGH] - main[at - 3] < 256]
        if not places:
            raise Unreadable("this version of Go lays its goroutines out in an unknown way")
        self._number = places[0]

    def read(self, g: tuple[int, ...]) -> tuple[int, int | None, list[Frame]]:
        """Its number, its thread if it has one, and its frames."""
        number, status = g[self._number], g[self._number - 1] & 0xFFF
        if status == _DEAD:
            return number, None, []
        for tid, start in self._stops.items():
            sp = start.registers[31 if self._arm else 7]
            if start.blocks and g[_LOW] <= sp < g[_HIGH] and status != _IN_SYSCALL:
                return number, tid, self._unwind(start, sp, start.registers.get(30))
        if status == _RUNNING:
            return number, None, []
        if status != _IN_SYSCALL:
            return number, None, self._unwind(Start(g[_PC] - 1, {}), g[_SP])
        # The thread's id is among the first fields of its `m`.
        tids = map(self._subject.tid, _words(self._subject, g[_THREAD], 12)[7:])
        return number, next(filter(None, tids), None), self._unwind(Start(g[_PC] - 1, {}), g[_SP])

    def of_runtime(self, thread: Thread) -> list[Frame]:
        """Where an idle thread waits, if the program is stripped and so its native stack cannot say."""
        pc, sp, unwinder = thread.pc, thread.sp, self._subject.unwinder
        if pc and sp and unwinder and not unwinder.symbols.frames(pc, lines=False)[0].function:
            with suppress(Unreadable):
                return self._unwind(Start(pc - 1, {}), sp)
        return []

    def _unwind(self, start: Start, sp: int, link: int | None = None) -> list[Frame]:
        frames: list[Frame] = []
        pc = start.pc
        while len(frames) < _MOST_FRAMES and (found := self._tables.at(pc)):
            here, size = found
            if here[-1].function in _OUTERMOST:
                break
            frames += here
            # x86 keeps the return address above the frame. Arm keeps it at the bottom, or in a register.
            if not self._arm:
                pc, sp = start.word(self._subject.memory, sp + size) - 1, sp + size + 8
            else:
                pc, sp = (start.word(self._subject.memory, sp) if size else link or 0) - 1, sp + size
                link = None
        return frames
