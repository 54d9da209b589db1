"""Helpers that every test may use."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
STALLSCOPE = str(Path(sys.executable).with_name("stallscope"))


def missing(reason):
    """Skip for want of something on this machine; fail instead where everything must be installed."""
    if os.environ.get("STALLSCOPE_TESTS_NO_SKIP"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(program):
    """The path of a system program."""
    return shutil.which(program) or missing(f"{program} is not installed")


def unshare(*flags):
    """The words that run a command in namespaces of its own."""
    words = [need("unshare"), *flags]
    if subprocess.run([*words, "true"]).returncode:
        missing("namespaces are closed to this user")
    return words


def eventually(condition, limit_s=60):
    """The condition's first true value. For states that another process announces in no other way."""
    deadline = time.monotonic() + limit_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)
    return value
