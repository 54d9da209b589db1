"""What `history` costs on many results, the first time and again, beside only parsing each with `json`.

The results are copies of one real run of `peak`, with six metrics: 100 cases a night, with noise and steps.

    python benchmarks/history_scale.py [RESULTS...]
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

import stallscope
from stallscope.model.run import Metric
from stallscope.record import store

CASES, METRICS = 100, 6


def fill(top, real, count):
    rng, nights = random.Random(1), count // CASES
    for night in range(nights):
        for case in range(CASES):
            level = 130 if case % 20 == 0 and night >= nights // 2 else 100
            metrics = [
                Metric(f"m{n}", "main", level * rng.gauss(1, 0.03), "ms", "lower") for n in range(METRICS)
            ]
            began = datetime(2026, 1, 1).astimezone() + timedelta(days=night, minutes=case)
            run = replace(real, name=f"case{case}", started_at=began.isoformat(), metrics=tuple(metrics))
            (folder := top / f"night{night}" / run.name).mkdir(parents=True)
            store.save(folder, run)


def timed(*command):
    """Seconds, and the peak memory in MB."""
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1)
    return f"{time.perf_counter() - began:.2f} s, {usage.ru_maxrss / 1000:.0f} MB"


def opening_s(page):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        tab.goto(page.as_uri())
        tab.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - began


def main(counts):
    program = Path(sys.executable).with_name("stallscope")
    print("| Results | On disk | First time | Again | `json.load` of each | Page | Opens in |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        real = stallscope.run("peak", {"short": True}, out=Path(name, "real"))
        for count in counts:
            top, out = Path(name, f"results{count}"), Path(name, f"out{count}")
            fill(top, real, count)
            first, again = (timed(program, "history", top, "--out", out) for _ in range(2))
            files, began = list(top.glob("*/*/result.json")), time.perf_counter()
            for path in files:
                json.loads(path.read_bytes())
            peer_s, page = time.perf_counter() - began, out / "report.html"
            size = sum(path.stat().st_size for path in files)
            print(
                f"| {count:,} | {size / 1e6:.0f} MB | {first} | {again} "
                f"| {peer_s:.2f} s | {page.stat().st_size / 1e6:.1f} MB | {opening_s(page):.2f} s |"
            )


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [1000, 10_000])
