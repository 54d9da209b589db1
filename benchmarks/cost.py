"""What supervision costs, beside the bare program or a peer, in interleaved runs. Run it on an idle machine.

    python benchmarks/cost.py [slowdown] [in_turn] [clpeak] [cpu] [start] [stacks] [relay] [memory]

It needs cc; `start` needs BenchExec's runexec on PATH, `stacks` needs gdb, and `clpeak` needs clpeak.
"""

import argparse
import itertools
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
import side_by_side

from stallscope.stats.significance import t_quantile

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
THIEF = """
import subprocess, sys, time
run = subprocess.Popen(sys.argv[1:], start_new_session=True)
began, used = time.monotonic(), time.process_time()
while run.poll() is None:
    while time.process_time() - used < 0.005 * (time.monotonic() - began): pass
    time.sleep(0.33)
"""
HASTE = """
import time
from stallscope.__main__ import main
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


def interval(values):
    """The mean, and the ends of Student's 95% interval."""
    mean = statistics.fmean(values)
    half = t_quantile(0.05, len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))
    return mean, mean - half, mean + half


def ratio(theirs, ours):
    mean, low, high = map(math.exp, interval([math.log(b / a) for a, b in zip(theirs, ours, strict=True)]))
    return f"{mean:.2f}x ({low:.2f}x to {high:.2f}x), {len(ours)} pairs"


def slower(bare, ours):
    mean, low, high = interval([100 * (b / a - 1) for a, b in zip(bare, ours, strict=True)])
    return f"{mean:+.2f}% ({low:+.2f}% to {high:+.2f}%), {len(bare)} pairs"


def steps_for(seconds, threads):
    return round(2000 * seconds / float(output(load("compute", threads, 2000)).split()[0]))


def slowdown(pairs, seconds):
    cases = (
        (
            "control: a thief of 0.5% of a core",
            "compute",
            seconds,
            lambda c: [sys.executable, "-c", THIEF, *c],
        ),
        ("printing", "dots", seconds, supervised),
        ("silent", "compute", seconds, supervised),
        ("silent", "compute", 15, supervised),  # just long enough to pay for a stall
    )
    for name, mode, length_s, wrap in cases:
        command = load(mode, side_by_side.HALF, steps_for(length_s, side_by_side.HALF))
        rounds = [side_by_side.outputs(command, wrap(command)) for _ in range(pairs)]
        bare, ours = ([float(text.split()[-2]) for text in side] for side in zip(*rounds, strict=True))
        print(f"slowdown, {name} for {length_s} s:", slower(bare, ours))


def in_turn(pairs, seconds):
    command = load("compute", CORES, steps_for(seconds, CORES))
    sides = (lambda c=c: [float(word) for word in output(c).split()] for c in (command, supervised(command)))
    bare, ours = interleaved(pairs, *sides)
    print(
        f"slowdown, {seconds} silent seconds on {CORES} cores:",
        slower(*([r[0] for r in s] for s in (bare, ours))),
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
        ("silent and working, from 80 s on", load("compute", 1, 10**9), 80, 120),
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
    ours, *theirs = interleaved(pairs, *(partial(timed, c) for c in commands))
    for peer, times in zip(peers, theirs, strict=True):
        medians = [ms(statistics.median(side)) for side in (ours, times)]
        print(f"run -- true: {medians[0]}; runexec, {peer}: {medians[1]}; {ratio(times, ours)}")


def read_stacks(pid):
    """Runs in a new process, so that no symbol is cached. Prints seconds, and the longest forced stop."""
    from stallscope.linux import procfs
    from stallscope.linux.memory import Memory
    from stallscope.linux.ptrace import Tracer
    from stallscope.probes.stacks.native_stacks import NativeStacks
    from stallscope.probes.stacks.unwind import Start
    from stallscope.probes.threads import snapshot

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
        code = f"import sys; sys.path.append({str(HERE)!r}); import cost; cost.read_stacks({pid})"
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
        shutil.rmtree("stallscope-results", ignore_errors=True)
        return 1000 / float(done.stderr)

    flood = load("flood", 1, 1000)
    commands = ([sys.executable, "-c", BARE_READER, *flood], supervised(flood, "--pty"))
    bare, ours = interleaved(pairs, *(partial(rate, c) for c in commands))
    medians = [f"{statistics.median(side):.0f} MB/s" for side in (ours, bare)]
    print(f"relay of 1 GB: {medians[0]}; a bare pty reader: {medians[1]}; {ratio(bare, ours)}")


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
    # The keeper's clocks run 4,000 times too fast: a real sleep of 10 ms is 40 s of the run's.
    programs = {
        "a line every 40 s": ("0.01", "--stall-after", "1d", "--hang-after", "1d"),
        "a stall every 15 min": ("0.225", "--hang-after", "1h"),
    }
    for (name, (nap_s, *limits)), length in itertools.product(programs.items(), ("1d", "7d")):
        script = f"while :; do echo row; sleep {nap_s}; done"
        command = supervised(["sh", "-c", script], "--timeout", length, "--details", "never", *limits)
        peak = peak_pss_mb([sys.executable, "-c", HASTE, *command[1:]])
        print(f"peak PSS, {name} for {length}: {peak:.0f} MB")


def main():
    parts = {part.__name__: part for part in (slowdown, in_turn, clpeak, cpu, start, stacks, relay, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument(
        "--seconds", type=int, default=60, help="the length of each run in `slowdown` and `in_turn`"
    )
    options = parser.parse_args()
    parts |= {part.__name__: partial(part, seconds=options.seconds) for part in (slowdown, in_turn)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run(["cc", "-O2", "-pthread", HERE / "load.c", "-o", "load"], check=True)
        for name in options.parts or [name for name in parts if name != "clpeak"]:
            parts[name](options.pairs)


if __name__ == "__main__":
    main()
