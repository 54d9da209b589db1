"""The versions of each layer under a run, from the hardware up."""

from os.path import basename

from ..model.environment import Environment, Library
from ..model.machine import Device
from ..model.run import RunResult
from ..text.units import counted, format_bytes
from .words import number, percent

_REPLACED = "replaced on disk since it was loaded"


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def layers(environment: Environment, run: RunResult | None = None) -> list[tuple[str, str]]:
    e = environment
    rows = [
        ("Host", _joined(e.host, e.container and f"in a container ({e.container})")),
        ("CPU", _joined(e.cpu, e.cpus and counted(e.cpus, "CPU"), e.governor and f"{e.governor} governor")),
        ("Memory", format_bytes(e.memory_bytes) if e.memory_bytes else ""),
        ("System", _joined(e.distribution, e.architecture)),
        ("Kernel", e.kernel),
    ]
    for gpu in e.gpus:
        rows += [
            ("GPU", _joined(gpu.name, gpu.pci_id, gpu.id)),
            ("GPU driver", _joined(f"{gpu.driver} {gpu.driver_version}".strip(), *_pairs(gpu.settings))),
            ("GPU firmware", _joined(*_pairs(gpu.firmware))),
        ]
    for platform in e.opencl:
        rows.append(("OpenCL platform", _joined(platform.name, platform.version)))
        rows += [
            ("OpenCL device", _joined(d.name, d.type, d.driver_version and f"driver {d.driver_version}"))
            for d in platform.devices
        ]
    for device in run.calls.devices if run and run.calls else ():
        rows.append(
            ("Device used", _joined(device.name, device.driver_version and f"driver {device.driver_version}"))
        )
    if any(library.layer for library in e.libraries):
        from .drivers import installations

        for one in installations(e, run):
            files = ", ".join(basename(library.path) for library in one.libraries)
            replaced = any(library.deleted for library in one.libraries) and _REPLACED
            packages = dict.fromkeys(library.package for library in one.libraries)
            about = _joined(one.version, *packages, replaced)
            rows.append(
                (one.layer + f" ({one.use})" * bool(one.use), f"{about} ({files})" if about else files)
            )
    return [(name, value) for name, value in rows if value]


def _pairs(values: dict[str, str]) -> list[str]:
    return [f"{name} {value}" for name, value in values.items()]


def release(library: Library) -> str:
    return _joined(library.package, library.deleted and _REPLACED)


def differ(one: Environment, other: Environment) -> bool:
    """In what every run records."""
    stacks = [{library.path for library in each.libraries if library.layer} for each in (one, other)]
    return (one.host, one.variables, stacks[0]) != (other.host, other.variables, stacks[1])


def readings(device: Device) -> str:
    return _joined(
        device.busy_share is not None and f"{percent(device.busy_share)} busy",
        device.memory_bytes and format_bytes(device.memory_bytes),
        device.clock_mhz and f"{number(device.clock_mhz)} MHz",
        device.power_w and f"{device.power_w:.0f} W",
        device.temperature_c and f"{device.temperature_c:.0f} °C",
    )


def as_text(environment: Environment, run: RunResult | None) -> str:
    """For pasting into a bug report."""
    lines = [f"{name}: {value}" for name, value in layers(environment, run)]
    return "\n".join([*lines, *(f"{name}={value}" for name, value in environment.variables.items())])
