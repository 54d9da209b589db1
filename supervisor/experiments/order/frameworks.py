"""How to run some of a program's tests, and to read from its output what really ran."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...model.base import Value
from ...model.plan import TestRule
from ...runner.trials.request import Launch, Request
from ...text.patterns import Pattern

Tests = tuple[str, ...]
_GTEST_LINE = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]+\.[^\s,]+)")
_LONGEST_FILTER = 100_000  # Linux takes no argument over 128 KiB
_MOST_NAMES = 50  # ctest refuses a pattern of about 57 KB, so more tests go by number
SEEDS = 10


class Seen(NamedTuple):
    started: Tests  # in order, without those skipped
    failed: Tests
    unfinished: str | None = None  # it was running when the output ended


class Suite(ABC):
    @abstractmethod
    def whole(self) -> Request:
        """The run that the user asked for."""

    @abstractmethod
    def only(self, tests: Tests) -> Request:
        """These tests, which are in their usual order."""

    @abstractmethod
    def read(self, lines: Sequence[str]) -> Seen | None:
        """None if the program does not say."""

    @abstractmethod
    def reorderings(self, tests: Tests, first: str, wanted: Tests) -> Iterator[tuple[Tests, Request]]:
        """Runs that may put `first` before the rest of `wanted`, each with the tests that it asks for."""

    def listed(self) -> Tests:
        """The tests, if they are known without running any."""
        return ()


def is_googletest(lines: Sequence[str]) -> bool:
    return any(_GTEST_LINE.search(line) for line in lines)


def read_googletest(lines: Sequence[str]) -> Seen:
    started: list[str] = []
    failed, running = [], None
    for found in filter(None, map(_GTEST_LINE.search, lines)):
        mark, name = found.groups()
        if mark == "RUN":
            started.append(running := name)
        elif name == running:  # the summary names failed and skipped tests again
            running = None
            if mark == "FAILED":
                failed.append(name)
            elif mark == "SKIPPED":
                started.pop()
    return Seen(tuple(started), tuple(failed), running)


class GoogleTest(Suite):
    """A filter picks tests but never reorders them; only a shuffle does."""

    def __init__(self, launch: Launch | None = None, base: Mapping[str, Value] | None = None) -> None:
        self._whole = Request(params=dict(base or {}), launch=launch)
        self._suites: dict[str, list[str]] = {}

    def whole(self) -> Request:
        return self._whole

    def only(self, tests: Tests) -> Request:
        selection = ":".join(tests)
        if len(selection) > _LONGEST_FILTER:
            selection = ":".join(self._by_suite(tests))
        # The last flag wins over the user's own. The variable gets through a wrapper that drops arguments.
        return replace(
            self._whole, args=(f"--gtest_filter={selection}",), quiet_env={"GTEST_FILTER": selection}
        )

    def _by_suite(self, tests: Tests) -> Iterator[str]:
        for suite, names in itertools.groupby(tests, lambda name: name.partition(".")[0]):
            wanted = list(names)
            yield from [f"{suite}.*"] if wanted == self._suites.get(suite) else wanted

    def read(self, lines: Sequence[str]) -> Seen:
        seen = read_googletest(lines)
        if not self._suites:
            for name in seen.started:
                self._suites.setdefault(name.partition(".")[0], []).append(name)
        return seen

    def reorderings(self, tests: Tests, first: str, wanted: Tests) -> Iterator[tuple[Tests, Request]]:
        plain = self.only(wanted)
        for seed in range(1, SEEDS + 1):
            args = (*plain.args, "--gtest_shuffle", f"--gtest_random_seed={seed}")
            variables = {"GTEST_SHUFFLE": "1", "GTEST_RANDOM_SEED": str(seed)}
            yield wanted, replace(plain, args=args, quiet_env=plain.quiet_env | variables)


class ListedTests(Suite):
    """Any program that takes its tests as a list parameter."""

    def __init__(
        self, param: str, tests: Tests, rule: TestRule | None, base: Mapping[str, Value] | None = None
    ) -> None:
        self._param, self._tests, self._base = param, tests, dict(base or {})
        self._started = Pattern(rule.started) if rule and rule.started else None
        self._failed = Pattern(rule.failed) if rule and rule.failed else None
        self._ended = Pattern(rule.ended) if rule and rule.ended else None

    def whole(self) -> Request:
        return self.only(self._tests) if self._tests else Request(params=self._base)

    def only(self, tests: Tests) -> Request:
        return Request(params={**self._base, self._param: list(tests)})

    def listed(self) -> Tests:
        return self._tests

    def read(self, lines: Sequence[str]) -> Seen | None:
        if self._started is None:
            seen = read_googletest(lines)
            return seen if seen.started and set(seen.started) <= set(self._tests or seen.started) else None
        started, failed, ended = (
            tuple(found["name"] for line in lines if pattern and (found := pattern.search(line)))
            for pattern in (self._started, self._failed, self._ended)
        )
        running = [test for test in started if test not in ended] if self._ended else started[-1:]
        return Seen(started, failed, running[0] if running and not failed else None)

    def reorderings(self, tests: Tests, first: str, wanted: Tests) -> Iterator[tuple[Tests, Request]]:
        for among in dict.fromkeys((tests, wanted)):
            order = (first, *(test for test in among if test != first))
            yield order, self.only(order)


class CTest(ListedTests):
    """`tests` are those that the user's own command selects, which is what ctest numbers them among."""

    def __init__(
        self, param: str, tests: Tests, rule: TestRule, base: Mapping[str, Value], filtered: bool
    ) -> None:
        super().__init__(param, tests, rule, base)
        self._filtered = filtered  # by a pattern of the user's, which would overrule ours

    def only(self, tests: Tests) -> Request:
        if (len(tests) <= _MOST_NAMES and not self._filtered) or set(tests).isdisjoint(self._tests):
            return super().only(tests)
        places = {test: place for place, test in enumerate(self._tests, 1)}
        numbers = sorted(places[test] for test in tests if test in places)  # a fixture comes unasked
        run = sum(number == numbers[0] + index for index, number in enumerate(numbers))
        selection = (numbers[0], numbers[run - 1], 1, *numbers[run:])  # a range with its stride, then more
        return Request(params=self._base, args=("-I", ",".join(map(str, selection))))
