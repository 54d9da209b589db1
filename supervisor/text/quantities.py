"""What the units of a benchmark's figures mean."""

import re
from functools import lru_cache
from typing import Literal

from ..model.errors import StallscopeError

_PREFIXES = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3}
_SIZE = re.compile(r"(\d+\.?\d*(?:e\+?\d{1,2})?)\s*(?:([kmgt])(i?))?(?:b|bytes?)?")


@lru_cache
def seconds_per(unit: str | None) -> float | None:
    """The seconds in one of this unit, or None if it is not a unit of time."""
    name = (unit or "").strip("()[] ").lower()
    if match := re.fullmatch(r"(?:([nuµμm])|(nano|micro|milli))?(?:s|secs?|seconds?)", name):
        return _PREFIXES.get(match[1] or {"nano": "n", "micro": "u", "milli": "m"}.get(match[2], ""), 1.0)
    return {"min": 60.0, "minutes": 60.0, "h": 3600.0, "hours": 3600.0}.get(name)


@lru_cache
def direction(unit: str | None) -> Literal["higher", "lower"] | None:
    """Which way is better, where the unit leaves no doubt: less time, or more of something per time."""
    above, _, below = (unit or "").partition("/")
    if seconds_per(above):
        return None if seconds_per(below) else "lower"
    is_rate = seconds_per(below) or re.fullmatch(r"(?i)[kmgtp]?(?:fl|i)?ops|[kmgt]i?bps|fps", above)
    return "higher" if is_rate else None


def parse_size(text: str) -> float:
    """Bytes in `4096`, `2GB` (decimal), `2GiB` or `2G` (binary, as for ulimit and Slurm)."""
    match = _SIZE.fullmatch(lowered := text.strip().lower())
    if not match:
        raise StallscopeError(f'"{text}" is not a size', hint="write it like 512MiB or 2GB")
    base = 1024 if match[3] or "b" not in lowered else 1000
    return float(match[1]) * float(base ** " kmgt".index(match[2] or " "))


def parse_bandwidth(text: str) -> float:
    """Bytes a second in `900 GB/s`. A number alone is in GB/s."""
    size = re.sub(r"(?i)(/s|/sec|ps)$", "", text.strip())
    if not _SIZE.fullmatch(size.lower()):
        raise StallscopeError(f'"{text}" is not a bandwidth', hint="write it like 900 GB/s")
    return parse_size(size) * (1e9 if size[-1].isdigit() else 1)
