"""Phrases that several searches use."""

from collections.abc import Sequence

from ..model.signature import Signature
from ..record.faults.signature import cut_while_compiling
from ..runner.trials.request import Attempt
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


def still_compiling(attempts: Sequence[Attempt]) -> list[str]:
    """A sentence, if there are settings that no trial got past the compiler with."""
    told = {one.request.setting for one in attempts if not cut_while_compiling(one.run)}
    settings = list(dict.fromkeys(one.request.setting for one in attempts if one.request.setting not in told))
    if not settings:
        return []
    which = listed(settings) if len(settings) < 4 else f"{settings[0]} and {len(settings) - 1} other settings"
    return [
        f"A limit ended it while it was still compiling ({which}), which shows nothing. "
        "Run it once to fill the driver's cache, or give a longer --timeout or --budget."
    ]


def listed(items: Sequence[object]) -> str:
    *rest, last = map(str, items)
    return f"{', '.join(rest)} and {last}" if rest else last
