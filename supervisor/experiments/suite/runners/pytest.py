"""pytest, with or without xdist. plugin/stallscope_pytest.py says what it does."""

import json
import os
import re
import signal
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ....model.plan import Plan
from .base import Runner, SeenTest

_MARK = "@stallscope "
_FATAL = re.compile(r"Fatal Python error: (.+)")
_SIGNALS = {(signal.strsignal(number) or "").lower(): number for number in signal.Signals}


class Pytest(Runner):
    name, log = "pytest", "stderr.log"
    start = r'@stallscope \["start", "(?P<name>\d+)"'
    collecting = r'@stallscope \["collecting", "(?P<file>.*)"\]'

    def __init__(self, plan: Plan, at: int) -> None:
        super().__init__(plan, at)
        self._current: dict[str, SeenTest] = {}
        self._collected: dict[str, str] = {}  # names, by key
        self._loose: list[str] = []  # what no test is known to have written: a dying worker's stack
        self._root = ""

    def read(self, line: str) -> None:
        try:
            kind, key, *values = json.loads(line.partition(_MARK)[2])
        except ValueError:
            running = self.running() if len(self._current) == 1 else []
            for test in running:
                test.lines.append(line)
            self._loose = [line] if _FATAL.match(line) else [*self._loose[:100], line]
            return
        if kind == "root":
            self._root = key
        elif kind == "collected":
            self._collected[key] = values[0]
            self.planned = len(self._collected)
        elif kind == "start":
            self._current[key] = self.begin(key, values[0])
            self._current[key].pid = values[1]
        elif kind == "said" and key in self._current:
            self._current[key].lines.append(values[0])
        elif kind == "place" and key in self._current:
            self._current[key].place = values[0]
        elif kind == "end" and key in self._current:
            test = self._current.pop(key)
            test.outcome, test.seconds, test.said = values
            if test.outcome == "crashed":
                test.lines += self._loose
                fatal = _FATAL.match(self._loose[0]) if self._loose else None
                test.signal, self._loose = _SIGNALS.get(fatal[1].lower()) if fatal else None, []

    def whole(self) -> Plan:
        self._current.clear()
        argv, after = self.plan.argv, self.at + 1
        given = (os.environ | self.plan.env).get("PYTHONPATH")
        path = os.pathsep.join(filter(None, (given, str(Path(__file__).with_name("plugin")))))
        argv = (*argv[:after], "-p", "stallscope_pytest", *argv[after:])
        return replace(self.plan, argv=argv, env=self.plan.env | {"PYTHONPATH": path})

    def rest(self, scratch: Path) -> Plan | None:
        if self._collected and not self.unstarted():
            return None
        scratch.write_text("\n".join(self.tests))
        plan = self.whole()
        return replace(plan, env=plan.env | {"STALLSCOPE_TESTS_DONE": str(scratch)})

    def alone(self, test: SeenTest) -> Sequence[str]:
        """Without the user's own paths, which would add to it, and without xdist."""
        kept, words = [], iter(self.plan.argv[self.at + 1 :])
        for word in words:
            if word in ("-n", "--numprocesses", "--dist"):
                next(words, None)
            elif word in ("-c", "-k", "-m", "-o", "-p", "--rootdir", "--basetemp", "--ignore", "--deselect"):
                kept += [word, next(words, "")]
            elif not (
                re.match(r"-n|--numprocesses=|--dist=", word) or os.path.exists(word.partition("::")[0])
            ):
                kept.append(word)
        path, colons, rest = test.name.partition("::")
        return (
            *self.plan.argv[: self.at + 1],
            *kept,
            os.path.relpath(os.path.join(self._root, path)) + colons + rest,
        )

    def unstarted(self) -> list[str]:
        return [name for key, name in self._collected.items() if key not in self.tests]
