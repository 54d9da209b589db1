"""Where one run's files are while it goes on, and how they reach its results folder.

The default results folder lies in the program's working folder, where the program would list it, archive it
or delete it. So until there is a reason to show them, the files wait in a private folder elsewhere.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..linux import procfs
from ..model.errors import RecordError
from . import store
from .journal import JOURNAL, NAMES, Files

_BOUND_FOR = ".results"  # in a waiting folder, a link to its results folder
_LEAST_ROOM_BYTES = 256 << 20  # for three logs and a journal
_TELLING_BYTES = 1 << 16  # of a file


class RunFolder:
    def __init__(self, work: Path, results: Path | None = None, *, remade: bool = False) -> None:
        """`remade`: if the program deletes it. A trial's is not, since its series has lost its state too."""
        self.work, self.results, self._remade = work, results or work, remade
        self._waiting = results is not None
        self._open: dict[str, int] = {}
        self._handed_over = False

    @classmethod
    def claim(cls, out: Path | None, name: str, may_wait: bool) -> "RunFolder":
        parent = store.DEFAULT_PARENT if os.path.lexists(store.DEFAULT_PARENT) else Path()
        # If the folder could not be made later, store.claim says so now.
        if out is None and may_wait and os.access(parent, os.W_OK) and parent.is_dir():
            for room in _rooms():
                with suppress(OSError):
                    if _make_room(room):
                        return cls(*_wait_in(room, store.stamped(name)), remade=True)
        return cls(store.claim(out, name), remade=True)

    def for_step(self, name: str) -> "RunFolder":
        return RunFolder(self.work / name, remade=self._remade)

    def begin(self) -> Files:
        if not self.work.is_dir():
            store.claim(self.work, "")
        files = Files.create(self.work)
        self._open = dict(zip(NAMES, files, strict=True))
        if self._waiting:
            _lock(files.journal)  # held while we or the keeper live
        return files

    def is_shown(self) -> bool:
        return self._has_our(JOURNAL, self.results)

    def furnish(self) -> Path:
        """The results folder, made if need be, with the journal and the logs as they are now."""
        try:
            if self._waiting:
                self._take_a_name()
            elif self._is_anothers():
                raise RecordError(f"{self.work} was replaced during the run, and now holds other files")
            elif not self._remade:
                return self.results
            elif not self.work.is_dir():
                self.work.parent.mkdir(parents=True, exist_ok=True)
                store.make_folder(self.work)
            self._copy_open(self.results)
        except OSError as error:
            raise RecordError(f"cannot write to {self.results}: {error.strerror}") from error
        return self.results

    def hand_over(self, folder: Path) -> None:
        """When the run is over: all its files go to the furnished folder, or to one that stands in for it."""
        try:
            if folder != self.results:
                self._copy_open(folder)
            for above, _, names in os.walk(self.work) if self._waiting else ():
                place = Path(above).relative_to(self.work)
                (folder / place).mkdir(exist_ok=True)
                for name in names:
                    if str(place / name) not in (*NAMES, _BOUND_FOR):
                        shutil.copyfile(self.work / place / name, folder / place / name)
        except OSError as error:
            raise RecordError(f"cannot write to {folder}: {error.strerror}") from error
        self._handed_over = True

    def close(self) -> None:
        """A waiting folder goes only if it holds nothing that would be lost."""
        began = bool(self._open) and os.fstat(self._open[JOURNAL]).st_size > 0
        while self._open:
            name, fd = self._open.popitem()
            with suppress(OSError):  # A stream that was not written to has no log.
                if name != JOURNAL and not os.fstat(fd).st_size and _is_at(fd, self.work / name):
                    os.unlink(self.work / name)
            os.close(fd)
        if self._waiting and (self._handed_over or not began):
            shutil.rmtree(self.work, ignore_errors=True)  # only now, since NFS keeps a file that is open
        elif self._waiting:
            fetch(self.work, orphaned=True)

    def take_over(self, orphaned: bool, living_too: bool) -> Path | None:
        """For another process than the run's own."""
        try:
            for name in NAMES:
                if name == JOURNAL or (self.work / name).exists():
                    self._open[name] = os.open(self.work / name, os.O_RDWR)
            if not (orphaned or _lock(self._open[JOURNAL])):
                return self.furnish() if living_too else None
            self.hand_over(self.furnish())
            self.close()
            return self.results
        finally:
            for fd in self._open.values():
                os.close(fd)

    def _take_a_name(self) -> None:
        """A run on another machine may have had the same one."""
        for folder in store.numbered(self.results):
            try:
                store.make_folder(folder)
            except FileExistsError:
                if not self._has_our(JOURNAL, folder):
                    continue
            self.results = folder
            return

    def _is_anothers(self) -> bool:
        """It may have been emptied since, and used for something else."""
        if os.path.lexists(self.results / JOURNAL):
            return not self.is_shown()
        return any(os.path.lexists(self.results / name) for name in (store.RESULT, store.REPORT))

    def _has_our(self, name: str, folder: Path) -> bool:
        """That file, or a copy of its start."""
        with suppress(OSError), open(folder / name, "rb") as file:
            theirs = file.read(_TELLING_BYTES)
            return os.pread(self._open[name], len(theirs) or 1, 0) == theirs
        return False

    def _copy_open(self, folder: Path) -> None:
        """Only what is new, and at its own offset, so that two processes may do this at once."""
        for name, fd in self._open.items():
            path = folder / name
            if name != JOURNAL and not os.fstat(fd).st_size:
                continue
            taken = path.exists() and path.stat().st_size
            if taken and (_is_at(fd, path) or not self._has_our(name, folder)):
                continue
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as copy:
                at = os.fstat(copy.fileno()).st_size
                while data := os.pread(fd, 1 << 20, at):
                    at += os.pwrite(copy.fileno(), data, at)


def fetch(work: Path, *, orphaned: bool = False, living_too: bool = False) -> Path | None:
    """Deliver the waiting folder of a run whose command was killed, or show that of one under way."""
    with suppress(OSError, RecordError):
        folder = RunFolder(work, (work / _BOUND_FOR).readlink())
        if (work / JOURNAL).stat().st_size:  # Until then it may not be locked.
            return folder.take_over(orphaned, living_too)
    return None


def waiting_for(parent: Path) -> list[Path]:
    """The waiting folders whose results belong in this one, oldest first."""
    found = []
    for room in _rooms():
        with suppress(OSError):
            wanted = parent.absolute().parent.resolve() / parent.absolute().name
            for name in os.listdir(room) if _is_private(room) else ():
                # The link is not followed: another run's folder may be on a mount that hangs.
                with suppress(OSError):
                    if (link := room / name / _BOUND_FOR).readlink().parent == wanted:
                        found.append((link.lstat().st_mtime_ns, room / name))
    return [work for _, work in sorted(found)]


def _rooms() -> Iterator[Path]:
    """Both outlast a reboot, as the journal of a run that froze its machine must."""
    if os.path.isabs(state := os.environ.get("XDG_STATE_HOME", "")):
        yield Path(state, "stallscope")
    elif os.path.isabs(home := os.path.expanduser("~")) and os.path.isdir(home):
        yield Path(home, ".local/state/stallscope")
    yield Path(f"/var/tmp/stallscope-{os.geteuid()}")


def _make_room(room: Path) -> bool:
    """Whether files can wait there, out of the program's sight."""
    above = next(path for path in room.parents if path.exists()).stat()
    # Under sudo, the home folder may be somebody else's.
    ours = above.st_uid == os.geteuid() or above.st_mode & 0o1000
    if not ours or room.resolve().is_relative_to(Path.cwd()):
        return False
    if above.st_dev != os.stat(".").st_dev and _is_fleeting(above.st_dev):
        return False
    room.mkdir(0o700, parents=True, exist_ok=True)
    return _is_private(room) and shutil.disk_usage(room).free >= _LEAST_ROOM_BYTES


def _is_fleeting(device: int) -> bool:
    """A container's own files, or memory: they go with a killed job, where its working folder stays."""
    mount = rf"(?m)^\d+ \d+ {os.major(device)}:{os.minor(device)} .* - (\S*overlay\S*|tmpfs|ramfs) "
    return bool(re.search(mount, procfs.read("self/mountinfo")))


def _is_private(room: Path) -> bool:
    found = room.lstat()
    return found.st_uid == os.geteuid() and not found.st_mode & 0o077


def _wait_in(room: Path, name: str) -> tuple[Path, Path]:
    names = store.numbered(store.DEFAULT_PARENT.absolute() / name)
    while True:
        results = next(names)
        work = room / results.name
        if not os.path.lexists(results):
            with suppress(FileExistsError):
                work.mkdir()
                (work / _BOUND_FOR).symlink_to(results)
                return work, results


def _is_at(fd: int, path: Path) -> bool:
    return os.path.samestat(os.fstat(fd), path.stat())


def _lock(journal: int) -> bool:
    with suppress(OSError):
        fcntl.flock(journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
