"""Which drivers and libraries a program would find, whether or not it has been seen to load them."""

import contextlib
import os
import re
import sysconfig
from collections.abc import Mapping

from ...linux import files
from ...vendors.runtimes import RUNTIMES

_DRIVER = re.compile("|".join(one.library for one in RUNTIMES if one.role in ("gpu", "cpu-device", "loader")))
_LIBRARY = re.compile(r"\.so(\.|$)")
_SYSTEM = (f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}", "/usr/lib64", "/usr/lib", "/usr/local/lib")


def places(variables: Mapping[str, str], cwd: str) -> list[str]:
    """The folders and files that the dynamic linker and the OpenCL loader would look at."""
    vendors = variables.get("OCL_ICD_VENDORS") or variables.get("OPENCL_VENDOR_PATH") or "/etc/OpenCL/vendors"
    named = ":".join(
        variables.get(name, "") for name in ("LD_LIBRARY_PATH", "LD_PRELOAD", "OCL_ICD_FILENAMES")
    )
    return [os.path.join(cwd, path) for path in (vendors, *re.split("[: ]", named), *_SYSTEM) if path]


def contents(place: str) -> dict[str, str]:
    """Each file there that matters, with text that changes when it does."""
    try:
        names = os.listdir(place)
    except OSError:
        place, name = os.path.split(place)
        names = [name]
    wanted = _DRIVER.match if place in _SYSTEM else _LIBRARY.search
    found = {}
    for path in (os.path.join(place, name) for name in names if name.endswith(".icd") or wanted(name)):
        named = files.text(path) if path.endswith(".icd") else ""
        with contextlib.suppress(OSError):
            status = os.stat(named if os.path.isabs(named) and os.path.exists(named) else path)
            found[path] = f"{named} {status.st_size} {status.st_mtime_ns}"
    return found


def is_driver(path: str) -> bool:
    return path.endswith(".icd") or bool(_DRIVER.match(os.path.basename(path)))
