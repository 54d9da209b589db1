"""Groups the faults of all results by their signatures."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ...model.history import FaultRate, FoundResult, RecurringFault
from ...model.signature import Signature
from ...record.faults.signature import is_hang, is_vague, same_fault
from ..compare.differences import in_words
from .cases import Followed, within
from .digest import Machine, Sighting
from .underneath import Underneath

_SHORT_GAP = 3  # results


class _Strike(NamedTuple):
    result: int
    case: int
    sighting: Sighting


def recurring_faults(
    cases: Sequence[Followed], results: Sequence[FoundResult], underneath: Underneath
) -> list[RecurringFault]:
    """Those that stand first, and then the latest."""
    strikes = [
        _Strike(index, number, sighting)
        for number, case in enumerate(cases)
        for index, seen in case.appearances
        for sighting in seen.sightings
    ]
    first_nights: dict[Machine, int] = {}
    for case in cases:
        night = results[case.appearances[0][0]].night
        first_nights[case.machine] = min(night, first_nights.get(case.machine, night))
    faults = []
    for (key, _), group in _grouped(sorted(strikes, key=lambda strike: strike.result), cases).items():
        by_case = defaultdict(list)
        for strike in group:
            if cases[strike.case].routine:
                by_case[strike.case].append(strike)
        rates = [
            _rate(cases[number], own, results, first_nights[cases[number].machine], underneath)
            for number, own in by_case.items()
        ]
        faults.append(
            RecurringFault(
                signature=key,
                outcome=group[-1].sighting.outcome,
                runs=tuple(within(results[one.result].folder, one.sighting.folder) for one in group),
                first_seen=results[group[0].result].started_at,
                last_seen=results[group[-1].result].started_at,
                nights=tuple(sorted({results[one.result].night for one in group})),
                rates=tuple(sorted(rates, key=lambda rate: (not rate.fails, not rate.stands))),
            )
        )
    return sorted(
        faults,
        key=lambda f: (not any(r.fails for r in f.rates), not any(r.stands for r in f.rates), -f.nights[-1]),
    )


def _grouped(strikes: Sequence[_Strike], cases: Sequence[Followed]) -> dict[tuple[str, str], list[_Strike]]:
    """By key, and a vague one by program too.

    One case's hang also joins an earlier one that differs only in what could be seen of it.
    """
    groups: dict[tuple[str, str], list[_Strike]] = defaultdict(list)
    hangs: dict[int, dict[str, Signature]] = defaultdict(dict)
    for strike in strikes:
        fault, earlier = strike.sighting.signature, hangs[strike.case]
        key = fault.key or fault.text
        if is_hang(fault) and key not in earlier:
            alike = (
                k for k, other in earlier.items() if fault.place and other.place and same_fault(other, fault)
            )
            key = next(alike, key)
            earlier.setdefault(key, fault)
        program = re.split(r"\[| \(", cases[strike.case].name)[0] if is_vague(fault) else ""
        groups[key, program].append(strike)
    return groups


def _came_back(struck: Sequence[int]) -> bool:
    """Whether it was once away for longer than it had been there: it was mended, and is not merely flaky."""
    return any(after - last - 1 > max(last - struck[0] + 1, _SHORT_GAP) for last, after in pairwise(struck))


def _rate(
    case: Followed,
    strikes: Sequence[_Strike],
    results: Sequence[FoundResult],
    first_night: int,
    underneath: Underneath,
) -> FaultRate:
    # A run that could not be made mends no fault. That it could not is news every night.
    unmade = strikes[0].sighting.outcome == "error"
    judged = [one for one in case.appearances if one[1].judged or (unmade and one[1].sightings)]
    first, last = strikes[0].result, strikes[-1].result
    before = [one for one in judged if one[0] < first]
    latest = judged[-1][0] if judged else last
    differences = underneath(before[-1], judged[len(before)]) if 0 < len(before) < len(judged) else ()
    results_with_it = {strike.result for strike in strikes}
    struck = [at for at, (result, _) in enumerate(judged) if result in results_with_it]
    appeared = bool(before) or results[first].night > first_night or first == latest
    return FaultRate(
        case=strikes[0].case,
        count=len(strikes),
        runs=sum(seen.runs if unmade else seen.judged for _, seen in judged),
        runs_before=sum(seen.judged for _, seen in before),
        first_seen=first,
        last_seen=last,
        new=unmade or appeared or _came_back(struck),
        stands=last == latest,
        known=all(strike.sighting.known for strike in strikes if strike.result == last),
        underneath=differences,
        underneath_in_words=tuple(in_words(differences)),
    )
