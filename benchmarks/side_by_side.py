"""Runs two commands at once, each on half of the cores, and swaps the halves ten times a second.

A machine's speed drifts by more than the slowdown that we look for, and each core's drifts on its own. Here
both commands meet the same drift. All that a command starts stays on its half, and pays for it there.
What it costs through a cache or a bus that the halves share slows both, and does not show.
"""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from stallscope.linux import procfs

_CORES = sorted(os.sched_getaffinity(0))
HALF = len(_CORES) // 2
_SWAP_S = 0.1


def threads_below(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            yield int(task.name)
            for child in (task / "children").read_text().split():
                yield from threads_below(int(child))


def _start(command: Sequence[str], cores: Sequence[int]) -> subprocess.Popen[str]:
    """The kernel schedules by session. A side that shared ours would alone pay for the swapping."""
    pin = partial(os.sched_setaffinity, 0, cores)
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=pin,
        start_new_session=True,
    )


def outputs(bare: Sequence[str], wrapped: Sequence[str]) -> list[str]:
    """What each printed, which must fit in a pipe. `bare` starts when the program in `wrapped` does."""
    halves = [_CORES[:HALF], _CORES[HALF : 2 * HALF]]
    second = _start(wrapped, halves[1])
    while not any(
        procfs.read(f"{tid}/comm").strip() == Path(bare[0]).name for tid in threads_below(second.pid)
    ):
        assert second.poll() is None
        time.sleep(0.002)
    runs = [_start(bare, halves[0]), second]
    order = list(runs)
    while any(run.poll() is None for run in runs):
        time.sleep(_SWAP_S)
        order.reverse()  # They also take turns to move first.
        moves = [
            (tid, half) for run, half in zip(order, halves, strict=True) for tid in threads_below(run.pid)
        ]
        for tid, half in moves:
            with suppress(ProcessLookupError):
                os.sched_setaffinity(tid, half)
    assert [run.returncode for run in runs] == [0, 0]
    return [run.communicate()[0] for run in runs]
