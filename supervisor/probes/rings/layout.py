"""Decodes the bytes of a ring, as recorder/ring.h lays them out. Any bytes at all give a reading or None."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple, get_args

from ...model.calls import (
    Build,
    Call,
    CallKind,
    CommandQueue,
    CommandState,
    DeviceUse,
    KernelUse,
    Ring,
)

MAGIC = b"sscalls1"
HEADER = struct.Struct("<8sI8xH2xII6Q48s")
_RECORD = struct.Struct("<11Q2I4HIIiIH4BH")
_QUEUE = struct.Struct("<II5Q")
_KERNEL = struct.Struct("<I4x5Q")
_BUILD = struct.Struct("<IiQQI228s1792s")
_DEVICE = struct.Struct("<3I4x")
_NAME = struct.Struct("<I")
_TABLES = (
    (_RECORD, 256),
    (_RECORD, 4096),
    (_QUEUE, 256),
    (_KERNEL, 2048),
    (_BUILD, 64),
    (_DEVICE, 16),
    (_NAME, 256),
)
_STARTS = list(accumulate((row.size * count for row, count in _TABLES), initial=HEADER.size))
_IN_CALL, _RECORDS, _QUEUES, _KERNELS, _BUILDS, _DEVICES, _NAMES, _TEXT = range(8)
RECORDS_END = _STARTS[_QUEUES]
_LONGEST_NAME = 4096
_KINDS: tuple[CallKind, ...] = get_args(CallKind)
_STATES: tuple[CommandState, ...] = get_args(CommandState)
_BLOCKING, _TIME_READ, _EVERY_QUEUE = 1, 2, 4
_AROUND_HEAD = 128  # records kept on each side of the head of a queue
_LONGEST_NS = 10**18


class _Record(NamedTuple):
    serial: int
    began_ns: int
    ended_ns: int
    device_start_ns: int
    device_end_ns: int
    order: int
    launches: int
    number: int
    x: int
    y: int
    z: int
    awaits_first: int
    awaits_second: int
    local_x: int
    local_y: int
    local_z: int
    kernel: int
    queue: int
    tid: int
    result: int
    build: int
    call: int
    kind: int
    state: int
    flags: int
    dimensions: int
    events: int


class Moment(NamedTuple):
    """One instant on the run's clock and on CLOCK_MONOTONIC."""

    at_s: float
    ns: int


def launches_in(header: bytes) -> int:
    magic, _, _, _, _, launches, *_ = HEADER.unpack(header)
    return int(launches) if magic == MAGIC else 0


def decode(
    data: bytes, again: bytes, now: Moment, last: int, name_of: Callable[[str], str] = str
) -> Ring | None:
    """`again` is a second read, which shows the records that were being written during the first.

    Of the calls it keeps the `last` ones, the failed ones, and those around the head of each queue.
    """
    if not data.startswith(MAGIC) or len(data) <= _STARTS[_TEXT] or len(again) < RECORDS_END:
        return None
    return _Decoder(data, again, now, name_of).ring(last)


class _Decoder:
    def __init__(self, data: bytes, again: bytes, now: Moment, name_of: Callable[[str], str]) -> None:
        self._data, self._again, self._now = data, again, now
        self._damaged = False
        _, self._pid, *self._totals, self._program = HEADER.unpack_from(data)
        self._call_names = [self._text(offset) if offset else "" for (offset,) in self._rows(_NAMES)]
        self._kernel_rows = list(self._rows(_KERNELS))
        self._kernel_name = cache(lambda row: name_of(self._text(self._kernel_rows[row][0])) or "(unnamed)")

    def ring(self, last: int) -> Ring:
        exited, partial, builds, launches, completed, transfers, transferred, failures, build_ns = (
            self._totals
        )
        queues = tuple(self._queues())
        records = sorted(self._records(_RECORDS))
        calls = tuple(map(self._call, _chosen(records, queues, last)))
        in_progress = tuple(self._call(record._replace(serial=0)) for record in self._records(_IN_CALL))
        return Ring(
            pid=self._pid,
            program=_printable(self._program),
            at_s=self._now.at_s,
            exited=bool(exited),
            partial=bool(partial),
            launches=launches,
            completed=min(completed, launches),
            transfers=transfers,
            transferred_bytes=transferred,
            failures=failures,
            build_count=builds,
            build_s=build_ns / 1e9,
            in_progress=in_progress,
            calls=calls,
            queues=queues,
            kernels=tuple(self._kernels()),
            builds=tuple(sorted(self._builds(), key=lambda build: build.number)),
            devices=tuple(DeviceUse(*map(self._text, row)) for row in self._rows(_DEVICES) if row[0]),
            damaged=self._damaged,
        )

    def _rows(self, table: int) -> Iterator[tuple[int, ...]]:
        return _TABLES[table][0].iter_unpack(memoryview(self._data)[_STARTS[table] : _STARTS[table + 1]])

    def _text(self, offset: int) -> str:
        start = _STARTS[_TEXT] + offset
        return _printable(self._data[start : start + _LONGEST_NAME])

    def _at_s(self, ns: int) -> float:
        return round(max(self._now.at_s - max(self._now.ns - ns, 0) / 1e9, 0), 7)

    def _sound(self, sound: bool) -> bool:
        self._damaged |= not sound
        return sound

    def _records(self, table: int) -> Iterator[_Record]:
        serials = memoryview(self._again)[_STARTS[table] : _STARTS[table + 1]].cast("Q")[:: _RECORD.size // 8]
        for row, serial in zip(self._rows(table), serials, strict=True):
            if not serial or row[0] != serial:
                continue
            record = _Record(*row)
            if self._sound(
                record.kind < len(_KINDS)
                and record.state < len(_STATES)
                and record.dimensions <= 3
                and record.call < len(self._call_names)
                and record.kernel < len(self._kernel_rows)
                and 0 < record.began_ns < _LONGEST_NS
            ):
                yield record

    def _call(self, record: _Record) -> Call:
        launch, dimensions = _KINDS[record.kind] == "launch", record.dimensions
        local = (record.local_x, record.local_y, record.local_z)[:dimensions]
        device_ns = record.device_end_ns - record.device_start_ns
        # Only the low bits of an earlier serial are noted.
        newest = record.serial or self._newest()
        awaits = filter(None, dict.fromkeys((record.awaits_first, record.awaits_second)))
        return Call(
            pid=self._pid,
            tid=record.tid,
            name=self._call_names[record.call],
            kind=_KINDS[record.kind],
            start_s=self._at_s(record.began_ns),
            end_s=self._at_s(record.ended_ns) if record.ended_ns else None,
            serial=record.serial,
            queue=record.queue,
            order=record.order,
            state=_STATES[record.state],
            kernel=self._kernel_name(record.kernel) if launch else None,
            number=record.number,
            global_size=(record.x, record.y, record.z)[:dimensions],
            local_size=local if all(local) else (),
            size_bytes=0 if launch else record.x,
            build=record.build,
            events=record.events,
            awaits=tuple(newest - (newest - low) % 2**32 for low in awaits),
            blocking=bool(record.flags & _BLOCKING),
            every_queue=bool(record.flags & _EVERY_QUEUE),
            device_start_ns=record.device_start_ns,
            device_s=device_ns / 1e9 if record.device_end_ns and 0 <= device_ns < _LONGEST_NS else None,
            time_read=bool(record.flags & _TIME_READ),
            error=record.result,
        )

    def _newest(self) -> int:
        table = memoryview(self._data)[_STARTS[_RECORDS] : RECORDS_END]
        return max(table.cast("Q")[:: _RECORD.size // 8])

    def _queues(self) -> Iterator[CommandQueue]:
        for number, unordered, submitted, done, launches, launches_done, done_ns in self._rows(_QUEUES):
            # The counters are written one by one, so they may be a step apart.
            if number and self._sound(unordered <= 1):
                yield CommandQueue(
                    number=number,
                    ordered=not unordered,
                    submitted=submitted,
                    done=min(done, submitted),
                    launches=launches,
                    launches_done=min(launches_done, launches),
                    done_s=self._at_s(done_ns) if done else None,
                )

    def _kernels(self) -> Iterator[KernelUse]:
        for row, (_, launches, timed, timed_ns, clocked, clocked_ns) in enumerate(self._kernel_rows):
            if not launches or not self._sound(launches < _LONGEST_NS):
                continue
            name = self._kernel_name(row)
            if row and timed:
                yield KernelUse(name, launches, timed, timed_ns / timed / 1e9, "device")
            elif row and clocked:
                yield KernelUse(name, launches, clocked, clocked_ns / clocked / 1e9, "host")
            else:
                yield KernelUse(name, launches)

    def _builds(self) -> Iterator[Build]:
        table = memoryview(self._data)[_STARTS[_BUILDS] : _STARTS[_DEVICES]]
        for number, result, began_ns, ended_ns, call, message, options in _BUILD.iter_unpack(table):
            if number and self._sound(call < len(self._call_names)):
                yield Build(
                    pid=self._pid,
                    number=number,
                    name=self._call_names[call],
                    options=_whole_words(options),
                    start_s=self._at_s(began_ns),
                    end_s=self._at_s(ended_ns) if ended_ns else None,
                    error=result,
                    message=_whole_words(message),
                )


def _chosen(records: list[_Record], queues: tuple[CommandQueue, ...], last: int) -> list[_Record]:
    if len(records) <= last:
        return records
    done = {queue.number: queue.done for queue in queues if queue.done < queue.submitted}
    before: dict[int, list[_Record]] = defaultdict(list)
    after: dict[int, list[_Record]] = defaultdict(list)
    for record in records:
        if record.queue in done:
            over = record.order <= done[record.queue] or _STATES[record.state] in ("complete", "failed")
            (before if over else after)[record.queue].append(record)
    kept = {record.serial for record in records[len(records) - last :]}
    kept.update(record.serial for over in before.values() for record in over[-_AROUND_HEAD:])
    kept.update(record.serial for pending in after.values() for record in pending[:_AROUND_HEAD])
    # The first that is known to be unfinished bounds the search for the head.
    for pending in after.values():
        kept.update([record.serial for record in pending if record.state][:1])
    kept.update([record.serial for record in records if record.result][-_AROUND_HEAD:])
    awaited = {low for r in records if r.serial in kept for low in (r.awaits_first, r.awaits_second)}
    return [
        record
        for record in records
        if record.serial in kept
        or record.serial % 2**32 in awaited
        or (_KINDS[record.kind] == "gate" and not record.state)
    ]


def _whole_words(field: bytes) -> str:
    """A full field was cut short, perhaps within a secret, whose half would not be recognised."""
    text = _printable(field).strip()
    return f"{text.rpartition(' ')[0]} …" if field[-2] else text


def _printable(text: bytes) -> str:
    """It may end up on a terminal."""
    decoded = text.partition(b"\0")[0].decode(errors="replace")
    return decoded if decoded.isprintable() else "".join(c if c.isprintable() else " " for c in decoded)
