"""How much longer a healthy test suite takes under `stallscope suite` than bare.

python benchmarks/suite_overhead.py [TESTS [PAIRS]]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

BIN = Path(sys.executable).parent
TEST = "import pytest\n@pytest.mark.parametrize('n', range({}))\ndef test_work(n): sum(range(1_500_000))\n"


def seconds(argv, folder):
    began = time.perf_counter()
    subprocess.run(argv, cwd=folder, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return time.perf_counter() - began


def measure(runner, tests, pairs):
    """The median bare time, and the median of what the supervisor adds to it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_all.py").write_text(TEST.format(tests))
        work = "awk 'BEGIN { for (i = 0; i < 500000; i++) x += i }'"
        lines = (f'add_test(t{n} sh -c "{work}")\n' for n in range(tests))
        Path(folder, "CTestTestfile.cmake").write_text("".join(lines))
        supervised = [BIN / "stallscope", "suite", "--", runner]
        times = [(seconds([runner], folder), seconds(supervised, folder)) for _ in range(pairs)]
    return median(bare for bare, _ in times), median(ours - bare for bare, ours in times)


def main(tests=200, pairs=4):
    for runner in (BIN / "pytest", "ctest"):
        _, start_s = measure(runner, 1, pairs)
        bare_s, added_s = measure(runner, tests, pairs)
        share = (added_s - start_s) / bare_s
        print(f"{Path(runner).name}: {bare_s:.2f} s bare; start-up {start_s:.2f} s; beyond that {share:+.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
