"""Holds what a replay left in its buffers against what the application got."""

import re
from pathlib import Path

from ...model.searches import OutputMatch
from ..words import listed
from .assemble import Captured

_ROUNDING = {"float32": 1e-3, "float64": 1e-9}  # of a sum whose terms came in another order
_BLOCK = 1 << 20


def compared(captured: Captured, folder: Path) -> tuple[OutputMatch, str]:
    """`folder` has a .result file for each buffer that differs. The words follow "its outputs"."""
    elements = {memory.name: memory.element for memory in captured.capture.memories}
    errors = {
        name: _rounding(result, captured.pool / file if file else None, elements[name])
        for name, file in captured.capture.launches[-1].outputs.items()
        if (result := folder / f"{name}.result").exists()
    }
    if wrong := [f"`{name}`" for name, error in errors.items() if error is None]:
        return "different", f"differ from the application's in {listed(wrong)}"
    if errors:
        most = max(error or 0 for error in errors.values())
        return (
            "close",
            f"are the application's, within rounding (a relative difference of at most {most:.1g})"
            + _but(captured),
        )
    return "same", "are the application's, byte for byte" + _but(captured)


def _but(captured: Captured) -> str:
    """Why a match says less than it seems to."""
    launch = captured.capture.launches[-1]
    if missing := [f"`{name}`" for name in launch.inputs if name not in launch.outputs]:
        return f", but for {listed(missing)}, which could not be compared"
    return ", though it changes none of them" if launch.outputs == launch.inputs else ""


def _rounding(result: Path, expected: Path | None, element: str) -> float | None:
    """The largest relative difference, if rounding can explain them all."""
    import numpy as np

    element = re.sub(r"\d+$", "", element)
    kind = np.dtype("float64" if element == "double" else "float32")
    integers = re.fullmatch(r"u?(char|short|int|long)|half|image.*", element)
    if expected is None or integers or result.stat().st_size % kind.itemsize:
        return None
    got, wanted = np.memmap(result, kind, "r"), np.memmap(expected, kind, "r")
    most = 0.0
    with np.errstate(all="ignore"):
        for start in range(0, len(got), _BLOCK):
            a, b = got[start : start + _BLOCK], wanted[start : start + _BLOCK]
            differ = a.view(f"u{kind.itemsize}") != b.view(f"u{kind.itemsize}")
            a, b = a[differ].astype(float), b[differ].astype(float)
            error = np.where(a == b, 0, abs(a - b) / np.maximum(abs(a), abs(b)))
            # Small integers read as denormal floats. NaN fails the comparison.
            real = (a == b) | (abs(b) >= np.finfo(kind).tiny)
            if not np.all(real & (error <= _ROUNDING[kind.name])):
                return None
            most = max(most, float(error.max(initial=0)))
    return most
