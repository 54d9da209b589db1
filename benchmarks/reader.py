"""How fast a recipe reads floods of output, beside trying each of its patterns on each line with `re`."""

import re
import time

from stallscope.recipe.load import load
from stallscope.recipe.reader import OutputReader

CHUNK = 2**16
FLOODS = {
    "log lines": "[debug] enqueued buffer 0x7f3a1c000b60 on queue 3, 4096 bytes\n",
    "log lines, on a terminal": "\x1b[32m[debug]\x1b[0m enqueued buffer 0x7f3a1c000b60 on queue 3\r\n",
    "yes": "y\n",
    "one endless line": "x",
    "a bar redrawn": "Progress: [=====>     ] 42%\r",
    "a bar with backspaces": "42%\b\b\b",
    "a metric on every line": "MCX simulation speed: 43.48 photon/ms\n",
}


def megabytes_per_s(read, chunk):
    started, size = time.process_time(), 0
    while time.process_time() - started < 0.3:
        read(chunk)
        size += len(chunk)
    return size / (time.process_time() - started) / 1e6


def main():
    plan = load("mcxcl").plan({})
    sources = [rule.start for rule in plan.phases] + [rule.pattern for rule in plan.metrics + plan.fail_on]
    patterns = [re.compile(source) for source in sources]

    def line_by_line(chunk):
        return [pattern.search(line) for line in chunk.splitlines() for pattern in patterns]

    print(f"{'flood':26}{'ours MB/s':>10}{'re MB/s':>10}{'ratio':>8}")
    for name, piece in FLOODS.items():
        chunk, reader = piece * (CHUNK // len(piece)), OutputReader(plan)
        ours = megabytes_per_s(lambda text, reader=reader: reader.feed(0, "stdout", text), chunk)
        peer = megabytes_per_s(line_by_line, chunk)
        print(f"{name:26}{ours:10.1f}{peer:10.1f}{ours / peer:8.2f}")


if __name__ == "__main__":
    main()
