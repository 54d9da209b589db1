"""Links one x86-64 object file into a shared library, for the PoCL that comes from PyPI.

That PoCL carries a compiler but no linker: it runs `ld` with libgcc and libc's development files, and
aborts on a machine without them. Its objects are small and position-independent, so little is needed
in their place. This file runs as a script, and imports only the standard library.
"""

import struct
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SEGMENT = struct.Struct("<IIQQQQQQ")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QIIq")  # place, type, symbol, addend
PAGE = 4096

PROGBITS, SYMTAB, STRTAB, RELA, HASH, DYNAMIC, NOBITS, DYNSYM = 1, 2, 3, 4, 5, 6, 8, 11
WRITE, ALLOC, EXECUTE = 1, 2, 4
R_64, R_PC32, R_PLT32, R_GLOB_DAT, R_RELATIVE, R_GOTPCREL = 1, 2, 4, 6, 8, (9, 41, 42)
DT_NEEDED, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_RELASZ, DT_RELAENT, DT_STRSZ, DT_SYMENT = (
    1,
    *range(4, 12),
)
PT_LOAD, PT_DYNAMIC, PT_GNU_STACK = 1, 2, 0x6474E551
JUMP = struct.Struct("<2si2x")  # jmp *slot(%rip)


@dataclass
class Section:
    name: bytes
    kind: int
    flags: int
    data: bytearray
    link: int = 0
    info: int = 0
    align: int = 8
    entry_bytes: int = 0
    address: int = 0  # its offset in the file, too


@dataclass
class Symbol:
    name: int  # an offset in the string table
    info: int
    other: int
    section: int  # 0: defined elsewhere
    value: int
    size: int


def read_sections(image: bytes) -> list[Section]:
    *_, start, _, _, _, _, _, count, names = HEADER.unpack_from(image)
    headers = [SECTION.unpack_from(image, start + index * SECTION.size) for index in range(count)]
    sections = []
    for name, kind, flags, _, offset, size, link, info, align, entry_bytes in headers:
        at = headers[names][4] + name
        data = bytearray(size if kind == NOBITS else image[offset : offset + size])
        kind = PROGBITS if kind == NOBITS else kind
        title = image[at : image.index(0, at)]
        sections.append(Section(title, kind, flags & 7, data, link, info, max(align, 1), entry_bytes))
    return sections


def place(sections: list[Section]) -> list[tuple[int, int]]:
    """Gives each section an address. Returns the ends of the code, the data and the unloaded rest."""
    spans, start, at = [], 0, HEADER.size + 4 * SEGMENT.size
    for flags in (ALLOC, ALLOC | WRITE, 0):
        for section in sections[1:]:
            if section.flags & (ALLOC | WRITE) == flags:
                section.address = at + -at % section.align
                at = section.address + len(section.data)
        spans.append((start, at))
        start = at = at + -at % PAGE
    return spans


def link(image: bytes) -> bytes:
    sections = read_sections(image)

    def add(name: bytes, kind: int, flags: int, size: int, link: int = 0, entry_bytes: int = 0) -> Section:
        sections.append(Section(name, kind, flags, bytearray(size), link, entry_bytes=entry_bytes))
        return sections[-1]

    table = next(section for section in sections if section.kind == SYMTAB)
    symbols = [Symbol(*fields) for fields in SYMBOL.iter_unpack(table.data)]
    relocations: list[Any] = [
        (sections[section.info], *fields)
        for section in sections
        if section.kind == RELA and sections[section.info].flags & ALLOC
        for fields in RELOCATION.iter_unpack(section.data)
    ]
    # Section numbers must stay, since symbols hold them: what is not wanted is emptied instead.
    strings = sections[table.link]
    for index, section in enumerate(sections):
        if not section.flags & ALLOC and section is not table and section is not strings:
            sections[index] = Section(b"", 0, 0, bytearray())

    # Every symbol gets a slot in the GOT and a stub that jumps through it. The loader fills those in use.
    first_global = table.info
    exported = 1 + len(symbols) - first_global
    pointers = sum(kind == R_64 for _, _, kind, _, _ in relocations)
    needed = len(strings.data)
    strings.data += b"libc.so.6\0libm.so.6\0"
    strings.flags = ALLOC
    dynsym = add(b".dynsym", DYNSYM, ALLOC, exported * SYMBOL.size, table.link, SYMBOL.size)
    dynsym.info, dynsym_index = 1, len(sections) - 1
    hashes = add(b".hash", HASH, ALLOC, 4 * (3 + exported), dynsym_index, 4)
    fixup_bytes = (len(symbols) + pointers) * RELOCATION.size
    fixups = add(b".rela.dyn", RELA, ALLOC, fixup_bytes, dynsym_index, RELOCATION.size)
    stubs = add(b".plt", PROGBITS, ALLOC | EXECUTE, len(symbols) * JUMP.size)
    slots = add(b".got", PROGBITS, ALLOC | WRITE, len(symbols) * 8)
    dynamic = add(b".dynamic", DYNAMIC, ALLOC | WRITE, 11 * 16, table.link, 16)
    names = add(b".shstrtab", STRTAB, 0, 0)
    names.data = bytearray(b"".join(section.name + b"\0" for section in sections))
    code, data, rest = place(sections)

    at_load = []

    def point(place: int, index: int, kind: int, addend: int = 0) -> None:
        if index >= first_global and not symbols[index].section:
            at_load.append(RELOCATION.pack(place, kind, index - first_global + 1, addend))
        else:
            at_load.append(RELOCATION.pack(place, R_RELATIVE, 0, symbols[index].value + addend))

    for symbol in symbols:
        if 0 < symbol.section < len(sections):
            symbol.value += sections[symbol.section].address
    for index in {index for _, _, _, index, _ in relocations}:
        point(slots.address + 8 * index, index, R_GLOB_DAT)
        JUMP.pack_into(stubs.data, 8 * index, b"\xff\x25", slots.address - stubs.address - 6)
    for section, offset, kind, index, addend in relocations:
        if kind == R_64:
            point(section.address + offset, index, R_64, addend)
            continue
        if kind in R_GOTPCREL:
            target = slots.address + 8 * index
        elif kind in (R_PC32, R_PLT32):
            target = symbols[index].value if symbols[index].section else stubs.address + 8 * index
        else:
            sys.exit(f"error: cannot link relocation type {kind}")
        struct.pack_into("<i", section.data, offset, target + addend - section.address - offset)

    fixups.data[:] = b"".join(at_load)  # no longer than the room that it was given
    table.data[:] = b"".join(SYMBOL.pack(*vars(symbol).values()) for symbol in symbols)
    dynsym.data[SYMBOL.size :] = table.data[first_global * SYMBOL.size :]
    # One bucket, whose chain runs from the last symbol to the first.
    hashes.data[:] = struct.pack(f"<{3 + exported}I", 1, exported, exported - 1, 0, *range(exported - 1))
    tags = [
        (DT_NEEDED, needed),
        (DT_NEEDED, needed + len(b"libc.so.6\0")),
        (DT_HASH, hashes.address),
        (DT_STRTAB, strings.address),
        (DT_STRSZ, len(strings.data)),
        (DT_SYMTAB, dynsym.address),
        (DT_SYMENT, SYMBOL.size),
        (DT_RELA, fixups.address),
        (DT_RELASZ, len(fixups.data)),
        (DT_RELAENT, RELOCATION.size),
        (0, 0),
    ]
    dynamic.data[:] = b"".join(struct.pack("<QQ", *tag) for tag in tags)
    segments = [
        (PT_LOAD, 5, *code, PAGE),
        (PT_LOAD, 6, *data, PAGE),
        (PT_DYNAMIC, 6, dynamic.address, dynamic.address + len(dynamic.data), 8),
        (PT_GNU_STACK, 6, 0, 0, 16),
    ]
    return write(image[:16], sections, segments, rest[1] + -rest[1] % 8)


def write(
    identity: bytes, sections: list[Section], segments: list[tuple[int, int, int, int, int]], end: int
) -> bytes:
    shared_object, x86_64 = 3, 62
    sizes = (HEADER.size, SEGMENT.size, len(segments), SECTION.size, len(sections), len(sections) - 1)
    image = bytearray(HEADER.pack(identity, shared_object, x86_64, 1, 0, HEADER.size, end, 0, *sizes))
    for kind, access, start, stop, align in segments:
        image += SEGMENT.pack(kind, access, start, start, start, stop - start, stop - start, align)
    image = image.ljust(end, b"\0")
    name = 0
    for section in sections:
        at, size = section.address, len(section.data)
        image[at : at + size] = section.data
        loaded_at = at if section.flags & ALLOC else 0
        details = (section.link, section.info, section.align, section.entry_bytes)
        image += SECTION.pack(name, section.kind, section.flags, loaded_at, at, size, *details)
        name += len(section.name) + 1
    return bytes(image)


if __name__ == "__main__":
    # The C runtime's start files, where the machine has them, are named too. A kernel needs none of them.
    (source,) = (word for word in sys.argv if word.endswith(".so.o"))
    Path(sys.argv[sys.argv.index("-o") + 1]).write_bytes(link(Path(source).read_bytes()))
