"""Where trials run. An executor only runs tasks: the engine decides what to believe and keep."""

from collections.abc import Callable, Generator, Sequence
from typing import Protocol

from ..task import Done, Task


class Executor(Protocol):
    remote: bool  # whether tasks wait in a queue, for other machines

    def on_device(self, task: Task, device: str) -> Task:
        """The task as it would be run on this device."""

    def run(self, tasks: Sequence[Task], starting: Callable[[Task], Task]) -> Generator[Done, None, None]:
        """Yields each as it ends, and starts nothing on its device meanwhile. Closing it ends the rest.

        `starting` is called as late as can be, and gives the task as it is to be run.
        """
