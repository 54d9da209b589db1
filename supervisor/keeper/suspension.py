"""Ctrl-Z: stops the tree and the clocks together, and starts them again."""

import signal

from ..probes import procfs
from ..probes.procfs import Stat
from ..probes.tree import Tree
from .clock import RunClock
from .job import Job
from .teardown import send


class Suspension:
    def __init__(self, job: Job, tree: Tree, clock: RunClock) -> None:
        self._job = job
        self._tree = tree
        self._clock = clock
        self._ordered = False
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

    def poll(self) -> None:
        """A job that reads the terminal from the background is stopped whole, and cannot tell us."""
        if self._job.group is not None and not self._ordered:
            self._clock.hold("suspended", procfs.state(self._job.caller) == "T")
