"""A process that cannot be killed. Here it is another user's, and stallscope lacks the right to signal it."""

import json
import os
import signal
import subprocess

import pytest

from support import STALLSCOPE, missing, need

pytestmark = pytest.mark.long

# With n=4 it leaves the process behind, once that has changed its user.
SCRIPT = """
echo {{n}} >> ran
[ {{n}} = 4 ] || exit 0
mkfifo ready
setpriv --reuid 65534 sh -c 'echo $$; exec sleep 600' > ready 2>&1 &
cat < ready > survivor &
until [ -s survivor ]; do sleep 0.05; done
"""


@pytest.fixture
def leave_survivor(tmp_path):
    """Returns the command's process, its result.json, and the survivor's pid."""
    if os.geteuid():
        missing("starting another user's process needs root")
    noted = tmp_path / "survivor"

    def run(*words):
        without_kill = [need("setpriv"), "--bounding-set", "-kill"]
        argv = [*without_kill, STALLSCOPE, *words, "--out", "out", "--", "sh", "-c", SCRIPT]
        process = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert (tmp_path / "ran").read_text().split() == ["1", "4"], process.stderr
        return process, json.loads((tmp_path / "out/result.json").read_text()), int(noted.read_text())

    yield run
    if noted.exists():
        os.kill(int(noted.read_text()), signal.SIGKILL)


def findings(folder):
    return {finding["kind"] for finding in json.loads((folder / "result.json").read_text())["findings"]}


def test_a_search_stops_and_keeps_its_trials(leave_survivor, tmp_path):
    process, result, pid = leave_survivor("bisect", "--param", "n", "--bad", "64")
    assert (process.returncode, result["ending"]) == (1, "wedged")
    for said in (process.stderr, result["summary"], (tmp_path / "out/report.html").read_text()):
        assert "a process of trial 2 could not be killed" in said and f"(pid {pid})" in said
    assert [trial["params"]["n"] for trial in result["trials"]] == [1, 4]
    assert "survivors" in findings(tmp_path / "out" / result["trials"][1]["folder"])


def test_a_sweep_stops_and_keeps_its_trials(leave_survivor, tmp_path):
    process, result, pid = leave_survivor("sweep", "--vary", "n=1,4,16")
    assert (process.returncode, result["complete"]) == (125, False)
    for said in (process.stderr, result["notes"][0], (tmp_path / "out/report.html").read_text()):
        assert "sweep has stopped" in said and f"(pid {pid})" in said
    assert f"--out {tmp_path / 'out'}" in process.stderr
    assert [trial["params"]["n"] for trial in result["trials"]] == [1, 4]
    assert "survivors" in findings(tmp_path / "out" / result["trials"][1]["folder"])
