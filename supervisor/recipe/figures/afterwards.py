"""Reads the metrics that wait for the run's end: those in result files, and those in JSON or CSV."""

import os
from collections.abc import Callable, Iterator

from ...model.plan import MetricRule, Plan
from ...text.terminal import without_codes
from .collector import Collector
from .spots import Search, spots_in_file
from .structured import Field, MalformedError, csv_fields, documents, json_fields

MAX_TEXT = 16 * 2**20


class Afterwards:
    """Make one just before the program starts: a result file that has not changed since is not read."""

    def __init__(self, plan: Plan, collector: Collector, refuse: Callable[[MetricRule, str], None]) -> None:
        self._collector = collector
        self._refuse = refuse
        self._sources: dict[str | None, list[MetricRule]] = {}  # by file; None is the output
        for rule in plan.metrics:
            if rule.file or not rule.pattern:
                path = os.path.join(plan.cwd or "", rule.file) if rule.file else None
                self._sources.setdefault(path, []).append(rule)
        self._stamps = {path: _stamp(path) for path in self._sources if path}
        self._output: dict[str, list[str]] = {}
        self._room = MAX_TEXT + 1 if None in self._sources else 0

    def hold(self, stream: str, text: str) -> None:
        if self._room > 0:
            self._output.setdefault(stream, []).append(text)
            self._room -= len(text)

    def read(self, at_s: float, even_stale: bool, searcher: Callable[[MetricRule], Search]) -> None:
        for path, rules in self._sources.items():
            where = f"The result file {path}" if path else "The output"
            try:
                texts = self._texts(path, even_stale)
            except MalformedError as error:
                texts = []
                for rule in rules:
                    self._refuse(rule, f"{where} {error}.")
            parsed = [documents(text) for text in texts if any(rule.json for rule in rules)]
            for rule in rules:
                try:
                    for field in _fields(rule, texts, parsed):
                        self._collector.from_field(rule, field, at_s)
                except MalformedError as error:
                    self._refuse(rule, f"{where} cannot be read: {error}.")
                for text in texts if rule.pattern else ():
                    for spot, line in spots_in_file(rule, searcher(rule), text):
                        self._collector.from_line(spot, line, at_s, rule.phase, None)

    def _texts(self, path: str | None, even_stale: bool) -> list[str]:
        limit = f"is over the limit of {MAX_TEXT >> 20} MiB"
        if path is None:
            if self._room <= 0:
                raise MalformedError(f'{limit} for JSON and CSV; have the program write them to a "file"')
            return [without_codes("".join(pieces)) for pieces in self._output.values()]
        if not os.path.isfile(path) or (not even_stale and _stamp(path) == self._stamps[path]):
            return []
        try:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                text = file.read(MAX_TEXT + 1)
        except OSError as error:
            raise MalformedError(f"cannot be read: {error.strerror}") from error
        if len(text) > MAX_TEXT:
            raise MalformedError(limit)
        return [without_codes(text)]


def _fields(
    rule: MetricRule, texts: list[str], parsed: list[tuple[list[object], str | None]]
) -> Iterator[Field]:
    if rule.csv:
        for text in texts:
            yield from csv_fields(text, rule.csv)
    elif rule.json:
        found = [field for every, _ in parsed for field in json_fields(every, rule.json)]
        yield from found
        if not (found or rule.optional) and (problem := next((why for _, why in parsed if why), None)):
            raise MalformedError(problem)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
