"""How large the reports of huge runs are, and how soon they open, beside that of a run that does nothing.

python benchmarks/report_scale.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from stallscope.model import events
from stallscope.model.run import Chunk, Metric, Pause, Phase, Point, RunResult
from stallscope.record import journal, store

STALLSCOPE = Path(sys.executable).with_name("stallscope")
CROWD = Path(__file__).parents[1] / "tests/programs/report/crowd.c"
DAY_S = 86_400
# Resolves once a frame has been drawn.
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def run(out, *command):
    argv = [STALLSCOPE, "run", "--stall-after=2", "--hang-after=10", "--out", out, "--", *command]
    subprocess.run(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def replay_a_day(out, stall):
    """A sample and a line each second, a phase and a metric each minute, and `stall` every ten minutes."""
    out.mkdir()
    files = journal.Files.create(out)
    write = journal.Writer(files).write
    write(events.Began(RunResult(name="day", outcome="running")))
    for s in range(DAY_S):
        stalled = s % 600 > 570
        write(events.Sampled(Point(s, 1 + s % 7 / 10, 2**30 + s, 0 if stalled else 40, s % 5 / 4), 0))
        if not stalled:
            write(events.Wrote((Chunk(s, "stdout", f"step {s}: \x1b[32m{s / 7:.3f}\x1b[0m GFLOPS\n"),)))
        if s % 60 == 0:
            write(events.PhaseSeen(Phase(f"round {s // 60}", s, s + 60)))
            write(events.Measured(Metric("rate", f"round {s // 60}", s / 7, "GFLOPS", at_s=s)))
        if s % 600 == 570:
            write(events.StallSeen(replace(stall, start_s=s, end_s=s + 30)))
            write(events.Paused(Pause(s + 10, 0.003, "sampling")))
    write(events.Ended(at_s=DAY_S, outcome="passed", summary="It passed after a day.", exit_status=0))
    for fd in files:
        os.close(fd)
    subprocess.run([STALLSCOPE, "report", out], check=True, stdout=subprocess.DEVNULL)


def seconds_to_open(browser, report):
    """By the clock, and as the page's own CPU time, which a busy machine does not stretch."""
    page = browser.new_page()
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    began = time.perf_counter()
    page.goto(report.as_uri())
    page.evaluate(PAINTED)
    took = time.perf_counter() - began
    metrics = {metric["name"]: metric["value"] for metric in tools.send("Performance.getMetrics")["metrics"]}
    page.close()
    return took, metrics["TaskDuration"]


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        subprocess.run(["cc", "-O2", "-pthread", CROWD, "-o", folder / "program"], check=True)
        run(folder / "true", "true")
        run(folder / "crowd", folder / "program", "1000", "1000")
        replay_a_day(folder / "day", store.load(folder / "crowd").stalls[-1])
        names = {"true": "`true`", "crowd": "1,000 threads, 1 GB of output", "day": "24 hours, replayed"}
        print(
            "| Run | Report | Opens in: median of 7 (slowest) | Against `true` | CPU |\n|---|---|---|---|---|"
        )
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            rounds = [
                {n: seconds_to_open(browser, folder / n / "report.html") for n in names} for _ in range(7)
            ]
        base = median(times["true"][0] for times in rounds)
        for name, title in names.items():
            times, cpu = zip(*(each[name] for each in rounds), strict=True)
            size = (folder / name / "report.html").stat().st_size / 1e6
            took = median(times)
            opens = f"{took:.2f} s ({max(times):.2f} s) | {took / base:.1f}×"
            print(f"| {title} | {size:.2f} MB | {opens} | {median(cpu):.2f} s |")


if __name__ == "__main__":
    main()
