import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from support import PROGRAMS, need

pytest_plugins = ["fixtures.runs", "fixtures.searches", "fixtures.sweeps"]

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ.setdefault("PYTHONUNBUFFERED", "1")  # Tests wait for the lines that their programs print.
# A shell's background jobs ignore SIGINT, and nohup's SIGHUP. The programs that we signal would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)  # a handler is not inherited
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _state_of_our_own(tmp_path_factory):
    """Runs with no --out wait there, and tests kill some."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build("name.c", *flags) compiles a file under tests/programs, once, and returns the program."""
    built = {}

    def compile_once(source, *flags, compiler=None):
        if (source, flags) not in built:
            program = tmp_path_factory.mktemp("build") / Path(source).stem
            compiler = need(compiler or ("cc" if source.endswith(".c") else "c++"))
            subprocess.run(
                [compiler, "-O2", "-pthread", PROGRAMS / source, "-o", program, *flags], check=True
            )
            built[source, flags] = str(program)
        return built[source, flags]

    return compile_once


@pytest.fixture
def launch():
    """launch(*command) starts a program outside stallscope, and waits until it is ready."""
    started = []

    def launch(*command):
        started.append(subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert started[-1].stdout.readline() == b"ready\n"
        return started[-1]

    yield launch
    for child in started:
        child.kill()
        child.communicate()
