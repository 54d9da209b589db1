"""Readings of a thread that yields on a crowded CPU. How little time it gets depends on the kernel."""

import struct

import pytest

from stallscope.analysis.words import movement
from stallscope.diagnosis import busy
from stallscope.diagnosis.interval import Interval
from stallscope.model.evidence import Burst, Io, Look, MemoryWatch, Process, Sample, Snapshot, Thread

YIELDS = Burst(
    pid=1, tid=1, samples=tuple(Sample(state=0, syscall="sched_yield") for _ in range(24)), register_values=1
)


def snapshot(at_s, read_bytes=0, **counts):
    thread = Thread(tid=1, inner_tid=1, name="bench", state="R", **counts)
    process = Process(pid=1, ppid=0, name="bench", threads=(thread,), io=Io(read_bytes=read_bytes))
    return Snapshot(at_s=at_s, root=1, processes=(process,))


def spins(after, *memory):
    look = Look(snapshot=after, bursts=(YIELDS,), memory=memory)
    return busy.readings(Interval(snapshot(0), after, {}), look, {})[1].spins


@pytest.mark.parametrize(("read_bytes", "expected"), [(42_000, True), (4_000_000, False)])
def test_rereading_a_status_file_is_not_bulk_data_however_little_cpu_it_gets(read_bytes, expected):
    assert spins(snapshot(30, read_bytes, cpu_s=0.003, queued_s=29.98), MemoryWatch(pid=1)) is expected


def test_a_wait_whose_memory_was_not_watched_is_neither_a_spin_nor_work():
    after = snapshot(30, cpu_s=1.5, kernel_s=1.0, user_s=0.5, queued_s=28, wakes=3)
    assert spins(after) is None
    assert spins(after, MemoryWatch(pid=1)) is True


def naps(states, result, cpu_s, *memory):
    """The readings of a thread that wakes 10,000 times in a second, and is only ever caught in its sleep."""
    samples = tuple(Sample(state=n % states, syscall="poll", result=result) for n in range(24))
    after = snapshot(1, cpu_s=cpu_s, kernel_s=cpu_s, wakes=10_000)
    look = Look(snapshot=after, bursts=(Burst(pid=1, tid=1, samples=samples),), memory=memory)
    return busy.readings(Interval(snapshot(0), after, {}), look, {})


def test_costly_wakes_are_not_work():
    assert naps(1, 0, 0.35, MemoryWatch(pid=1)) == {}


@pytest.mark.parametrize(
    ("states", "result", "memory"),
    [
        pytest.param(1, 0, [MemoryWatch(pid=1, changing=1, racing=1)], id="a word races"),
        pytest.param(1, 0, [MemoryWatch(pid=1, complete=False)], id="memory partly watched"),
        pytest.param(1, 0, [], id="memory not watched"),
        pytest.param(24, 0, [MemoryWatch(pid=1)], id="registers move"),
        pytest.param(1, 1, [MemoryWatch(pid=1)], id="something arrives"),
    ],
)
def test_in_any_doubt_they_are_work_but_not_proven(states, result, memory):
    reading = naps(states, result, 0.35, *memory)[1]
    assert reading.spins is False and reading.inferred


def bits(number):
    return struct.unpack("Q", struct.pack("d", number))[0]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        pytest.param([0x9E3779B97F4A7C15, 0x3C6EF372FE94F82A], True, id="hash"),
        pytest.param([bits(1.5), bits(1.83), bits(2.08)], True, id="sum"),
        pytest.param([1_700_000_000, 1_700_000_001], False, id="seconds"),
        pytest.param([7, 8, 9, 10], False, id="counter"),
        pytest.param([0, 2**64 - 1, 0, 2**64 - 1], False, id="flicker"),
    ],
)
def test_a_result_that_seldom_changes_is_told_from_a_counter(steps, expected):
    word = movement([value for value in steps for _ in range(24 // len(steps))], 3.0)
    assert not word.arithmetic and word.slow_arithmetic is expected
