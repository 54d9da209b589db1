"""Binds elfutils' libdw. pystack's wheel carries a copy, so `pip install` is all that it takes."""

import ctypes
import struct
from collections.abc import Callable
from contextlib import suppress
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ...linux.abi import Abi
from ...linux.libc import libc

Word = c_uint64
FindElf = CFUNCTYPE(c_int, c_void_p, c_void_p, c_char_p, Word, POINTER(c_void_p), c_void_p)
_DEBUG_SEARCH = (c_void_p, c_void_p, c_char_p, Word, c_char_p, c_char_p, c_uint, c_void_p)
FindDebuginfo = CFUNCTYPE(c_int, *_DEBUG_SEARCH)
NextThread = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)
GetThread = CFUNCTYPE(c_bool, c_void_p, c_int, c_void_p, c_void_p)
MemoryRead = CFUNCTYPE(c_bool, c_void_p, Word, POINTER(Word), c_void_p)
SetRegisters = CFUNCTYPE(c_bool, c_void_p, c_void_p)
OnFrame = CFUNCTYPE(c_int, c_void_p, c_void_p)


class Callbacks(ctypes.Structure):
    _fields_ = (
        ("find_elf", FindElf),
        ("find_debuginfo", FindDebuginfo),
        ("section_address", c_void_p),
        ("debuginfo_path", POINTER(c_char_p)),
    )


class ThreadCallbacks(ctypes.Structure):
    _fields_ = (
        ("next_thread", NextThread),
        ("get_thread", GetThread),
        ("memory_read", MemoryRead),
        ("set_initial_registers", SetRegisters),
        ("detach", c_void_p),
        ("thread_detach", c_void_p),
    )


_P = c_void_p
_SIGNATURES: dict[str, tuple[type | None, ...]] = {
    "dwfl_begin": (_P, _P),
    "dwfl_end": (None, _P),
    "dwfl_report_begin": (None, _P),
    "dwfl_report_module": (_P, _P, c_char_p, Word, Word),
    "dwfl_report_end": (c_int, _P, _P, _P),
    "dwfl_linux_proc_find_elf": (c_int, _P, _P, c_char_p, Word, _P, _P),
    "dwfl_standard_find_debuginfo": (c_int, *_DEBUG_SEARCH),
    "dwfl_build_id_find_debuginfo": (c_int, *_DEBUG_SEARCH),
    "dwfl_attach_state": (c_bool, _P, _P, c_int, _P, _P),
    "dwfl_getthread_frames": (c_int, _P, c_int, OnFrame, _P),
    "dwfl_thread_state_registers": (c_bool, _P, c_int, c_uint, _P),
    "dwfl_thread_state_register_pc": (None, _P, Word),
    "dwfl_frame_pc": (c_bool, _P, _P, _P),
    "dwfl_module_getelf": (_P, _P, _P),
    "dwfl_module_build_id": (c_int, _P, _P, _P),
    "dwfl_module_addrinfo": (c_char_p, _P, Word, _P, _P, _P, _P, _P),
    "dwfl_module_getsrc": (_P, _P, Word),
    "dwfl_lineinfo": (c_char_p, _P, _P, _P, _P, _P, _P),
    "dwfl_frame_reg": (c_int, _P, c_uint, _P),
    "dwfl_module_getsymtab": (c_int, _P),
    "dwfl_module_getsymtab_first_global": (c_int, _P),
    "dwfl_module_getsym_info": (c_char_p, _P, c_int, _P, _P, _P, _P, _P),
    "dwfl_module_addrdie": (_P, _P, Word, _P),
    "dwarf_child": (c_int, _P, _P),
    "dwarf_siblingof": (c_int, _P, _P),
    "dwarf_tag": (c_int, _P),
    "dwarf_haspc": (c_int, _P, Word),
    "dwarf_attr_integrate": (_P, _P, c_uint, _P),
    "dwarf_formstring": (c_char_p, _P),
    "dwarf_formudata": (c_int, _P, _P),
    "dwarf_getsrcfiles": (c_int, _P, _P, _P),
    "dwarf_filesrc": (c_char_p, _P, c_size_t, _P, _P),
    "elf_memory": (_P, _P, c_size_t),
}
_SYSTEMS = "libdw.so.1"


@cache
def library() -> ctypes.CDLL:
    """pystack's copy or else the system's. Raises OSError if neither has all that we call."""
    problems = []
    for path in (*_pystacks(), _SYSTEMS):
        try:
            return _bound(path)
        except (OSError, AttributeError) as error:
            problems.append(str(error))
    raise OSError("; ".join(problems))


@cache
def _pystacks() -> list[str]:
    """Importing pystack itself would take several times longer."""
    spec = find_spec("pystack")
    files = Path(spec.origin).parent.iterdir() if spec and spec.origin else ()
    return [str(path) for path in files if path.name.startswith("_pystack") and path.suffix == ".so"]


def _bound(path: str) -> ctypes.CDLL:
    dw = ctypes.CDLL(path)
    for name, (result, *arguments) in _SIGNATURES.items():
        if name == "dwfl_frame_reg" and not hasattr(dw, name):
            continue  # New in elfutils 0.188, and only JavaScript's frames need it.
        function = getattr(dw, name)
        function.restype, function.argtypes = result, arguments
    return dw


@cache
def _demangler() -> Callable[..., int | None] | None:
    for path in (*_pystacks(), "libstdc++.so.6"):
        with suppress(OSError, AttributeError):
            function = ctypes.CDLL(path)["__cxa_demangle"]
            function.restype, function.argtypes = _P, (c_char_p, _P, _P, _P)
            return function
    return None


@cache
def architecture(abi: Abi) -> int:
    """A bare ELF header that tells libdw the instruction set. Call it after dwfl_begin, which sets libelf up.

    It must outlive every session, so none of a process's objects will do: an exec or dlclose frees those.
    """
    header = struct.pack("<4sBBB9xHHI40x", b"\x7fELF", abi.word_bytes // 4, 1, 1, 2, abi.machine, 1)
    kept = libc.malloc(c_size_t(len(header)))
    ctypes.memmove(kept, header, len(header))
    return int(library().elf_memory(kept, len(header)))


def demangled(symbol: bytes) -> str:
    """Only C++."""
    if (
        symbol.startswith(b"_Z")
        and (demangle := _demangler())
        and (text := demangle(symbol, None, None, None))
    ):
        symbol = ctypes.string_at(text)
        libc.free(c_void_p(text))
    return symbol.decode(errors="replace")
