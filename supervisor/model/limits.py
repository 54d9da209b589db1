"""How a run is watched, as opposed to what is run."""

from typing import Literal

from .base import Frozen


class Limits(Frozen, frozen=True, kw_only=True):
    stall_after_s: float = 10.0
    hang_after_s: float = 300.0
    timeout_s: float | None = None
    grace_s: float = 2.0  # between TERM and KILL
    max_rss_bytes: int | None = None
    # Predicted seconds by phase name, and under "" for the whole run. Far beyond one, the run is overdue.
    expected_s: dict[str, float] = {}


class Options(Frozen, frozen=True, kw_only=True):
    """The defaults suit a trial: nothing is shown and nothing is read."""

    relay: bool = False  # copy the program's output to ours
    stdin: bool = False  # pass our stdin on; otherwise it reads /dev/null
    pty: bool = True
    passive: bool = False  # stop no thread before the verdict
    catch_crash: bool = False
    on_hang: Literal["kill", "keep"] = "kill"
    dumps: tuple[Literal["core", "gdb"], ...] = ()
    debuginfod: bool = False
    kernel_log: str | None = None  # a file or FIFO in /dev/kmsg's format, read instead of the kernel's log
    # When to gather the costly part of the environment (packages, OpenCL platforms, `collect`).
    details: Literal["trouble", "always", "never"] = "trouble"
    report: bool = True  # write report.html beside result.json
