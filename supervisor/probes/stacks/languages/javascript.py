"""JavaScript frames, read from Node's memory by the layout that V8 publishes for debuggers.

Node's inspector would tell more, but it opens a port through which any local user can run code. A frame's
line is where its function begins, and a function that was inlined has no frame.
"""

from contextlib import suppress

from ....model.stacks import Frame
from ..unwind import Start
from .subject import Answer, Subject, Unreadable, source_frame

_PREFIX = "v8dbg_"
_SCOPE_SLOTS = 96  # enough for the most names that a scope lists in place, and what follows them


def stacks(subject: Subject) -> Answer:
    if not (unwinder := subject.unwinder):
        return []
    heap = _Heap(subject, subject.runtime)
    answer: Answer = []
    for thread in subject.process.threads:
        start = unwinder.stops.get(thread.tid)
        if start and not start.blocks and thread.sp not in start.registers.values():
            start = None  # It has moved since.
        if not start and thread.sp and thread.pc:
            start = Start.asleep(unwinder.abi, thread.sp, thread.pc)
        if start is None:
            continue
        frames = []
        for pointer in unwinder.frame_pointers(start, subject.memory):
            with suppress(Unreadable):  # Most frames are not JavaScript's.
                frames.append(heap.frame(start, pointer))
        if frames:
            answer.append(subject.stack("javascript", frames, thread.tid))
    return answer


class _Heap:
    def __init__(self, subject: Subject, paths: list[str]) -> None:
        self._subject = subject
        symbols = subject.symbols(paths, (_PREFIX,))
        # A field's name ends in its type, which changes between versions.
        self._facts = {
            "__".join(name.removeprefix(_PREFIX).split("__")[:2]): subject.number(address, 4, signed=True)
            for name, address in symbols.items()
        }
        if self._facts.get("SmiShiftSize") != 31:
            raise Unreadable("this build of Node does not publish its layout, or compresses its pointers")

    def frame(self, start: Start, pointer: int) -> Frame:
        memory = self._subject.memory
        if not start.word(memory, pointer + self._fact("off_fp_context")) & 1:
            raise Unreadable  # a marker of one of V8's own kinds of frame
        function = start.word(memory, pointer + self._fact("off_fp_function"))
        shared = self._field(function, "JSFunction__shared")
        if self._type(shared) != self._fact("type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"):
            raise Unreadable
        scope = self._field(shared, "SharedFunctionInfo__name_or_scope_info")
        if self._is_string(scope):
            return source_frame(self._string(scope), "", None)  # built in
        name, position = self._name_and_position(scope)
        # The script is two fields on, under a name that changes and is not always published.
        script = self._subject.number(
            shared - 1 + self._fact("class_SharedFunctionInfo__name_or_scope_info") + 16
        )
        file, line = "", None
        with suppress(Unreadable):
            file = self._string(self._field(script, "Script__name")).removeprefix("file://")
            line = self._string(self._field(script, "Script__source"), position).count("\n") + 1
        return source_frame(name or "<anonymous>", file, line)

    def _name_and_position(self, scope: int) -> tuple[str, int]:
        """A scope lists its variables' names, a number for each, and then the function's names.

        Its two positions in the source come before all that in later versions, and after it in earlier ones.
        """
        slots = [self._subject.number(scope + 7 + 8 * index) for index in range(3)]
        variables = slots[2] >> 32
        data = self._subject.memory.read(scope + 31, 8 * (2 * min(variables, _SCOPE_SLOTS) + 8))
        slots = list(memoryview(data[: len(data) // 8 * 8]).cast("Q"))
        early = not slots[0] & 1 and not slots[1] & 1
        rest = slots[2 * early + (2 * variables if variables < 75 else variables + 1) :]
        # The given name, its slot's number, and the inferred name.
        names = [self._string(slot) for slot in (rest[0], rest[2]) if self._is_string(slot)]
        position = slots[0] if early else rest[2 + (rest[2] & 1)]
        return next(filter(None, names), ""), position >> 32

    def _fact(self, name: str) -> int:
        if name not in self._facts:
            raise Unreadable(f"this build of Node does not publish {name}")
        return self._facts[name]

    def _field(self, tagged: int, name: str, size: int = 8) -> int:
        if not tagged & 1:
            raise Unreadable
        return self._subject.number(tagged - 1 + self._fact(f"class_{name}"), size)

    def _type(self, tagged: int) -> int:
        return self._field(self._field(tagged, "HeapObject__map"), "Map__instance_type", 2)

    def _is_string(self, tagged: int) -> bool:
        return bool(tagged & 1) and self._type(tagged) < self._fact("FirstNonstringType")

    def _string(self, tagged: int, most: int = 1024, depth: int = 0) -> str:
        if not self._is_string(tagged) or depth > 32:
            raise Unreadable
        kind, length = self._type(tagged), min(self._field(tagged, "String__length", 4), most)
        form = kind & self._fact("StringRepresentationMask")
        if form == self._fact("SeqStringTag"):
            narrow = kind & self._fact("StringEncodingMask") == self._fact("OneByteStringTag")
            start = tagged - 1 + self._fact("class_String__length") + 4
            data = self._subject.read(start, length if narrow else 2 * length)
            return data.decode("latin-1" if narrow else "utf-16-le", "replace")
        if form == self._fact("ThinStringTag"):
            return self._string(self._field(tagged, "ThinString__actual"), most, depth + 1)
        if form == self._fact("ConsStringTag"):
            halves = (self._field(tagged, f"ConsString__{half}") for half in ("first", "second"))
            return "".join(self._string(half, most, depth + 1) for half in halves)[:most]
        if form == self._fact("SlicedStringTag"):
            offset = self._field(tagged, "SlicedString__offset") >> 32
            return self._string(self._field(tagged, "SlicedString__parent"), offset + length, depth + 1)[
                offset:
            ]
        raise Unreadable  # kept outside the heap, as Node's own sources are
