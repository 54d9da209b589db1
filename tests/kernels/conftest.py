import os
import re
import subprocess
import sys

import pytest


class Ran:
    def __init__(self, done):
        self.status, self.out, self.err = done.returncode, done.stdout, done.stderr

    @property
    def figures(self):
        """Each result line's value, by its label and unit."""
        lines = re.findall(r"^  (\S+) +: ([\d.]+) (\S+)$", self.out, re.MULTILINE)
        return {(label, unit): float(value) for label, value, unit in lines}


@pytest.fixture(scope="session")
def kernels():
    """kernels("peak --short", *more_words, env={...}) runs the program on the CPU, to its end."""

    def run(words, *more, env=None, status=0):
        verb, *rest = words.split()
        device = [] if verb == "devices" else ["--device", "cpu"]
        command = [sys.executable, "-P", "-m", "stallscope.kernels", verb, *device, *rest, *more]
        ran = Ran(subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {})))
        assert ran.status == status, ran.out + ran.err
        assert "Traceback" not in ran.err
        return ran

    return run
