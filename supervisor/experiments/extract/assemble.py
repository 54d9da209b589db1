"""Turns a process's log into a capture, and names its files as a person would."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import AnyStr

from msgspec.structs import replace

from ...model.captures import (
    Capture,
    CapturedDevice,
    CapturedLaunch,
    CapturedProgram,
    CodeUnit,
    DeviceMemory,
    ImageShape,
    KernelArgument,
)
from ...text.units import format_bytes
from ...vendors.variables import read_by_runtimes
from . import masking
from .log import LoggedArgument, LogLine, Made, Piece, ProcessLog, native, readable
from .sources import Includes, Parameter, parameters, split_options

_SVM, _BUFFER, _PIPE = 0, 0x10F0, 0x10F7
_ACCESS, _FINE_GRAIN = 0b111, 0b11 << 10
_SUFFIXES = {"source": "cl", "il": "spv", "binary": "bin"}
_OBJECT_TYPES = re.compile(r".*\*|image\w+_t|sampler_t|queue_t|pipe .*")
_BLOCK = 1 << 20
FOR_CAPTURING = {"PYOPENCL_NO_CACHE": "1"}  # Its cache would hand the driver a binary.


class NotCovered(Exception):
    """Its text says what a reproducer cannot hold, as the end of a sentence."""


@dataclass
class Captured:
    capture: Capture
    pool: Path  # holds its files
    variables: dict[str, str] = field(default_factory=dict)  # that the driver may read
    gaps: list[str] = field(default_factory=list)  # how it differs from the application


def link_or_copy(source: Path, path: Path) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.unlink(missing_ok=True)
    try:
        os.link(source, path)
    except OSError:
        shutil.copy(source, path)


def of_build(log: ProcessLog, made: Made) -> Captured:
    assembly = _Assembly(log)
    assembly.program(made)
    assert made.build
    return assembly.done(made.build, [])


def of_launches(log: ProcessLog, last: int, earlier: bool = False) -> Captured:
    """The launch with this ordinal, and if asked those copied before it on the same device."""
    assembly, line = _Assembly(log), log.copied[last][0]
    launches = [assembly.launch(*log.copied[last])]  # First, so that it gets the plain names.
    for ordinal in sorted(log.copied, reverse=True) if earlier else ():
        if ordinal < last and log.copied[ordinal][0].device == line.device:
            launches.insert(0, assembly.launch(*log.copied[ordinal]))
    return assembly.done(line, launches)


class _Assembly:
    def __init__(self, log: ProcessLog) -> None:
        self._log, self._pool = log, log.folder / "pool"
        self._pool.mkdir(mode=0o700, exist_ok=True)
        self._programs: dict[Made, CapturedProgram] = {}
        self._memories: dict[Piece, DeviceMemory] = {}
        self._files: dict[bytes, str] = {}  # by digest
        self._taken: set[str] = set()
        self._gaps: list[str] = []

    def done(self, line: LogLine, launches: list[CapturedLaunch]) -> Captured:
        assert line.device
        names = {key: readable(getattr(line.device, key)) for key in ("name", "platform", "driver")}
        device: CapturedDevice = replace(line.device, **names)
        programs, memories = tuple(self._programs.values()), tuple(self._memories.values())
        capture = Capture(device=device, programs=programs, memories=memories, launches=tuple(launches))
        variables = {
            name: value
            for name, value in self._log.variables.items()
            if read_by_runtimes(name) and name not in FOR_CAPTURING
        }
        return Captured(capture, self._pool, variables, list(dict.fromkeys(self._gaps)))

    def _masked(self, mask: Callable[[AnyStr], AnyStr], whole: AnyStr) -> AnyStr:
        if (masked := mask(whole)) != whole:
            self._gaps.append(masking.NOTE)
        return masked

    def _unique(self, stem: str, suffix: str = "") -> str:
        names = (f"{stem}{f'_{n}' if n > 1 else ''}{suffix}" for n in range(1, len(self._taken) + 2))
        name = next(name for name in names if name.lower() not in self._taken)
        self._taken.add(name.lower())
        return name

    def program(self, made: Made) -> int:
        if made not in self._programs:
            linked = made.build is not None and made.build.call != "build"
            options = readable(made.build.options) if made.build and made.build.call == "link" else ""
            options = self._masked(masking.masked_option, options)
            self._programs[made] = CapturedProgram(self._units(made), options if linked else None)
        return list(self._programs).index(made)

    def _units(self, made: Made) -> tuple[CodeUnit, ...]:
        if made.build and made.build.call == "link":
            return tuple(unit for part, _ in made.parts for unit in self._units(part))
        code, form = self._code(made), made.code.form if made.code else "source"
        options = split_options(native(made.build.options)) if made.build else []
        if form == "source" and made.build:
            headers = {name: self._code(part) for part, name in made.parts}
            includes = Includes(options, Path(native(made.build.folder)), headers)
            code, options = includes.resolve(code)
            self._gaps += [f"`#include {name}` could not be resolved." for name in includes.unresolved[:3]]
        if form == "binary":
            self._gaps.append("The program came as a binary, so it runs only on this kind of device.")
        if made.specialised:
            self._gaps.append("Specialisation constants are not captured, and have their default values.")
        file = self._unique("kernel", f".{_SUFFIXES[form]}")
        (self._pool / file).write_bytes(
            self._masked(masking.masked_source if form == "source" else masking.masked_data, code)
        )
        shown = (os.fsencode(one).decode(errors="replace") for one in options)
        return (CodeUnit(form, file, tuple(self._masked(masking.masked_option, one) for one in shown)),)

    def _code(self, made: Made) -> bytes:
        if not made.code:
            raise NotCovered("its program is built in, or was made by an extension")
        if not made.code.file:
            raise NotCovered("the disk had no room for its program")
        return (self._log.folder / made.code.file).read_bytes()

    def launch(self, line: LogLine, made: Made) -> CapturedLaunch:
        kernel, index = readable(line.kernel), self.program(made)
        units = (unit for unit in self._programs[made].units if unit.form == "source")
        source = b"\n".join((self._pool / unit.file).read_bytes() for unit in units)
        declared = parameters(source, kernel, len(line.arguments))
        memories: dict[int, DeviceMemory] = {}
        inputs, outputs = {}, {}
        for place, piece in enumerate(line.pieces):
            memories[piece.handle] = memory = self._memory(piece, line, declared, memories)
            before, after = (
                self._log.folder / f"{line.ordinal}-{place}.{end}" for end in ("before", "after")
            )
            if not piece.parent:
                inputs[memory.name] = self._data(before, memory.name) if before.exists() else None
                if not before.exists():
                    why = "could not be read or saved" if piece.wanted else "is over the size limit"
                    size = format_bytes(piece.size)
                    self._gaps.append(f"`{memory.name}` ({size}) {why}: it is left out, and starts as zeros.")
                elif after.exists():
                    outputs[memory.name] = self._data(after, f"{memory.name}_expected")
        return CapturedLaunch(
            kernel=kernel,
            number=line.number,
            program=index,
            offset=line.offset if any(line.offset) else (),
            global_size=line.global_size,
            local_size=line.local_size,
            arguments=tuple(
                self._masked_value(_argument(place, logged, parameter, memories))
                for place, (logged, parameter) in enumerate(zip(line.arguments, declared, strict=True))
            ),
            inputs=inputs,
            outputs=outputs,
        )

    def _masked_value(self, argument: KernelArgument) -> KernelArgument:
        return replace(argument, value=self._masked(masking.masked_data, bytes.fromhex(argument.value)).hex())

    def _memory(
        self, piece: Piece, line: LogLine, declared: list[Parameter], known: dict[int, DeviceMemory]
    ) -> DeviceMemory:
        if piece.type == _PIPE:
            raise NotCovered("it takes a pipe")
        if (key := replace(piece, wanted=True)) in self._memories:
            return self._memories[key]
        span = range(piece.handle, piece.handle + (piece.size if piece.type == _SVM else 1))
        place = next((place for place, one in enumerate(line.arguments) if one.handle in span), None)
        name, element = Parameter("memory") if place is None else declared[place]
        is_image = piece.type not in (_SVM, _BUFFER)
        shape = ImageShape(
            type=piece.type, format=piece.format, region=piece.region, row_pitch=piece.row_pitch
        )
        self._memories[key] = DeviceMemory(
            name=self._unique(name[:60] or f"argument{place}"),
            size=piece.size,
            flags=piece.flags & (_ACCESS | (_FINE_GRAIN if piece.type == _SVM else 0)),
            parent=known[piece.parent].name if piece.parent in known else None,
            offset=piece.offset,
            image=shape if is_image else None,
            address=piece.handle if piece.type == _SVM else 0,
            element=element.removesuffix("*"),
        )
        return self._memories[key]

    def _data(self, path: Path, name: str) -> str | None:
        digest, zeros = hashlib.sha256(), True
        with open(path, "rb") as file:
            while block := file.read(_BLOCK):
                digest.update(block)
                zeros = zeros and block == bytes(len(block))
        if not zeros and digest.digest() not in self._files:
            self._files[digest.digest()] = self._unique(f"data/{name}", ".bin")
            link_or_copy(path, pooled := self._pool / self._files[digest.digest()])
            self._gaps += [masking.NOTE] * masking.mask_file(pooled)
        return self._files.get(digest.digest())


def _argument(
    place: int, logged: LoggedArgument, parameter: Parameter, memories: dict[int, DeviceMemory]
) -> KernelArgument:
    which = f"argument {place}" + (f" (`{parameter.name}`)" if parameter.name else "")
    if logged.kind == "unset":
        raise NotCovered(f"{which} was set by an extension such as USM, or was released before the launch")
    if logged.kind == "value" and logged.handle and _OBJECT_TYPES.fullmatch(parameter.type):
        raise NotCovered(f"{which} is a device queue, or an object that an extension made")
    argument = KernelArgument(kind=logged.kind, name=parameter.name, type=parameter.type)
    if logged.kind == "memory":
        return replace(argument, memory=memories[logged.handle].name)
    if logged.kind == "sampler":
        return replace(argument, modes=logged.modes)
    if logged.kind == "svm" and logged.handle:
        for memory in memories.values():
            if memory.address and 0 <= logged.handle - memory.address < memory.size:
                return replace(argument, memory=memory.name, offset=logged.handle - memory.address)
        raise NotCovered(f"{which} points to memory that clSVMAlloc did not give")
    return replace(argument, value=logged.value, size=logged.size)
