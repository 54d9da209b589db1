"""Writes a capture as one C file. The application's text is only ever a string literal there."""

import math
import re
import struct
import textwrap
from functools import cache
from importlib import resources

import jinja2

from ...model.captures import Capture, DeviceMemory, KernelArgument

# By struct's letters.
_SCALARS = {
    "char": "b",
    "uchar": "B",
    "short": "h",
    "ushort": "H",
    "int": "i",
    "uint": "I",
    "long": "q",
    "ulong": "Q",
    "float": "f",
    "double": "d",
}
_FLAGS = {0: "READ_WRITE", 1: "WRITE_ONLY", 2: "READ_ONLY", 10: "SVM_FINE_GRAIN_BUFFER", 11: "SVM_ATOMICS"}
# OpenCL's constants, in runs of consecutive numbers.
_CONSTANTS = {
    0x10B0: "R A RG RA RGB RGBA BGRA ARGB INTENSITY LUMINANCE",
    0x10D0: "SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 UNORM_SHORT_555 UNORM_INT_101010 "
    "SIGNED_INT8 SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 UNSIGNED_INT16 UNSIGNED_INT32 HALF_FLOAT FLOAT",
    0x10F1: "MEM_OBJECT_IMAGE2D MEM_OBJECT_IMAGE3D MEM_OBJECT_IMAGE2D_ARRAY MEM_OBJECT_IMAGE1D "
    "MEM_OBJECT_IMAGE1D_ARRAY MEM_OBJECT_IMAGE1D_BUFFER",
    0x1130: "ADDRESS_NONE ADDRESS_CLAMP_TO_EDGE ADDRESS_CLAMP ADDRESS_REPEAT ADDRESS_MIRRORED_REPEAT",
    0x1140: "FILTER_NEAREST FILTER_LINEAR",
}
_NAMES = {first + i: f"CL_{name}" for first, run in _CONSTANTS.items() for i, name in enumerate(run.split())}


def c_source(capture: Capture) -> str:
    units = [unit for program in capture.programs for unit in program.units]
    uses: set[str] = {unit.form for unit in units} | {
        one.kind for launch in capture.launches for one in launch.arguments
    }
    uses |= {_kind(memory) for memory in capture.memories}
    uses |= {"linking" for program in capture.programs if program.link_options is not None}
    uses |= {"outputs" for launch in capture.launches if launch.outputs}
    return _template().render(capture=capture, uses=uses, memories={m.name: m for m in capture.memories})


@cache
def _template() -> jinja2.Template:
    jinja = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    jinja.filters.update(
        string=string,
        literal=literal,
        kind=_kind,
        constant=lambda number: _NAMES.get(number, hex(number)),
        flags=lambda bits: (
            " | ".join(f"CL_MEM_{name}" for bit, name in _FLAGS.items() if bits >> bit & 1) or "0"
        ),
        sizes=lambda sizes: f"(size_t[]){{{', '.join(map(str, sizes))}}}" if sizes else "NULL",
    )
    return jinja.from_string(resources.files("stallscope.templates").joinpath("reproducer.c.j2").read_text())


def _kind(memory: DeviceMemory) -> str:
    return "svm" if memory.address else "image" if memory.image else "part" if memory.parent else "buffer"


def string(text: str | None) -> str:
    """A C string of these bytes. Two question marks would begin a trigraph."""
    if text is None:
        return "NULL"
    escaped = (
        f"\\{chr(byte)}" if byte in b'"\\?' else chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"
        for byte in text.encode()
    )
    return f'"{"".join(escaped)}"'


def literal(argument: KernelArgument) -> str:
    """An array with exactly the argument's bytes, in its own type where that can be written."""
    data, element = bytes.fromhex(argument.value), re.sub(r"\d+$", "", argument.type)
    items = _numbers(data, _SCALARS[element]) if element in _SCALARS else None
    if items is None:
        element, items = "uchar", [f"0x{byte:02x}" for byte in data]
    return f"(cl_{element}[]){{" + "\n        ".join(textwrap.wrap(", ".join(items), 96)) + "}"


def _numbers(data: bytes, code: str) -> list[str] | None:
    if len(data) % struct.calcsize(code):
        return None
    values = [value for (value,) in struct.iter_unpack(code, data)]
    if code not in "fd":
        return None if -(2**63) in values else [f"{value}{'u' * (value >= 2**63)}" for value in values]
    if not all(map(math.isfinite, values)):
        return None
    return [f"{_shortest_float(value)!r}f" if code == "f" else repr(value) for value in values]


def _shortest_float(value: float) -> float:
    if abs(value) > 3e38:  # Rounding up would overflow.
        return value
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next(short for short in rounded if struct.pack("f", short) == struct.pack("f", value))
