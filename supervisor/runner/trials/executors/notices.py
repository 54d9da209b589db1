"""Says that a trial has stalled, and what would end it, so that nobody waits in the dark."""

from collections.abc import Callable

from ....model.events import Announced, Event, StallSeen
from ....model.plan import Plan
from ....model.run import Stall
from ....model.verdict import STUCK, Cause
from ....text.units import format_duration

_MOST = 20  # for one trial, which may hold a whole suite of tests


class StallNotices:
    """An observer of one trial. `name` gives what is running in it just now."""

    def __init__(self, plan: Plan, name: Callable[[], str], tell: Callable[[str], None]) -> None:
        self._plan, self._name, self._tell = plan, name, tell
        self._stall: Stall | None = None
        self._told: set[tuple[str, str]] = set()

    def __call__(self, event: Event) -> None:
        if isinstance(event, StallSeen):
            stall = self._stall = event.stall
            if stall.end_s is None and stall.cause and stall.cause.kind in STUCK and stall.end_on != "likely":
                self._stuck(stall, stall.cause)
        elif isinstance(event, Announced) and event.cause.kind not in STUCK:
            ending = "While that lasts, it will not be ended without --timeout."
            self._once("shows no progress", event.cause, ending)

    def _stuck(self, stall: Stall, cause: Cause) -> None:
        if cause.doubt:
            ending = "It will not be ended without --hang-after or --timeout."
            if (limit_s := self._plan.limits.give_up_after_s) and not cause.has_deadline:
                limit = format_duration(limit_s)
                ending = f"It is ended as unfinished after {limit}; --hang-after or --timeout changes that."
            self._once("has stalled", cause, f"That is no proof of a hang, since {cause.doubt}. {ending}")
        elif cause.ends_run("proven") and not cause.cycle:  # A cycle is ended at once.
            limit = format_duration(stall.hang_after_s or self._plan.limits.hang_after_s)
            self._once("is stuck", cause, f"It counts as hung after {limit}; --hang-after shortens that.")

    def _once(self, what: str, cause: Cause, ending: str) -> None:
        if self._has_time_limit() or len(self._told) >= _MOST:
            return
        if (name := self._name(), what) not in self._told:
            self._told.add((name, what))
            self._tell(f"{name} {what}: {cause.summary} {ending}")

    def _has_time_limit(self) -> bool:
        """A test's limit is that of a phase."""
        phases, limits = self._plan.phases, self._plan.limits
        in_a_phase = self._stall and self._stall.phase is not None
        own = phases and all(phase.timeout_s for phase in phases) if in_a_phase else limits.lead_in_s
        return limits.timeout_s is not None or bool(own)
