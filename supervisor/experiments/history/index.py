"""A SQLite cache of what was read from each results folder. Deleting it loses only time."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .finder import Found

INDEX = ".stallscope-index.sqlite"
_BATCH = 200
_WAIT_S = 10.0


class Index:
    """Each row says all by itself what it was read from, so two writers cannot spoil each other's work.

    If the file is damaged it is started afresh. If it cannot be written, results are simply read again.
    """

    def __init__(self, top: Path, edition: str) -> None:
        """Rows of another `edition` do not count."""
        self._path, self._edition = top / INDEX, edition
        self._database: sqlite3.Connection | None = None

    def through(
        self, found: Iterable[Found], read: Callable[[Found], bytes | None]
    ) -> Iterator[tuple[Found, bytes]]:
        """What `read` gives for each, now or earlier. Its None is passed over, and not remembered."""
        self._open()
        if not self._database and not self._path.exists():
            self._open()  # It was damaged.
        seen = set()
        remaining = iter(found)
        try:
            while batch := list(islice(remaining, _BATCH)):
                keys = [one.folder.encode(errors="surrogateescape") for one in batch]
                seen.update(keys)
                marks = ",".join("?" * len(keys))
                rows = self._ask(f"SELECT folder, stamp, digest FROM results WHERE folder IN ({marks})", keys)
                kept = {(key, stamp): digest for key, stamp, digest in rows}
                new = []
                for key, one in zip(keys, batch, strict=True):
                    stamp = f"{self._edition} {one.stamp}".encode()
                    if (digest := kept.get((key, stamp))) is None and (digest := read(one)) is not None:
                        new.append((key, stamp, digest))
                    if digest is not None:
                        yield one, digest
                self._change("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", new)
            gone = [row for row in self._ask("SELECT folder FROM results", []) if row[0] not in seen]
            self._change("DELETE FROM results WHERE folder = ?", gone)
        finally:
            self._close()

    def _open(self) -> None:
        try:
            self._database = sqlite3.connect(self._path, timeout=_WAIT_S)
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS results (folder BLOB PRIMARY KEY, stamp BLOB, digest BLOB)"
            )
        except sqlite3.Error as error:
            self._give_up(error)

    def _ask(self, query: str, values: list[bytes]) -> list[tuple[bytes, ...]]:
        try:
            return self._database.execute(query, values).fetchall() if self._database else []
        except sqlite3.Error as error:
            self._give_up(error)
            return []

    def _change(self, statement: str, rows: Sequence[tuple[bytes, ...]]) -> None:
        try:
            if self._database and rows:
                with self._database:
                    self._database.executemany(statement, rows)
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_READONLY:  # what is in it can still be used
                self._give_up(error)

    def _give_up(self, error: sqlite3.Error) -> None:
        self._close()
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            with suppress(OSError):
                self._path.unlink()

    def _close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None
