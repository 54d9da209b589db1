"""Gives back the frames that the compiler merged into their callers, where there is debug information."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

from msgspec.structs import replace

from ...model.stacks import Frame
from . import libdw
from .libdw import Word
from .names import spelled

_Entry = c_void_p * 4  # the size of both a Dwarf_Die and a Dwarf_Attribute
_INLINED_CALL, _NAMESPACE = 0x1D, 0x39
_NAME, _LINKAGE_NAME, _CALL_FILE, _CALL_LINE = 0x03, 0x6E, 0x58, 0x59


def with_inlined(frame: Frame, module: int, address: int) -> list[Frame]:
    """Innermost first. `frame` has the outermost function's name, and the innermost's line."""
    dw, bias, files = libdw.library(), Word(), c_void_p()
    unit = dw.dwfl_module_addrdie(module, address, byref(bias))
    if not unit or dw.dwarf_getsrcfiles(unit, byref(files), byref(c_size_t())):
        return [frame]
    frames = []
    for call in _calls(_Entry.from_address(unit), address - bias.value):
        name = dw.dwarf_formstring(_attribute(call, _LINKAGE_NAME) or _attribute(call, _NAME))
        file = dw.dwarf_filesrc(files, _number(call, _CALL_FILE), None, None)
        frames.append(
            (name and spelled(name), file and file.decode(errors="replace"), _number(call, _CALL_LINE))
        )
    found = []
    for function, file, line in reversed(frames):
        found.append(replace(frame, function=function))
        frame = replace(frame, file=file, line=line or None)
    return [*found, frame]


def _calls(scope: ctypes.Array[c_void_p], pc: int, depth: int = 0) -> list[ctypes.Array[c_void_p]]:
    """Outermost first. libdw's own search skips the namespaces where Rust and Clang put functions."""
    dw, child = libdw.library(), _Entry()
    more = depth < 128 and dw.dwarf_child(scope, child) == 0
    while more:
        tag = dw.dwarf_tag(child)
        if dw.dwarf_haspc(child, pc) > 0:
            return [child] * (tag == _INLINED_CALL) + _calls(child, pc, depth + 1)
        if tag == _NAMESPACE and (found := _calls(child, pc, depth + 1)):
            return found
        more = dw.dwarf_siblingof(child, child) == 0
    return []


def _attribute(entry: ctypes.Array[c_void_p], name: int) -> ctypes.Array[c_void_p] | None:
    found = _Entry()
    return found if libdw.library().dwarf_attr_integrate(entry, name, found) else None


def _number(entry: ctypes.Array[c_void_p], name: int) -> int:
    value = Word()
    libdw.library().dwarf_formudata(_attribute(entry, name), byref(value))
    return value.value
