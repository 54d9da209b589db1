"""What extract says: in its result, and in the reproducer's README."""

import re
import shlex
import signal
from collections.abc import Mapping, Sequence

from ...model.captures import Capture, CapturedDevice
from ...text.units import counted, format_bytes, format_duration
from ..words import listed
from .shrinking import work
from .suspect import Fault

BUILD_AND_RUN = "cc *.c -lOpenCL && ./a.out"
THROUGH_PYOPENCL = "stallscope-kernels replay ."


def device(one: CapturedDevice) -> str:
    if one.platform == "Portable Computing Language":
        return f"PoCL {one.driver}" + ("" if one.is_cpu else f" ({one.name.strip()})")
    return f"{one.name.strip()} ({one.driver})"


def subject(capture: Capture) -> str:
    if not capture.launches:
        return "the build"
    return f"launch {capture.launches[-1].number:,} of kernel {capture.launches[-1].kernel}"


def verb(fault: Fault) -> str:
    if fault.kind == "hang":
        return "hangs" if fault.proven else "does not finish"
    return "crashes" if fault.kind == "crash" else "fails"


def does(fault: Fault) -> str:
    """With what was seen."""
    if fault.kind == "crash":
        return f"crashes with {signal.Signals(fault.code).name if 0 < fault.code < 32 else 'a signal'}"
    if fault.kind == "error":
        return f"fails with error {fault.code}"
    return "hangs" if fault.proven else f"does not finish within {format_duration(fault.age_s)}"


def company(capture: Capture) -> str:
    earlier = len(capture.launches) - 1
    return f"after {counted(earlier, 'earlier launch', 'earlier launches')}" if earlier > 0 else "by itself"


def program(language: str | None) -> str:
    return "a stand-alone C program" if language == "c" else "a replay through pyopencl"


def shrunk(whole: Capture, small: Capture) -> str:
    parts = []
    if len(small.launches) < len(whole.launches):
        parts.append(f"{len(small.launches) - 1} of {len(whole.launches) - 1} earlier launches")
    if small.options != whole.options:
        kept = f" (`{' '.join(small.options)}`)" if small.options else ""
        parts.append(f"{len(small.options)} of {counted(len(whole.options), 'build option')}{kept}")
    if small.launches and work(small.launches[-1]) != work(whole.launches[-1]):
        parts.append(f"{work(small.launches[-1])} in place of {work(whole.launches[-1])}")
    if names := zeroed(whole, small):
        parts.append(f"zeros in {listed([f'`{name}`' for name in names])}")
    return f"The fault stays with {'; '.join(parts)}." if parts else "Nothing could be left out."


def zeroed(whole: Capture, small: Capture) -> tuple[str, ...]:
    if not small.launches:
        return ()
    return tuple(
        name
        for name, file in whole.launches[-1].inputs.items()
        if file and not small.launches[-1].inputs[name]
    )


def contents(capture: Capture, folder: str, size: int) -> str:
    data = sum(name.startswith("data/") for name in capture.files())
    form = {"source": "source", "il": "SPIR-V", "binary": "binary"}[
        capture.programs[capture.program].units[0].form
    ]
    held = listed(
        [f"your kernel's {form}", "its build options"]
        + ["its arguments"] * bool(capture.launches)
        + [f"the contents of {counted(data, 'buffer')}"] * bool(data)
    )
    care = "Only you can read it: look through it before you share it."
    return f"{folder} ({format_bytes(size)}) holds {held}. {care}"


def readme(
    capture: Capture, summary: str, expected: str, remarks: Sequence[str], variables: Mapping[str, str]
) -> str:
    launch = capture.launches[-1] if capture.launches else None
    facts = [f"Device: {capture.device.label}", f"Build options: {' '.join(capture.options) or 'none'}"]
    facts += [f"Work: {work(launch)}"] if launch else []
    facts += [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    lines = [
        f"# Reproducer: {subject(capture)}",
        summary,
        f"    {BUILD_AND_RUN}",
        f"**What to expect:** {expected}",
        "It needs a C compiler, and OpenCL's headers and library. It lists the devices and takes the one\n"
        "below, or the most like it; `./a.out DEVICE` takes another, by number or part of its name.\n"
        f"Without a compiler, `{THROUGH_PYOPENCL}` does the same from capture.json.",
        "\n".join("    " + re.sub(r"\s", " ", fact) for fact in facts),
        "\n".join(f"- {remark}" for remark in remarks),
        "This folder holds the application's own kernel code and data.",
    ]
    return "\n\n".join(filter(None, lines)) + "\n"


def expectation(capture: Capture, seen: Fault | None) -> str:
    if not seen:
        compares = bool(capture.launches and capture.launches[-1].outputs)
        return "it finishes" + (
            ", and compares each buffer with the application's." if compares else ", without the fault."
        )
    last = f"Launching {capture.launches[-1].kernel}" if capture.launches else "Building"
    risk = seen.kind == "hang" and capture.launches and not capture.device.is_cpu
    warning = " An endless kernel can freeze a display that is on the same GPU." if risk else ""
    return f"it prints `{last}`, and then {does(seen)}.{warning}"
