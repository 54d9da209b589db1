"""Spares a flood of output from being read, where no pattern of the recipe needs its every line.

The relay and the raw log miss none of it. What is read gives the stored tail, and shows that it is progress.
"""

from ...record.excerpt import TAIL
from .batch import Piece

_GAP_S = 0.1  # between the batches of a flood that are read


class FloodFilter:
    def __init__(self) -> None:
        self._due_s = 0.0
        self._held: Piece | None = None

    def allow(self, at_s: float) -> None:
        """Output was read at this time, and was progress."""
        self._due_s = at_s + _GAP_S

    def to_read(self, pieces: list[Piece], overflowed: bool) -> list[Piece]:
        """A batch that `overflowed` has another right behind it. It is held back in case that is the last."""
        held, self._held = self._held, None
        waiting = [held, *pieces] if held else pieces
        if not overflowed or len({piece.stream for piece in waiting}) > 1:
            return waiting
        *dropped, last = waiting
        if last.at_s >= self._due_s or len(last.data) < TAIL:
            return waiting
        skipped = sum(piece.skipped_bytes + len(piece.data) for piece in dropped)
        self._held = last._replace(skipped_bytes=skipped)
        return []
