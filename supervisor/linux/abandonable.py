"""Calls made on another thread, because they may block for good or must come from that thread."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")


def settle(future: Future[T], call: Callable[[], T]) -> None:
    """An executor would do this too, but Python waits for an executor's threads when it exits."""
    try:
        future.set_result(call())
    except Exception as error:
        future.set_exception(error)


class Abandonable(Generic[T]):
    """A call on a thread of its own, which we leave behind if the kernel never lets it return."""

    def __init__(self, call: Callable[[], T]) -> None:
        self._results: list[T] = []
        self._thread = threading.Thread(target=lambda: self._results.append(call()), daemon=True)
        self._thread.start()

    @property
    def stuck(self) -> bool:
        return self._thread.is_alive()

    def result(self, deadline_s: float) -> T | None:
        self._thread.join(deadline_s)
        return self._results[0] if self._results else None
