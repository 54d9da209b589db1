"""A results folder that the same command can come back to, if nothing underneath has changed."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import msgspec

from ..model.base import FORMAT
from ..model.errors import RecordError
from ..model.run import RunResult
from ..probes.environment import basic
from ..record import store
from ..record.store import R
from .publish import publish, rescuing

STATE = "resume.json"
_CODE = (".py", ".sh", ".pl", ".rb", ".jar", ".cl", ".spv", ".so")
_DRIVER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES")
_HASHED_BYTES = 64 << 20
_NEW_FOLDER = "its trials cannot be mixed with new ones: give --out a new folder"


class _State(msgspec.Struct):
    format: int = FORMAT
    identity: dict[str, Any] = {}
    drivers: dict[str, str] = {}
    files: dict[str, tuple[int, int, str]] = {}  # size, modification time, and a small program's hash
    rebuilt: set[str] = set()  # files that the trials themselves write


class Resumable:
    def __init__(self, folder: Path, state: _State, resumed: bool, lock: int, watching: bool) -> None:
        self.folder, self.resumed = folder, resumed
        self._state, self._lock, self._watching = state, lock, watching
        self._opened_ns = time.time_ns()
        self._mutex = threading.Lock()

    @classmethod
    def open(cls, out: Path | None, name: str, identity: Mapping[str, object], watching: bool = True) -> Self:
        """A new folder, or one begun with this `identity`. Not `watching`, the software may be swapped."""
        resumed = out is not None and os.path.exists(out / STATE)
        folder = out.absolute() if out and resumed else store.claim(out, name)
        now = _State(identity=msgspec.json.decode(msgspec.json.encode(identity)))
        now.drivers = _drivers() if watching else {}
        with contextlib.ExitStack() as undo:
            lock = _lock(folder)
            undo.callback(os.close, lock)
            place = cls(folder, _load(folder) if resumed else now, resumed, lock, watching)
            if resumed:
                place._compare(now)
            place._save()
            undo.pop_all()
        return place

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self._lock)

    def still_ours(self) -> Path:
        """The folder, to write to. It may have been emptied since, and used for something else."""
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(self._lock), self.folder.stat()) and (self.folder / STATE).exists():
                return self.folder
        raise RecordError(f"{self.folder} has been removed or replaced")

    def conclude(self, result: R) -> R:
        """Publish it for the last time."""
        hint = f"if {self.folder} is still whole, the same command with that --out resumes"
        with rescuing(lambda folder: publish(folder, result), hint):
            return publish(self.still_ours(), result)

    def watch(self, run: RunResult) -> None:
        """Remember the program, scripts and libraries that a trial used. Raises if one has been changed."""
        if not self._watching:
            return
        libraries = (one.path for one in run.environment.libraries if "cache/" not in one.path.lower())
        with self._mutex:
            state = self._state
            self._check_files()
            used = dict.fromkeys(libraries, False) | dict.fromkeys(_programs(run), True)
            new = {
                path: hashed
                for path, hashed in used.items()
                if path not in state.files.keys() | state.rebuilt
            }
            for path, hashed in new.items():
                stamp = _stamp(path, hashed)
                if stamp and stamp[1] < self._opened_ns:
                    state.files[path] = stamp
                else:
                    state.rebuilt.add(path)
            if new:
                self.still_ours()
                self._save()

    def _compare(self, now: _State) -> None:
        before = self._state
        for key in before.identity | now.identity:
            if before.identity.get(key) != now.identity.get(key):
                raise RecordError(
                    f"{self.folder} holds the trials of another command: they differ in {key}",
                    hint="repeat that command to resume it, or give --out a new folder",
                )
        for what in before.drivers | now.drivers:
            old, new = before.drivers.get(what, "none"), now.drivers.get(what, "none")
            if old != new:
                raise RecordError(
                    f"{what} has changed since {self.folder} was begun: {old}, now {new}", _NEW_FOLDER
                )
        self._check_files()

    def _check_files(self) -> None:
        for path, before in self._state.files.items():
            now = _stamp(path, hashed=False)
            if now and now[:2] == before[:2]:
                continue
            # Built again from the same source, it is the same program.
            if before[2] and (now := _stamp(path, hashed=True)) and now[2] == before[2]:
                self._state.files[path] = now
            else:
                raise RecordError(f"{path} has changed since {self.folder} was begun", _NEW_FOLDER)

    def _save(self) -> None:
        store.write_whole(self.folder / STATE, msgspec.json.encode(self._state))


def _lock(folder: Path) -> int:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise RecordError(f"cannot open {folder}: {error.strerror}") from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise RecordError(f"another stallscope is at work in {folder}", "wait for it to end") from None
    except OSError:
        pass  # Some network file systems have no locks.
    return descriptor


def _load(folder: Path) -> _State:
    try:
        state = msgspec.json.decode((folder / STATE).read_bytes(), type=_State)
    except (OSError, msgspec.DecodeError) as error:
        raise RecordError(
            f"cannot resume from {folder / STATE}: {error}", "give --out a new folder"
        ) from error
    store.check_format(state.format, folder / STATE)
    return state


def _drivers() -> dict[str, str]:
    machine = basic()
    gpus = sorted({f"{gpu.driver} {gpu.driver_version}".strip() for gpu in machine.gpus})
    variables = {name: machine.variables[name] for name in _DRIVER_VARIABLES if name in machine.variables}
    return {"the kernel": machine.kernel, "the GPU driver": ", ".join(gpus) or "none", **variables}


def _programs(run: RunResult) -> list[str]:
    """The words of its command that name a program or a script."""
    paths = [os.path.join(run.cwd, word) for word in run.command]
    if run.command and "/" not in run.command[0]:
        paths[0] = shutil.which(run.command[0]) or ""
    code = (
        path for path in paths if os.path.isfile(path) and (path.endswith(_CODE) or os.access(path, os.X_OK))
    )
    return [os.path.abspath(path) for path in code]


def _stamp(path: str, hashed: bool) -> tuple[int, int, str] | None:
    try:
        status, digest = os.stat(path), ""
        if hashed and status.st_size < _HASHED_BYTES and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, digest
