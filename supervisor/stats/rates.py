"""How often something happens, with an exact interval."""

import math

from ..model.searches import Rate

_TAIL = 0.025


def rate(count: int, runs: int) -> Rate:
    """Clopper and Pearson's interval: the rates under which neither tail is rarer than 2.5%."""
    if runs == 0:
        return Rate(0, 0, 0.0, 0.0, 1.0)
    return Rate(count, runs, count / runs, 1 - _upper(runs - count, runs), _upper(count, runs))


def _upper(count: int, runs: int) -> float:
    if count == runs:
        return 1.0
    ways = [math.lgamma(runs + 1) - math.lgamma(k + 1) - math.lgamma(runs - k + 1) for k in range(count + 1)]
    low, high = count / runs, 1.0
    for _ in range(40):
        p = (low + high) / 2
        at_most = sum(math.exp(w + k * math.log(p) + (runs - k) * math.log1p(-p)) for k, w in enumerate(ways))
        low, high = (p, high) if at_most > _TAIL else (low, p)
    return low


def percent(share: float) -> str:
    """Never rounds a chance to 0% or 100%."""
    if 0 < share < 0.0095:
        return f"{share * 100:.1g}%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def in_words(found: Rate) -> str:
    return f"{found.count} of {found.runs} runs (95% interval {percent(found.low)} to {percent(found.high)})"
