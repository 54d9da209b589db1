"""Finds the fewest items of a list that show a fault, and the fewest more that cure it."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...model.base import Scalar, Value
from ...model.searches import Ending, Purpose, ReduceResult
from ...model.signature import Signature
from ...record.faults.signature import cut_while_compiling, is_hang
from ...runner.trials.request import Attempt, Lab, NoMoreTrials, Request, tables
from ...text.units import counted
from ..patience import past_compiling
from ..words import does, listed, still_compiling
from .shrink import Oracle, shrink, subsets

FEW = 6  # up to this many items, every set is tried
MOST_SETS = 2**FEW  # of any one enumeration

Picked = tuple[int, ...]  # indexes into the items, so that an item may occur twice


class Reduction:
    """`given` is the user's list; `extra` are further items, which may cause the fault or cure it."""

    def __init__(
        self,
        lab: Lab,
        param: str,
        given: Sequence[Scalar],
        extra: Sequence[Scalar] = (),
        base: Mapping[str, Value] | None = None,
        fault: Signature | None = None,
        empty_is_all: bool = False,
    ) -> None:
        self.lab, self.param, self.base, self.fault = lab, param, dict(base or {}), fault
        self.items = (*given, *(item for item in dict.fromkeys(extra) if item not in given))
        self._given, self._all = tuple(range(len(given))), tuple(range(len(self.items)))
        self._empty_is_all = empty_is_all  # as with a list of tests
        self.oracle = Oracle(self._run)
        self._cure: Picked | None = None
        self._exhaustive = False
        self._cut_short: list[Attempt] = []  # while compiling, and then run again

    def search(self) -> ReduceResult:
        ending: Ending = "finished"
        try:
            if (faulty := self._first_faulty()) is not None:
                self.oracle.confirm(faulty, 2)
                self._solve(faulty)
        except NoMoreTrials as stop:
            ending = stop.ending
        return self._result(ending)

    def _run(self, picked: Picked, purpose: Purpose) -> Attempt:
        values, smallest = list(self._values(picked)), self._smallest()
        self.lab.status(
            "looking for a set that fails"
            if smallest is None
            else f"down to {counted(len(smallest), 'item')}"
        )
        setting = f"{self.param}={' '.join(map(str, values)) or '(none)'}"
        request = Request(params={**self.base, self.param: values}, purpose=purpose, setting=setting)
        attempt = past_compiling(self.lab, request, self._cut_short.append)
        attempt.judge(self.fault)
        return attempt

    def _shows(self, picked: Picked) -> bool:
        return bool(picked or not self._empty_is_all) and self.oracle.shows(picked)

    def _first_faulty(self) -> Picked | None:
        # The empty list comes first: it is the likeliest known-good case, to run again after a kill.
        self._shows(())
        if self.fault is not None:
            self.oracle.confirm(self._given, 1)
            found = self._shows(self._given) or any(
                self.oracle.again(self._given).judgement == "reproduced" for _ in range(4)
            )
            return self._given if found else None
        if not self._shows(self._given) and self._given in self._untold():
            return None  # nor would other sets get further, each with its own cold cache
        faulty = self._given if self._shows(self._given) else self._hunt()
        if faulty is not None:
            self.fault = next(one.fault for one in self.oracle.tried[faulty] if one.fault)
            for attempt in self.oracle.attempts:
                attempt.judge(self.fault)
        return faulty

    def _hunt(self) -> Picked | None:
        """The user's list passed, but a part of it may not: the other items may be a cure."""
        found = None
        for picked in itertools.islice(self._suspects(), 2 * MOST_SETS + 3 * len(self._all)):
            if self._shows(picked):
                # Leaving an item out may just break the program. A hang is the likelier quarry.
                if any(
                    is_hang(one.signature) or one.run.outcome == "crashed"
                    for one in self.oracle.tried[picked]
                ):
                    return picked
                found = picked if found is None else found
        if found is None and any(self.oracle.again(self._given).judgement == "reproduced" for _ in range(4)):
            return self._given
        return found

    def _suspects(self) -> Iterator[Picked]:
        if len(self._all) > FEW:
            yield from (
                self._all[:size] for size in range(1, len(self._all) + 1)
            )  # as optimisation levels go
            yield from (self._all[:index] + self._all[index + 1 :] for index in self._all)
        yield from subsets(self._all)

    def _solve(self, faulty: Picked) -> None:
        """Start over whenever a confirmation shows that passes were believed too readily."""
        while True:
            needed = self.oracle.passes_needed
            minimal = self._minimise(faulty)
            self.oracle.confirm(minimal, 3)
            if self.oracle.passes_needed > needed:
                continue
            self._cure = None
            if (cure := self._find_cure(minimal)) is not None:
                self.oracle.confirm(_joined(minimal, cure), 3)
                if self._shows(_joined(minimal, cure)):
                    continue
            self._cure = cure
            return

    def _minimise(self, faulty: Picked) -> Picked:
        if len(faulty) > FEW:
            faulty = shrink(faulty, self._shows)
        # Try everything smaller, if that is not too much: within the user's list, or else within this set.
        pool = self._given if set(faulty) <= set(self._given) else self._all
        for among in (pool, faulty):
            smaller = itertools.takewhile(lambda picked: len(picked) < len(faulty), subsets(among))
            if len(sets := list(itertools.islice(smaller, MOST_SETS + 1))) <= MOST_SETS:
                minimal = next((picked for picked in sets if self._shows(picked)), faulty)
                self._exhaustive = among is pool or len(minimal) <= 1
                return minimal
        return faulty

    def _find_cure(self, minimal: Picked) -> Picked | None:
        rest = tuple(index for index in self._all if index not in minimal)

        def cures(added: Picked) -> bool:
            return bool(added) and self.oracle.passes(_joined(minimal, added))

        if len(rest) <= FEW:
            return next(filter(cures, subsets(rest)), None)
        known = [picked for picked in self.oracle.tried if set(minimal) < set(picked)]
        for picked in (*sorted(known, key=len), self._all):
            if cures(added := tuple(index for index in picked if index not in minimal)):
                return shrink(added, cures)
        return next(((index,) for index in rest[:MOST_SETS] if cures((index,))), None)

    def _untold(self) -> list[Picked]:
        """The sets that never got past the compiler."""
        tried = self.oracle.tried.items()
        return [picked for picked, runs in tried if all(cut_while_compiling(one.run) for one in runs)]

    def _values(self, picked: Iterable[int]) -> tuple[Scalar, ...]:
        return tuple(self.items[index] for index in picked)

    def _smallest(self) -> Picked | None:
        return self.oracle.smallest_shown() if self.fault else None

    def smallest_failure(self) -> Attempt | None:
        smallest = self._smallest()
        runs = [] if smallest is None else self.oracle.tried[smallest]
        return next((attempt for attempt in runs if attempt.judgement == "reproduced"), None)

    def _result(self, ending: Ending) -> ReduceResult:
        smallest = self._smallest()
        minimal = None if smallest is None else self._values(smallest)
        cure = None if self._cure is None else self._values(self._cure)
        attempts = [*self.oracle.attempts, *self._cut_short]
        trials, controls = tables(attempts)
        notes = still_compiling(attempts)
        open_below = smallest is not None and any(len(picked) < len(smallest) for picked in self._untold())
        self._exhaustive &= not open_below
        if self.oracle.passes_needed > 1:
            notes.append(
                f"The fault is intermittent, so a set had to pass {self.oracle.passes_needed} times."
            )
        others = {
            one.signature.text
            for one in self.oracle.attempts
            if one.signature and one.judgement == "different"
        }
        notes += [f"Some sets showed another fault, and were left out: {text}." for text in sorted(others)]
        return ReduceResult(
            param=self.param,
            items=self.items,
            minimal=minimal,
            cure=cure,
            exhaustive=self._exhaustive,
            summary=self._summary(minimal, cure, ending, open_below),
            notes=tuple(notes),
            signature=self.fault,
            ending=ending,
            exit_status=int(minimal is None or ending != "finished"),
            trials=trials,
            controls=controls,
        )

    def _summary(
        self,
        minimal: Sequence[Scalar] | None,
        cure: Sequence[Scalar] | None,
        ending: Ending,
        open_below: bool,
    ) -> str:
        verb = does(self.fault)
        if minimal is None and (self._untold() or (self._cut_short and ending != "finished")):
            return "Undecided: no set showed a fault, but some were ended while they were still compiling."
        if minimal is None and not self.oracle.tried:
            return "Undecided: no trial finished."
        if minimal is None:
            tried = counted(len(self.oracle.tried), "set")
            return f"Nothing to reduce: none of the {tried} tried showed the fault."
        if not minimal:
            text = f"It {verb} even with no {self.param}."
        elif open_below or (ending != "finished" and not self._exhaustive):
            return f"It {verb} with {listed(minimal)}, the smallest set of {self.param} found so far."
        elif len(minimal) == 1:
            text = f"It {verb} with {minimal[0]} alone."
        else:
            least = "with no smaller set" if self._exhaustive else "not if any one of them is dropped"
            text = f"It {verb} with {listed(minimal)} together, and {least}."
        if cure:
            return f"{text} Adding {listed(cure)} cures it."
        sought = ending == "finished" and len(self.items) > len(minimal)
        return f"{text} No addition that was tried cures it." if sought else text


def _joined(one: Picked, other: Picked) -> Picked:
    return tuple(sorted(one + other))
