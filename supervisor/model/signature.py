"""What makes two faults the same one."""

from typing import Literal

from .base import Frozen


class Signature(Frozen, frozen=True, kw_only=True):
    """It holds no line number, address, count or phase, since those move while the fault stays."""

    # overdue: ended far beyond its prediction. unfinished: ended by a time limit. condition: --bad-if.
    outcome: Literal["hung", "overdue", "unfinished", "crashed", "failed", "condition"]
    cause: str | None = None  # a cause's kind, a signal's name, the way it failed, or the condition
    modules: tuple[str, ...] = ()  # the library that it is in, and the program
    kernel_log: tuple[str, ...] = ()  # the kinds of fault that the kernel logged against it
    errors: tuple[str, ...] = ()  # the kinds of error that a failed run's last lines name
    text: str = ""  # as a phrase, with how this run was ended
    # One line that is the same whenever this fault strikes, whichever limit ends the run.
    # Empty in the rows of a search that is older than this key.
    key: str = ""
    error: str | None = None  # the exception, assertion or panic that it printed: "ZeroDivisionError"
    message: str | None = None  # its statement or message, with # for whatever may vary
    place: str | None = None  # the user's own function, kernel or test
    api: str | None = None  # the runtime or library that the place has called: "MPI", "OpenCL"
    call: str | None = None  # "MPI_Wait", "clFinish", "write"
    callers: tuple[str, ...] = ()  # of a busy loop's place, innermost first: the loop may lie in any
