"""Samples the registers and stacks of running threads, a few dozen stops of microseconds each."""

import contextlib
import ctypes
import math
import socket
import time
import zlib
from collections.abc import Collection, Iterable

from msgspec import Struct

from ...linux import procfs
from ...linux.abi import Abi, syscall_name
from ...linux.memory import Memory
from ...linux.ptrace import Registers, Tracer, Unstoppable, refusal, request
from ...model.evidence import Burst, Sample
from ..stacks.unwind import Start, Unwinder

IN_TRANSFER = "it is in a long transfer, which a stop would cut short"
_GAP_S = 0.0003
# A thread that has had no CPU since the last sample would seem to repeat itself.
_LEAST_RUN_S = 50e-6
# Before its first stop, a thread is watched for this much CPU time, or at most for this long.
_WATCHED_CPU_S, _WATCHED_S = 0.001, 0.02
_DORMANT_S = 0.1
_LOWEST_ADDRESS, _MOST_PAGES = 1 << 16, 32
_GET_RSEQ_CONFIGURATION = 0x420F
_PIPE_BUF = 4096  # a write of no more is whole or nothing


class _Series(Struct):
    samples: list[Sample] = []
    rows: list[list[int]] = []
    cpu_s: float = 0.0
    rseq: int = 0
    stops: int = 0
    paused_s: float = 0.0
    refused: str | None = None
    queued: bool = False  # the last stop found that it had not run
    first_seen: tuple[float, float] | None = None  # the time, and its CPU time
    last_ran: tuple[float, float] = (0.0, -1.0)  # likewise
    dormant: bool = False


def sample(
    tracer: Tracer,
    unwinder: Unwinder,
    pid: int,
    tids: Iterable[int],
    count: int,
    budget_s: float,
    sleepers: Collection[int] = (),
) -> list[Burst]:
    """About `count` samples of each thread, taken in turn, and only while it is running.

    `sleepers` may not wake in time, and are waited for only as long as they keep doing so.
    """
    series = {tid: _Series() for tid in tids}
    deadline = time.monotonic() + budget_s

    def job() -> None:
        while time.monotonic() < deadline:
            wanted = [tid for tid, one in series.items() if _wants_more(one, count)]
            if not wanted:
                return
            for tid in wanted:
                try:
                    if _may_stop(tid, unwinder.abi, series[tid]):
                        _take(tracer, unwinder, memory, tid, series[tid])
                    elif tid in sleepers:
                        _note_dormancy(tid, series[tid])
                except OSError as error:
                    series[tid].refused = refusal(tid, error)
                except Unstoppable:
                    return
            time.sleep(_GAP_S)

    with Memory(next(iter(series))) as memory:
        tracer.run(job)
    return [
        Burst(
            pid=pid,
            tid=tid,
            samples=tuple(one.samples),
            register_values=max((len(set(column)) for column in zip(*one.rows, strict=True)), default=0),
            pages=_pages(one.rows),
            rseq=one.rseq,
            stops=one.stops,
            paused_s=one.paused_s,
            refused=one.refused,
        )
        for tid, one in series.items()
    ]


def _wants_more(series: _Series, count: int) -> bool:
    """A thread that is caught leaving a sleep shows nothing of what it does, so that is tried again."""
    awake = sum(not (sample.syscall or "").endswith("nanosleep") for sample in series.samples)
    return not (series.refused or series.dormant) and awake < count and len(series.samples) < 2 * count


def _note_dormancy(tid: int, series: _Series) -> None:
    now_s, (since_s, used_s) = time.monotonic(), series.last_ran
    if now_s - since_s > _DORMANT_S and (scheduled := procfs.scheduled(tid)):
        series.dormant = scheduled.cpu_s == used_s and procfs.state(tid) != "R"
        series.last_ran = now_s, scheduled.cpu_s


def _pages(rows: list[list[int]]) -> tuple[int, ...]:
    pages = {word - word % procfs.PAGE for row in rows for word in row[:-1] if word >= _LOWEST_ADDRESS}
    return tuple(sorted(pages)) if len(pages) <= _MOST_PAGES else ()


def _may_stop(tid: int, abi: Abi, series: _Series) -> bool:
    """A thread also runs each time that it wakes within one long write, which a stop would end early."""
    words = procfs.read(f"{tid}/task/{tid}/syscall").split()
    if len(words) > 3 and _ends_early(syscall_name(abi, int(words[0])), [int(w, 16) for w in words[1:]]):
        series.refused = IN_TRANSFER
        return False
    if not series.stops:
        now_s, cpu_s = time.monotonic(), (procfs.scheduled(tid) or (0.0,))[0]
        series.first_seen = since_s, used_s = series.first_seen or (now_s, cpu_s)
        if cpu_s - used_s < _WATCHED_CPU_S and now_s - since_s < _WATCHED_S:
            return False
    if series.queued and (procfs.scheduled(tid) or (math.inf,))[0] - series.cpu_s < _LEAST_RUN_S:
        return False  # Another stop would only take away the turn that it is waiting for.
    return words == ["running"] if words else procfs.state(tid) == "R"


def _ends_early(call: str, args: list[int]) -> bool:
    """Whether a stop makes this call return what it has moved so far, where it would have gone on."""
    if call in ("write", "sendto"):
        return args[2] > _PIPE_BUF
    if call in ("recvfrom", "recvmsg"):
        return bool(args[3 if call == "recvfrom" else 2] & socket.MSG_WAITALL)
    return call in ("writev", "pwritev2", "sendmsg", "sendmmsg", "sendfile", "splice")


def _take(tracer: Tracer, unwinder: Unwinder, memory: Memory, tid: int, series: _Series) -> None:
    abi = unwinder.abi
    with tracer.held(tid, abi) as registers:
        held_at = time.monotonic()
        scheduled = procfs.scheduled(tid)
        vector, syscall, start = registers.vector(), registers.syscall(), Start.stopped(registers, memory)
        series.rseq = series.rseq if series.stops else _rseq_address(tid)
        series.paused_s += time.monotonic() - held_at
    series.stops += 1
    # One that yields may never use that much at a time, and where it is says enough.
    series.queued = bool(
        scheduled and scheduled.cpu_s - series.cpu_s < _LEAST_RUN_S and syscall != "sched_yield"
    )
    series.cpu_s = scheduled.cpu_s if scheduled else 0.0
    if series.queued:
        return
    row = [word for index, word in enumerate(registers.general) if index != abi.pc] + [zlib.crc32(vector)]
    series.rows.append(row)
    series.samples.append(
        Sample(
            state=hash((start.pc, *row)) % 2**48,
            frames=unwinder.unwind(start, memory, lines=not series.samples)[0],
            syscall=syscall,
            result=registers.general[abi.result] if syscall else 0,
            hint=_at_hint(registers, memory),
        )
    )


def _rseq_address(tid: int) -> int:
    answer = (ctypes.c_uint64 * 3)()
    with contextlib.suppress(OSError):  # before Linux 5.13
        request(_GET_RSEQ_CONFIGURATION, tid, ctypes.sizeof(answer), ctypes.addressof(answer))
    return int(answer[0])


def _at_hint(registers: Registers, memory: Memory) -> bool:
    """An interrupt lands on a slow instruction, or just after it."""
    code = memory.read(registers.unsigned(registers.abi.pc) - 4, 8)
    return code[:4].endswith(registers.abi.hints) or code[4:].startswith(registers.abi.hints)
