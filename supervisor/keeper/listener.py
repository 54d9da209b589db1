"""Reads meaning from the program's output, on the relay's thread: progress, phases, metrics, prompts."""

import codecs
from collections.abc import Callable
from typing import NamedTuple

from ..diagnosis.progress import ProgressMeter
from ..model.errors import RecipeError
from ..model.plan import Plan
from ..model.run import Metric, Phase, Stream
from ..model.verdict import Finding
from ..recipe.reader import OutputReader
from .batch import Piece
from .transcript import Transcript

_STREAMS: tuple[Stream, ...] = ("stdout", "stderr", "tty")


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
        self._reader = OutputReader(plan)
        self.unreadable = self._reader.unreadable

    def examine(self, pieces: list[Piece]) -> None:
        try:
            heard = [self._hear(*piece) for piece in pieces]
        except Exception as error:  # A bug here must not stop the relay, and with it the program.
            heard = [
                Heard(pieces[-1].at_s, True, [Finding("unread-output", f"stallscope failed with {error!r}.")])
            ]
        self._on_heard(heard)

    def _hear(self, at_s: float, stream: Stream, data: memoryview) -> Heard:
        text = self._decoders[stream].decode(data)
        self._transcript.add(at_s, stream, text, data)
        if self.on_text:
            self.on_text(text)
        items = self._reader.feed(at_s, stream, text)
        try:
            progress = self._meters[stream].feed(text)
        except RecipeError as error:
            # The recipe's fault is no reason to end the program: from here on, all output is progress.
            self._meters = {stream: ProgressMeter() for stream in _STREAMS}
            progress, items = True, [*items, Finding("slow-pattern", f"{error.message}; {error.hint}.")]
        return Heard(at_s, progress, items, self._reader.phase_rule)

    def finish(self, at_s: float) -> Heard:
        return Heard(at_s, False, self._reader.finish(at_s))
