"""Watches a process's writable memory for a moment, without stopping it: work leaves marks there."""

import random
import time
import zlib
from collections.abc import Collection, Iterator

from ..analysis.words import movement
from ..model.evidence import MemoryWatch
from . import procfs
from .memory import Mapping, Memory, is_plain, mappings, resident_runs
from .procfs import PAGE

_MOST_RESIDENT_BYTES = 96 << 20
_MOST_VIRTUAL_BYTES = 8 << 30
_MOST_PAGES = 48
_MOST_WORDS = 2000
_READS = 24
# CPU time before each read. A word with two values is the same at three reads one time in eight.
_TURNS_S = (0.008, 0.008, 0.008, *(0.001, 0.005, 0.002) * 4)
_LEAST_TURNS = 3  # the rest are taken only while nothing has changed
_PATIENCE_S = 1.5  # for one read
_SLICE_S = 0.001
_LONGEST_ROUND_S = 0.02  # a turn each for two threads, at the slowest scheduler tick
_CROWD = 10  # it gets under a tenth of a core
_MOST_GUARD_BYTES = 64 << 10  # a thread's stack lies just above a small guard


def watch(
    pid: int, tid: int, idle_sps: Collection[int], budget_s: float = _PATIENCE_S, others: Collection[int] = ()
) -> MemoryWatch | None:
    """None if the memory is closed to us, or if `tid` or one of the `others` had too little CPU.
    The stacks of idle threads are left out."""
    space = mappings(tid)
    regions = [m for m in space if is_plain(m) and not _holds(m, idle_sps)]
    guarded = {m.end for m in space if m.permissions == "---p" and m.end - m.start <= _MOST_GUARD_BYTES}
    runs, complete = _resident(tid, sorted(regions, key=lambda m: m.end - m.start))
    pace = _Pace(pid, {tid, *others}, budget_s)
    with Memory(tid) as memory:
        before = dict(_digests(memory, runs))
        changed: set[int] = set()
        # A word that flickers is often the same twice, so look again if that is cheap.
        for turn, cpu_s in enumerate(_TURNS_S if len(before) < 4096 else _TURNS_S[:1]):
            if changed and turn >= _LEAST_TURNS:
                break
            if not before or not pace.let_run(cpu_s):
                return None
            changed.update(page for page, digest in _digests(memory, runs) if before.get(page) != digest)
        if len(changed) > _MOST_PAGES:
            return MemoryWatch(pid=pid, complete=complete, changing=len(changed), racing=len(changed))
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
        region = next(m for m in regions if m.start <= page < m.end)
        columns = zip(*(memoryview(copy).cast("Q") for copy in copies), strict=True)
        moved = [movement(values, span_s) for values in columns if len(set(values)) > 1][:_MOST_WORDS]
        words += moved
        if "s" in region.permissions:
            shared += moved
        elif region.path != "[stack]" and (region.path.startswith("/") or region.start not in guarded):
            private += moved
    if pace.by_turns and any(w.slow_arithmetic for w in words) and not any(w.arithmetic for w in words):
        return None
    return MemoryWatch(
        pid=pid,
        complete=complete,
        changing=len(words),
        racing=sum(word.racing for word in words),
        creeping=sum(word.creeping for word in words),
        arithmetic=sum(word.arithmetic for word in words),
        busy_private=sum(word.busy for word in private),
        busy_shared=sum(word.busy for word in shared),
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


def _digests(memory: Memory, runs: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    for address, count in runs:
        data = memoryview(memory.read(address, count * PAGE))
        for at in range(0, len(data), PAGE):
            yield address + at, zlib.crc32(data[at : at + PAGE])


class _Pace:
    """Waits, between two reads, until the threads have had the chance to change something."""

    def __init__(self, pid: int, tids: Collection[int], budget_s: float) -> None:
        self._pid, self._tids = pid, tids
        self._deadline = time.monotonic() + budget_s
        self._round_s = 0.0
        self.by_turns = False  # some wait ended with less CPU time than was asked for

    def let_run(self, cpu_s: float) -> bool:
        """A wait ends with some thread's turn. Reads made just then would keep step with the scheduler, and
        find a word that threads hand to and fro always the same, so each comes a random while later."""
        began = time.monotonic()
        if not self._await_turns(cpu_s):
            return False
        self._round_s = min(max(self._round_s, time.monotonic() - began), _LONGEST_ROUND_S)
        time.sleep(random.uniform(0, self._round_s))
        return True

    def _await_turns(self, cpu_s: float) -> bool:
        """On a crowded CPU, a thread that yields may get next to no time, so each turn counts as a slice."""
        goal_s = (procfs.cpu_s(self._pid) or 0.0) + cpu_s
        used = {tid: procfs.scheduled(tid) for tid in self._tids}
        last_turns = {tid: procfs.turns(tid) + 1 + cpu_s / _SLICE_S for tid in self._tids}
        crowded_after = time.monotonic() + _CROWD * cpu_s
        deadline = min(self._deadline, time.monotonic() + _PATIENCE_S)
        while time.monotonic() < deadline:
            time.sleep(0.001)
            # One thread on a free CPU can use all that time, while another is queued.
            used = {tid: then for tid, then in used.items() if then and _still_queued(tid, then[0])}
            if not used and (procfs.cpu_s(self._pid) or 0.0) >= goal_s:
                return True
            if time.monotonic() > crowded_after and all(procfs.turns(t) >= n for t, n in last_turns.items()):
                self.by_turns = True
                return True
        return False


def _still_queued(tid: int, cpu_s: float) -> bool:
    now = procfs.scheduled(tid)
    return now is not None and now[0] == cpu_s and procfs.state(tid) == "R"
