"""The `stallscope-kernels` command: parsing and exit statuses only."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from .errors import BadRequest, DeviceFault

FAULTS = ("float-counter", "short-counter", "build-flag", "straggler", "lost-event", "test-order")
ORDER_TESTS = ("fill", "copy", "scale", "dot", "sum", "norm")
PEAK_TESTS = ("bandwidth", "half", "single", "double", "integer", "transfer", "latency")
WIDTHS = ("1", "2", "4", "8", "16")


class Count(click.ParamType[int]):
    """A whole number above zero, written like 1000000, 1,000,000 or 1e6."""

    name = "count"

    def __init__(self, most: int = 2**32 - 1) -> None:
        self.most = most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        with suppress(ValueError):
            number = float(str(value).replace(",", ""))
            if 1 <= number <= self.most and number.is_integer():
                return int(number)
        raise click.BadParameter(f'"{value}" is not a whole number from 1 to {self.most:,}', ctx, param)


class Several(click.ParamType[list[str]]):
    """Choices separated by commas or spaces."""

    name = "list"

    def __init__(self, choices: tuple[str, ...]) -> None:
        self.choice = click.Choice(choices, case_sensitive=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[str]:
        return [self.choice.convert(word, param, ctx) for word in value.replace(",", " ").split()]


def several(name: str, choices: tuple[str, ...], help: str) -> Callable[[Callable[..., None]], Any]:
    return click.option(name, type=Several(choices), default=", ".join(choices), help=help)


def on_device(default: str = "auto") -> Callable[[Callable[..., None]], Any]:
    device = click.option(
        "-d",
        "--device",
        default=default,
        help="auto (the first GPU, if any), cpu, gpu, a number from `devices`, or part of a name.",
    )
    flags = click.option("--flags", default="", help="More options for the OpenCL compiler.")
    return lambda function: device(flags(function))


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
def program() -> None:
    """Reference OpenCL benchmarks that check their answers.

    Exits 0 if all is well, 1 for a wrong answer or a driver's error, 2 for bad usage or no such device.
    """


@program.command()
def devices() -> None:
    """List the OpenCL devices."""
    from .device import all_devices, describe

    for index, device in enumerate(all_devices()):
        print(f"{index}: {describe(device)}")


@program.command()
@on_device()
@click.option("-i", "--iterations", type=Count(), default=10, help="Of about 20 ms each, for every figure.")
@several("--tests", PEAK_TESTS, "What to measure.")
@several("--widths", WIDTHS, "Vector widths.")
@click.option(
    "--wait",
    type=click.Choice(["each", "end"]),
    default="each",
    help="Wait after each iteration, or queue them all and wait once.",
)
@click.option("--short", is_flag=True, help="A health check: bandwidth and single at width 4, briefly.")
def peak(
    device: str, flags: str, iterations: int, tests: list[str], widths: list[str], wait: str, short: bool
) -> None:
    """Measure bandwidth, arithmetic, transfers and latency."""
    from . import peak
    from .device import ComputeDevice
    from .timing import Pace

    if not tests or not widths:
        raise click.UsageError("--tests and --widths each need at least one value")
    pace = Pace(iterations, wait == "each")
    if short:
        source = click.get_current_context().get_parameter_source
        tests = ["bandwidth", "single"] if source("tests") is ParameterSource.DEFAULT else tests
        widths = ["4"] if source("widths") is ParameterSource.DEFAULT else widths
        pace = Pace(iterations, wait == "each", iteration_s=0.002)
    peak.run(ComputeDevice(device, flags), tests, [int(width) for width in widths], pace, short)


@program.command()
@on_device()
@click.option("-n", "--photons", "-i", "--iterations", type=Count(), default=10**6, help="Packets to launch.")
@click.option("--reflect", is_flag=True, help="Reflect at the cube's faces, by Fresnel's equations.")
@click.option("--sphere", is_flag=True, help="Put a sphere of another medium in the middle.")
@click.option("-o", "--level", type=click.IntRange(0, 3), default=3, help="Each level adds compiler flags.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@click.option(
    "--save", type=click.Path(dir_okay=False, writable=True), help="Write the fluence to this .npy file."
)
def photon(
    device: str,
    flags: str,
    photons: int,
    reflect: bool,
    sphere: bool,
    level: int,
    seed: int,
    save: str | None,
) -> None:
    """Simulate light in a scattering cube."""
    import numpy as np

    from . import photon
    from .device import ComputeDevice

    if save and not os.access(os.path.dirname(save) or ".", os.W_OK):
        raise click.BadParameter(f'the folder of "{save}" is missing or read-only', param_hint="--save")
    outcome = photon.run(ComputeDevice(device, flags), photon.Scene(reflect, sphere), photons, level, seed)
    if save:
        try:
            with open(save, "wb") as file:
                np.save(file, outcome.fluence.T)
        except OSError as error:
            raise BadRequest(f"cannot write {save}: {error}", hint="give --save another path") from error


@program.command()
@on_device()
@click.option("-i", "--iterations", type=Count(), default=20, help="Reductions to time.")
@click.option("--size", type=Count(2**31), help="Elements.  [default: 2^24 on a CPU, otherwise 2^27]")
@click.option("--type", "element", type=click.Choice(["float", "int"]), default="float")
def reduce(device: str, flags: str, iterations: int, size: int | None, element: str) -> None:
    """Time a sum in several passes, and test the driver's event times."""
    from . import reduce
    from .device import ComputeDevice

    reduce.run(ComputeDevice(device, flags), element, size, iterations)


@program.command()
@click.argument("fault", type=click.Choice(FAULTS))
@on_device("cpu")
@click.option("-i", "--iterations", type=Count(), default=20_000_000, help="The loop count.")
@several("--tests", ORDER_TESTS, "For test-order: the tests to run, in order.")
@click.option(
    "--risk-frozen-display",
    is_flag=True,
    help="Allow an endless kernel on a GPU. It may freeze the display until a reboot.",
)
def faults(
    fault: str, device: str, flags: str, iterations: int, tests: list[str], risk_frozen_display: bool
) -> None:
    """Run a real bug, to learn stallscope on. Most of them never end."""
    from . import faults
    from .device import ComputeDevice

    faults.run(ComputeDevice(device, flags), fault, iterations, tests, risk_frozen_display)


@program.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default=".")
@click.argument("device", required=False)
@click.option("--list", "listing", is_flag=True, help="Only list the devices, as JSON lines.")
def replay(folder: Path, device: str | None, listing: bool) -> None:
    """Run a reproducer of `stallscope extract` without a C compiler."""
    from . import replay

    if listing:
        replay.list_devices()
    else:
        replay.run(folder, device)


def main() -> None:
    # Python acts on Ctrl-C only between calls, and a wait for an endless kernel never returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    # numpy's threads would only clutter the stacks. The driver's own cache is the one under test.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
    import pyopencl as cl

    warnings.simplefilter("ignore", cl.CompilerWarning)
    try:
        program(prog_name="stallscope-kernels")
    except (BadRequest, DeviceFault, cl.Error) as error:
        print(f"error: {error}", file=sys.stderr)
        if hint := getattr(error, "hint", None):
            print(f"hint: {hint}", file=sys.stderr)
        sys.exit(2 if isinstance(error, BadRequest) else 1)
