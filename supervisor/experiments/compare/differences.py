"""What changed underneath two runs."""

import re

from ...model.environment import Difference, Environment, Library
from ...text.units import format_bytes


def environment_differences(old: Environment, new: Environment) -> list[Difference]:
    """The machine first, then the compute stack, variables, and other libraries.

    What only one run gathered is left out: not having looked is no change.
    """
    detailed = old.detailed and new.detailed
    libraries = bool(old.libraries and new.libraries)
    before, after = (_facts(environment, detailed, libraries) for environment in (old, new))
    changed = [what for what in before | after if before.get(what) != after.get(what)]
    differences = [Difference(what, before.get(what), after.get(what)) for what in changed]
    # Libraries are sampled, so a short run may lack one that it did load. Only the compute stack's is news.
    stack = {_label(library) for library in old.libraries + new.libraries if library.layer}
    others = [d for d in differences if d.what.startswith("library ") and d.what not in stack]
    return [d for d in differences if d not in others] + [d for d in others if d.old and d.new]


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
