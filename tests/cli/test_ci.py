"""The uses that docs/ci.md shows, with the real tools."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import STALLSCOPE, missing, need

QUICK = ("--stall-after", "0.3", "--hang-after", "1")
MANUAL = Path(__file__).parents[2] / "docs" / "ci.md"
PROGRAM = """
#include <sched.h>
__attribute__((noinline)) void wait_for_kernel(void) { for (;;) sched_yield(); }
int main(int argc, char **argv) { if (argc > 1) wait_for_kernel(); }
"""


@pytest.mark.long
@pytest.mark.parametrize("launcher", [True, False], ids=["launcher", "in-each-test"])
def test_as_cmakes_test_launcher(tmp_path, launcher):
    manual = MANUAL.read_text()
    (project,) = re.findall(r"```cmake\n(.*?)```", manual, re.DOTALL)
    *settings, test = project.replace("--hang-after 2m", " ".join(QUICK)).splitlines()
    if not launcher:
        settings = [line for line in settings if "CMAKE_TEST_LAUNCHER" not in line]
        (test,) = re.findall(r"`(add_test.*?)`", manual)
    stuck = test.replace("NAME bench", "NAME stuck").removesuffix(")") + " forever)"
    head = [
        f"cmake_minimum_required(VERSION {3.29 if launcher else 3.21})",
        "project(p C)",
        "enable_testing()",
    ]
    (tmp_path / "CMakeLists.txt").write_text("\n".join([*head, *settings, test, stuck, ""]))
    (tmp_path / "bench.c").write_text(PROGRAM)
    tools = Path(need("cmake")).parent
    if launcher:  # Debian 12's is too old
        pip = [sys.executable, "-m", "pip", "install", "--target", tmp_path / "new", "cmake>=3.29"]
        if subprocess.run(pip).returncode:
            missing("cannot install CMake 3.29")
        tools = tmp_path / "new/cmake/data/bin"
    for step in (["-B", "build"], ["--build", "build"]):
        subprocess.run([tools / "cmake", *step], cwd=tmp_path, check=True)
    for _ in range(2):  # the second time finds the first time's results
        subprocess.run([tools / "ctest", "-j2", "--output-junit", "ctest.xml"], cwd=tmp_path / "build")
        cases = {
            case.get("name"): case
            for case in ElementTree.parse(tmp_path / "build/ctest.xml").iter("testcase")
        }
        assert {name: case.get("status") for name, case in cases.items()} == {"bench": "run", "stuck": "fail"}
        assert "hung" in cases["stuck"].findtext("system-out")
    assert len(list(tmp_path.glob("build/stallscope-results/*/report.html"))) == 4


def test_git_bisect_finds_the_commit_that_hangs_and_skips_one_that_cannot_run(tmp_path):
    repository = tmp_path / "repository"
    repository.mkdir()
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "EMAIL": "test@example.org"}
    env |= {"GIT_AUTHOR_NAME": "test", "GIT_COMMITTER_NAME": "test"}

    def git(*argv):
        return subprocess.check_output([need("git"), *argv], cwd=repository, env=env, text=True)

    git("init")
    bench = repository / "bench"
    for number, body in enumerate(["true", "true", None, "true", "kill -STOP $$", "kill -SEGV $$"]):
        bench.write_text(f"#!/bin/sh\n{body} # {number}\n")
        bench.chmod(0o755 if body else 0o644)
        git("add", "bench")
        git("commit", "-m", f"number {number}")
    git("bisect", "start", "HEAD", "HEAD~5")
    git("bisect", "run", STALLSCOPE, "run", "--git-bisect", *QUICK, "--", "./bench")
    log = git("bisect", "log")
    assert re.search(r"# first '?bad'? commit: \[\w+\] number 4", log)
    assert re.search(r"# skip: \[\w+\] number 2", log)


def test_a_hang_is_a_junit_failure_with_its_cause_and_frames(cli, build, tmp_path):
    argv = ("--", build("sweeps/ranks.c"), "RANK")
    cli("run", *QUICK, "--junit", "reports/run.xml", *argv, status=124, env={**os.environ, "RANK": "1"})
    failure = ElementTree.parse(tmp_path / "reports/run.xml").find(".//failure")
    assert failure.get("type") == "hung"
    assert "cause: deadlock" in failure.text
    assert re.search(r"^#\d wait_for_message", failure.text, re.MULTILINE)
