"""Job control. Ctrl-Z stops the tree and the clocks together, and `fg` starts them again."""

import os
import signal
from contextlib import suppress

from ..linux import procfs
from ..linux.procfs import Stat
from ..linux.tree import Tree
from ..model.verdict import Finding
from .clock import RunClock
from .job import Job
from .teardown import send


class Suspension:
    def __init__(self, job: Job, tree: Tree, clock: RunClock) -> None:
        self._job = job
        self._tree = tree
        self._clock = clock
        self._ordered = False
        self._awaits_foreground = False
        self._stopped: list[Stat] = []

    def set(self, on: bool) -> None:
        self._ordered = on
        self._clock.hold("suspended", on)
        if on:
            # A terminal stops its foreground group itself. What was stopped before must stay so afterwards.
            running = [m for m in self._tree.scan() if m.group != self._job.group and m.state != "T"]
            send(running, signal.SIGSTOP)
            self._stopped += running
        elif self._stopped:
            started = {(member.pid, member.started) for member in self._stopped}
            send((m for m in self._tree.scan() if (m.pid, m.started) in started), signal.SIGCONT)
            self._stopped = []

    def await_foreground(self, number: int) -> Finding | None:
        """The terminal has stopped the program with this signal. Gives what to say, unless it was said."""
        if self._awaits_foreground:
            return None
        self._awaits_foreground = True
        return Finding(
            "background-terminal",
            f"It used the terminal from the background, and was stopped by {signal.Signals(number).name}. "
            "`fg` lets it go on. To run it in the background, add </dev/null.",
        )

    def poll(self) -> None:
        if self._job.group is None or self._ordered:
            return
        # A job that gets SIGSTOP is stopped whole, and cannot tell us.
        self._clock.hold("suspended", procfs.state(self._job.caller) == "T")
        with suppress(OSError):
            # The shell never saw the caller stop, so its `fg` may send no SIGCONT.
            if self._awaits_foreground and os.tcgetpgrp(0) == self._job.group:
                self._awaits_foreground = False
                send((m for m in self._tree.scan() if m.group == self._job.group), signal.SIGCONT)
