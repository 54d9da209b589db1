"""Commands as a person would type them to meet what a run met."""

import os
import shlex
from collections.abc import Sequence

from ..model.plan import Plan
from ..text.secrets.known import KNOWN, shown_variable
from ..vendors.variables import read_by_runtimes


def in_shell(words: Sequence[str], plan: Plan | None = None) -> str:
    """With the variables that runtimes read, and the plan's own and its folder. Secrets are left out."""
    given = {name: os.environ[name] for name in sorted(os.environ) if read_by_runtimes(name)}
    given |= plan.env if plan else {}
    shown = (
        name for name, value in given.items() if name.isidentifier() and shown_variable(name, value) == value
    )
    variables = "".join(f"{name}={shlex.quote(given[name])} " for name in shown)
    return (f"cd {shlex.quote(plan.cwd)} && " if plan and plan.cwd else "") + variables + shlex.join(words)


def own_command(plan: Plan, command: Sequence[str]) -> str:
    """The program's own command line. Ours go by their names: their folder means nothing to others."""
    words = [os.path.basename(word) if word.endswith("/bin/stallscope-kernels") else word for word in command]
    # A short secret can be told only while it is a word of its own.
    return in_shell([*map(KNOWN.hide_word, ("", *words), words)], plan)
