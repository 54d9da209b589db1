"""What the call recorder adds to a launch, to clpeak's rates, to a training step and to a process's start.

    python benchmarks/recorder.py [opencl cuda clpeak torch start] [--rounds N] [--intercept libOpenCL.so]

Each round runs the program bare, with the recorder and, if its library is named, under
opencl-intercept-layer. The order turns from round to round. A figure is the median over the rounds, and ± is
the standard error of the difference from bare.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median, stdev

from stallscope.probes.rings.file import RingFile
from stallscope.probes.rings.variables import variables

HERE = Path(__file__).parent
FIGURE = re.compile(r"^\s*([\w-]+)\s+: ([\d.]+)$", re.MULTILINE)
UNITS = {"opencl": "µs", "cuda": "µs", "clpeak": "GB/s or GFLOPS", "torch": "ms", "start": "ms"}


def command_for(case, scratch, launches):
    program = f"{scratch}/{case}"
    if case == "opencl":
        subprocess.run(["cc", "-O2", HERE / "launches.c", "-o", program, "-l:libOpenCL.so.1"], check=True)
    elif case == "cuda":
        subprocess.run(["nvcc", "-O2", "-DCUDA", "-x", "cu", HERE / "launches.c", "-o", program], check=True)
    return {
        "clpeak": ["clpeak", "--global-bandwidth", "--compute-sp"],
        "torch": [sys.executable, HERE / "training_step.py"],
        "start": ["sh", "-c", "for i in $(seq 500); do /bin/true; done"],
    }.get(case, [program, str(launches)])


def variants(case, rings, intercept, scratch):
    found = {"bare": {}, "--calls on": variables(rings.address, True, os.environ)}
    if case in ("opencl", "clpeak", "start"):
        found["--calls auto"] = variables(rings.address, False, os.environ)
    if intercept and case == "opencl":
        peer = {"LD_PRELOAD": intercept, "CLI_LogToFile": "1", "CLI_DumpDir": scratch}
        found["intercept, call log"] = peer | {"CLI_CallLogging": "1"}
        found["intercept, timing"] = peer | {"CLI_DevicePerformanceTiming": "1"}
    return found


def figures(command, environment):
    began = time.perf_counter()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)
    found = defaultdict(list)
    for name, value in FIGURE.findall(done.stdout):
        found[name].append(float(value))
    if "float" in found:  # clpeak: the mean over the five vector widths, for each of its two tests
        return {
            test: sum(row[i] for row in found.values()) / 5 for i, test in enumerate(("bandwidth", "compute"))
        }
    return {name: row[0] for name, row in found.items()} or {
        "exec": (time.perf_counter() - began) / 500 * 1e3
    }


def measure(case, arguments, scratch):
    rings, command = RingFile(), command_for(case, scratch, arguments.launches)
    settings = list(variants(case, rings, arguments.intercept, scratch).items())
    samples = defaultdict(lambda: defaultdict(list))
    for turn in range(arguments.rounds):
        for variant, environment in settings[turn % len(settings) :] + settings[: turn % len(settings)]:
            for name, value in figures(command, environment).items():
                samples[name][variant].append(value)
    assert bool(rings.taken()) == (case != "start"), "the recorder did not see this program"
    for name, by_variant in samples.items():
        bare = by_variant.pop("bare")
        print(f"{case} {name}, {UNITS[case]}: bare {median(bare):.4f}")
        for variant, values in by_variant.items():
            error = stdev(a - b for a, b in zip(values, bare, strict=True)) / len(bare) ** 0.5
            added = median(values) - median(bare)
            print(f"  {variant:20} {added:+.4f} ± {error:.4f} ({added / median(bare):+.2%})", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["opencl", "start"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--launches", type=int, default=20000)
    parser.add_argument("--intercept")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases:
            measure(case, arguments, scratch)
