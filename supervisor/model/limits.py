"""How a run is watched, as opposed to what is run."""

from typing import Any, Literal

from msgspec.structs import replace

from .base import Frozen

EndOn = Literal["proven", "likely"]
"""What ends a stuck run: only proof that nothing could move it on, or that it looks stuck."""


class Limits(Frozen, frozen=True, kw_only=True):
    stall_after_s: float = 10.0
    hang_after_s: float = 300.0
    timeout_s: float | None = None
    grace_s: float = 2.0  # between TERM and KILL
    max_rss_bytes: int | None = None
    # Predicted seconds by phase name, and under "" for the whole run. Far beyond one, the run is overdue.
    expected_s: dict[str, float] = {}
    end_on: EndOn | None = None  # None acts as "proven", and is in results that are older than this choice
    end_on_stated: bool = False  # by the user or the recipe; otherwise it follows from hang_after

    def stating(self, **stated: Any) -> "Limits":
        """With what a recipe or the user says. Whoever states a hang_after knows their program."""
        if "end_on" in stated or self.end_on_stated:
            return replace(self, **stated, end_on_stated=True)
        return replace(
            self, **stated, end_on="likely" if "hang_after_s" in stated else self.end_on or "proven"
        )


class Options(Frozen, frozen=True, kw_only=True):
    """The defaults suit a trial: nothing is shown and nothing is read."""

    relay: bool = False  # copy the program's output to ours
    stdin: bool = False  # pass our stdin on; otherwise it reads /dev/null
    pty: bool | None = None  # None: as the plan says
    # Processes that outlive the program. finish: those that work may finish, and then the rest are ended.
    leftovers: Literal["leave", "finish", "end"] = "finish"
    passive: bool = False  # stop no thread before the verdict
    catch_crash: bool = False
    on_hang: Literal["kill", "keep"] = "kill"
    dumps: tuple[Literal["core", "gdb"], ...] = ()
    debuginfod: bool = False
    kernel_log: str | None = None  # a file or FIFO in /dev/kmsg's format, read instead of the kernel's log
    # When to gather the costly part of the environment (packages, OpenCL platforms, `collect`).
    details: Literal["trouble", "always", "never"] = "trouble"
    report: bool = True  # write report.html beside result.json
