"""Follows the kernel's log during a run: /dev/kmsg, or the journal where that is closed, or a given file."""

import os
import stat
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from glob import glob

import msgspec
from msgspec.structs import replace

from ...linux import files, procfs
from ...linux.helper import Helper
from ...model.machine import KernelLog, KernelMessage
from ...text.units import counted
from ..gpu.inventory import addresses_open_in
from .kernel_messages import LogRecord, Recogniser, Sighting, parse_record, whose

KMSG = "/dev/kmsg"
JOURNALS = ("/var/log/journal/*/system.journal", "/run/log/journal/*/system.journal")
RECORDS_PER_READ = 20_000  # more than the kernel's buffer holds by default
KEPT_PER_CLASS = 50
_READ_BYTES = 8192  # /dev/kmsg refuses a buffer smaller than its next record


class KernelLogReader:
    """Open it before the run starts: what was logged earlier is skipped."""

    def __init__(self, path: str | None = None) -> None:
        self._recogniser = Recogniser()
        self._host_pids = files.host_pids()
        self._read_at_s = 0.0
        self._seen: Counter[tuple[bool, ...]] = Counter()
        self._behind = False
        self._source: _Stream | _Journal | None = None
        self._problem: str | None = None
        path = path or os.environ.get("STALLSCOPE_KERNEL_LOG")
        try:
            self._source = _Stream(path or KMSG)
        except OSError as error:
            self._problem = f"{path or KMSG}: {error.strerror}"
        if self._source is None and not path:
            try:
                self._source, self._problem = _Journal(), None
            except OSError as error:
                self._problem = f"{self._problem}; the journal: {error.strerror}"

    def read(self, ours: Mapping[int, str], now_s: float) -> list[KernelMessage]:
        """The recognised messages since the last call. `ours` maps each pid and tid seen to its name."""
        if self._source is None:
            return []
        offset_s = now_s - time.monotonic()
        sightings: list[Sighting] = []
        count = 0
        for count, record in zip(range(1, RECORDS_PER_READ + 1), self._source.records(), strict=False):  # noqa: B007
            if record and (found := self._recogniser.feed(record.text, self._when(record, offset_s, now_s))):
                if sightings and found.message.text.startswith(f"{sightings[-1].message.text}\n"):
                    sightings.pop()
                sightings.append(found)
        self._behind = count == RECORDS_PER_READ
        self._read_at_s = now_s
        return self._keep(sightings, ours) if sightings else []

    def status(self) -> KernelLog:
        if self._source is None:
            return KernelLog(problem=self._problem)
        if not self._source.readable():
            return KernelLog(problem=self._source.problem)
        left_out = sum(max(count - KEPT_PER_CLASS, 0) for count in self._seen.values())
        problems = [
            self._source.problem,
            left_out and f"a flood: {counted(left_out, 'more message')} left out",
            self._behind and "messages came faster than they could be read",
        ]
        return KernelLog(self._source.name, "; ".join(text for text in problems if text) or None)

    def close(self) -> None:
        if self._source:
            self._source.close()

    def _when(self, record: LogRecord, offset_s: float, now_s: float) -> float:
        # The log's clock drifts from ours, by seconds after weeks. We know that the line is new.
        at_s = now_s if record.stamp_s is None else record.stamp_s + offset_s
        return max(at_s, self._read_at_s) if self._read_at_s - 1 <= at_s <= now_s else now_s

    def _keep(self, sightings: list[Sighting], ours: Mapping[int, str]) -> list[KernelMessage]:
        devices: set[str] = set()
        if self._host_pids:
            ours = {**_unseen_threads(sightings, ours), **ours}
        if any(s.message.gpu_fault and not (self._host_pids and s.ids) for s in sightings):
            devices = addresses_open_in(ours)
        kept = []
        for sighting in sightings:
            tie = whose(sighting, ours, host_pids=self._host_pids, our_devices=devices)
            message = sighting.message
            possibly = (
                message.gpu_fault and not (sighting.ids or message.process) and message.device in devices
            )
            # Counted apart, so that no flood can crowd out the one fault that is ours.
            kind = (tie is not None, message.gpu_fault, possibly)
            self._seen[kind] += 1
            if self._seen[kind] <= KEPT_PER_CLASS:
                by_name = bool(tie) and not self._host_pids
                kept.append(replace(message, ours=tie, by_name=by_name, possibly_ours=possibly))
        return kept


def _unseen_threads(sightings: list[Sighting], ours: Mapping[int, str]) -> dict[int, str]:
    """Threads of our processes that the log names: a healthy run's threads are never listed."""
    named = {number for sighting in sightings for number in sighting.ids if number not in ours}
    statuses = {tid: procfs.status(tid) for tid in named}
    return {tid: found["Name"] for tid, found in statuses.items() if int(found.get("Tgid", 0)) in ours}


class _Stream:
    """/dev/kmsg, a FIFO, or a file that grows."""

    def __init__(self, path: str) -> None:
        self.name = path
        self.problem: str | None = None
        self._lines: list[bytes] = []  # read but not yet given out, last first
        self._partial = b""
        self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        self._failed = False
        mode = os.fstat(self._descriptor).st_mode
        self._regular = stat.S_ISREG(mode)
        try:
            if stat.S_ISDIR(mode):
                os.read(self._descriptor, 1)  # raises
            if not stat.S_ISFIFO(mode):
                os.lseek(self._descriptor, 0, os.SEEK_END)
        except OSError:
            self.close()
            raise
        if path == KMSG and os.fstat(self._descriptor).st_rdev != os.makedev(1, 11):
            self.close()  # Containers put /dev/null or the console there, which would read as a clean log.
            raise OSError(0, "not the kernel's log device")

    def readable(self) -> bool:
        return not self._failed

    def records(self) -> Iterator[LogRecord | None]:
        if self._regular and os.fstat(self._descriptor).st_size < os.lseek(self._descriptor, 0, os.SEEK_CUR):
            os.lseek(self._descriptor, 0, os.SEEK_SET)  # It was truncated.
        while not self._failed:
            while self._lines:
                yield parse_record(self._lines.pop().decode(errors="replace"))
            try:
                data = os.read(self._descriptor, _READ_BYTES)
            except BlockingIOError:
                return
            except BrokenPipeError:
                self.problem = "the kernel overwrote some messages before they were read"
                continue
            except OSError as error:
                self._failed, self.problem = True, f"{self.name}: {error.strerror}"
                return
            if not data:
                return
            self._partial, *self._lines = reversed((self._partial[:_READ_BYTES] + data).split(b"\n"))
            if not self._lines:
                yield None  # An endless line must count against the limit too.

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor, self._regular = -1, False


class _Entry(msgspec.Struct):
    text: str | list[int] = msgspec.field(name="MESSAGE")  # bytes, if it is not UTF-8
    received_us: int = msgspec.field(name="__MONOTONIC_TIMESTAMP")


class _Journal:
    """systemd's copy, which members of adm or systemd-journal may read."""

    name = "journal"

    def __init__(self) -> None:
        # journalctl itself would follow an empty log in silence.
        journals = [path for pattern in JOURNALS for path in glob(pattern)]
        if not any(os.access(path, os.R_OK) for path in journals):
            raise OSError(0, "Permission denied" if journals else "none found")
        self.problem: str | None = None
        self._opened_s = time.monotonic()
        # Some history proves that we can read, and covers the time that journalctl takes to start.
        self._helper = Helper(["journalctl", "--dmesg", "--follow", "--lines=100", "--output=json", "--all"])
        self._first: str | None = None
        self._heard: bool | None = None

    def readable(self) -> bool:
        if self._heard is None:
            self._first = self._helper.receive(2.0)
            self._heard = self._first is not None
        if not self._heard:
            self.problem = f"{KMSG} is closed, and the journal shows no kernel messages"
        return self._heard

    def records(self) -> Iterator[LogRecord | None]:
        while (line := self._first or self._helper.receive(0)) is not None:
            self._first, self._heard, self.problem = None, True, None
            try:
                entry = msgspec.json.decode(line, type=_Entry, strict=False)
            except msgspec.DecodeError:
                yield None
                continue
            text = entry.text if isinstance(entry.text, str) else bytes(entry.text).decode(errors="replace")
            stamp_s = entry.received_us / 1e6
            yield LogRecord(text, stamp_s) if stamp_s >= self._opened_s else None
        if self._helper.ended:
            self.problem = "journalctl ended before the run did"

    def close(self) -> None:
        self._helper.close()
