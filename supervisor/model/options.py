"""What the user says about how a target is run. It travels whole from the command line to the keeper."""

from typing import Literal

from .base import Frozen
from .calls import CallsMode
from .limits import EndOn


class Options(Frozen, frozen=True, kw_only=True):
    """The defaults suit a trial: nothing is shown and nothing is read."""

    # Limits that replace the recipe's. As in timeout(1), a timeout of 0 is none.
    stall_after_s: float | None = None
    hang_after_s: float | None = None
    timeout_s: float | None = None
    grace_s: float | None = None
    end_on: EndOn | None = None
    budget_s: float | None = None  # for all the trials of a search
    relay: bool = False  # copy the program's output to ours
    stdin: bool = False  # pass our stdin on; otherwise it reads /dev/null
    pty: bool | None = None  # None: as the plan says
    # Processes that outlive the program. finish: those that work may finish, and then the rest are ended.
    leftovers: Literal["leave", "finish", "end"] = "finish"
    passive: bool = False  # stop no thread before the verdict
    calls: CallsMode = "auto"  # auto: as the plan says
    catch_crash: bool = False
    on_hang: Literal["kill", "keep"] = "kill"
    dumps: tuple[Literal["core", "gdb"], ...] = ()
    debuginfod: bool = False
    kernel_log: str | None = None  # a file or FIFO in /dev/kmsg's format, read instead of the kernel's log
    # When to gather the costly part of the environment (packages, OpenCL platforms, `collect`).
    details: Literal["trouble", "always", "never"] = "trouble"
    whole_logs: bool = False  # a suite reads them for what its tests did
    report: bool = True  # write report.html beside result.json
    # These two only go into the result.
    labels: dict[str, str] = {}
    recipes: dict[str, str] = {}  # set by the target

    @property
    def stated_limits(self) -> dict[str, float | str | None]:
        """By their names in Limits."""
        names = ("stall_after_s", "hang_after_s", "timeout_s", "grace_s", "end_on")
        stated = {name: value for name in names if (value := getattr(self, name)) is not None}
        return stated | ({"timeout_s": None} if self.timeout_s == 0 else {})
