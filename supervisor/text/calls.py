"""Kernels, launches and their times, as people read them."""

import re

from ..model.calls import Call, PendingLaunch
from .units import format_duration

_LONGEST_NAME = 80
_NOISE = re.compile(r"^void |\(anonymous namespace\)::")


def brief_time(seconds: float) -> str:
    """To three figures, from nanoseconds up."""
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s" if seconds < 10 else format_duration(seconds)


def short_name(kernel: str) -> str:
    """A C++ name without its parameters and, if it is still long, with its deepest templates left out."""
    name = _NOISE.sub("", kernel)
    if name.endswith(")") and not name.startswith("("):
        depth = 0
        for at in reversed(range(len(name))):
            depth += {")": 1, "(": -1}.get(name[at], 0)
            if not depth:
                name = name[:at]
                break
    for levels in (2, 1, 0):
        if len(name) > _LONGEST_NAME:
            name = _to_depth(name, levels)
    return name if len(name) <= 2 * _LONGEST_NAME else f"{name[: 2 * _LONGEST_NAME]}…"


def _to_depth(name: str, levels: int) -> str:
    kept, depth = [], 0
    for letter in name:
        depth -= letter == ">"
        if depth <= levels:
            kept.append("<…" if letter == "<" and depth == levels else letter)
        depth += letter == "<"
    return "".join(kept)


def sizes(launch: Call | PendingLaunch) -> str:
    """global 1048576, local 256"""
    parts = (("global", launch.global_size), ("local", launch.local_size))
    return ", ".join(f"{name} {'×'.join(map(str, size))}" for name, size in parts if size)
