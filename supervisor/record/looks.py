"""The raw looks at a run's stalls, from which they can be diagnosed again elsewhere."""

import contextlib
import gzip
from pathlib import Path

import msgspec

from ..model.base import Frozen
from ..model.evidence import Look

LOOKS = "looks.jsonl.gz"
_MOST_BYTES = 8 << 20


class _Line(Frozen, frozen=True):
    stall_s: float  # the start of its stall
    look: Look


def append(folder: Path, stall_s: float, look: Look) -> None:
    """Looks are a bonus: they stop at a size limit, or on a full disk."""
    with contextlib.suppress(OSError), (folder / LOOKS).open("ab") as file:
        if file.tell() < _MOST_BYTES:
            file.write(gzip.compress(msgspec.json.encode(_Line(stall_s, look)) + b"\n", 1))


def read(path: Path) -> list[list[Look]]:
    """The looks of each stall, in order."""
    stalls: dict[float, list[Look]] = {}
    with contextlib.suppress(EOFError), gzip.open(path) as file:
        for text in file:
            line = msgspec.json.decode(text, type=_Line)
            stalls.setdefault(line.stall_s, []).append(line.look)
    return list(stalls.values())
