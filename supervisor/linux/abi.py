"""What differs between instruction sets: registers, system call numbers, busy-wait instructions."""

import os
from functools import cache
from importlib import import_module
from typing import NamedTuple


class Abi(NamedTuple):
    name: str  # as the system-calls package names it
    machine: int  # as ELF numbers it
    word: str  # struct's letter for a register
    # Indexes into the registers as PTRACE_GETREGSET gives them.
    pc: int
    sp: int
    result: int
    second_argument: int
    syscall: int | None  # None: it has a register set of its own
    dwarf: tuple[int, ...]  # in DWARF's order; on x86 with the pc, which a PLT stub's unwind rule reads
    frame_pointer: int  # by DWARF's number
    vector_sets: tuple[int, ...]  # the first that the kernel offers is used
    hints: tuple[bytes, ...]
    call: bytes  # the instruction that a system call returns past; on i386, however it was entered

    @property
    def word_bytes(self) -> int:
        return 8 if self.word == "q" else 4


_X86_HINTS = (b"\xf3\x90", b"\x0f\x31", b"\x0f\x01\xf9")  # pause, rdtsc, rdtscp
_ARM_HINTS = (b"\x3f\x20\x03\xd5", b"\x5f\x20\x03\xd5", b"\xdf\x3f\x03\xd5")  # yield, wfe, isb
_XSTATE, _FPREGS = 0x202, 2

X86_64 = Abi(
    "x86_64", 62, "q", 16, 19, 10, 13, 15, (10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16),
    6, (_XSTATE, _FPREGS), _X86_HINTS, b"\x0f\x05",
)  # fmt: skip
I386 = Abi(
    "i386", 3, "i", 12, 15, 6, 1, 11, (6, 1, 2, 0, 15, 5, 3, 4, 12),
    5, (_XSTATE, _FPREGS), _X86_HINTS, b"\xcd\x80",
)  # fmt: skip
ARM64 = Abi(
    "arm64", 183, "q", 32, 31, 0, 1, None, tuple(range(32)),
    29, (_FPREGS,), _ARM_HINTS, b"\1\0\0\xd4",
)  # fmt: skip

_BY_ELF_MACHINE = {abi.machine: abi for abi in (X86_64, I386, ARM64)}


def abi_of(tid: int) -> Abi:
    try:
        with open(f"/proc/{tid}/exe", "rb", buffering=0) as program:
            return _BY_ELF_MACHINE[int.from_bytes(program.read(20)[18:], "little")]
    except (OSError, KeyError):
        return ARM64 if os.uname().machine == "aarch64" else X86_64


@cache
def _syscall_names(table: str) -> dict[int, str]:
    numbers = getattr(import_module(f"system_calls.tables.{table}"), f"syscalls_{table}")
    return {number: name for name, number in numbers.items()}


def syscall_number(abi: Abi, name: str) -> int:
    return next(number for number, each in _syscall_names(abi.name).items() if each == name)


def syscall_name(abi: Abi, number: int) -> str:
    return _syscall_names(abi.name).get(number, f"syscall_{number}")
