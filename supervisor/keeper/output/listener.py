"""Reads meaning from the program's output, on the relay's thread: progress, phases, metrics, prompts."""

import codecs
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from ...diagnosis.progress import ProgressMeter
from ...model.errors import RecipeError
from ...model.plan import Plan
from ...model.run import Chunk, Metric, Phase, Stream
from ...model.verdict import Finding
from .batch import Piece
from .flood import FloodFilter
from .transcript import Transcript

if TYPE_CHECKING:
    from ...recipe.reader import OutputReader

_STREAMS: tuple[Stream, ...] = ("stdout", "stderr", "tty")
_CONTINUATIONS = bytes(range(0x80, 0xC0))  # in UTF-8


class Heard(NamedTuple):
    at_s: float
    progress: bool
    items: list[Phase | Metric | Finding]
    phase_rule: str | None = None


class Listener:
    def __init__(
        self,
        plan: Plan,
        transcript: Transcript,
        on_heard: Callable[[list[Heard]], None],
    ) -> None:
        self._transcript = transcript
        self._on_heard = on_heard
        self.on_text: Callable[[str], None] | None = None
        self._decoders = {stream: codecs.getincrementaldecoder("utf-8")("replace") for stream in _STREAMS}
        self._meters = {stream: ProgressMeter(plan.progress, plan.ignore) for stream in _STREAMS}
        self._reader = _reader_for(plan)
        self._flood = FloodFilter()
        self._may_skim = not (plan.phases or plan.metrics or plan.fail_on or plan.progress or plan.ignore)
        self.unreadable = self._reader.unreadable if self._reader else set()

    def examine(self, pieces: list[Piece], overflowed: bool) -> None:
        for piece in pieces:
            self._transcript.log(piece.stream, piece.data)
        if not (pieces := self._flood.to_read(pieces, overflowed)):
            return
        try:
            heard = [self._hear(piece) for piece in pieces]
        except Exception as error:  # A bug here must not stop the relay, and with it the program.
            heard = [
                Heard(pieces[-1].at_s, True, [Finding("unread-output", f"stallscope failed with {error!r}.")])
            ]
        self._on_heard(heard)

    def _hear(self, piece: Piece) -> Heard:
        at_s, stream, data, skipped_bytes = piece
        if skipped_bytes:  # The cut may have fallen within a character, at either end.
            skipped_bytes += len(self._decoders[stream].getstate()[0])
            self._decoders[stream].reset()
            cut = len(data[:3]) - len(bytes(data[:3]).lstrip(_CONTINUATIONS))
            data, skipped_bytes = data[cut:], skipped_bytes + cut
        text = self._decoders[stream].decode(data)
        self._transcript.add(Chunk(at_s, stream, text, skipped_bytes), len(data))
        if self.on_text:
            self.on_text(text)
        items = self._reader.feed(at_s, stream, text) if self._reader else []
        try:
            progress = self._meters[stream].feed(text)
        except RecipeError as error:
            # The recipe's fault is no reason to end the program: from here on, all output is progress.
            self._meters = {stream: ProgressMeter() for stream in _STREAMS}
            progress, items = True, [*items, Finding("slow-pattern", f"{error.message}; {error.hint}.")]
        if progress and self._may_skim and self._transcript.has_head:
            self._flood.allow(at_s)
        return Heard(
            at_s, progress or skipped_bytes > 0, items, self._reader.phase_rule if self._reader else None
        )

    def finish(self, at_s: float) -> Heard:
        self._transcript.close()
        return Heard(at_s, False, self._reader.finish(at_s) if self._reader else [])


def _reader_for(plan: Plan) -> "OutputReader | None":
    """A bare command has nothing to read, and starts sooner without."""
    if not (plan.phases or plan.metrics or plan.fail_on):
        return None
    from ...recipe.reader import OutputReader

    return OutputReader(plan)
