"""Runs stallscope-kernels and its peers in turn on one device, and prints a Markdown table.

    python benchmarks/kernels.py --device gpu --clpeak clpeak --pmcxcl 1 --mcxcl "mcxcl -G 1"

Name the peers to run. Each counts devices its own way, so give it the options that pick the same one;
the script stops if a peer prints another device's name. Both sides of a photon case accumulate fluence,
detect nothing, and leave compilation out.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from statistics import median

OURS = [sys.executable, "-P", "-m", "stallscope.kernels"]
# Our test's name: clpeak's flag, a word in both programs' headings, and the unit.
PEAK = {
    "bandwidth": ("--global-bandwidth", "Global", "GB/s"),
    "single": ("--compute-sp", "Single", "GFLOPS"),
    "double": ("--compute-dp", "Double", "GFLOPS"),
    "integer": ("--compute-integer", "Integer", "GIOPS"),
}
# Multiply-adds for each multiprocessor and clock, by compute capability (CUDA C++ Programming Guide).
NVIDIA_LANES = {(9, 0): {"single": 128, "double": 64, "integer": 64}}
PMCXCL = """
import sys, numpy, pmcxcl
photons, reflect, device = map(int, sys.argv[1:])
pmcxcl.run(
    nphoton=photons, isreflect=reflect, gpuid=device, vol=numpy.ones((60, 60, 60), "uint8"), issavedet=0,
    prop=[[0, 0, 1, 1], [0.005, 1, 0.01, 1.37]], srcpos=[29, 29, 0], srcdir=[0, 0, 1], issrcfrom0=1,
    tstart=0, tend=5e-9, tstep=5e-9,
)
"""


def output(command, device_name=""):
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    text = re.sub(r"\x1b\[[\d;]*m", "", done.stdout + done.stderr)
    if done.returncode or device_name not in text:
        sys.exit(f"{shlex.join(command)} failed, or did not run on {device_name}:\n{text}")
    return text


def best_width(text, heading):
    section = re.search(rf"{heading}.*\n((?: +[a-z]+\d* +: [\d.]+.*\n| +\d.*\n)+)", text)[1]
    return max(map(float, re.findall(r": ([\d.]+)", section)))


def nvidia_limits(name):
    """What the card could do at its highest clocks, where that is known."""
    import pynvml
    import pyopencl

    pynvml.nvmlInit()
    cards = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
    card = next(card for card in cards if pynvml.nvmlDeviceGetName(card) == name)
    devices = (device for platform in pyopencl.get_platforms() for device in platform.get_devices())
    units = next(device.max_compute_units for device in devices if device.name == name)
    core_ghz = pynvml.nvmlDeviceGetMaxClockInfo(card, pynvml.NVML_CLOCK_SM) / 1000
    memory_ghz = pynvml.nvmlDeviceGetMaxClockInfo(card, pynvml.NVML_CLOCK_MEM) / 1000
    lanes = NVIDIA_LANES.get(tuple(pynvml.nvmlDeviceGetCudaComputeCapability(card)), {})
    limits = {test: 2 * count * units * core_ghz for test, count in lanes.items()}
    return limits | {"bandwidth": 2 * memory_ghz * pynvml.nvmlDeviceGetMemoryBusWidth(card) / 8}


def spread(values):
    middle = median(values)
    return f"{middle:,.{0 if middle >= 1000 else 1}f} ± {(max(values) - min(values)) / 2 / middle:.1%}"


def row(what, peer, ours, theirs, note):
    ratio = median(ours) / median(theirs)
    print(f"| {what} | {spread(ours)} | {peer} | {spread(theirs)} | {ratio:.3g}× | {note} |", flush=True)


def compare_peak(options, name):
    tests = options.tests.split(",")
    commands = {
        "ours": [*OURS, "peak", "--device", options.device, "--tests", options.tests],
        "clpeak": [*shlex.split(options.clpeak), *(PEAK[test][0] for test in tests)],
    }
    rates = defaultdict(list)
    for _ in range(options.rounds):
        for who, command in commands.items():
            text = output(command, name)
            for test in tests:
                rates[who, test].append(best_width(text, PEAK[test][1]))
    limits = nvidia_limits(name) if "NVIDIA" in name else {}
    for test in tests:
        ours, limit = rates["ours", test], limits.get(test)
        note = f"{median(ours) / limit:.1%} of the limit, {limit:,.0f}" if limit else ""
        row(f"{test}, {PEAK[test][2]}", "clpeak", ours, rates["clpeak", test], note)


def photon_commands(options, reflect, photons):
    ours = [*OURS, "photon", "--device", options.device, "-n", str(photons), *["--reflect"] * reflect]
    commands = {"ours": ours}
    if options.pmcxcl:
        commands["pmcxcl"] = [sys.executable, "-c", PMCXCL, str(photons), str(int(reflect)), options.pmcxcl]
    if options.mcxcl:
        case = ["--bench", "cube60b" if reflect else "cube60", "-n", str(photons), "-d", "0", "-F", "mc2"]
        commands["mcxcl"] = [*shlex.split(options.mcxcl), *case]
    return commands


def compare_photon(options, name, reflect):
    # mcxcl counts a compilation at the first launch as simulation, so fill the driver's cache first.
    for command in photon_commands(options, reflect, 10_000).values():
        output(command, name)
    speeds, absorbed = defaultdict(list), defaultdict(list)
    for _ in range(options.rounds):
        for who, command in photon_commands(options, reflect, int(options.photons)).items():
            text = output(command, name)
            speeds[who].append(float(re.search(r"speed *: ([\d.]+)", text)[1]))
            absorbed[who].append(float(re.search(r"absorbed *: ([\d.]+)", text)[1]))
    for peer in list(speeds)[1:]:
        note = f"absorbed {median(absorbed['ours']):.2f}% and {median(absorbed[peer]):.2f}%"
        row(f"photon{' --reflect' * reflect}, per ms", peer, speeds["ours"], speeds[peer], note)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="auto", help="as for stallscope-kernels")
    parser.add_argument("--clpeak", metavar="COMMAND", help="clpeak 1.1, with -p and -d if needed")
    parser.add_argument("--mcxcl", metavar="COMMAND", help="mcxcl, by its full path or on PATH")
    parser.add_argument("--pmcxcl", metavar="GPUID", help="run the pmcxcl module on this device, from 1")
    parser.add_argument("--tests", default=",".join(PEAK))
    parser.add_argument("--photons", type=float, default=1e6)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not (options.clpeak or options.mcxcl or options.pmcxcl):
        parser.error("name at least one peer")

    device = re.search("Device: (.*)", output([*OURS, "peak", "--short", "--device", options.device]))[1]
    name = re.sub(r" \(\w+; .*", "", device)
    print(f"{device}. Medians of {options.rounds} rounds, ± half the range.\n")
    print("| Test | Ours | Peer | Its figure | Ratio | |\n|---|---|---|---|---|---|")
    if options.clpeak:
        compare_peak(options, name)
    if options.mcxcl or options.pmcxcl:
        for reflect in (False, True):
            compare_photon(options, name, reflect)


if __name__ == "__main__":
    main()
