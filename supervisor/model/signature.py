"""What makes two faults the same one."""

from typing import Literal

from .base import Frozen


class Signature(Frozen, frozen=True, kw_only=True):
    """What makes two faults the same one. The phase is no part of it: it may move with the count."""

    # overdue: ended far beyond its prediction. unfinished: ended by a time limit. condition: --bad-if.
    outcome: Literal["hung", "overdue", "unfinished", "crashed", "failed", "condition"]
    cause: str | None = None  # a cause's kind, a signal's name, the way it failed, or the condition
    modules: tuple[str, ...] = ()  # of the stack that matters, innermost first, without the C runtime
    kernel_log: tuple[str, ...] = ()  # the kinds of fault that the kernel logged against it
    errors: tuple[str, ...] = ()  # the kinds of error that a failed run's last lines name
    text: str = ""  # all of it, as a phrase
