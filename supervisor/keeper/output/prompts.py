"""Answers the prompts that a recipe expects."""

import contextlib
import os
import threading
from collections.abc import Sequence
from typing import Any

from pexpect import EOF
from pexpect.fdpexpect import fdspawn

from ...model.errors import RecipeError
from ...model.plan import Answer
from ...text.patterns import Pattern

_WINDOW = 4096  # characters


class Prompts:
    """Each answer is sent every time that its prompt appears, on any stream."""

    def __init__(self, answers: Sequence[Answer], terminal: int) -> None:
        self._answers = answers
        self._terminal = terminal
        heard, self._feed = os.pipe()
        os.set_blocking(self._feed, False)
        self._heard = fdspawn(heard, timeout=None, encoding="utf-8", codec_errors="replace", use_poll=True)
        threading.Thread(target=self._serve, daemon=True).start()

    def hear(self, text: str) -> None:
        # A program that prompts then waits, so a prompt is at the end of what it wrote.
        with contextlib.suppress(BlockingIOError):
            os.write(self._feed, text[-_WINDOW:].encode())

    def _serve(self) -> None:
        patterns: list[Any] = [Pattern(answer.prompt) for answer in self._answers]
        with contextlib.suppress(EOF, OSError, RecipeError):
            while True:
                answer = self._answers[self._heard.expect_list(patterns, searchwindowsize=_WINDOW)]
                os.write(self._terminal, f"{answer.send}\n".encode())
