"""What supervision costs, beside the bare program or a peer, in interleaved runs. Run it on an idle machine.

    python benchmarks/cost.py [slowdown] [clpeak] [cpu] [start] [stacks] [relay] [memory] [--pairs N]

It needs cc; `start` needs BenchExec's runexec on PATH, `stacks` needs gdb, and `clpeak` needs clpeak.
"""

import argparse
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0))
QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
BARE_READER = """
import os, pty, subprocess, sys, tty
ours, theirs = pty.openpty()
tty.setraw(theirs)
subprocess.Popen(sys.argv[1:], stdout=theirs)
os.close(theirs)
try:
    while True: os.write(1, os.read(ours, 65536))
except OSError: pass
"""
HASTE = """
import time
from stallscope.cli.main import main
from stallscope.keeper import clock, mailbox, watch
FASTER = 4000
real, wait = time.monotonic, mailbox.Mailbox.wait
class Hasty:
    monotonic = staticmethod(lambda: real() * FASTER)
watch.time, clock._FROZEN_S = Hasty, 1e9
clock.RunClock.__init__.__defaults__ = (Hasty.monotonic,)
watch.Watch._mind_back_pressure = lambda *_: None
mailbox.Mailbox.wait = lambda self, limit_s: wait(self, limit_s / FASTER)
main()
"""


def ms(seconds):
    return f"{seconds * 1e3:.3g} ms"


def supervised(command, *flags):
    return [str(Path(sys.executable).with_name("stallscope")), "run", "--quiet", *flags, "--", *command]


def load(mode, threads, amount):
    return ["./load", mode, str(threads), str(amount)]


def output(command):
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
    ).stdout


def interleaved(pairs, *sides):
    """Each side's values, with the order reversed in every other round."""
    values = [[] for _ in sides]
    for round_number in range(pairs):
        for index in list(range(len(sides)))[:: 1 if round_number % 2 else -1]:
            values[index].append(sides[index]())
    return values


def slower(bare, ours):
    """The mean of paired differences, with Student's 95% interval."""
    changes = [100 * (b / a - 1) for a, b in zip(bare, ours, strict=True)]
    freedom = len(changes) - 1
    half = (1.96 + 2.37 / freedom + 2.82 / freedom**2) * statistics.stdev(changes) / math.sqrt(len(changes))
    mean = statistics.fmean(changes)
    return f"{mean:+.2f}% ({mean - half:+.2f}% to {mean + half:+.2f}%), {len(changes)} pairs"


def slowdown(pairs):
    steps = round(1000 * 15 / float(output(load("compute", CORES, 1000)).split()[0]))
    command = load("compute", CORES, steps)
    sides = (lambda c=c: [float(word) for word in output(c).split()] for c in (command, supervised(command)))
    bare, ours = interleaved(pairs, *sides)
    print(
        f"slowdown, 15 silent seconds on {CORES} cores:", slower(*([r[0] for r in s] for s in (bare, ours)))
    )
    print("  in wall time per CPU second:", slower(*([r[0] / r[1] for r in s] for s in (bare, ours))))


def clpeak(pairs):
    command = ["clpeak", "--compute-sp", "--global-bandwidth"]

    def seconds_per_unit(words):
        return 1 / statistics.geometric_mean(map(float, re.findall(r"float\d* *: ([\d.]+)", output(words))))

    bare, ours = interleaved(
        pairs, *(lambda c=c: seconds_per_unit(c) for c in (command, supervised(command)))
    )
    print(
        "slowdown of clpeak's ten rates,", re.search("Device: (.*)", output(command))[1], slower(bare, ours)
    )


def ours_of(process):
    family = [process, *process.children(recursive=True)]
    return [member for member in family if member.name() not in ("load", "sh", "sleep")]


def cpu_s(processes):
    return sum(time.clock_gettime((~p.pid << 3) | 2) + sum(p.cpu_times()[2:4]) for p in processes)


def cpu(_):
    cases = (
        ("healthy, 1 thread", load("chat", 1, 999), 5, 30),
        ("healthy, 1,000 threads", load("chat", 1000, 999), 5, 30),
        ("silent and working, from 80 s on", load("compute", 1, 10**7), 80, 120),
    )
    for name, command, settle_s, length_s in cases:
        with psutil.Popen(supervised(command), **QUIET) as run:
            time.sleep(settle_s)
            ours = ours_of(run)
            before = cpu_s(ours)
            time.sleep(length_s)
            print(f"our CPU, {name}: {100 * (cpu_s(ours) - before) / length_s:.2f}% of a core")
            run.terminate()


def timed(command):
    began = time.perf_counter()
    subprocess.run(command, check=True, **QUIET)
    return time.perf_counter() - began


def start(pairs):
    """runexec's default container needs an overlay mount of /, which many machines refuse."""
    peers = {
        "read-only container": ["--read-only-dir", "/", "--dir", "/"],
        "no container": ["--no-container"],
    }
    commands = [supervised(["true"]), *(["runexec", *flags, "--", "true"] for flags in peers.values())]
    assert all("returnvalue=0" in output(command) for command in commands[1:])
    ours, *theirs = map(statistics.median, interleaved(3 * pairs, *(partial(timed, c) for c in commands)))
    for peer, seconds in zip(peers, theirs, strict=True):
        print(f"run -- true: {ms(ours)}; runexec, {peer}: {ms(seconds)}; {ours / seconds:.2f}x")


def read_stacks(pid):
    """Runs in a new process, so that no symbol is cached. Prints seconds, and the longest forced stop."""
    from stallscope.probes import procfs, snapshot
    from stallscope.probes.memory import Memory
    from stallscope.probes.native_stacks import NativeStacks
    from stallscope.probes.ptrace import Tracer
    from stallscope.probes.unwind import Start

    began = time.perf_counter()
    around = snapshot.Surroundings(pid, "", (), lambda: 0)
    (process,) = snapshot.take([procfs.stat(pid)], around, 0, False)[0].processes
    reader = NativeStacks(Tracer())
    found, _ = reader.read(process, ())
    seconds = time.perf_counter() - began
    assert all(any(frame.function == "idle" for frame in stack.frames) for stack in found)
    pauses, abi = [], reader.unwinder(pid, pid).abi
    with Memory(pid) as space:
        for thread in process.threads:
            asked = time.perf_counter()
            with Tracer().held(thread.tid, abi) as registers:
                Start.stopped(registers, space)
            pauses.append(time.perf_counter() - asked)
    print(seconds, max(pauses))


def stacks(pairs):
    def read(pid):
        code = f"import runpy; runpy.run_path({str(HERE / 'cost.py')!r})['read_stacks']({pid})"
        return tuple(map(float, output([sys.executable, "-c", code]).split()))

    for threads in (13, 500):
        with subprocess.Popen(load("idle", threads, 0), stdout=subprocess.PIPE) as target:
            target.stdout.readline()
            gdb = ["gdb", "-batch", "-nx", "-p", str(target.pid), "-ex", "thread apply all bt"]
            try:
                ours, theirs = interleaved(pairs, partial(read, target.pid), partial(timed, gdb))
            finally:
                target.kill()
        seconds, peer = statistics.median(s for s, _ in ours), statistics.median(theirs)
        print(f"stacks of {threads} threads: {ms(seconds)}; gdb: {ms(peer)}; {peer / seconds:.1f}x")
        print(f"  longest pause, if every thread is made to stop: {ms(max(pause for _, pause in ours))}")


def relay(pairs):
    def rate(command):
        done = subprocess.run(command, check=True, **QUIET | {"stderr": subprocess.PIPE})
        return 200 / float(done.stderr)

    flood = load("flood", 1, 200)
    commands = ([sys.executable, "-c", BARE_READER, *flood], supervised(flood))
    bare, ours = map(statistics.median, interleaved(pairs, *(lambda c=c: rate(c) for c in commands)))
    print(f"relay: {ours:.0f} MB/s; a bare pty reader: {bare:.0f} MB/s; {ours / bare:.2f}x")


def peak_pss_mb(command):
    peak = 0
    with psutil.Popen(command, **QUIET) as run:
        while run.poll() is None:
            try:
                peak = max(peak, sum(member.memory_full_info().pss for member in ours_of(run)))
            except psutil.Error:
                continue
            time.sleep(0.05)
    return peak / 1e6


def memory(_):
    for megabytes in (100, 1000):
        peak = peak_pss_mb(supervised(load("flood", 1, megabytes)))
        print(f"peak PSS, {megabytes} MB of output: {peak:.0f} MB")
    for name, seconds in (("an hour", 3600), ("a week", 7 * 86400)):
        # The keeper's clocks run fast, so it takes every sample and look that so long a run would get.
        command = supervised(
            ["sh", "-c", "while :; do echo row; sleep 0.5; done"],
            "--timeout",
            str(seconds),
            "--hang-after",
            "1h",
            "--details",
            "never",
        )
        print(f"peak PSS, {name}: {peak_pss_mb([sys.executable, '-c', HASTE, *command[1:]]):.0f} MB")


def main():
    parts = {part.__name__: part for part in (slowdown, clpeak, cpu, start, stacks, relay, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--pairs", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run(["cc", "-O2", "-pthread", HERE / "load.c", "-o", "load"], check=True)
        for name in options.parts or [name for name in parts if name != "clpeak"]:
            parts[name](options.pairs)


if __name__ == "__main__":
    main()
