"""Supervises healthy and hung waits on a real NVIDIA GPU, and records them for the replay tests.

    python benchmarks/nvidia_runs.py tests/probes/records [CASE...]

It needs nvcc and an otherwise idle GPU, and takes about three minutes. No kernel is ever cut short.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

PROGRAMS = Path(__file__).resolve().parents[1] / "tests/programs/machine"
STALLSCOPE = [sys.executable, "-P", "-m", "stallscope"]
HANG_AFTER_S = 3
HEALTHY = ("long-kernel", "blocking-sync", "copies", "low-duty", "opencl", "pid-namespace")
HUNG = ("flag-spin", "stuck-stream")


def record(case: str, program: Path, records: Path) -> None:
    out, seconds = program.with_name(case), str(3 * HANG_AFTER_S + 1)
    prefix, command = [], [str(program), case, seconds]
    if case == "opencl":
        command = [sys.executable, str(PROGRAMS / "opencl_wait.py"), seconds]
    if case == "pid-namespace":  # The shell outlives a wrong verdict: the namespace ends with it.
        prefix = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", f'"$@" || sleep {seconds}', "sh"]
        command[1] = "long-kernel"
    limits = ["--stall-after", "1", "--hang-after", str(HANG_AFTER_S)]
    limits += ["--timeout", "20"] if case in HUNG else ["--on-hang", "keep"]
    subprocess.run([*prefix, *STALLSCOPE, "run", "-q", "--out", str(out), *limits, "--", *command])
    result = json.loads((out / "result.json").read_text())
    stall = max(result["stalls"], key=lambda one: (one["end_s"] or result["duration_s"]) - one["start_s"])
    frames = sum(len(stack["frames"]) for stack in stall["stacks"])
    print(f"{case}: {result['outcome']} after {result['duration_s']:.1f} s, {frames} frames")
    print(f"  {stall['cause']['kind']}: {stall['cause']['summary']}")
    print(f"  {[(device['state'], device['why']) for device in stall['devices']]}", flush=True)
    if case in HEALTHY and result["outcome"] != "passed":
        time.sleep(float(seconds))
    keep_looks(out, records / f"{case}.jsonl.gz")


def keep_looks(out: Path, path: Path) -> None:
    looks = gzip.decompress((out / "looks.jsonl.gz").read_bytes()).decode()
    without_folders = re.sub(r"(?<=[\"<: ])(?!/dev/)(?:/[\w.+-]+)+/", "/", looks)
    path.write_bytes(gzip.compress(without_folders.encode(), mtime=0))


def cost(program: Path) -> None:
    """Our CPU time, helpers included, late in a long stall with the default limits."""
    out = str(program.with_name("cost"))
    ours = psutil.Popen([*STALLSCOPE, "run", "-q", "--out", out, "--", str(program), "low-duty", "82"])

    def cpu_s() -> float:
        family = [ours, *ours.children(recursive=True)]
        return sum(sum(process.cpu_times()[:4]) for process in family if process.name() != program.name)

    time.sleep(20)
    before = cpu_s()
    time.sleep(60)
    print(f"cost: {(cpu_s() - before) / 60:.2%} of a core from 20 s to 80 s; exit status {ours.wait()}")


def main() -> None:
    records = Path(sys.argv[1])
    records.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "gpu_waits")
        cases = sys.argv[2:] or (*HEALTHY, *HUNG, "cost")
        if set(cases) != {"opencl"}:
            subprocess.run(
                ["nvcc", "-O2", "-arch=native", "-o", program, PROGRAMS / "gpu_waits.cu"], check=True
            )
        os.environ.setdefault("OCL_ICD_VENDORS", "libnvidia-opencl.so.1")
        for case in cases:
            cost(program) if case == "cost" else record(case, program, records)


if __name__ == "__main__":
    main()
