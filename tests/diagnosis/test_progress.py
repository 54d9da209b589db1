from itertools import cycle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallscope.diagnosis.progress import ProgressMeter


def lately(writes, **patterns):
    """Whether any of the last few writes is progress."""
    meter = ProgressMeter(**patterns)
    return any([meter.feed(text) for text in writes][-4:])


@pytest.mark.parametrize(
    "write",
    [
        lambda i: "*",
        lambda i: ".",
        lambda i: "-",
        lambda i: "\n",
        lambda i: "PASSED\n",
        lambda i: "\rPASSED",
        lambda i: f"\r{i}%",
        lambda i: f"\r[{'|' * i:<20}]",
        lambda i: f"\r{'|/-'[i % 3]} step {i}",
        lambda i: f"\b\b\b{i:2}%",
        lambda i: f"wait time: {i} ms\n",
        lambda i: f"polling latency: {i} us\n",
        lambda i: f"Job #{i} took 1.5 sec after waiting 0.1 sec for setup\n",
        lambda i: f"waiting for {'abcdefghijklmnop'[i]}\n",
        lambda i: f"waiting for the queue\nsize {i}: 3.5 GB/s\n",
        lambda i: f"test {i}: 500 requests ok, 0 timed out\n",
        lambda i: f"epoch {i}: waiting for GPU sync, loss 0.{99 - i}\n",
        lambda i: f"12:00:{i:02} waiting for kernel {i}\n",
        lambda i: f"waiting for {20 - i} of 20 workers\n",
        lambda i: "x" * 10_000,
        lambda i: "row\n" * 10_000,
    ],
)
def test_is_progress(write):
    assert lately(map(write, range(12)))


@pytest.mark.parametrize(
    "write",
    [
        lambda i: "\r" + "|/-\\"[i % 4],
        lambda i: "|/-\\"[i % 4] + "\b",
        lambda i: f"\r\x1b[K\x1b[32m{'⠋⠙⠹⠸'[i % 4]}\x1b[0m linking (0:{i:02})",
        lambda i: f"12:00:{i:02} Waiting for 2 of 4 workers\n",
        lambda i: f"\nconnection refused, retrying in {2**i} s\r\n",
        lambda i: f"2026-01-{i + 1:02}T09:{i:02}:07,{i:03} [{i * 1.5:6.1f}s] heartbeat {i}\n",
        lambda i: f"[{i * 7.3:9.3f}] no reply, retrying ({i}/inf)\n",
        lambda i: f"\rstill running after {i} s",
        lambda i: ("[3.5] ", "device not ready", "\n")[i % 3],
        lambda i: f"attempt {i}: the wait timed out\n" * 1000,
    ],
)
def test_is_not_progress(write):
    assert not lately(map(write, range(12)))


def test_a_recipe_says_exactly_what_counts():
    assert not lately(["temperature 61 C\n"] * 8, ignore="temperature")
    assert not lately(["log line\n"] * 8, progress=r"step \d+")
    assert lately(["ste", "p 1\n"], progress=r"step \d+")
    assert not lately(["step 1", *" ......."], progress=r"step \d+")
    assert lately([f"waiting for kernel {i}\n" for i in range(8)], progress="kernel")


LINES = st.sampled_from(["waiting for the device\n", "retrying in 3 s\n", "\r|", "\r/", "x" * 700 + "\n"])


@given(st.lists(LINES, max_size=80), st.lists(LINES, max_size=80), st.lists(st.integers(1, 900), min_size=1))
def test_a_new_line_is_progress_however_the_output_is_cut(before, after, sizes):
    meter, text = ProgressMeter(), "\nsize 4096 done\n" + "".join(after)
    meter.feed("".join(before))
    verdicts = []
    for size in cycle(sizes):
        verdicts.append(meter.feed(text[:size]))
        if not (text := text[size:]):
            break
    assert any(verdicts)
