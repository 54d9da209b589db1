"""Times work by the host's clock, which no driver can get wrong, and says that it goes on."""

from dataclasses import dataclass
from time import perf_counter

from .device import KernelLaunch


class ProgressPrinter:
    """Prints how much is done, at most once a second."""

    def __init__(self, total: int, unit: str) -> None:
        self.total, self.unit = total, unit
        self.printed_at = perf_counter()

    def reach(self, done: int) -> None:
        if done < self.total and perf_counter() - self.printed_at >= 1:
            print(f"    {done:,} of {self.total:,} {self.unit}")
            self.printed_at = perf_counter()


def time_s(launch: KernelLaunch, times: int = 1) -> float:
    """Queues the work `times` times over, and waits once."""
    started = perf_counter()
    for _ in range(times - 1):
        launch()
    launch().wait()
    return perf_counter() - started


@dataclass(frozen=True)
class Pace:
    iterations: int
    wait_each: bool  # otherwise every iteration is queued before the one wait
    iteration_s: float = 0.02  # launches are grouped into iterations this long, to hide the cost of a wait

    def launch_s(self, launch: KernelLaunch) -> float:
        """The mean time of one launch, after a warm-up."""
        time_s(launch)
        launches = max(1, int(self.iteration_s / time_s(launch)))
        if not self.wait_each:
            return time_s(launch, launches * self.iterations) / (launches * self.iterations)
        progress, total_s = ProgressPrinter(self.iterations, "iterations"), 0.0
        for done in range(self.iterations):
            total_s += time_s(launch, launches)
            progress.reach(done + 1)
        return total_s / (launches * self.iterations)
