import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import STALLSCOPE, missing

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))  # for its simulated lab

SHORT_LIMITS = ("--stall-after", "0.2", "--hang-after", "0.6", "--grace", "0.2")


@pytest.fixture
def search(tmp_path):
    """search("bisect", …) runs the command with short limits, and returns the process and its result.json."""

    def run(verb, *words, out="out", env=None, limits=SHORT_LIMITS, stdin=""):
        process = subprocess.run(
            [STALLSCOPE, verb, "--out", out, *limits, *map(str, words)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in process.stderr, process.stderr
        print(process.stderr)
        path = tmp_path / out / "result.json"
        return process, json.loads(path.read_text()) if path.exists() else None

    return run


@pytest.fixture(scope="session")
def bench(build):
    return build("searches/bench.c")


@pytest.fixture(scope="session")
def build_gtest(build):
    if not os.path.exists("/usr/include/gtest/gtest.h"):
        missing("GoogleTest is not installed")
    return lambda source: build(f"searches/{source}", "-O0", "-g", "-lgtest_main", "-lgtest")
