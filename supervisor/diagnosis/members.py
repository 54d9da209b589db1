"""Numbers the processes that are ranks or workers, as their launcher does."""

from collections import Counter
from collections.abc import Callable, Sequence

from ..model.base import Frozen
from ..model.evidence import Process
from ..model.stacks import Frame
from ..vendors.threads import RANK_VARIABLES, worker_title


class Member(Frozen, frozen=True):
    title: str  # "rank", "DataLoader worker"
    number: int
    of: str = ""  # " of rank 1", for a worker that a rank started

    def __str__(self) -> str:
        return f"{self.title} {self.number}{self.of}"


def members(processes: Sequence[Process], frames: Callable[[Process], Sequence[Frame]]) -> dict[int, Member]:
    """By pid. `processes` are in the order of their start, and `frames` leaves native ones out."""
    found = _launched(processes)
    started: Counter[tuple[int, str]] = Counter()
    unread: set[tuple[int, str]] = set()
    for process in processes:
        # A sibling that could not be read may be a worker too, and the count would be wrong from there on.
        if not frames(process):
            unread.add((process.ppid, process.name))
        title = worker_title(frames(process))
        if title and process.pid not in found and (process.ppid, process.name) not in unread:
            parent = found.get(process.ppid)
            told = (frame.number for frame in frames(process) if frame.number is not None)
            number = next(told, started[process.ppid, title])
            found[process.pid] = Member(title, number, f" of {parent}" * bool(parent))
            started[process.ppid, title] += 1
    return found


def _launched(processes: Sequence[Process]) -> dict[int, Member]:
    """A rank's wrappers and children have its variables too. It is the first that waits for no child."""
    for variable in RANK_VARIABLES:
        ranks: dict[int, Process] = {}
        for process in processes:
            if variable in process.variables:
                number = int(process.variables[variable])
                wait = ranks[number].threads[0].wait if number in ranks else None
                if number not in ranks or (wait and wait.kind in ("child", "signal")):
                    ranks[number] = process
        if len(ranks) > 1:  # Every process of a batch job is its rank 0.
            return {process.pid: Member("rank", number) for number, process in ranks.items()}
    return {}
