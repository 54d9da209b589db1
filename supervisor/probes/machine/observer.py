"""Adds to an environment what a run's live processes have loaded, and the variables that they see."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from ...linux import files
from ...linux.abandonable import Abandonable
from ...model.environment import Environment, Library, ProcessVariables
from .environment import shown_variables
from .libraries import mapped

MOST_LIBRARIES = 400  # outside the compute stack
MOST_PROCESSES = 64  # looked at in one call
MOST_VARIANTS = 16
DEADLINE_S = 1.0

_observation: Abandonable[Environment] | None = None


def observe(environment: Environment, pids: Iterable[int], names: Collection[str] = ()) -> Environment:
    """Adds the libraries and variables of live processes. One that is stuck in the kernel adds nothing."""
    global _observation
    if _observation and _observation.stuck:
        return environment
    newest = list(pids)[-MOST_PROCESSES:]
    _observation = Abandonable(lambda: _observe(environment, newest, names))
    return _observation.result(DEADLINE_S) or environment


def _observe(environment: Environment, pids: list[int], names: Collection[str]) -> Environment:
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
            seen = shown_variables({name: value for name, _, value in pairs}, names)
            if seen != environment.variables and all(seen != other.variables for other in processes):
                processes.append(ProcessVariables(files.text(f"/proc/{pid}/comm"), pid, seen))
    stack = sorted((library for library in libraries.values() if library.layer), key=lambda one: one.layer)
    others = [library for library in libraries.values() if not library.layer]
    return replace(
        environment, libraries=(*stack, *others[:MOST_LIBRARIES]), processes=tuple(processes[:MOST_VARIANTS])
    )
