"""A long sweep: whether our memory stays flat, and how soon its report opens.

python benchmarks/sweep_scale.py [TRIALS [METRICS]]
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import sync_playwright


def recipe(metrics):
    """20 kB of output a trial. One trial in a hundred fails."""
    script = f"seq 4000; for m in $(seq {metrics}); do echo m$m: $$; done; " + "[ {{ a }}{{ b }} != 37 ]"
    rules = [
        {"name": f"m{n}", "pattern": rf"m{n}: (?P<value>\d+)", "unit": "GB/s"} for n in range(1, metrics + 1)
    ]
    return {"command": ["sh", "-c", script], "params": {"a": 0, "b": 0, "c": 0}, "metrics": rules}


def sweep(folder, trials, metrics):
    """The sweep's resident memory as each tenth of its trials starts, and its peak."""
    (folder / "bench.yaml").write_text(json.dumps(recipe(metrics)))
    sizes = {"a": 10, "b": 10, "c": trials // 100}
    axes = [f"--vary={name}={','.join(map(str, range(size)))}" for name, size in sizes.items()]
    argv = [Path(sys.executable).with_name("stallscope"), "sweep", "bench.yaml", *axes, "--out=out"]
    memory, peak = {}, 0
    with psutil.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            started = len(list((folder / "out").glob("trials/*")))
            resident = process.memory_info().rss
            memory.setdefault(started * 10 // trials, resident)
            peak = max(peak, resident)
            time.sleep(0.2)
    return memory, peak


def seconds_to_open(report):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        times = []
        for _ in range(5):
            page = browser.new_page()
            began = time.perf_counter()
            page.goto(report.as_uri())
            page.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
            times.append(time.perf_counter() - began)
            page.close()
        return median(times)


def main(trials=1000, metrics=1):
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "out"
        began = time.perf_counter()
        memory, peak = sweep(out.parent, trials, metrics)
        print(
            json.loads((out / "result.json").read_text())["summary"], f"({time.perf_counter() - began:.0f} s)"
        )
        for tenth in (1, 5, 9):
            print(f"memory after {tenth * trials // 10:,} trials: {memory[tenth] / 2**20:.1f} MiB")
        print(f"peak, while writing a report: {peak / 2**20:.1f} MiB")
        report = out / "report.html"
        print(f"report: {report.stat().st_size / 1e6:.2f} MB, drawn in {seconds_to_open(report):.2f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
