"""Watches a process's writable memory for a moment, without stopping it: work leaves marks there."""

import time
import zlib
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ...linux.memory import Mapping, Memory, is_plain, mappings, resident_runs
from ...linux.procfs import PAGE
from ...model.evidence import MemoryWatch
from .movement import movement
from .pace import PATIENCE_S, Pacer

_MOST_RESIDENT_BYTES = 96 << 20
_MOST_VIRTUAL_BYTES = 8 << 30
_MOST_PAGES = 48
_MOST_WORDS = 2000
_RSEQ_BYTES = 32
_READS = 24
# CPU time before each read. A word with two values is the same at three reads one time in eight.
_TURNS_S = (0.008, 0.008, 0.008, *(0.001, 0.005, 0.002) * 4)
_LEAST_TURNS = 3  # the rest are taken only while nothing has changed
_MOST_GUARD_BYTES = 64 << 10  # a thread's stack lies just above a small guard
_READ_ONLY_CACHES = (".cache", "locale-archive")  # that the C library maps as shared
_BLANK = zlib.crc32(bytes(PAGE))


class _Layout(NamedTuple):
    """The memory that is worth watching, at one moment."""

    runs: list[tuple[int, int]]  # of resident pages
    complete: bool  # none was left out
    shared: list[Mapping]
    stacks: list[Mapping]
    named: bool


def watch(
    pid: int,
    tid: int,
    idle_sps: Collection[int],
    budget_s: float = PATIENCE_S,
    others: Collection[int] = (),
    roam: bool = False,
    pointed_at: Collection[int] = (),
    rseqs: Collection[int] = (),
) -> MemoryWatch | None:
    """None if the memory is closed to us, or if `tid` or one of the `others` had too little CPU.
    The stacks of idle threads are left out. `roam` is for threads that may work in step: see `Pacer`.
    The pages that are `pointed_at` are watched even in a process too large to watch whole. What the kernel
    writes to the threads' `rseqs` as they move between CPUs is no change."""
    layout = _survey(tid, idle_sps, pointed_at)
    pace = Pacer(pid, {tid, *others}, budget_s, roam)
    with Memory(tid) as memory:
        before = dict(_digests(memory, layout.runs))
        changed: set[int] = set()
        # A word that flickers is often the same twice, so look again if that is cheap.
        for turn, cpu_s in enumerate(_TURNS_S if len(before) < 4096 else _TURNS_S[:1]):
            if changed and turn >= _LEAST_TURNS:
                break
            if not before or not pace.let_run(cpu_s):
                return None
            digests = _digests(memory, layout.runs)
            changed.update(page for page, digest in digests if before.get(page) != digest)
        if layout.complete:  # Work may have begun since, on pages that were not yet there.
            layout = _survey(tid, idle_sps, pointed_at)
            fresh = [(page, 1) for page in _pages(layout.runs) if page not in before]
            changed.update(page for page, digest in _digests(memory, fresh) if digest != _BLANK)
        if len(changed) > _MOST_PAGES:
            count = len(changed)
            return MemoryWatch(pid=pid, complete=layout.complete, changing=count, racing=count, widely=True)
        pages = sorted(changed)
        reads: list[list[bytes]] = []
        began = time.monotonic()
        while pages and len(reads) < _READS:
            if not pace.let_run(0.0002):
                return None
            reads.append([memory.read(page, PAGE).ljust(PAGE, b"\0") for page in pages])
    span_s = (time.monotonic() - began) * (_READS - 1) / _READS
    shared, private = [], []
    words = []
    for page, copies in zip(pages, zip(*reads, strict=True), strict=True):
        columns = zip(*(memoryview(copy).cast("Q") for copy in copies), strict=True)
        kernels = {(at + offset - page) // 8 for at in rseqs for offset in range(0, _RSEQ_BYTES, 8)}
        varying = (
            values for index, values in enumerate(columns) if len(set(values)) > 1 and index not in kernels
        )
        moved = [movement(values, span_s) for values in varying][:_MOST_WORDS]
        words += moved
        if any(_holds(mapping, [page]) for mapping in layout.shared):
            shared += moved
        elif not any(_holds(mapping, [page]) for mapping in layout.stacks):
            private += moved
    if pace.by_turns and any(w.slow_arithmetic for w in words) and not any(w.arithmetic for w in words):
        return None
    return MemoryWatch(
        pid=pid,
        complete=layout.complete,
        in_reach=bool(pointed_at),
        changing=len(words),
        racing=sum(word.racing for word in words),
        creeping=sum(word.creeping for word in words),
        arithmetic=sum(word.arithmetic for word in words),
        busy_private=sum(word.busy for word in private),
        busy_shared=sum(word.busy for word in shared),
        named=layout.named,
    )


def _survey(tid: int, idle_sps: Collection[int], pointed_at: Collection[int]) -> _Layout:
    space = mappings(tid)
    regions = [m for m in space if is_plain(m) and not _holds(m, idle_sps)]
    guarded = {m.end for m in space if m.permissions == "---p" and m.end - m.start <= _MOST_GUARD_BYTES}
    # An instruction may add a small offset to its register, so the next page comes too.
    near = [
        m._replace(start=page, end=min(page + 2 * PAGE, m.end))
        for page in pointed_at
        for m in regions
        if m.start <= page < m.end
    ]
    return _Layout(
        *_resident(tid, near + sorted(regions, key=lambda m: m.end - m.start)),
        shared=[m for m in regions if "s" in m.permissions],
        stacks=[m for m in regions if m.path == "[stack]" or (m.start in guarded and m.path[:1] != "/")],
        named=any(m.is_named_shared and not m.path.endswith(_READ_ONLY_CACHES) for m in space),
    )


def _holds(mapping: Mapping, addresses: Collection[int]) -> bool:
    return any(mapping.start <= address < mapping.end for address in addresses)


def _resident(tid: int, regions: list[Mapping]) -> tuple[list[tuple[int, int]], bool]:
    """As many runs as are worth watching, and whether that is all of them."""
    runs: list[tuple[int, int]] = []
    resident = virtual = 0
    try:
        for region in regions:
            virtual += region.end - region.start
            if virtual > _MOST_VIRTUAL_BYTES:
                return runs, False
            for run in resident_runs(tid, region):
                resident += run[1] * PAGE
                if resident > _MOST_RESIDENT_BYTES:
                    return runs, False
                runs.append(run)
    except OSError:
        return [], False
    return runs, True


def _pages(runs: list[tuple[int, int]]) -> Iterator[int]:
    for address, count in runs:
        yield from range(address, address + count * PAGE, PAGE)


def _digests(memory: Memory, runs: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    for address, count in runs:
        data = memoryview(memory.read(address, count * PAGE))
        for at in range(0, len(data), PAGE):
            yield address + at, zlib.crc32(data[at : at + PAGE])
