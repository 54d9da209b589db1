"""What the units of a benchmark's figures mean."""

import re
from functools import lru_cache
from typing import Literal

from ..model.errors import StallscopeError

_PREFIXES = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3}
_SIZE = re.compile(r"(\d+\.?\d*(?:e\+?\d{1,2})?)\s*(?:([kmgt])(i?))?(?:b|bytes?)?")
_SCALES = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
# Rates that are written as one word.
_PER_SECOND = re.compile(r"(?i)([kmgtp]?i?b)ps|([kmgtp]?(?:fl|i)?op)s(?:/s)?|(f)ps|([kmgt]?[qtr])ps")
_DATA = re.compile(r"(?i)(?:([kmgtp])(i?))?(b|bytes?|bits?)")
_COUNT = re.compile(r"(?i)([kmgtp]?)(flop|iop|op|h|hz)s?")


@lru_cache
def seconds_per(unit: str | None) -> float | None:
    """The seconds in one of this unit, or None if it is not a unit of time."""
    name = (unit or "").strip("()[] ").lower()
    if match := re.fullmatch(r"(?:([nuµμm])|(nano|micro|milli))?(?:s|secs?|seconds?)", name):
        return _PREFIXES.get(match[1] or {"nano": "n", "micro": "u", "milli": "m"}.get(match[2], ""), 1.0)
    longer = {"min": 60.0, "minute": 60.0, "hr": 3600.0, "hour": 3600.0, "day": 86400.0}
    return 3600.0 if name == "h" else longer.get(name.removesuffix("s"))


def _meanings(word: str) -> dict[str, float]:
    """What one side of a unit may count, and how many of each. "Mcells" may be a million cells."""
    if word != "H" and (seconds := seconds_per(word)):  # "H/s" is hashes
        return {"second": seconds}
    if data := _DATA.fullmatch(word):
        # "Mb" is bits, but whoever writes "mb" is not telling cases apart.
        bits = data[3].lower().startswith("bit") or (data[3] == "b" and not word.islower())
        power = " kmgtp".index((data[1] or " ").lower())
        return {"byte": float(1024 if data[2] else 1000) ** power / (8 if bits else 1)}
    if count := _COUNT.fullmatch(word):
        return {count[2].lower(): _SCALES.get(count[1].lower(), 1.0)}
    found = {word.lower().removesuffix("s"): 1.0}
    if prefixed := re.fullmatch(r"([kKMGT])(i(?=$))? ?(.*)", word):
        power = " kmgt".index(prefixed[1].lower())
        found[prefixed[3].lower().removesuffix("s")] = float(1024 if prefixed[2] else 1000) ** power
    elif small := re.fullmatch(r"([nuµμm])([WJV])", word):
        found[small[2].lower()] = _PREFIXES[small[1]]
    return found


def _sides(unit: str) -> tuple[str, str]:
    text = re.sub(r"\s*\bper\s+", "/", unit.strip("()[] "))
    if rate := _PER_SECOND.fullmatch(text):
        return next(filter(None, rate.groups())), "s"
    above, _, below = text.partition("/")
    return above.strip(), below.strip()


@lru_cache(maxsize=1024)
def factor(unit: str | None, into: str | None) -> float | None:
    """What a value in `unit` is multiplied by to be in `into`; None if they measure different things."""
    if unit == into:
        return 1.0
    if not unit or not into:
        return None
    ratios = []
    for own, other in zip(map(_meanings, _sides(unit)), map(_meanings, _sides(into)), strict=True):
        ratios.append(next((own[what] / other[what] for what in own if what in other), None))
    above, below = ratios
    return float(f"{above / below:.15g}") if above and below else None


@lru_cache(maxsize=1024)
def direction(unit: str | None) -> Literal["higher", "lower"] | None:
    """Which way is better, where the unit leaves no doubt: less time, or more of something per time."""
    above, below = _sides(unit or "")
    if "second" in _meanings(above):
        return None if seconds_per(below) else "lower"
    return "higher" if seconds_per(below) else None


def counts_bytes(unit: str | None) -> bool:
    return "byte" in _meanings(_sides(unit or "")[0])


def prefix_of(unit: str | None, like: str) -> str:
    """The G of GB/s. Of a word that is no known unit, only a first letter that is `like`'s counts as one."""
    above = _sides(unit or "")[0]
    known = _DATA.fullmatch(above) or _COUNT.fullmatch(above)
    letter = (known[1] or "") if known else above[:1] if above[:1] == like[0] else ""
    return letter if letter.lower() in ("k", "m", "g", "t") else ""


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
