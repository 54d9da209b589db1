"""C++ and Rust symbols as their languages spell them."""

import re

from ...vendors.matching import search
from . import libdw

_RUST_HASH = r"::h[\da-f]{16}\b"
_RUST_ESCAPES = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}


def spelled(symbol: bytes) -> str:
    symbol = symbol.partition(b"@")[0].partition(b".llvm.")[0]
    if symbol.startswith(b"_R"):
        import pycxxfilt

        name = symbol.decode(errors="replace")
        try:
            return pycxxfilt.rust_demangle(name) or name
        except ValueError:
            return name
    name = libdw.demangled(symbol)
    # Rust's older scheme passes for C++'s, with a hash at the end and its punctuation escaped.
    if not (hashed := search(_RUST_HASH, name)):
        return name
    name = name[: hashed.start()]
    name = re.sub(r"(^|::)_\$", r"\1$", name).replace("..", "::")
    return re.sub(
        r"\$(?:u([\da-f]{2,4})|(\w\w?))\$",
        lambda found: chr(int(found[1], 16)) if found[1] else _RUST_ESCAPES.get(found[2], found[0]),
        name,
    )
