"""Drafts a recipe from one run of a program, or from its saved output."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from ...model.errors import StallscopeError
from ...model.options import Options
from ...model.plan import Plan
from ...model.run import RunResult
from ...recipe.load import builtin_names, load
from ...record.hiding import hidden
from ...runner.supervise import supervise
from ...runner.target import Target
from .draft import draft, draft_from_log

_LOG_END = 2**19  # of a longer log, this many characters are read at each end
_WATCHED = Options(relay=True, stdin=True, pty=True, leftovers="leave", details="never", report=False)


def init(target: Target, path: Path | None = None) -> tuple[Path, RunResult]:
    """Writes the draft to a new file, by default NAME.yaml. Returns that, and the run behind it."""
    path = _free(path or Path(f"{_name(target.plan().argv)}.yaml"))
    with tempfile.TemporaryDirectory(prefix="stallscope-init-") as folder:
        run = supervise(target.plan(), Path(folder), _WATCHED, reproduce=target.command_line("run"))
    if run.outcome == "error" or run.pid is None:
        raise StallscopeError(run.summary, hint="no recipe was written")
    _write(path, draft(run, path.stem, os.path.realpath(path.parent)))
    return path, run


def init_from_log(log: TextIO, command: Sequence[str] = (), path: Path | None = None) -> Path:
    """Runs nothing. The file is by default named after the command, or else the log."""
    stem = _name(command) if command else Path(log.name).stem if os.path.isfile(log.name) else "recipe"
    path = _free(path or Path(f"{stem}.yaml"))
    head, tail, cut = log.read(_LOG_END), "", False
    while more := log.read(_LOG_END):
        cut = cut or len(tail + more) > _LOG_END
        tail = (tail + more)[-_LOG_END:]
    text = head[: head.rfind("\n") + 1] + tail.partition("\n")[2] if cut else head + tail
    if not text.strip():
        raise StallscopeError(f"{log.name} is empty", hint="save both streams: PROGRAM > LOG 2>&1")
    if text.count("\0") > len(text) / 4:
        raise StallscopeError(f"{log.name} is not UTF-8 text", hint="if it is UTF-16, convert it with iconv")
    folder = os.path.realpath(path.parent)
    words = hidden(Plan(name=stem, argv=tuple(command))).argv
    _write(path, draft_from_log(hidden(text), words, os.getcwd(), path.stem, folder))
    return path


def builtin_for(command: Sequence[str]) -> str | None:
    """A built-in recipe that already knows this program."""
    program = os.path.basename(command[0]) if command else ""
    return (
        program if program in builtin_names() and load(program).params["binary"].default == program else None
    )


def _free(path: Path) -> Path:
    """Checked first, since the run may be long."""
    if os.path.lexists(path):
        raise StallscopeError(f"{path} already exists", hint="name another file with -o")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise StallscopeError(f"cannot write in the folder {path.parent}", hint="name another file with -o")
    return path


def _write(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise StallscopeError(f"cannot write {path}: {error.strerror}") from error


def _name(command: Sequence[str]) -> str:
    """After the script, where an interpreter runs one."""
    program, *args = command
    if re.fullmatch(r"python[\d.]*|(?:ba|da|z)?sh|perl|julia", os.path.basename(program)):
        program = next((word for word in args if os.path.isfile(word)), program)
    return Path(program).stem or "recipe"
