"""What changed below a case between two of its results. Only those two are read again."""

import shlex
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path

from ...model.environment import Difference, Environment
from ...model.errors import RecordError
from ...record import store
from ..compare.differences import environment_differences
from .cases import within
from .digest import Appearance, Entry
from .nights import LABEL

_MOST = 40


class Underneath:
    def __init__(self, entries: Sequence[Entry], folders: Sequence[str]) -> None:
        self._entries, self._folders = entries, folders
        self._between = lru_cache(maxsize=256)(partial(_between, lru_cache(maxsize=32)(_environment)))

    def __call__(self, old: Appearance, new: Appearance) -> tuple[Difference, ...]:
        """Labels that the user gave come first, unless they differ every time, as a date does."""
        (before, was), (after, now) = old, new
        labels = _changed("label", self._entries[before].digest.labels, self._entries[after].digest.labels)
        labels = [each for each in labels if each.what != f"label {LABEL}"]
        restless = [each for each in labels if self._is_restless(each, before)]
        params = _changed("parameter", dict(was.params), dict(now.params))
        if was.command != now.command and not params:
            params.append(Difference("command", shlex.join(was.command), shlex.join(now.command)))
        found = self._between((self._folders[before], was.folder), (self._folders[after], now.folder))
        libraries = [each for each in found if each.what.startswith("library ")]
        ordered = [
            *(d for d in labels if d not in restless),
            *params,
            *(d for d in found if d not in libraries),
        ]
        return (*ordered, *restless, *libraries)[:_MOST]

    def _is_restless(self, label: Difference, at: int) -> bool:
        name = label.what.removeprefix("label ")
        earlier = (entry.digest.labels.get(name) for entry in self._entries[max(at - 200, 0) : at])
        return len(set(earlier)) > 3


def _between(
    environment: Callable[[str, str], Environment | None], old: tuple[str, str], new: tuple[str, str]
) -> list[Difference]:
    before, after = environment(*old), environment(*new)
    found = environment_differences(before, after) if before and after else []
    return [each for each in found if each.what != "host"]  # A label says that these hosts are one.


def _changed(kind: str, old: dict[str, str], new: dict[str, str]) -> list[Difference]:
    return [Difference(f"{kind} {n}", old.get(n), new.get(n)) for n in old | new if old.get(n) != new.get(n)]


def _environment(folder: str, run_folder: str) -> Environment | None:
    for path in dict.fromkeys((within(folder, run_folder), folder)):
        try:
            return getattr(store.load(Path(path)), "environment", None)
        except RecordError:
            continue
    return None
