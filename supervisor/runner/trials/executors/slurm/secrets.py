"""Keeps secrets out of the files that carry work to a Slurm job. They travel in the job's environment."""

import json
import os
import re

from msgspec.structs import replace

from .....model.errors import StallscopeError
from .....record.hiding import hidden, hidden_values
from .....text.secrets.known import KNOWN
from .....text.secrets.rewrite import Rewriter
from ...task import Task

VARIABLE = "STALLSCOPE_SECRETS"


class Packer(Rewriter):
    """Puts a number between NULs, which no command can hold, in the place of each secret."""

    def __init__(self) -> None:
        self._pattern = "|".join(map(re.escape, sorted(KNOWN.values(), key=len, reverse=True))) or "(?!)"
        self._numbers: dict[str, int] = {}

    def text(self, text: str) -> str:
        numbers = self._numbers
        return re.sub(self._pattern, lambda found: f"\0{numbers.setdefault(found[0], len(numbers))}\0", text)

    def pack(self, task: Task) -> Task:
        plan = replace(self.rewrite(task.plan), params=hidden_values(task.plan.params))
        warmups = tuple(map(self.pack, task.warmups))
        return replace(
            task, plan=plan, reproduce=hidden(task.reproduce), note=hidden(task.note), warmups=warmups
        )

    def variables(self) -> dict[str, str]:
        return {VARIABLE: json.dumps([list(self._numbers), KNOWN.export()])} if self._numbers else {}


class Unpacker(Rewriter):
    def __init__(self) -> None:
        """The benchmark does not get the variable."""
        self._values: list[str] = []
        if sent := os.environ.pop(VARIABLE, None):
            self._values, known = json.loads(sent)
            KNOWN.adopt(known)

    def text(self, text: str) -> str:
        if "\0" in text and not self._values:
            raise StallscopeError(f"the job needs the variable {VARIABLE}, which Slurm did not pass on")
        return re.sub("\0(\\d+)\0", lambda found: self._values[int(found[1])], text)

    def unpack(self, task: Task) -> Task:
        return replace(task, plan=self.rewrite(task.plan))
