"""Copies the dumps that GPU drivers keep after a hang. Never opens one for writing: any write deletes it."""

import contextlib
import gzip
import os
import shutil
from functools import partial
from glob import glob
from pathlib import Path

from ...linux.abandonable import Abandonable
from ...model.verdict import Gap

DEADLINE_S = 20.0
_EMPTY = b"no error state collected"


def copy(folder: str | os.PathLike[str], root: str = "") -> tuple[list[str], list[Gap]]:
    """The names of the files written, and what could not be copied.

    A dump that an earlier call copied is kept as it is: drivers hold only their first until it expires.
    """
    names: list[str] = []
    gaps: list[Gap] = []
    cards = f"{root}/sys/class/drm/card*"
    dumps = {path: f"{Path(path).parent.name}-error.gz" for path in glob(f"{cards}/error")}
    for path in glob(f"{cards}/device/devcoredump/data"):
        dumps[path] = f"{Path(path).parents[2].name}-devcoredump.gz"
    for source, name in sorted(dumps.items()):
        target = Path(folder, name)
        outcome = target.exists() or Abandonable(partial(_copy, source, target)).result(DEADLINE_S)
        if outcome is True:
            names.append(name)
        elif outcome is not False:
            why = outcome.strerror if outcome else f"the driver gave no answer within {DEADLINE_S:g} s"
            fix = f"sudo cat {source} > {name.removesuffix('.gz')}"
            if "devcoredump" in source:
                fix += "  # it expires 5 min after the hang (60 min on xe)"
            gaps.append(Gap("the GPU driver's dump", f"{source}: {why}", fix))
    return names, gaps


def _copy(source: str, target: Path) -> bool | OSError:
    """Whether there was a dump."""
    unfinished = target.with_suffix(".part")
    try:
        with open(source, "rb") as dump:
            head = dump.read(4096)
            if not head or head.lower().startswith(_EMPTY):
                return False
            with gzip.open(unfinished, "wb", compresslevel=1) as packed:
                packed.write(head)
                shutil.copyfileobj(dump, packed)
        unfinished.rename(target)
    except OSError as error:
        with contextlib.suppress(OSError):
            unfinished.unlink()
        return error
    return True
