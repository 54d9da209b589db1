"""Asks each process's runtime for its stacks, by the table of languages below."""

from collections.abc import Sequence

from ...model.evidence import Process
from ...model.stacks import Stack
from ...model.verdict import Gap
from ..failure import as_gap
from .python_stacks import is_python, python_stacks

_MOST_PROCESSES = 8


class LanguageStacks:
    """Keeps the answers of one stall, since they are dear."""

    def __init__(self, passive: bool) -> None:
        self._passive = passive
        self._found: dict[int, list[Stack] | Gap] = {}

    def read(self, processes: Sequence[Process], again: bool, doomed: bool) -> tuple[list[Stack], list[Gap]]:
        stacks: list[Stack] = []
        gaps: list[Gap] = []
        if again:
            with as_gap("Python stacks", gaps.append):
                pythons = [process for process in processes if is_python(process)][:_MOST_PROCESSES]
                self._found = {process.pid: python_stacks(process) for process in pythons}
        for process in processes:
            found = self._found.get(process.pid, [])
            if isinstance(found, Gap):
                gaps.append(found)
            else:
                stacks += found
        return stacks, gaps
