"""What pyproject.toml cannot say: where the packages are, and how the recorder gets into them."""

import platform
import runpy
import subprocess
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

_BESIDE = ("kernels", "recipes", "templates")
_RECORDER = runpy.run_path("recorder/build.py")
_SUPPORTED = platform.machine() in _RECORDER["PLATFORMS"] and platform.libc_ver()[0] == "glibc"


class BuildWithRecorder(build_py):
    def run(self) -> None:
        super().run()
        if not _SUPPORTED:
            return
        package = Path("supervisor") if self.editable_mode else Path(self.build_lib, "stallscope")
        try:
            _RECORDER["build"](package / _RECORDER["PLACE"])
        except (OSError, subprocess.CalledProcessError) as error:
            self.warn(f"the recorder was not built, so runs will have no calls: {error}")


class PlatformWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        """The recorder suits any Python, on glibc 2.17 or later."""
        return "py3", "none", f"manylinux2014_{platform.machine()}" if _SUPPORTED else "any"


setup(
    packages=["stallscope", *(f"stallscope.{name}" for name in (*find_packages("supervisor"), *_BESIDE))],
    cmdclass={"build_py": BuildWithRecorder, "bdist_wheel": PlatformWheel},
)
