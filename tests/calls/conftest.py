import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from stallscope.probes.rings import layout, variables
from stallscope.probes.rings.file import RingFile


class Recording:
    """The recorder without a keeper around it, which would only add its start-up to each test."""

    def __init__(self, libraries=variables.LIBRARIES):
        self.file, self.libraries = RingFile(), str(libraries)

    def environment(self, mode, around=None):
        around = os.environ | (around or {})
        added = (
            {}
            if mode == "off"
            else variables.variables(self.file.address, mode == "on", around, self.libraries)
        )
        return around | added

    def run(self, mode, command, around=None, **more):
        done = subprocess.run(
            command, env=self.environment(mode, around), capture_output=True, text=True, **more
        )
        return done.returncode, done.stdout, done.stderr

    def rings(self):
        now = layout.Moment(1000.0, time.monotonic_ns())
        return [layout.decode(*[self.file.read(place)] * 2, now, 4096) for place in self.file.taken()]


@pytest.fixture
def recording():
    made = Recording()
    yield made
    made.file.close()


@pytest.fixture(scope="session")
def scenes(build):
    return build("calls/scenes.c", "-lOpenCL")


@pytest.fixture(scope="session")
def fake_driver(build):
    built = build("calls/fake_drivers.c", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,-Bsymbolic")
    return shutil.copy(built, str(Path(built).with_name("libcuda.so.1")))


@pytest.fixture(scope="session")
def build_for_gpu(build, fake_driver):
    return lambda *flags: build(
        "calls/gpu_apis.c", fake_driver, f"-Wl,-rpath,{Path(fake_driver).parent}", *flags
    )
