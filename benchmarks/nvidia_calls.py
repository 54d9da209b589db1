"""Checks the call recorder on a real NVIDIA GPU, and records its stalls for the replay tests.

    python benchmarks/nvidia_calls.py tests/calls/records [CASE...]

It needs nvcc, PyTorch, Triton and CuPy, and takes about two minutes. Every kernel ends by itself.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from nvidia_runs import STALLSCOPE, keep_looks

PROGRAMS = Path(__file__).resolve().parents[1] / "tests/programs/calls"
COMPILED = ("runtime", "driver", "graph", "host-function", "capture", "like")
IN_PYTHON = ("torch", "triton", "cupy", "opencl")


def record(case: str, program: Path, records: Path) -> None:
    out = program.with_name(case)
    command = [program] if case in COMPILED else [sys.executable, PROGRAMS / "four_queued.py"]
    flags = ["--stall-after", "0.7", "--details", "never", "--calls", "auto" if case == "opencl" else "on"]
    done = subprocess.run(
        [*STALLSCOPE, "run", "-q", "--out", out, *flags, "--", *command, case, "4"],
        capture_output=True,
        text=True,
    )
    result = json.loads((out / "result.json").read_text())
    stall = next(
        stall for stall in reversed(result["stalls"]) if stall["calls"] and stall["calls"]["pending"]
    )
    print(f"{case}: {result['outcome']}, {done.stdout.splitlines()[-1]!r}, gaps {result['gaps']}")
    print(f"  {stall['cause']['kind']}: {stall['cause']['summary']}", flush=True)
    keep_looks(out, records / f"{case}.jsonl.gz")


def profiler(folder: Path) -> None:
    command = [sys.executable, PROGRAMS / "four_queued.py", "profiler"]
    prefixes = ([], [*STALLSCOPE, "run", "-q", "--out", folder / "profiler", "--calls", "on", "--"])
    bare, ours = (subprocess.run([*prefix, *command], capture_output=True).stdout for prefix in prefixes)
    print(f"profiler: {len(bare)} bytes of kernels and counts, {'the same' if bare == ours else 'DIFFERENT'}")


def main() -> None:
    records = Path(sys.argv[1])
    records.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("OCL_ICD_VENDORS", "libnvidia-opencl.so.1")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "four_queued")
        subprocess.run(["nvcc", "-O1", "-o", program, PROGRAMS / "four_queued.cu", "-lcuda"], check=True)
        for case in sys.argv[2:] or (*COMPILED, *IN_PYTHON, "profiler"):
            profiler(Path(folder)) if case == "profiler" else record(case, program, records)


if __name__ == "__main__":
    main()
