"""Runs a program once, and drafts a recipe from what it did."""

import os
import re
import tempfile
from pathlib import Path

from ..model.errors import StallscopeError
from ..model.options import Options
from ..model.run import RunResult
from ..recipe.draft import draft
from ..runner.supervise import supervise
from ..runner.target import Target

_WATCHED = Options(relay=True, stdin=True, pty=True, leftovers="leave", details="never", report=False)


def init(target: Target, path: Path | None = None) -> tuple[Path, RunResult]:
    """Writes the draft to a new file, by default NAME.yaml. Returns that, and the run behind it."""
    path = path or Path(f"{_name(target)}.yaml")
    # Both are checked first, since the run may be long.
    if os.path.lexists(path):
        raise StallscopeError(f"{path} already exists", hint="name another file with -o")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise StallscopeError(f"cannot write in the folder {path.parent}", hint="name another file with -o")
    with tempfile.TemporaryDirectory(prefix="stallscope-init-") as folder:
        run = supervise(target.plan(), Path(folder), _WATCHED, reproduce=target.command_line("run"))
    if run.outcome == "error" or run.pid is None:
        raise StallscopeError(run.summary, hint="no recipe was written")
    text = draft(run, path.stem, os.path.realpath(path.parent))
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise StallscopeError(f"cannot write {path}: {error.strerror}") from error
    return path, run


def _name(target: Target) -> str:
    """After the script, where an interpreter runs one."""
    program, *args = target.plan().argv
    if re.fullmatch(r"python[\d.]*|(?:ba|da|z)?sh|perl|julia", os.path.basename(program)):
        program = next((word for word in args if os.path.isfile(word)), program)
    return Path(program).stem or "recipe"
