"""200 tests. With FAULTY set, two hang, one crashes and one fails. Each notes its start in the file RAN."""

import os
import signal
import threading

import pytest


def lock_twice():
    lock = threading.Lock()
    with lock:
        lock.acquire()


def await_nobody():
    os.read(os.pipe()[0], 1)


@pytest.mark.parametrize("index", range(200))
def test_work(index):
    with open(os.environ["RAN"], "a") as ran:
        ran.write(f"{index}\n")
    if os.environ.get("FAULTY"):
        faults = {20: lock_twice, 21: await_nobody, 90: lambda: signal.raise_signal(signal.SIGSEGV)}
        faults.get(index, int)()
        assert index != 150
