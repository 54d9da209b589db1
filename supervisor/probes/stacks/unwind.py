"""Unwinds the stacks of one process from registers that the caller supplies. It stops nothing."""

from __future__ import annotations

from collections.abc import Mapping
from ctypes import byref, c_bool
from typing import Any

from msgspec.structs import replace

from ...linux.abi import ARM64, Abi, abi_of
from ...linux.memory import Memory
from ...linux.ptrace import Registers
from ...model.base import Frozen
from ...model.stacks import Frame
from . import libdw
from .libdw import Word
from .symbols import Symbols

_MOST_FRAMES = 256
_BLOCK = 4096
_COPIED_BYTES = 32 * _BLOCK
_SIGNATURE_MASK = -2  # as a register's number: the bits of an Arm return address that authenticate it
_THREAD_START = ("start", "clone", "clone3", "start_thread", "thread_start", "libc_start_main")


class Start(Frozen, frozen=True):
    """Where unwinding begins."""

    pc: int
    registers: Mapping[int, int]  # by DWARF number
    blocks: Mapping[int, bytes] = {}  # the stack as it was, if the thread has run on since
    tid: int | None = None  # if it was stopped

    @classmethod
    def asleep(cls, abi: Abi, sp: int, pc: int) -> Start:
        return cls(pc, {abi.dwarf.index(abi.sp): sp})

    @classmethod
    def stopped(cls, registers: Registers, memory: Memory) -> Start:
        """Copies the top of the stack, so that the thread can go before we unwind."""
        abi = registers.abi
        low = registers.unsigned(abi.sp) // _BLOCK * _BLOCK
        data = memory.read(low, _COPIED_BYTES)
        return cls(
            registers.unsigned(abi.pc),
            {number: registers.unsigned(index) for number, index in enumerate(abi.dwarf)},
            {low + at: data[at : at + _BLOCK] for at in range(0, len(data), _BLOCK)},
            registers.tid,
        )

    def word(self, memory: Memory, address: int) -> int:
        """Eight bytes of the stack as it was, or 0."""
        within = address % _BLOCK
        block = self.blocks.get(address - within)
        return int.from_bytes(block[within : within + 8] if block else memory.read(address, 8), "little")


class Unwinder:
    def __init__(self, tid: int) -> None:
        self._dw = libdw.library()
        self.symbols = Symbols(tid)
        self.abi = abi_of(tid)
        self._callbacks = libdw.ThreadCallbacks(
            libdw.NextThread(lambda *_: 0),
            libdw.GetThread(lambda *_: True),
            libdw.MemoryRead(self._read),
            libdw.SetRegisters(self._set_registers),
        )
        self._attached = self._dw.dwfl_attach_state(
            self.symbols.dwfl, libdw.architecture(self.abi), tid, byref(self._callbacks), None
        )
        self._on_frame = libdw.OnFrame(self._collect)
        self._pc, self._interrupted = Word(), c_bool()
        self._addresses: list[tuple[int, bool]] = []
        self._after_trampoline = False
        self._blocks: dict[int, bytes] = {}
        self.stops: dict[int, Start] = {}  # by thread, the latest, for the languages' readers

    def close(self) -> None:
        self.symbols.close()
        del self._callbacks, self._on_frame  # as in Symbols.close

    def refresh(self, tid: int) -> None:
        self.symbols.refresh(tid)

    def unwind(self, start: Start, memory: Memory, lines: bool = True) -> tuple[tuple[Frame, ...], bool]:
        """The frames, and whether they stop short of the thread's first."""
        if start.tid:
            self.stops[start.tid] = start
        self._addresses, self._after_trampoline = [], False
        failed = self._walk(start, memory, self._on_frame)
        found = self._addresses or [(start.pc, False)]
        frames = tuple(frame for each in found for frame in self._frames(*each, lines))
        # Without a frame pointer that it needs, libdw reports a clean end, so judge by the frames.
        names = ((frame.function or "").removeprefix("__GI_").removesuffix("_impl") for frame in frames[-2:])
        whole = any(name.lstrip("_") in _THREAD_START for name in names)
        whole |= len(frames) > 3 and all(frame.in_c_runtime for frame in frames[-2:])
        return frames, not whole and (failed or len(start.registers) == 1)

    def frame_pointers(self, start: Start, memory: Memory) -> list[int]:
        """Innermost first, as far as they are known."""
        pointers: list[int] = []
        value = Word()

        def note(frame: int, _: int) -> bool:
            known = self._dw.dwfl_frame_reg(frame, self.abi.frame_pointer, byref(value)) == 0
            pointers.append(value.value if known else 0)
            return len(pointers) >= _MOST_FRAMES

        if hasattr(self._dw, "dwfl_frame_reg"):
            self._walk(start, memory, libdw.OnFrame(note))
        return list(dict.fromkeys(filter(None, pointers)))

    def _walk(self, start: Start, memory: Memory, on_frame: object) -> bool:
        """Whether it failed."""
        self._start, self._memory, self._blocks = start, memory, dict(start.blocks)
        return not self._attached or bool(
            self._dw.dwfl_getthread_frames(self.symbols.dwfl, 1, on_frame, None)
        )

    def _frames(self, address: int, interrupted: bool, lines: bool) -> list[Frame]:
        first, *callers = self.symbols.frames(address, lines)
        return [replace(first, interrupted=True) if interrupted else first, *callers]

    def _set_registers(self, thread: int, _: int) -> bool:
        for number, value in self._start.registers.items():
            self._dw.dwfl_thread_state_registers(thread, number, 1, byref(Word(value)))
        if self.abi is ARM64:
            # Only a stopped thread would tell its mask, but no bit above the address space is the address's.
            mask = Word(-1 << self.symbols.address_bits)
            self._dw.dwfl_thread_state_registers(thread, _SIGNATURE_MASK, 1, byref(mask))
        self._dw.dwfl_thread_state_register_pc(thread, self._start.pc)
        return True

    def _read(self, _dwfl: int, address: int, result: Any, _: int) -> bool:
        within, size = address % _BLOCK, self.abi.word_bytes
        block = self._blocks.get(address - within)
        if block is None:
            block = self._blocks[address - within] = self._memory.read(address - within, _BLOCK)
        result[0] = int.from_bytes(block[within : within + size], "little")
        return len(block) >= within + size

    def _collect(self, frame: int, _: int) -> int:
        if not self._dw.dwfl_frame_pc(frame, byref(self._pc), byref(self._interrupted)) or not self._pc.value:
            return 1
        # A return address may be the first byte of the next function, or line.
        exact = self._interrupted.value
        # libdw calls three kinds exact: the first frame, a signal's trampoline, and the frame after that.
        interrupted = exact and self._after_trampoline
        self._after_trampoline = exact and bool(self._addresses) and not interrupted
        self._addresses.append((self._pc.value - (not exact), interrupted))
        return len(self._addresses) >= _MOST_FRAMES
