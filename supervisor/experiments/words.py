"""Phrases that several searches use."""

from collections.abc import Sequence

from ..model.signature import Signature
from ..stats.rates import percent, rate
from ..text.units import counted

_VERBS = {
    "hung": "hangs",
    "overdue": "hangs",
    "unfinished": "does not finish",
    "crashed": "crashes",
    "failed": "fails",
}


def does(fault: Signature | None) -> str:
    """To follow "it"."""
    if fault and fault.outcome == "condition":
        return f"has {fault.text}"
    return _VERBS[fault.outcome] if fault else "fails"


def all_passed(runs: int, at: str = "") -> str:
    allowed = percent(rate(0, runs).high)
    return f"{counted(runs, 'run')}{at} passed, which still allows a hang rate of up to {allowed}."


def listed(items: Sequence[object]) -> str:
    *rest, last = map(str, items)
    return f"{', '.join(rest)} and {last}" if rest else last
