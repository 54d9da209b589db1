"""Helpers that every test may use."""

import os
import shutil
import sys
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
