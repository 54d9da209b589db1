"""Describes the machine and the software under a run, before it starts and after it has ended."""

import os
import pwd
import re
from collections.abc import Collection, Mapping

from ...linux import files
from ...model.environment import Environment
from ...model.plan import Plan
from ...text.secrets.known import KNOWN, shown_variable
from ...vendors.variables import read_by_runtimes
from ..gpu.inventory import gpus

_CONTAINER_FILES = {"/.singularity.d": "apptainer", "/run/.containerenv": "podman", "/.dockerenv": "docker"}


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
        variables=shown_variables(os.environ if variables is None else variables, names),
    )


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


def shown_variables(variables: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    KNOWN.learn_environment(variables)
    wanted = sorted(name for name in variables if name in names or read_by_runtimes(name))
    return {
        name: shown_variable(name, os.fsencode(variables[name]).decode(errors="replace")) for name in wanted
    }
