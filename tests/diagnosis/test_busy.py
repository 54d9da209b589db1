"""Readings of a thread that yields on a crowded CPU. How little time it gets depends on the kernel."""

import struct

import pytest

from stallscope.diagnosis.diagnoser import replay
from stallscope.model.evidence import Burst, Io, Look, MemoryWatch, Process, Sample, Snapshot, Thread, Wait
from stallscope.probes.activity.movement import movement

YIELDS = Burst(
    pid=1, tid=1, samples=tuple(Sample(state=0, syscall="sched_yield") for _ in range(24)), register_values=1
)


def snapshot(at_s, read_bytes=0, state="R", **counts):
    thread = Thread(tid=1, inner_tid=1, name="bench", state=state, **counts)
    process = Process(pid=1, ppid=0, name="bench", threads=(thread,), io=Io(read_bytes=read_bytes))
    return Snapshot(at_s=at_s, root=1, processes=(process,))


def said(look, before=None):
    """What the CPU witness says of each busy thread."""
    [found] = replay([Look(snapshot=before or snapshot(0)), look], hang_after_s=3)
    return [one for one in found.graph.heard if one.about == "cpu" and one.tid]


def spinning(look, before=None):
    return [{"still": True, "advanced": False, "blind": None}[one.state] for one in said(look, before)]


def spins(after, *memory):
    return spinning(Look(snapshot=after, bursts=(YIELDS,), memory=memory))[0]


@pytest.mark.parametrize(("read_bytes", "expected"), [(42_000, True), (4_000_000, False)])
def test_rereading_a_status_file_is_not_bulk_data_however_little_cpu_it_gets(read_bytes, expected):
    assert spins(snapshot(30, read_bytes, cpu_s=0.003, queued_s=29.98), MemoryWatch(pid=1)) is expected


def test_a_wait_whose_memory_was_not_watched_is_neither_a_spin_nor_work():
    after = snapshot(30, cpu_s=1.5, kernel_s=1.0, user_s=0.5, queued_s=28, wakes=3)
    assert spins(after) is None
    assert spins(after, MemoryWatch(pid=1)) is True


@pytest.mark.parametrize(("cpu_per_wake_s", "expected"), [(10e-6, []), (20e-6, []), (35e-6, [(False, True)])])
def test_cpu_time_beyond_the_cost_of_waking_is_work_but_no_proof(cpu_per_wake_s, expected):
    """Stops land in the sleep that follows a brief burst, so the samples are the same either way."""
    samples = (Sample(state=0, syscall="clock_nanosleep"),) * 24
    after = snapshot(
        1, state="S", wait=Wait(kind="sleep", timed=True), cpu_s=5000 * cpu_per_wake_s, wakes=5000
    )
    look = Look(snapshot=after, bursts=(Burst(pid=1, tid=1, samples=samples),), memory=(MemoryWatch(pid=1),))
    assert [(one.state == "still", bool(one.doubt)) for one in said(look)] == expected


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ("poll", 0),
        ("poll", -516),
        ("ppoll", -514),
        ("select", -514),
        ("pselect6", -514),
        ("io_getevents", -4),
    ],
)
@pytest.mark.parametrize(("cpu_s", "wakes", "expected"), [(1.0, 0, True), (0.3, 100, False)])
def test_a_poll_that_our_stop_cuts_short_found_nothing(call, result, cpu_s, wakes, expected):
    """That is a spin only if the thread never sleeps. Otherwise it may work between its waits."""
    samples = (Sample(state=0, syscall=call, result=result),) * 24
    after = snapshot(1, cpu_s=cpu_s, kernel_s=cpu_s, wakes=wakes)
    look = Look(snapshot=after, bursts=(Burst(pid=1, tid=1, samples=samples),), memory=(MemoryWatch(pid=1),))
    assert spinning(look) == [expected]


@pytest.mark.parametrize(
    "samples",
    [
        [Sample(state=0, hint=True)] * 24,
        [Sample(state=0, hint=True), Sample(state=1)] * 12,
        [Sample(state=0)] * 24,
        [Sample(state=step) for step in range(24)],
    ],
    ids=["pause", "pause-and-load", "load", "many-states"],
)
@pytest.mark.parametrize(
    ("pids", "word", "expected"),
    [
        ((1, 1), {"busy_private": 1}, False),
        ((1, 2), {"busy_shared": 1}, False),
        ((1, 1), {}, True),
        ((1, 2), {"busy_private": 1}, True),
        ((1,), {"busy_private": 1}, True),
    ],
)
def test_taking_turns_is_work_wherever_the_stops_land(samples, pids, word, expected):
    owners = dict(enumerate(pids, 1))

    def at(now_s):
        def threads(pid):
            tids = [tid for tid in owners if owners[tid] == pid]
            return tuple(Thread(tid=t, inner_tid=t, name="b", state="R", cpu_s=now_s) for t in tids)

        processes = (Process(pid=pid, ppid=0, name="b", threads=threads(pid)) for pid in set(pids))
        return Snapshot(at_s=now_s, root=1, processes=tuple(processes))

    look = Look(
        snapshot=at(1),
        bursts=tuple(Burst(pid=pid, tid=tid, samples=tuple(samples)) for tid, pid in owners.items()),
        memory=tuple(MemoryWatch(pid=pid, changing=len(word), **word) for pid in set(pids)),
    )
    assert spinning(look, at(0)) == [expected] * len(pids)


@pytest.mark.parametrize("awake", range(25))
def test_brief_work_is_no_spin_however_many_stops_land_in_its_sleeps(awake):
    samples = [Sample(state=step) for step in range(awake)]
    samples += [Sample(state=99, syscall="clock_nanosleep")] * (24 - awake)
    burst = Burst(pid=1, tid=1, samples=tuple(samples), register_values=min(awake + 1, 24))
    after = snapshot(1, cpu_s=0.15, user_s=0.15, wakes=1500)
    look = Look(snapshot=after, bursts=(burst,), memory=(MemoryWatch(pid=1),))
    assert spinning(look) == [False]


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
