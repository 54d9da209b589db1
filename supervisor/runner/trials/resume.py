"""A results folder that the same command can come back to, if nothing underneath has changed."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import msgspec

from ...model.base import FORMAT
from ...model.errors import RecordError
from ...model.plan import Plan
from ...model.run import RunResult
from ...probes.machine import installed
from ...probes.machine.environment import basic
from ...record import store
from ...record.hiding import encode, hidden
from ...record.store import R
from ...record.version import check_format
from ...text.secrets.names import is_secret
from ...vendors.sessions import of_the_session
from ..publish import publish, rescuing
from .released import as_released
from .stdin import Input, Mark

STATE = "resume.json"
_CODE = (".py", ".sh", ".pl", ".rb", ".jar", ".cl", ".spv", ".so")
_DESPITE = "STALLSCOPE_RESUME_DESPITE"
_HASHED_BYTES = 64 << 20
_NEW_FOLDER = "its trials cannot be mixed with new ones: give --out a new folder"

Identity = Callable[[Callable[[Plan], object]], Mapping[str, object]]
"""What must not change if trials are to be resumed. It digests each plan as the given function shows it."""


class _State(msgspec.Struct):
    format: int = FORMAT
    identity: dict[str, Any] = {}
    drivers: dict[str, str] = {}
    files: dict[str, tuple[int, int, str]] = {}  # size, modification time, and a small program's hash
    rebuilt: set[str] = set()  # files that the trials themselves write
    installed: dict[str, dict[str, str]] = {}  # what each place that libraries come from held
    digests: dict[str, str] | None = None  # of each variable, too short to give its value away
    input: Mark | None = None
    trials: bool = False  # whether one has been watched
    whole_plans: bool = False  # in the digest of its identity; release 0.1 had fewer fields


class Resumable:
    def __init__(
        self, folder: Path, state: _State, resumed: bool, lock: int, watching: bool, stdin: Input
    ) -> None:
        self.folder, self.resumed, self.stdin = folder, resumed, stdin
        self._state, self._lock, self.watching = state, lock, watching
        self._opened_ns = time.time_ns()

    @classmethod
    def open(
        cls, out: Path | None, name: str, identity: Identity, stdin: Input, watching: bool = True
    ) -> Self:
        """A new folder, or one begun with this `identity`. Not `watching`, the software may be swapped."""
        resumed = out is not None and os.path.exists(out / STATE)
        folder = out.absolute() if out and resumed else store.claim(out, name)
        now = _State(identity=msgspec.json.decode(encode(identity(lambda plan: plan))), whole_plans=True)
        if watching:
            now.drivers, now.digests = _drivers(), _variables()
        with contextlib.ExitStack() as undo:
            lock = _lock(folder)
            undo.callback(os.close, lock)
            place = cls(folder, _load(folder) if resumed else now, resumed, lock, watching, stdin)
            if resumed:
                if not place._state.whole_plans:
                    now.identity = msgspec.json.decode(encode(identity(as_released)))
                place._compare(now)
            place._save()
            undo.pop_all()
        return place

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self._lock)
        self.stdin.close()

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

    def expect(self, plan: Plan) -> None:
        """Before a trial: note what is installed where it will look."""
        if self.watching:
            for place in installed.places(os.environ | plan.env, plan.cwd or os.getcwd()):
                if place not in self._state.installed and place == hidden(place):
                    self._state.installed[place] = hidden(installed.contents(place))

    def watch(self, run: RunResult, plan: Plan) -> None:
        """Remember the input, program, scripts and libraries that a trial used. Raises if one has changed."""
        before = msgspec.json.encode(self._state)
        self._state.input = self.stdin.mark() or self._state.input
        if self.watching:
            self._watch_software(run, plan)
        if msgspec.json.encode(self._state) != before:
            self.still_ours()
            self._save()

    def _watch_software(self, run: RunResult, plan: Plan) -> None:
        state = self._state
        if not state.trials:
            # A trial may build a library that it uses. A driver is taken for its work only if it has a setup.
            state.rebuilt |= {
                path for path in self._newly_installed() if plan.setup or not installed.is_driver(path)
            }
        self._check_software()
        state.trials = True
        libraries = (one.path for one in run.environment.libraries if "cache/" not in one.path.lower())
        used = dict.fromkeys(libraries, False) | dict.fromkeys(_programs(run), True)
        for path in used.keys() - state.files.keys() - state.rebuilt:
            stamp = _stamp(path, used[path])
            if stamp and stamp[1] < self._opened_ns:
                state.files[path] = stamp
            elif stamp and installed.is_driver(path) and not plan.setup:
                raise self._changed(path)
            else:
                state.rebuilt.add(path)

    def _compare(self, now: _State) -> None:
        before = self._state
        for key in before.identity | now.identity:
            if before.identity.get(key) != now.identity.get(key):
                raise RecordError(
                    f"{self.folder} holds the trials of another command: they differ in {key}",
                    hint="repeat that command to resume it, or give --out a new folder",
                )
        old, new = before.digests or {}, now.digests or {}
        excused = os.environ.get(_DESPITE, "").split(",")
        changed = sorted(name for name in old | new if old.get(name) != new.get(name) and name not in excused)
        if changed and before.digests is not None:
            what = f"{', '.join(changed)} {'have' if changed[1:] else 'has'}"
            raise RecordError(
                f"{what} changed since {self.folder} was begun",
                hint="restore the environment, or give --out a new folder; "
                f"if the trials cannot depend on it, set {_DESPITE}={','.join(changed)}",
            )
        if before.input and not self.stdin.matches(before.input):
            raise self._changed("the input on stdin")
        if self.watching:
            self._check_software()

    def _changed(self, what: str, how: str = "") -> RecordError:
        return RecordError(f"{what} has changed since {self.folder} was begun{how}", _NEW_FOLDER)

    def _newly_installed(self) -> list[str]:
        pairs = ((old, hidden(installed.contents(place))) for place, old in self._state.installed.items())
        changed = {path for old, new in pairs for path in old | new if old.get(path) != new.get(path)}
        return sorted(changed - self._state.rebuilt)

    def _check_software(self) -> None:
        now_drivers = _drivers()
        for what, old in self._state.drivers.items():
            if old != (new := now_drivers.get(what, os.environ.get(what, "none"))):
                raise self._changed(what, f": {old}, now {new}")
        for path in self._newly_installed():
            raise self._changed(f"the {'driver' if installed.is_driver(path) else 'library'} {path}")
        for path, before in self._state.files.items():
            now = _stamp(path, hashed=False)
            if now and now[:2] == before[:2]:
                continue
            # Built again from the same source, it is the same program.
            if before[2] and (now := _stamp(path, hashed=True)) and now[2] == before[2]:
                self._state.files[path] = now
            else:
                raise self._changed(path)

    def _save(self) -> None:
        store.write_record(self.folder / STATE, self._state)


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
    check_format(state.format, folder / STATE)
    return state


def _drivers() -> dict[str, str]:
    machine = basic()
    gpus = sorted({f"{gpu.driver} {gpu.driver_version}".strip() for gpu in machine.gpus})
    return {"the kernel": machine.kernel, "the GPU driver": ", ".join(gpus) or "none"}


def _variables() -> dict[str, str]:
    """Nobody can tell which a program reads, so all count but secrets, and those known to mean nothing."""
    names = (
        name for name, value in os.environ.items() if not (of_the_session(name) or is_secret(name, value))
    )
    return {
        ascii(name)[1:-1]: hashlib.sha256(os.fsencode(os.environ[name])).hexdigest()[:5] for name in names
    }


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
