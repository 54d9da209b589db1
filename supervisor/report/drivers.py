"""Which of the compute runtimes that a run loaded did its work. An OpenCL loader maps every installed one."""

from os.path import basename, dirname, normpath
from typing import NamedTuple

from msgspec.structs import replace

from ..model.environment import Environment, Library
from ..model.run import RunResult
from ..vendors.runtimes import RUNTIMES
from ..vendors.versions import product_versions

_DRIVERS = {runtime.name for runtime in RUNTIMES if runtime.role in ("gpu", "cpu-device")}


class Installation(NamedTuple):
    layer: str
    version: str  # as its users know it; empty if only its file names are known
    libraries: list[Library]
    use: str  # of a driver


def installations(environment: Environment, run: RunResult | None) -> list[Installation]:
    """Libraries of one runtime that lie in or below one folder are one installation. Drivers come first."""
    groups: dict[tuple[str, str], list[Library]] = {}
    for library in sorted(environment.libraries, key=lambda one: one.path.count("/")):
        if library.layer and not basename(library.path).startswith("stallscope-"):
            above = (
                key for key in groups if key[0] == library.layer and library.path.startswith(f"{key[1]}/")
            )
            groups.setdefault(next(above, (library.layer, dirname(library.path))), []).append(library)
    layers = [layer for layer, _ in groups]
    drivers = [key for key in groups if key[0] in _DRIVERS]
    used = [key for key in drivers if run and _did_work(run, key[0], groups[key])]
    found = []
    for key, libraries in groups.items():
        # A platform's version could be that of either of two installations.
        alone = replace(
            environment, libraries=tuple(libraries), opencl=environment.opencl * (layers.count(key[0]) == 1)
        )
        use = (
            "used"
            if key in used
            else "also loaded"
            if used
            else "loaded"
            if drivers[1:]
            else "the only one loaded"
        )
        found.append(Installation(key[0], product_versions(alone)[key[0]], libraries, use * (key in drivers)))
    return sorted(found, key=lambda one: (one.use != "used", not one.use, one.layer))


def _did_work(run: RunResult, layer: str, libraries: list[Library]) -> bool:
    """By the call recorder; without it, by the threads that were at work or at fault."""
    if devices := run.calls.devices if run.calls else ():
        # The recorder has the name by which a library was opened, which may be a link's.
        names = {(basename(dirname(one.path)), basename(one.path).partition(".so")[0]) for one in libraries}
        return any(
            (basename(dirname(normpath(device.library))), basename(device.library).partition(".so")[0])
            in names
            if device.library
            else layer == "NVIDIA OpenCL" and "NVIDIA" in device.name
            for device in devices
        )
    paths = {library.path for library in libraries}
    stacks = [
        *(run.crash.stacks[:1] if run.crash else ()),
        *(s for stall in run.stalls for s in stall.stacks if s.role != "idle"),
    ]
    return any(frame.module in paths for stack in stacks for frame in stack.frames)
