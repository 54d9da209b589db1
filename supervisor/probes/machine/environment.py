"""Describes the machine and the software under a run, in three steps of rising cost."""

import os
import pwd
import re
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from ...linux import files
from ...linux.abandonable import Abandonable
from ...model.environment import Environment, Library, ProcessVariables
from ...model.plan import Plan
from ...text.secrets.known import KNOWN, shown_variable
from ...vendors.variables import read_by_runtimes
from ..gpu.inventory import gpus

MOST_LIBRARIES = 400  # outside the compute stack
MOST_PROCESSES = 64  # looked at in one call
MOST_VARIANTS = 16
DEADLINE_S = 1.0

_CONTAINER_FILES = {"/.singularity.d": "apptainer", "/run/.containerenv": "podman", "/.dockerenv": "docker"}
_observation: Abandonable[Environment] | None = None


def basic(variables: Mapping[str, str] | None = None, names: Collection[str] = ()) -> Environment:
    """A few milliseconds. `variables` is what the program is given (default: ours); `names`, the recipe's."""
    system = os.uname()
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in a container run with --user
        user = os.environ.get("USER", "")
    release = files.fields("/etc/os-release", "=") or files.fields("/usr/lib/os-release", "=")
    return Environment(
        host=system.nodename,
        user=user,
        home=os.path.expanduser("~"),
        kernel=f"{system.release} {system.version}",
        distribution=release.get("PRETTY_NAME", "").strip("\"'"),
        cpu=_cpu(),
        architecture=system.machine,
        cpus=len(os.sched_getaffinity(0)),
        memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        governor=files.text("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
        container=container(),
        gpus=gpus(),
        variables=_wanted(os.environ if variables is None else variables, names),
    )


def observe(environment: Environment, pids: Iterable[int], names: Collection[str] = ()) -> Environment:
    """Adds the libraries and variables of live processes. One that is stuck in the kernel adds nothing."""
    global _observation
    if _observation and _observation.stuck:
        return environment
    newest = list(pids)[-MOST_PROCESSES:]
    _observation = Abandonable(lambda: _observe(environment, newest, names))
    return _observation.result(DEADLINE_S) or environment


def detail(environment: Environment, plan: Plan | None = None) -> Environment:
    """Adds packages, firmware, OpenCL platforms and the recipe's `collect`. Not while a run measures."""
    from .details import gather

    return gather(environment, plan)


def container() -> str | None:
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        return "kubernetes"
    marked = next((name for path, name in _CONTAINER_FILES.items() if os.path.exists(path)), None)
    return marked or files.text("/run/systemd/container") or (None if files.host_pids() else "pid namespace")


def _cpu() -> str:
    try:
        with open("/proc/cpuinfo", errors="replace") as file:
            first = file.read(2048)  # All of it takes tens of milliseconds on a large machine.
    except OSError:
        return ""
    named = re.findall(r"^model name\s*: (.*)", first, re.MULTILINE)
    numbered = re.findall(r"^CPU (implementer|part)\s*: (.*)", first, re.MULTILINE)[:2]  # Arm has no name.
    return named[0] if named else ", ".join(" ".join(pair) for pair in numbered)


def _wanted(variables: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    KNOWN.learn_environment(variables)
    wanted = sorted(name for name in variables if name in names or read_by_runtimes(name))
    return {
        name: shown_variable(name, os.fsencode(variables[name]).decode(errors="replace")) for name in wanted
    }


def _observe(environment: Environment, pids: list[int], names: Collection[str]) -> Environment:
    from .libraries import mapped

    libraries: dict[str, Library] = {library.path: library for library in environment.libraries}
    processes = list(environment.processes)
    ourselves = files.text("/proc/self/cmdline")
    for pid in pids:
        # Until its exec, a child is a copy of us. A zombie has no command line.
        if files.text(f"/proc/{pid}/cmdline") in (ourselves, ""):
            continue
        libraries |= {library.path: library for library in mapped(pid, libraries)}
        if block := files.text(f"/proc/{pid}/environ"):
            pairs = (entry.partition("=") for entry in block.split("\0"))
            seen = _wanted({name: value for name, _, value in pairs}, names)
            if seen != environment.variables and all(seen != other.variables for other in processes):
                processes.append(ProcessVariables(files.text(f"/proc/{pid}/comm"), pid, seen))
    stack = sorted((library for library in libraries.values() if library.layer), key=lambda one: one.layer)
    others = [library for library in libraries.values() if not library.layer]
    return replace(
        environment, libraries=(*stack, *others[:MOST_LIBRARIES]), processes=tuple(processes[:MOST_VARIANTS])
    )
