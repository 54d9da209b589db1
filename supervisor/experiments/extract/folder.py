"""The private scratch folder of an extraction, and reproducer/."""

import shutil
import tempfile
from pathlib import Path

from .assemble import Captured, link_or_copy
from .replays import write_program

REPRODUCER = "reproducer"
_SCRATCH = ".captures-"


def scratch_in(results: Path) -> Path:
    """Trials name it. So they are resumed only for as long as their captures are there."""
    old = next(results.glob(f"{_SCRATCH}*"), None)
    return (old or Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=results))).absolute()


def write_reproducer(results: Path, scratch: Path, captured: Captured, readme: str) -> int:
    """Returns its size. It appears whole, and only its owner can read it."""
    new = Path(tempfile.mkdtemp(dir=scratch))
    for name in captured.capture.files():
        # Code is copied, since people edit it.
        (link_or_copy if name.startswith("data/") else shutil.copy)(captured.pool / name, new / name)
    write_program(new, captured.capture)
    (new / "README.md").write_text(readme)
    files = [path for path in new.rglob("*") if path.is_file()]
    for path in files:
        path.chmod(0o600)
    size = sum(path.stat().st_size for path in files)
    _set_aside(results / REPRODUCER)
    new.rename(results / REPRODUCER)
    return size


def _set_aside(old: Path) -> None:
    """Somebody may have worked in an earlier one."""
    if not old.exists():
        return
    written_s = (old / "README.md").stat().st_mtime if (old / "README.md").exists() else 0
    if all(path.lstat().st_mtime <= written_s for path in old.rglob("*")):
        shutil.rmtree(old)
    else:
        old.rename(tempfile.mkdtemp(prefix=f"{REPRODUCER}-earlier-", dir=old.parent))
