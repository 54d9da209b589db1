"""The probes, on real processes that do what procfs, ptrace and libdw allow but one would not expect."""

import math
import os
import shutil
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest

from stallscope.linux import procfs, ptrace
from stallscope.linux.abi import abi_of
from stallscope.linux.memory import Memory
from stallscope.probes.activity import python_stdout, sampler
from stallscope.probes.machine import libraries
from stallscope.probes.stacks.native_stacks import NativeStacks
from stallscope.probes.threads import snapshot, sockets
from support import eventually, unshare


@pytest.fixture
def awkward(build):
    return build("machine/awkward.c")


def asleep(child):
    """The snapshot's process, once it waits."""

    def look():
        around = snapshot.Surroundings(child.pid, "", (), lambda: 0)
        [process] = snapshot.take([procfs.stat(child.pid)], around, 0, wary=False)[0].processes
        return process.threads[0].syscall and process.threads[0].state == "S" and process

    eventually(look)  # That snapshot may have listed the descriptors before they were all open.
    return eventually(look)


def functions(process, stacks=None):
    [stack], _ = (stacks or NativeStacks(ptrace.Tracer())).read(process, ())
    return [frame.function for frame in stack.frames]


@pytest.mark.parametrize("name", [b"a) S (b", b"a\nb", b"a\rb", "a\u2028b".encode(), b"caf\xe9"])
def test_a_program_may_have_any_name(launch, awkward, tmp_path, name):
    child = launch(shutil.copy(awkward, tmp_path / os.fsdecode(name)), "rests")
    process, shown = asleep(child), name.decode(errors="replace")
    assert process.name == shown
    assert "rest" in functions(process)
    assert f"{tmp_path}/{shown}" in [library.path for library in libraries.mapped(child.pid, ())]


def test_a_second_mapping_of_a_program_does_not_shift_its_symbols(launch, awkward):
    assert "rest" in functions(asleep(launch(awkward, "maps_itself")))


def test_stacks_are_still_read_after_every_object_has_been_replaced(launch, awkward):
    child, stacks = launch(awkward, "starts_again"), NativeStacks(ptrace.Tracer())
    assert "main" in functions(asleep(child), stacks)
    child.stdin.write(b"\n")
    assert child.stdout.readline() == b"ready\n"
    assert "rest" in functions(asleep(child), stacks)


def test_a_shared_futex_that_holds_a_threads_id_is_no_join(launch, awkward):
    assert asleep(launch(awkward, "counts_to_its_pid")).threads[0].wait.kind == "futex"


def test_a_poll_of_very_many_descriptors_keeps_one_of_each_sort(launch, awkward):
    wait = asleep(launch(awkward, "polls_many")).threads[0].wait
    assert [channel.kind for channel in wait.channels] == ["event", "pipe"]


def test_a_timer_behind_an_epoll_descriptor_is_a_deadline(launch, awkward):
    wait = asleep(launch(awkward, "polls_an_epoll")).threads[0].wait
    assert (wait.timed, [channel.kind for channel in wait.channels]) == (True, ["timer"])


def test_listeners_that_share_a_port_are_each_known():
    with (
        socket.create_server(("127.0.0.1", 0), reuse_port=True) as first,
        socket.create_server(first.getsockname(), reuse_port=True) as second,
    ):
        found = sockets.sockets(os.getpid())
        assert [found[os.fstat(one.fileno()).st_ino] for one in (first, second)] == [
            sockets.Socket((), None)
        ] * 2


def test_a_deadline_is_read_by_the_clock_of_the_programs_time_namespace(launch):
    ahead = unshare("-rT", "--monotonic", str(100 * 86400), "--fork", "--kill-child")
    outer = launch(*ahead, sys.executable, "-uc", "import time; print('ready'); time.sleep(1000)")
    wait = asleep(psutil.Process(outer.pid).children()[0]).threads[0].wait
    assert wait.timed and 0 < wait.timeout_s <= 1000


def test_a_trace_that_ends_during_a_long_write_leaves_it_whole(launch, awkward, tmp_path, monkeypatch):
    child = launch(awkward, "writes_when_told", tmp_path / "go")
    readings = []

    def clock():
        """The write begins once the trace has, and the time is up once the write blocks."""
        (tmp_path / "go").touch()
        readings.append(readings[-1] + (procfs.state(child.pid) == "S") if readings else 0)
        return readings[-1]

    monkeypatch.setattr(ptrace, "time", SimpleNamespace(monotonic=clock, sleep=time.sleep))
    monkeypatch.setattr(ptrace, "interrupt", stop_patiently)
    tracer = ptrace.Tracer()
    calls = tracer.run(lambda: tracer.syscalls(child.pid, abi_of(child.pid), 64, 0.5, print))
    child.stdout.read()
    assert (calls[-1], child.wait()) == ("write", 0)


def stop_patiently(tid):
    ptrace.request(ptrace.INTERRUPT, tid)
    return os.waitid(os.P_PID, tid, os.WSTOPPED | os.WNOWAIT | ptrace.WALL).si_status


def test_a_thread_that_wakes_within_one_long_write_is_not_sampled(launch, awkward, monkeypatch):
    child = launch(awkward, "writes_when_told", "/")
    asleep(child)
    draining = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: child.stdout.read(1 << 16))
    monkeypatch.setattr(sampler, "time", draining)
    tracer = ptrace.Tracer()
    unwinder = NativeStacks(tracer).unwinder(child.pid, child.pid)
    [burst] = sampler.sample(tracer, unwinder, child.pid, [child.pid], 24, 1)
    child.stdout.read()
    assert (child.wait(), burst.stops) == (0, 0)
    assert "transfer" in burst.refused


def test_a_thread_that_has_gone_to_sleep_for_good_is_not_waited_for(launch, awkward):
    child, tracer = launch(awkward, "rests"), ptrace.Tracer()
    asleep(child)
    unwinder = NativeStacks(tracer).unwinder(child.pid, child.pid)
    [burst] = sampler.sample(tracer, unwinder, child.pid, [child.pid], 24, math.inf, sleepers={child.pid})
    assert (burst.stops, burst.refused) == (0, None)


def test_an_unbuffered_python_is_found_to_hold_nothing_so_that_the_search_ends(launch):
    child = launch(sys.executable, "-u", "-c", "import signal; print('ready'); signal.pause()")
    asleep(child)
    with Memory(child.pid) as memory:
        assert python_stdout.held(memory, python_stdout.find(memory)) == (0, b"")


def test_a_debugger_outside_our_pid_namespace_is_no_stop_by_a_signal(launch, awkward, tmp_path):
    inside = unshare("-rmpf", "--mount-proc", "--kill-child")
    script = (
        "import subprocess, sys; from stallscope.linux import procfs\n"
        "from stallscope.probes.threads import snapshot\n"
        "pid = subprocess.Popen([sys.argv[1], 'rests']).pid; input()\n"
        "taken, _ = snapshot.take([procfs.stat(pid)], snapshot.Surroundings(pid, '', (), int), 0, False)\n"
        "print(taken.processes[0].threads[0].state, flush=True)"
    )
    child = launch(*inside, sys.executable, "-c", script, awkward)
    [pid] = [p.pid for p in psutil.Process(child.pid).children(recursive=True) if p.name() == "awkward"]
    with ThreadPoolExecutor(1) as debugger:
        debugger.submit(lambda: (ptrace.request(ptrace.SEIZE, pid), stop_patiently(pid))).result()
        child.stdin.write(b"\n")
        assert child.stdout.readline() == b"t\n"
