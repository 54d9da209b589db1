"""Names the addresses of one process: finds its objects, their symbols and their source lines."""

import ctypes
import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_void_p
from itertools import groupby
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...linux import procfs
from ...linux.libc import libc
from ...linux.memory import DELETED, Mapping, mappings
from ...model.stacks import Frame
from . import libdw
from .inlines import with_inlined
from .libdw import Word
from .names import spelled

# A look-up in a library as large as PyTorch's takes 10 ms, and every rank and worker needs the same ones.
_known: dict[tuple[Frame, bool], list[Frame]] = {}
_MOST_KNOWN = 4096


class _Module(NamedTuple):
    start: int
    end: int
    first: Mapping
    handle: int


def _objects(space: list[Mapping]) -> Iterator[tuple[int, int, Mapping]]:
    """The span and the first mapping of each file that holds code. Never a device, which we must not open."""
    named = (mapping for mapping in space if mapping.path.startswith(("/", "[vdso]")))
    for path, group in groupby(named, key=lambda mapping: mapping.path):
        parts = list(group)
        code = next((index for index, part in enumerate(parts) if "x" in part.permissions), None)
        if code is not None and (path.startswith("/dev/shm/") or not path.startswith("/dev/")):
            # The same file may lie below as plain data, and would shift every symbol.
            first = next((part for part in reversed(parts[:code]) if part.offset == 0), parts[0])
            yield first.start, parts[-1].end, first


class Symbols:
    def __init__(self, tid: int) -> None:
        self._dw = libdw.library()
        self._tid = tid
        self._modules: list[_Module] = []
        self._frames: dict[tuple[int, bool], list[Frame]] = {}
        self._named: dict[tuple[str, tuple[str, ...]], dict[str, int]] = {}
        # libdw keeps pointers to these.
        self._debug_path = c_char_p(f":.debug:/usr/lib/debug:/proc/{tid}/root/usr/lib/debug".encode())
        self._callbacks = libdw.Callbacks(
            libdw.FindElf(self._find_elf),
            libdw.FindDebuginfo(self._find_debuginfo),
            None,
            ctypes.pointer(self._debug_path),
        )
        self.dwfl: int = self._dw.dwfl_begin(byref(self._callbacks))

    def close(self) -> None:
        self._dw.dwfl_end(self.dwfl)
        del self._callbacks  # They lead back here, and would keep us until the next full collection.

    def refresh(self, tid: int) -> None:
        """Take in objects that were loaded since. libdw keeps what it has read of the others."""
        self._tid = tid
        spans = list(_objects(mappings(tid)))
        if spans == [module[:3] for module in self._modules]:
            return
        self._dw.dwfl_report_begin(self.dwfl)
        self._modules = [
            _Module(
                start, end, first, self._dw.dwfl_report_module(self.dwfl, first.path.encode(), start, end)
            )
            for start, end, first in spans
        ]
        self._dw.dwfl_report_end(self.dwfl, None, None)
        self._frames.clear()
        self._named.clear()

    @property
    def address_bits(self) -> int:
        """Libraries and the vDSO lie at the top of the address space."""
        return (self._modules[-1].end - 1).bit_length() if self._modules else 48

    def named(self, path: str, prefixes: tuple[str, ...]) -> dict[str, int]:
        """The addresses of an object's global symbols whose names begin so."""
        if (path, prefixes) not in self._named:
            self._named[path, prefixes] = {
                name: address
                for module in self._modules
                if module.first.path.removesuffix(DELETED) == path
                for name, address in self._globals(module.handle, tuple(map(str.encode, prefixes)))
            }
        return self._named[path, prefixes]

    def _globals(self, module: int, prefixes: tuple[bytes, ...]) -> Iterator[tuple[str, int]]:
        dw, symbol, address, section = self._dw, (Word * 3)(), (Word * 1)(), (c_int * 1)()
        for index in range(dw.dwfl_module_getsymtab_first_global(module), dw.dwfl_module_getsymtab(module)):
            name = dw.dwfl_module_getsym_info(module, index, symbol, address, section, None, None)
            if name and name.startswith(prefixes) and section[0]:  # In section 0, it is another object's.
                yield name.decode(errors="replace"), address[0]

    def frames(self, address: int, lines: bool) -> list[Frame]:
        """With `lines`, the functions that were inlined at the address come first."""
        if (address, lines) not in self._frames:
            self._frames[address, lines] = self._look_up(address, lines)
        return self._frames[address, lines]

    def _look_up(self, address: int, lines: bool) -> list[Frame]:
        index = bisect_right(self._modules, address, key=lambda module: module.start) - 1
        if index < 0 or address >= self._modules[index].end:
            return [Frame(None, "[anonymous]", address)]
        module, dw = self._modules[index], self._dw
        bias, bits = Word(module.start), c_void_p()
        dw.dwfl_module_getelf(module.handle, byref(bias))
        length = dw.dwfl_module_build_id(module.handle, byref(bits), byref(Word()))
        place = Frame(
            function=None,
            module=module.first.path.removesuffix(DELETED),
            offset=(address - bias.value) % 2**64,
            build_id=ctypes.string_at(bits, length).hex() if length > 0 else None,
        )
        frames = _known.get((place, lines)) or self._named_at(place, module.handle, address, lines)
        # What was rebuilt from memory has fewer symbols than its file.
        if place.build_id and frames[0].function and len(_known) < _MOST_KNOWN:
            _known[place, lines] = frames
        return frames

    def _named_at(self, place: Frame, module: int, address: int, lines: bool) -> list[Frame]:
        dw, line, symbol = self._dw, c_int(), (Word * 3)()  # an Elf64_Sym, whose last word is its size
        name = dw.dwfl_module_addrinfo(module, address, byref(Word()), symbol, None, None, None)
        # Unpacking the C library's line tables takes longer than everything else, and helps nobody.
        source = dw.dwfl_module_getsrc(module, address) if lines and not place.in_c_runtime else None
        file = source and dw.dwfl_lineinfo(source, None, byref(line), None, None, None)
        frame = replace(
            place,
            # A label without a size may be anywhere before the address: no name beats a wrong one.
            function=spelled(name) if name and symbol[2] else None,
            file=file.decode(errors="replace") if file else None,
            line=line.value or None,
        )
        return with_inlined(frame, module, address) if source else [frame]

    def _find_elf(self, handle: int, user: int, _name: bytes, base: int, file_name: Any, elf: int) -> int:
        first = next(module.first for module in self._modules if module.start == base)
        # The name is where libdw starts its search for a separate debug file.
        in_root = f"/proc/{self._tid}/root{first.path.removesuffix(DELETED)}"
        for path in self._ways_to(first):
            try:
                fd = os.open(path, os.O_RDONLY)
            except OSError:
                continue
            file_name[0] = libc.strdup(in_root.encode())
            return fd
        # Under this name libdw rebuilds any object from memory, with its exported symbols.
        in_memory = f"[vdso: {self._tid}]".encode()
        return int(self._dw.dwfl_linux_proc_find_elf(handle, user, in_memory, base, file_name, elf))

    def _find_debuginfo(self, *arguments: Any) -> int:
        """Where libdw's full search finds no file, it loads a debuginfod client, curl and TLS: 4 MB, 10 ms.

        So it is used only if there are servers to ask, or a file of the right name.
        """
        path, link = (os.fsdecode(argument or b"") for argument in arguments[4:6])
        root = f"/proc/{self._tid}/root"
        folder, name = os.path.split(re.sub(r"^/proc/\d+/root", "", path))
        parts = folder.split("/")
        apart = [
            f"{folder}/.debug",
            *(os.path.join("/usr/lib/debug", *parts[n:]) for n in range(len(parts) + 1)),
        ]
        files = [os.path.join(place, link or f"{name}.debug") for place in (folder, *apart)]
        files += [] if link else [f"{place}/{name}" for place in apart]
        if os.environ.get("DEBUGINFOD_URLS") or any(
            os.path.exists(f) or os.path.exists(root + f) for f in files
        ):
            return int(self._dw.dwfl_standard_find_debuginfo(*arguments))
        return int(self._dw.dwfl_build_id_find_debuginfo(*arguments))

    def _ways_to(self, mapping: Mapping) -> Iterator[str]:
        """The process may be in a container, and the file deleted, replaced, or not named in UTF-8."""
        process = f"/proc/{self._tid}"
        if not mapping.path.startswith("/"):
            return
        if not mapping.path.endswith(DELETED):
            yield from (f"{process}/root{mapping.path}", mapping.path)
        yield f"{process}/map_files/{mapping.start:x}-{mapping.end:x}"
        links = {f"fd/{fd}": target for fd, target in procfs.descriptors(self._tid).items()}
        links["exe"] = procfs.link(f"{self._tid}/exe")
        yield from (f"{process}/{name}" for name, target in links.items() if target == mapping.path)
