"""Finds the results below a folder without reading them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...record.journal import JOURNAL
from ...record.store import RESULT


class Found(NamedTuple):
    folder: str  # relative to the top one
    stamp: str  # changes whenever the result does
    problem: str = ""  # why the folder could not be looked into


def find(top: Path) -> Iterator[Found]:
    """What lies inside a result is part of it. Links are followed, and each folder is visited once."""
    visited = set()
    # A folder goes by its own name rather than by that of a link to it, such as `latest`.
    folders, links = ["."], list[str]()
    while folders or links:
        folder = (folders or links).pop()
        path = f"{top}/{folder}"
        try:
            status = os.stat(path)
            if (identity := (status.st_dev, status.st_ino)) in visited:
                continue
            visited.add(identity)
            if stamp := _stamp(path):
                yield Found(folder, stamp)
                continue
            with os.scandir(path) as entries:
                inner = [entry for entry in entries if entry.is_dir()]
        except OSError as error:
            yield Found(folder, "", f"cannot read it: {error.strerror}")
            continue
        if ranks := sorted(_stamp(entry.path) for entry in inner if _is_rank(entry.name)):
            yield Found(folder, " ".join(ranks))
            continue
        for entry in inner:
            name = entry.name if folder == "." else f"{folder}/{entry.name}"
            (links if entry.is_symlink() else folders).append(name)


def _is_rank(name: str) -> bool:
    return name.startswith("rank-") and "-of-" in name


def _stamp(folder: str) -> str:
    """Empty if the folder holds no result. A run that was killed has only its journal."""
    stamp = ""
    for name in (RESULT, JOURNAL):
        try:
            status = os.stat(f"{folder}/{name}")
        except FileNotFoundError:
            continue
        stamp += f"{status.st_size}:{status.st_ctime_ns};"
    return stamp
