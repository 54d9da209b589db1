"""Kernels, launches and their times, as people read them."""

import re
from functools import lru_cache
from itertools import accumulate

from ..model.calls import Call, PendingLaunch
from .units import format_duration

RERUN_WITH_CALLS = "Run it again with `--calls on` to see which kernel it waits for."
_LONGEST_NAME = 80
_DEPTHS = {"<": 1, "(": 1, ">": -1, ")": -1}
_INNER_NAMESPACES = re.compile(r"\b(?:_V1|detail)::|::operator\(…?\)\(…?\)(?: const)?")
_NOISE = re.compile(r"^void |\(anonymous namespace\)::")


def brief_time(seconds: float) -> str:
    """To three figures, from nanoseconds up."""
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s" if seconds < 10 else format_duration(seconds)


@lru_cache(maxsize=4096)
def short_name(kernel: str) -> str:
    """A C++ name without its parameters and, if it is still long, without what is in its deepest brackets."""
    name = _NOISE.sub("", kernel)
    if name.endswith(")") and not name.startswith("("):
        depths = accumulate(_DEPTHS.get(letter, 0) for letter in reversed(name))
        name = name[: -1 - next((at for at, depth in enumerate(depths) if not depth), 0)]
    for levels in (2, 1, 0):
        if len(name) > _LONGEST_NAME:
            name = _INNER_NAMESPACES.sub("", _to_depth(name, levels))
    half = _LONGEST_NAME - 1
    return name if len(name) <= 2 * _LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def _to_depth(name: str, levels: int) -> str:
    kept, depth = [], 0
    for letter in name:
        step = _DEPTHS.get(letter, 0)
        depth += min(step, 0)
        if depth <= levels:
            kept.append(f"{letter}…" if step > 0 and depth == levels else letter)
        depth += max(step, 0)
    return "".join(kept)


def sizes(launch: Call | PendingLaunch) -> str:
    """global 1048576, local 256"""
    parts = (("global", launch.global_size), ("local", launch.local_size))
    return ", ".join(f"{name} {'×'.join(map(str, size))}" for name, size in parts if size)
