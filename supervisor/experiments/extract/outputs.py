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
    rounded, reordered, wrong = [], [], []
    for name, file in captured.capture.launches[-1].outputs.items():
        if not (result := folder / f"{name}.result").exists():
            continue
        if file and (error := _rounding(result, captured.pool / file, elements[name])) is not None:
            rounded.append(error)
        elif file and _same_words(result, captured.pool / file):
            reordered.append(f"`{name}`")
        else:
            wrong.append(f"`{name}`")
    if wrong:
        return "different", f"differ from the application's in {listed(wrong)}"
    how = [f"within rounding (a relative difference of at most {max(rounded):.1g})"] if rounded else []
    how += [f"in another order in {listed(reordered)}"] if reordered else []
    text = f"are the application's, {' and '.join(how) or 'byte for byte'}{_but(captured)}"
    return "close" if how else "same", text


def _same_words(result: Path, expected: Path) -> bool:
    """As when work-items append to a list through an atomic counter."""
    import numpy as np

    if result.stat().st_size % 4:
        return False
    got, wanted = np.memmap(result, "u4", "r"), np.memmap(expected, "u4", "r")
    differ = got != wanted
    return bool(np.array_equal(np.sort(got[differ]), np.sort(wanted[differ])))


def _but(captured: Captured) -> str:
    """Why a match says less than it seems to."""
    launch = captured.capture.launches[-1]
    if missing := [f"`{name}`" for name in launch.inputs if name not in launch.outputs]:
        return f", but for {listed(missing)}, which could not be compared"
    return ", though it changes none of them" if launch.outputs == launch.inputs else ""


def _rounding(result: Path, expected: Path, element: str) -> float | None:
    """The largest relative difference, if rounding can explain them all."""
    import numpy as np

    element = re.sub(r"\d+$", "", element)
    kind = np.dtype("float64" if element == "double" else "float32")
    integers = re.fullmatch(r"u?(char|short|int|long)|half|image.*", element)
    if integers or result.stat().st_size % kind.itemsize:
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
