import glob
import json
import os
import re
import signal
import subprocess
import uuid
from pathlib import Path

import psutil
import pytest

from support import STALLSCOPE, eventually, missing

BRISK = ("--stall-after", "0.3", "--hang-after", "1.5", "--grace", "0.5")


class Run:
    """A real `stallscope run`, whose stdin stays open and silent. Every process under it carries a mark."""

    def __init__(self, folder, command, flags, verb="run", prefix=(), **popen):
        self.out = folder / f"out-{uuid.uuid4().hex[:6]}"
        self.mark = uuid.uuid4().hex
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = os.environ | {"TEST_MARK": self.mark} | popen.pop("env", {})
        words = [*prefix, STALLSCOPE, verb, "--out", self.out, *flags, *(["--", *command] if command else [])]
        self.process = subprocess.Popen(words, cwd=folder, env=env, start_new_session=True, **pipes | popen)

    def line(self):
        return self.process.stdout.readline().decode().strip()

    def finish(self):
        stdin, self.process.stdin = self.process.stdin, None
        self.stdout, stderr = self.process.communicate()
        self.stderr, self.status = (stderr or b"").decode(errors="replace"), self.process.returncode
        if stdin:
            stdin.close()
        return self

    @property
    def result(self):
        return json.loads((self.out / "result.json").read_text())

    @property
    def verdict(self):
        result = self.result
        return result["outcome"], result["cause"] and result["cause"]["kind"]

    @property
    def findings(self):
        return {finding["kind"]: finding["text"] for finding in self.result["findings"]}

    @property
    def cut_short(self):
        return [gap["what"] for gap in self.result["gaps"] if gap["why"] == "stallscope was interrupted"]

    def functions(self, role=None):
        stacks = self.result["stalls"][-1]["stacks"]
        return [
            f["function"] for s in stacks if role in (None, s["role"]) for f in s["frames"] if f["function"]
        ]

    def journal(self):
        path = self.out / "journal.jsonl"
        return path.read_text() if path.exists() else ""

    def lineage(self):
        """The command, the warden, the keeper and the program, once that has started."""
        launched = eventually(lambda: re.search(r'"Launched","pid":(\d+)', self.journal()))
        program = psutil.Process(int(launched[1]))
        return (*reversed(program.parents()[:3]), program)

    def alive(self):
        found = set()
        for environ in map(Path, glob.glob("/proc/[0-9]*/task/*/environ")):
            try:
                if self.mark.encode() in environ.read_bytes():
                    found.add(psutil.Process(int(environ.parts[2])))
            except (OSError, psutil.Error):
                continue
        return found


@pytest.fixture
def start(tmp_path):
    """start(command, *flags) gives a Run. The test fails if it leaves a process behind."""
    runs = []

    def start(command, *flags, **more):
        runs.append(Run(tmp_path, command, flags, **more))
        return runs[-1]

    yield start
    left = [process for run in runs for process in run.alive()]
    for process in left:
        process.send_signal(signal.SIGKILL)
    assert not left


@pytest.fixture
def watch(start):
    """Run to the end with short limits."""

    def watch(command, *flags, timeout=60, **more):
        return start(
            command, *BRISK, "--timeout", str(timeout), "--details", "never", *flags, **more
        ).finish()

    return watch


@pytest.fixture
def build_x86(build):
    if os.uname().machine != "x86_64":
        pytest.skip("x86 only")

    def build_for(bits, source, *flags):
        try:
            return build(source, f"-m{bits}", *flags)
        except subprocess.CalledProcessError:
            missing("gcc-multilib is not installed")

    return build_for
