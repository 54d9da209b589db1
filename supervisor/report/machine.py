"""The versions of each layer under a run, from the hardware up."""

from os.path import basename

from ..model.environment import Environment, Library
from ..model.machine import Device
from ..text.units import counted, format_bytes
from .words import number, percent


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def layers(environment: Environment) -> list[tuple[str, str]]:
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
    rows += [
        (library.layer, _joined(basename(library.path), release(library)))
        for library in e.libraries
        if library.layer
    ]
    return [(name, value) for name, value in rows if value]


def _pairs(values: dict[str, str]) -> list[str]:
    return [f"{name} {value}" for name, value in values.items()]


def release(library: Library) -> str:
    return _joined(
        library.package or library.version, library.deleted and "replaced on disk since it was loaded"
    )


def readings(device: Device) -> str:
    return _joined(
        device.busy_share is not None and f"{percent(device.busy_share)} busy",
        device.memory_bytes and format_bytes(device.memory_bytes),
        device.clock_mhz and f"{number(device.clock_mhz)} MHz",
        device.power_w and f"{device.power_w:.0f} W",
        device.temperature_c and f"{device.temperature_c:.0f} °C",
    )


def as_text(environment: Environment) -> str:
    """For pasting into a bug report."""
    lines = [f"{name}: {value}" for name, value in layers(environment)]
    return "\n".join([*lines, *(f"{name}={value}" for name, value in environment.variables.items())])
