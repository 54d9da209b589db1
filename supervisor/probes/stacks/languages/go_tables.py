"""Names addresses and sizes frames by the tables that Go's runtime keeps for itself, even when stripped."""

import struct
from bisect import bisect_right
from functools import cache
from itertools import pairwise

from ....model.stacks import Frame
from .subject import Subject, Unreadable, source_frame

_SINCE_1_18, _SINCE_1_20 = b"\xf0\xff\xff\xff\0\0", b"\xf1\xff\xff\xff\0\0"
_INLINE_INDEX, _INLINE_TREE = 2, 3  # among a function's tables by pc, and among its data
_DEEPEST = 64


class GoTables:
    def __init__(self, subject: Subject, data: tuple[int, ...]) -> None:
        """`data`: the words of the program's initialised variables, among which is its `moduledata`."""
        self._subject = subject
        for index, (header, names) in enumerate(pairwise(data)):
            if 0 < names - header <= 128 and (start := subject.memory.read(header, 8))[:6] in (
                _SINCE_1_18,
                _SINCE_1_20,
            ):
                module = data[index : index + 41]
                break
        else:
            raise Unreadable("only programs built with Go 1.18 or later can be read")
        self._newer, self._quantum = start[:6] == _SINCE_1_20, start[6]
        self._names, self._units, self._files, self._by_pc, self._functions = module[1:14:3]
        self._text, self._data_base = module[22], module[40 if self._newer else 38]
        self.zeroed = module[28:30]  # where the other variables with pointers begin and end
        index_of_functions = memoryview(subject.read(module[16], 8 * module[17])).cast("I")
        self._entries, self._records = index_of_functions[::2], index_of_functions[1::2]
        self.at = cache(self._at)

    def _at(self, pc: int) -> tuple[list[Frame], int] | None:
        """The frames at an address, with those inlined there first, and the bytes of stack that they take."""
        index = bisect_right(self._entries, pc - self._text) - 1
        if not 0 <= index < len(self._entries) - 1:
            return None
        subject, record = self._subject, self._functions + self._records[index]
        offset = pc - self._text - self._entries[index]
        name, _, _, sizes, files, lines, table_count, unit = struct.unpack(
            "<8I", subject.read(record + 4, 32)
        )
        tables = record + (44 if self._newer else 40)
        size, frames = self._value(sizes, offset), []
        inlined = tree = 0
        if table_count > _INLINE_INDEX and subject.number(tables - 1, 1) > _INLINE_TREE:
            inlined = subject.number(tables + 4 * _INLINE_INDEX, 4)
            tree = self._data_base + subject.number(tables + 4 * (table_count + _INLINE_TREE), 4)
        for _ in range(_DEEPEST):
            file = subject.text(
                self._files + subject.number(self._units + 4 * (unit + self._value(files, offset)), 4)
            )
            line, call = self._value(lines, offset), self._value(inlined, offset)
            if call < 0:
                frames.append(source_frame(subject.text(self._names + name), file, line))
                break
            entry = tree + (16 * call + 4 if self._newer else 20 * call + 12)
            callee, offset = struct.unpack("<II", subject.read(entry, 8))
            frames.append(source_frame(subject.text(self._names + callee), file, line))
        return frames, max(size, 0)

    def _value(self, table: int, offset: int) -> int:
        """A table holds pairs of varints: a change of the value, and how far it holds. -1: no value."""
        value, end, number, shift, is_change = -1, 0, 0, 0, True
        for byte in self._subject.memory.read(self._by_pc + table, 1 << 14) if table else b"":
            number, shift = number | (byte & 0x7F) << shift, shift + 7
            if byte & 0x80:
                continue
            if is_change:
                if end and not number:
                    break
                value += ~(number >> 1) if number & 1 else number >> 1
            elif offset < (end := end + number * self._quantum):
                return value
            number, shift, is_change = 0, 0, not is_change
        return -1
