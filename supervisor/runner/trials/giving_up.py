"""How long a trial with no time limit may look stuck, so that one trial cannot hold up all the rest.

Only time in which it looks stuck counts, and work or progress starts the count again: see the watchdog.
"""

from msgspec.structs import replace

from .task import Done, Task

_OVERDUE = 10  # times its prediction
_UNPREDICTED = 6  # times hang_after: by default, the whole budget of a search


class GivingUp:
    def __init__(self) -> None:
        self._longest_s: dict[str, float] = {}  # of the passes of each setting

    def learn(self, done: Done) -> None:
        if done.run.outcome == "passed":
            key = done.note.key
            self._longest_s[key] = max(done.run.duration_s, self._longest_s.get(key, 0))

    def limited(self, task: Task) -> Task:
        """Whoever states a timeout, even one of 0, has said how long to wait."""
        limits = task.plan.limits
        if limits.timeout_s is not None or task.options.timeout_s is not None or limits.end_on == "likely":
            return task
        if (passed_s := self._longest_s.get(task.note.key)) is None:
            limit_s = _UNPREDICTED * limits.hang_after_s
        else:
            limit_s = max(_OVERDUE * passed_s, passed_s + limits.hang_after_s)
        plan = replace(task.plan, limits=replace(limits, give_up_after_s=limit_s))
        return replace(task, plan=plan, warmups=tuple(map(self.limited, task.warmups)))
