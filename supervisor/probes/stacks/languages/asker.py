"""Decides when each process is asked for the stacks of its own language, and keeps the answers."""

import time
from collections.abc import Callable, Sequence
from importlib import import_module

from msgspec import Struct

from ....linux.memory import Memory, mappings
from ....model.evidence import Process
from ....model.verdict import Gap
from ....vendors.languages import language
from ...failure import as_gap
from ..unwind import Unwinder
from .runtimes import runtimes_in
from .subject import Answer, Subject, Unreadable

_BUDGET_S = 5.0  # of one look
_RESTING_SHARE = 0.05  # of a CPU; an idle runtime's own timers take far less


class _Known(Struct):
    seen_s: float
    cpu_s: float
    asked_s: float = 0.0
    was_resting: bool = False  # when it was asked
    answer: Answer = []


class LanguageStacks:
    """For one stall. Answers are dear, so a process is asked once it has lasted from one look to the next,
    when it has come to rest since, and at thorough looks."""

    def __init__(self, unwinder: Callable[[int, int], Unwinder], passive: bool) -> None:
        self._unwinder = unwinder
        self._passive = passive
        self._known: dict[tuple[int, str], _Known] = {}  # by name too, which an exec changes

    def read(self, processes: Sequence[Process], thorough: bool, doomed: bool) -> Answer:
        now_s, before = time.monotonic(), self._known
        self._known = {
            (p.pid, p.name): before.get((p.pid, p.name)) or _Known(now_s, p.cpu_s) for p in processes
        }
        for process in sorted(processes, key=lambda p: self._known[p.pid, p.name].asked_s):
            known = self._known[process.pid, process.name]
            resting = process.cpu_s - known.cpu_s < _RESTING_SHARE * (now_s - known.seen_s)
            due = known.seen_s < now_s and (not known.asked_s or resting > known.was_resting)
            known.seen_s, known.cpu_s = now_s, process.cpu_s
            if not (thorough or due):
                continue
            if time.monotonic() < now_s + _BUDGET_S:
                children = [each for each in processes if each.ppid == process.pid]
                known.answer = self._ask(process, children, known.answer, resting, doomed)
                known.asked_s, known.was_resting = now_s, resting
            elif not known.asked_s:
                known.answer = [Gap("some processes' stacks in their own language", "time ran out")]
        return [each for known in self._known.values() for each in known.answer]

    def _ask(
        self, process: Process, children: list[Process], earlier: Answer, resting: bool, doomed: bool
    ) -> Answer:
        entry = process.threads[0].tid
        try:
            unwinder = self._unwinder(process.pid, entry)
        except OSError:
            unwinder = None  # The native stacks say why.
        answer: Answer = []
        with Memory(entry) as memory:
            may_ask = doomed or (resting and not self._passive)
            space = mappings(entry)
            for name, paths in runtimes_in(space, memory).items():
                subject = Subject(process, children, space, paths, memory, unwinder, may_ask, doomed, earlier)
                what = f"{language(name).title} frames of {process.name} (pid {process.pid})"
                with as_gap(what, answer.append):
                    try:
                        answer += import_module(f".{name}", __package__).stacks(subject)
                    except Unreadable as error:
                        answer.append(Gap(what, *error.args))
        return answer
