"""The costly part of the environment. Everything here has a deadline, and a failure is only noted."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...linux.abandonable import Abandonable
from ...linux.helper import run_helper
from ...model.environment import Collected, Environment, Library, OpenClPlatform
from ...model.plan import Command, Plan
from ...model.verdict import Gap
from ...text.secrets.known import KNOWN
from ..gpu.inventory import describe
from .libraries import build_id
from .packages import owners

DEADLINE_S = 20.0
COLLECTED_CHARACTERS = 100_000
SYSTEM_LOADER = "libOpenCL.so.1"


def gather(environment: Environment, plan: Plan | None) -> Environment:
    env = plan.env if plan else {}
    loaded = (one.path for one in environment.libraries if os.path.basename(one.path).startswith("libOpenCL"))
    loader = next(loaded, SYSTEM_LOADER)
    # Side by side, so that a wedged driver costs one deadline and not one for each tool.
    libraries = Abandonable(lambda: _with_packages(environment.libraries))
    gpus = Abandonable(lambda: tuple(describe(gpu) for gpu in environment.gpus))
    opencl = Abandonable(lambda: opencl_platforms(loader, env))
    collected = tuple(_collect(command, plan) for command in plan.collect) if plan else ()
    platforms, problem = opencl.result(DEADLINE_S + 5) or ((), "the listing did not finish")
    described, packaged = gpus.result(1.0), libraries.result(DEADLINE_S)
    gaps = []
    if problem:
        gaps.append(Gap("OpenCL platforms", problem))
    if described is None:
        gaps.append(Gap("GPU models and firmware", "the driver gave no answer"))
    if packaged is None:
        gaps.append(Gap("the libraries' packages", "the package manager gave no answer"))
    return replace(
        environment,
        detailed=True,
        libraries=packaged or environment.libraries,
        gpus=described or environment.gpus,
        opencl=platforms,
        collected=collected,
        gaps=tuple(gaps),
    )


def opencl_platforms(loader: str, env: Mapping[str, str]) -> tuple[tuple[OpenClPlatform, ...], str | None]:
    """The platforms that this loader finds, and why there are none if it failed."""
    if "/pyopencl/" in loader:  # Its own loader finds its own PoCL only with what pyopencl would set up.
        search = filter(None, ({**os.environ, **env}.get("LD_LIBRARY_PATH"), str(Path(loader).parent)))
        env = {**env, "PYOPENCL_HOME": str(Path(loader).parents[1]), "LD_LIBRARY_PATH": ":".join(search)}
    script = str(Path(__file__).with_name("opencl_lister.py"))
    result = run_helper([sys.executable, "-I", "-S", script, loader], DEADLINE_S, env=env)
    _, found, rest = result.stdout.rpartition("\nplatforms:")
    if found:  # Some drivers crash at exit, after the answer.
        return msgspec.json.decode(rest.partition("\n")[0], type=tuple[OpenClPlatform, ...]), None
    if f"{loader}: cannot open" in result.stderr:
        return (), f"there is no OpenCL loader ({loader})"
    return (), (result.problem or "it gave no answer").replace(
        os.path.basename(sys.executable), "the listing", 1
    )


def _with_packages(libraries: tuple[Library, ...]) -> tuple[Library, ...]:
    # The file now at that path may be another: replaced since, or outside the program's container.
    same = [one.path for one in libraries if not one.deleted and build_id(one.path) == one.build_id]
    packages = owners(same)
    return tuple(replace(library, package=packages.get(library.path)) for library in libraries)


def _collect(command: Command, plan: Plan) -> Collected:
    result = run_helper(command, DEADLINE_S, env=plan.env, cwd=plan.cwd)
    KNOWN.learn_environment(os.environ)
    KNOWN.learn_plan(plan)
    # Hidden before it is cut, or the cut could leave half of a secret that no longer looks like one.
    output = KNOWN.hide((result.stdout + result.stderr)[: 2 * COLLECTED_CHARACTERS])
    if len(output) > COLLECTED_CHARACTERS:
        output = output[:COLLECTED_CHARACTERS] + "\n[the rest is left out]"
    return Collected(command=command, status=result.status, output=output, problem=result.problem)
