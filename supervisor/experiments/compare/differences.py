"""What changed underneath two runs."""

import re
from collections.abc import Sequence

from ...model.environment import Difference, Environment, Library
from ...text.units import counted, format_bytes
from ...vendors.runtimes import RUNTIMES
from ...vendors.versions import product_versions

_DRIVERS = {runtime.name for runtime in RUNTIMES if runtime.role in ("gpu", "cpu-device")}


def environment_differences(old: Environment, new: Environment) -> list[Difference]:
    """The runtimes by name first; then the machine, their libraries, variables, and other libraries.

    What only one run gathered is left out: not having looked is no change.
    """
    detailed = old.detailed and new.detailed
    libraries = bool(old.libraries and new.libraries)
    before, after = (_facts(environment, detailed, libraries) for environment in (old, new))
    changed = [what for what in before | after if before.get(what) != after.get(what)]
    differences = [Difference(what, before.get(what), after.get(what)) for what in changed]
    # Libraries are sampled, so a short run may lack one that it did load. Only the compute stack's is news.
    stack = {_label(library): library.layer for library in old.libraries + new.libraries if library.layer}
    others = [d for d in differences if d.what.startswith("library ") and d.what not in stack]
    layers = dict.fromkeys(stack[d.what] for d in differences if d.what in stack)
    return [
        *_runtimes(old, new, sorted(layers, key=lambda layer: layer not in _DRIVERS)),
        *(d for d in differences if d not in others),
        *(d for d in others if d.old and d.new),
    ]


def in_words(differences: Sequence[Difference]) -> list[str]:
    """As a person would list them: "PoCL 3.1 → 7.1". Libraries are only counted, and come last."""
    libraries = [each for each in differences if each.what.startswith("library ")]
    words = []
    for each in differences:
        what, old, new = each.what.removeprefix("variable ").removeprefix("parameter "), each.old, each.new
        if what == "kernel" and old and new and old.split()[0] != new.split()[0]:
            old, new = old.split()[0], new.split()[0]
        absent = "unset" if what != each.what else "absent"
        if each not in libraries and not what.startswith("OpenCL platform "):
            words.append(f"{what} {_brief(old) or absent} → {_brief(new) or absent}")
    if len(libraries) == 1 and not words:
        return [f"{libraries[0].what.removeprefix('library ')} {libraries[0].old} → {libraries[0].new}"]
    return words + [counted(len(libraries), "library", "libraries")] * bool(libraries)


def _brief(value: str | None) -> str | None:
    return f"…{value[-39:]}" if value and len(value) > 40 else value


def _runtimes(old: Environment, new: Environment, layers: Sequence[str]) -> list[Difference]:
    """These layers have a library that changed."""
    before, after = product_versions(old), product_versions(new)
    found = []
    for layer in layers:
        was, now = before.get(layer), after.get(layer)
        if was is None or now is None:
            found.append(Difference(layer, "loaded" if was == "" else was, "loaded" if now == "" else now))
        elif was != now or was or layer in _DRIVERS:
            other = f"another build of {now}" if now else "another build"
            found.append(Difference(layer, was or "one build", now if now and now != was else other))
    return found


def _facts(environment: Environment, detailed: bool, libraries: bool) -> dict[str, str]:
    facts = {
        "host": environment.host,
        "kernel": environment.kernel,
        "distribution": environment.distribution,
        "architecture": environment.architecture,
        "CPU": environment.cpu,
        "usable CPUs": str(environment.cpus or ""),
        "CPU governor": environment.governor,
        "memory": format_bytes(environment.memory_bytes) if environment.memory_bytes else "",
        "container": environment.container or "",
    }
    for index, gpu in enumerate(environment.gpus):
        facts[f"GPU {index}"] = f"{gpu.name} [{gpu.pci_id}]" if detailed else gpu.pci_id
        facts[f"GPU {index} driver"] = f"{gpu.driver} {gpu.driver_version}".strip()
        facts |= {
            f"GPU {index} {key}": value for key, value in gpu.settings.items() if detailed or key != "link"
        }
        if detailed:
            facts |= {f"GPU {index} firmware {key}": value for key, value in gpu.firmware.items()}
    if detailed:
        for platform in environment.opencl:
            devices = [f"{device.name} (driver {device.driver_version})" for device in platform.devices]
            facts[f"OpenCL platform {platform.name}"] = "; ".join([platform.version, *devices])
    facts = {what: value for what, value in facts.items() if value}
    builds: dict[str, set[str]] = {}
    for library in environment.libraries if libraries else ():
        builds.setdefault(_label(library), set()).add(_build(library, detailed))
    facts |= {label: ", ".join(sorted(found)) for label, found in builds.items()}
    facts |= {f"variable {name}": value for name, value in environment.variables.items()}
    for process in environment.processes:
        own = {
            name: value
            for name, value in process.variables.items()
            if environment.variables.get(name) != value
        }
        facts |= {f"variable {name} in {process.process}": value for name, value in own.items()}
    return facts


def _label(library: Library) -> str:
    """The same for every version and folder of one library."""
    name = library.path.rpartition("/")[2]
    return "library " + re.sub(r"(?:-[\da-f]{8}|-\d[\d.]*)?\.so(?:\.\w+)*$", ".so", name)


def _build(library: Library, detailed: bool) -> str:
    version = (library.package if detailed else None) or library.version
    build = f"build {library.build_id[:12]}" if library.build_id else ""
    return f"{version} ({build})" if version and build else version or build or "no version"
