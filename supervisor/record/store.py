"""Results folders: making one, and writing and reading its result.json."""

import itertools
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ..model.base import Frozen, Result
from ..model.errors import RecordError
from ..model.kinds import KINDS
from .hiding import encode, hidden
from .journal import JOURNAL, rebuild
from .version import check_format

R = TypeVar("R", bound=Result)

RESULT, REPORT = "result.json", "report.html"
DEFAULT_PARENT = Path("stallscope-results")


class _Header(Frozen, frozen=True):
    format: int
    kind: str


def claim(out: Path | None, name: str) -> Path:
    """An empty folder for results: `out`, or a new one named after the target and the time."""
    try:
        if out is None:
            return _new_folder(name).absolute()
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise RecordError(f"{out} already holds files", hint="give --out a new or empty folder")
    except OSError as error:
        raise RecordError(
            f"cannot make the results folder {out or DEFAULT_PARENT}: {error.strerror}",
            hint="give --out a folder that you can write to",
        ) from error
    return out.absolute()


def claim_again(out: Path | None, result: Result) -> Path:
    """For a result that can be made again from its inputs, so that an earlier one may be replaced."""
    with suppress(OSError, msgspec.DecodeError):
        if out and msgspec.json.decode((out / RESULT).read_bytes(), type=_Header).kind == result.kind:
            return out.absolute()
    return claim(out, f"{result.kind}-{result.name}")


def holds_result(folder: Path) -> bool:
    return (folder / RESULT).exists() or (folder / JOURNAL).exists()


def stamped(name: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", hidden(name))[:60].lstrip(".-") + time.strftime("-%Y%m%d-%H%M%S")


def numbered(folder: Path) -> Iterator[Path]:
    yield folder
    yield from (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))


def make_folder(folder: Path) -> None:
    """Raises FileExistsError if it is there already."""
    if folder.parent.name == DEFAULT_PARENT.name:
        with suppress(FileExistsError):
            folder.parent.mkdir()
            with suppress(OSError):  # Or `git status` would see it, and `git add -A` commit it.
                (folder.parent / ".gitignore").write_text("*\n")
    folder.mkdir()


def _new_folder(name: str) -> Path:
    names = numbered(DEFAULT_PARENT / stamped(name))
    while True:
        with suppress(FileExistsError):
            make_folder(folder := next(names))
            return folder


def folder_name(text: str, most: int) -> str:
    """For a trial. Secrets go first: cut short or without their punctuation, they would not be found."""
    return re.sub(r"[^\w.=+]+", "-", hidden(text).replace("[hidden", "hidden"), flags=re.ASCII)[:most].strip(
        "-"
    )


def write_record(path: Path, record: object) -> None:
    write_whole(path, encode(record))


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file so that a reader, or a crash, finds either the old one or the new one.

    `data` is made from what has been `hidden`.
    """
    draft = path.with_name(f".{path.name}.{threading.get_native_id()}")
    try:
        try:
            draft.write_bytes(data)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise RecordError(f"cannot write {path}: {error.strerror}") from error


def save(folder: Path, result: Result) -> None:
    write_whole(
        folder / RESULT,
        msgspec.json.format(encode(replace(result, folder="")), indent=1) + b"\n",
    )


def load(folder: str | os.PathLike[str]) -> Result:
    """The result in a folder. A run that is unfinished, or was killed, is rebuilt from its journal."""
    from .faults.stored import signed

    path = Path(folder)
    if not path.is_file():
        path /= RESULT
    stored = _read(path) if path.exists() else None
    journal_path = path.with_name(JOURNAL)
    if (stored is None or getattr(stored, "outcome", None) == "running") and journal_path.exists():
        stored = rebuild(journal_path)
    if stored is None:
        raise RecordError(f"no results in {folder}", hint=f"name the folder that holds {RESULT}")
    return located(path.parent, signed(stored))


def located(folder: Path, result: R) -> R:
    return replace(result, folder=str(folder.absolute()))


def _read(path: Path) -> Result:
    try:
        data = path.read_bytes()
        header = msgspec.json.decode(data, type=_Header)
        check_format(header.format, path)
        if header.kind not in KINDS:
            raise RecordError(f'{path} is of the unknown kind "{header.kind}"', hint="upgrade stallscope")
        return msgspec.json.decode(data, type=KINDS[header.kind].result_type)
    except OSError as error:
        raise RecordError(f"cannot read {path}: {error.strerror}") from error
    except msgspec.DecodeError as error:
        raise RecordError(f"{path} is not a stallscope result: {error}") from error
