"""The raw looks at a run's stalls, from which they can be diagnosed again elsewhere."""

import contextlib
import gzip
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import msgspec

from ..model.base import Frozen
from ..model.evidence import Look
from .hiding import encode

LOOKS = "looks.jsonl.gz"
_MOST_BYTES = 8 << 20


class _Line(Frozen, frozen=True):
    stall_s: float  # the start of its stall
    look: Look


class LookWriter:
    """Looks are a bonus: they stop at a size limit, on a full disk, or where the file is not ours."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / LOOKS

    @cached_property
    def _file(self) -> BinaryIO:
        return self._path.open("xb", buffering=0)

    def append(self, stall_s: float, look: Look) -> None:
        with contextlib.suppress(OSError):
            if self._file.tell() < _MOST_BYTES:
                self._file.write(gzip.compress(encode(_Line(stall_s, look)) + b"\n", 1))


def read(path: Path) -> list[list[Look]]:
    """The looks of each stall, in order."""
    stalls: dict[float, list[Look]] = {}
    with contextlib.suppress(EOFError), gzip.open(path) as file:
        for text in file:
            line = msgspec.json.decode(text, type=_Line)
            stalls.setdefault(line.stall_s, []).append(line.look)
    return list(stalls.values())
