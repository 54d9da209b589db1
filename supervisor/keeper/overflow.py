"""Carries the journal's lines to the caller when the disk refuses them.

A file in memory would not do: `ulimit -f` limits that too.
"""

import socket
import threading
from contextlib import suppress
from queue import SimpleQueue

POKE, PIECE = b"!", b"+"  # the first byte of a message to the caller
PIECE_BYTES = 1 << 15


class Overflow:
    """Sends on a thread of its own, since the caller may be stopped."""

    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._sender: threading.Thread | None = None

    def add(self, line: bytes) -> None:
        self._lines.put(line)
        if not self._sender:
            self._sender = threading.Thread(target=self._send, daemon=True)
            self._sender.start()

    def close(self) -> None:
        """Returns when the caller has every line, or has gone."""
        if self._sender:
            self._lines.put(b"")
            self._sender.join()

    def _send(self) -> None:
        with suppress(OSError):
            while line := self._lines.get():
                for at in range(0, len(line), PIECE_BYTES):
                    self._control.send(PIECE + line[at : at + PIECE_BYTES])
