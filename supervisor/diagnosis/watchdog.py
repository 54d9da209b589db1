"""Decides when to look at a run and when to end it. Reads no clock and sends no signal.

Call one of the `on_` methods when something happens, and `on_tick` by `deadline_s`. Each returns what to do.
"""

import math
from collections import deque
from collections.abc import Sequence

from msgspec import Struct

from ..model.base import Frozen
from ..model.limits import EndOn, Limits
from ..model.plan import PhaseRule
from ..model.run import StopReason
from ..model.verdict import WORKING, Cause, CauseKind
from ..text.units import format_bytes, format_duration

_FIRST_GAP_S = 0.25
_LONGEST_GAP_S = 30.0
_OVERDUE_FACTOR = 10


class OpenStall(Frozen, frozen=True):
    start_s: float
    usual_gap_s: float | None
    hang_after_s: float
    end_on: EndOn


class CloseStall(Frozen, frozen=True):
    end_s: float


class Examine(Frozen, frozen=True):
    deciding: bool = False  # The run would have been ended by now, so it may be asked what could disturb it.


class Reassure(Frozen, frozen=True):
    """Say, once, that this long stall will not be ended."""


class End(Frozen, frozen=True):
    reason: StopReason
    detail: str = ""


Action = OpenStall | CloseStall | Examine | Reassure | End


class _Stall(Struct):
    opened_s: float
    next_look_s: float  # infinite while a look is under way
    assessed_s: float
    stuck_since_s: float | None = None
    undecided_since_s: float | None = None
    looks_stuck_s: float = 0.0  # for how long in all, with or without proof, since it was last seen to work
    reassured: bool = False
    deciding: bool = False


class Watchdog:
    def __init__(self, limits: Limits, phases: Sequence[PhaseRule] = (), attended: bool = False) -> None:
        self._limits = limits
        self._rules = {rule.name: rule for rule in phases}
        self._attended = attended  # a person sits at the program's terminal
        self._rule = PhaseRule("", "", timeout_s=limits.lead_in_s)
        self._phase = ""
        self._phase_began_s = 0.0
        self._excused_s = {"": 0.0}  # compiling or starved, in the run and in its phase
        self._held_up_s = self._phase_held_up_s = self._held_up_at_s = 0.0  # by our reader; and when last
        self._active_s = 0.0  # the last progress or work
        self._gaps: deque[float] = deque(maxlen=255)
        self._stall: _Stall | None = None
        self._ended = False
        self.progress_s = 0.0
        self.longest_gap_s = 0.0

    @property
    def hang_after_s(self) -> float:
        return self._rule.hang_after_s or self._limits.hang_after_s

    @property
    def end_on(self) -> EndOn:
        by_phase = self._rule.hang_after_s and not self._limits.end_on_stated
        return "likely" if by_phase else self._limits.end_on or "proven"

    @property
    def _stall_after_s(self) -> float:
        # A verdict needs time to look first.
        return min(self._rule.stall_after_s or self._limits.stall_after_s, self.hang_after_s)

    @property
    def _give_up_after_s(self) -> float:
        """A phase's own time limit takes its place."""
        limit_s = None if self._rule.timeout_s else self._limits.give_up_after_s
        return max(limit_s or math.inf, self.hang_after_s)

    @property
    def deadline_s(self) -> float:
        if self._ended:
            return math.inf
        own = self._stall.next_look_s if self._stall else self.progress_s + self._stall_after_s
        return min(own, *(at_s for at_s, _ in self._time_limits()), math.inf)

    def on_progress(self, at_s: float) -> list[Action]:
        gap_s = max(at_s - self.progress_s, 0)
        self.longest_gap_s = max(self.longest_gap_s, gap_s)
        if gap_s > 0.02:  # less is one burst of output
            self._gaps.append(gap_s)
        self.progress_s = max(self.progress_s, at_s)
        self._active_s = max(self._active_s, at_s)
        if self._ended or not self._stall:
            return []
        self._stall = None
        return [CloseStall(at_s)]

    def on_phase(self, at_s: float, name: str, rule: str | None = None) -> None:
        self._phase, self._phase_began_s = name, at_s
        self._rule = self._rules.get(rule or name, PhaseRule("", ""))
        self._excused_s = {name: 0.0, "": self._excused_s[""]}
        # Output that is held up announces its phase late.
        self._phase_held_up_s = min(self._held_up_s, max(self._held_up_at_s - at_s, 0))

    def on_held_up(self, at_s: float, length_s: float) -> None:
        """The output has waited this much longer for our reader. Only the run's own limit counts that."""
        if length_s:
            self._held_up_s += length_s
            self._phase_held_up_s += length_s
            self._held_up_at_s = at_s

    def on_sample(self, at_s: float, active: bool, rss_bytes: int) -> list[Action]:
        """`active`: the tree used CPU or moved data. Outside a stall, all of that counts as work."""
        if active and not self._stall:
            self._active_s = at_s
        cap = self._limits.max_rss_bytes
        if cap and rss_bytes > cap:
            return self._end(
                "memory", f"it held {format_bytes(rss_bytes)}, over the limit of {format_bytes(cap)}"
            )
        return []

    def on_tick(self, at_s: float) -> list[Action]:
        if self._ended:
            return []
        for limit_s, end in self._time_limits():
            if at_s >= limit_s:
                return self._end(end.reason, end.detail)
        if not self._stall and at_s >= self.progress_s + self._stall_after_s:
            self._stall = _Stall(opened_s=at_s, next_look_s=math.inf, assessed_s=at_s)
            usual_s = sorted(self._gaps)[len(self._gaps) // 2] if self._gaps else None
            return [OpenStall(self.progress_s, usual_s, self.hang_after_s, self.end_on), Examine()]
        if self._stall and at_s >= self._stall.next_look_s:
            self._stall.next_look_s = math.inf
            return [Examine(self._stall.deciding)]
        return []

    def on_look(
        self,
        at_s: float,
        found: Cause | None,
        *,
        at_once: bool = False,
        unasked: bool = False,
        starved_share: float = 0.0,
    ) -> list[Action]:
        """`found` is None if the look gave no answer, as the first never does.

        `unasked`: there is a question to put to the program before it is ended.
        """
        stall, cause = self._stall, found.kind if found else None
        if self._ended or not stall:
            return []
        since_s = stall.assessed_s if stall.assessed_s > stall.opened_s + _FIRST_GAP_S else self.progress_s
        for key in self._excused_s:
            self._excused_s[key] += (at_s - since_s) * (1.0 if cause == "compiling" else starved_share)
        for_a_person = cause == "input-wait" and self._attended
        looks_stuck = bool(found and found.ends_run("likely")) and not for_a_person
        if cause in WORKING:
            stall.looks_stuck_s = 0.0
        elif looks_stuck:
            stall.looks_stuck_s += at_s - stall.assessed_s
        stall.assessed_s = at_s
        stuck = bool(found and found.ends_run(self.end_on, self._limits.runner)) and not for_a_person
        self._note(stall, at_s, stuck, working=cause in WORKING or for_a_person)
        due_s = self._verdict_due_s(stall)
        hung = stuck and (at_once or at_s >= due_s)
        hopeless = looks_stuck and not stuck and stall.looks_stuck_s >= self._give_up_after_s
        stall.deciding = hung or hopeless
        if stall.deciding and unasked:
            stall.next_look_s = at_s + _FIRST_GAP_S
            return []
        if hung:
            return self._end("hung")
        if hopeless:
            length = format_duration(stall.looks_stuck_s)
            return self._end("timeout", f"it did not finish, and had looked stuck for {length} without proof")
        stall.next_look_s = min(at_s + self._gap_s(stall, at_s, cause), max(due_s, at_s + _FIRST_GAP_S))
        overlong = cause is not None and not stuck and at_s - self.progress_s >= self.hang_after_s
        if (overlong or for_a_person) and not stall.reassured:
            stall.reassured = True
            return [Reassure()]
        return []

    def _note(self, stall: _Stall, at_s: float, stuck: bool, working: bool) -> None:
        if working:
            self._active_s, stall.stuck_since_s, stall.undecided_since_s = at_s, None, None
        elif stuck:
            stall.stuck_since_s, stall.undecided_since_s = stall.stuck_since_s or at_s, None
        else:
            stall.undecided_since_s = stall.undecided_since_s or at_s
            if self.end_on == "proven":  # A proof that lapses was none.
                stall.stuck_since_s = None
            # A moment of doubt decides nothing. After a long one, such as a sleep, the count starts again.
            if at_s - stall.undecided_since_s > self.hang_after_s / 2:
                self._active_s, stall.stuck_since_s = at_s, None

    def _verdict_due_s(self, stall: _Stall) -> float:
        """It must have been seen stuck for a while, and not only at the last moment."""
        if stall.stuck_since_s is None:
            return math.inf
        watched_s = min(self.hang_after_s / 3, _LONGEST_GAP_S)
        return max(self._active_s + self.hang_after_s, stall.stuck_since_s + watched_s)

    def _gap_s(self, stall: _Stall, at_s: float, cause: CauseKind | None) -> float:
        """Looks back off as the stall lasts, and faster while it works."""
        age_s = at_s - stall.opened_s
        gap_s = min(age_s / 3, self.hang_after_s / 6)
        if cause in WORKING:
            gap_s = min(at_s - self.progress_s, self.hang_after_s / 3)
        return min(max(gap_s, _FIRST_GAP_S), _LONGEST_GAP_S)

    def _time_limits(self) -> list[tuple[float, End]]:
        limits = []
        if (timeout_s := self._limits.timeout_s) is not None:
            limits.append((timeout_s, End("timeout", f"the limit of {format_duration(timeout_s)} ran out")))
        phase_began_s = self._phase_began_s + self._phase_held_up_s
        if (timeout_s := self._rule.timeout_s) is not None:
            what = f'the phase "{self._phase}"' if self._phase else "starting up"
            detail = f"the limit of {format_duration(timeout_s)} for {what} ran out"
            limits.append((phase_began_s + timeout_s, End("timeout", detail)))
        # A run that is on its way to a verdict of hung should get that, the more telling one.
        if self._stall and self._stall.stuck_since_s and not self._stall.undecided_since_s:
            return limits
        for name, excused_s in self._excused_s.items():
            if (expected_s := self._limits.expected_s.get(name)) is not None:
                allowed_s = max(_OVERDUE_FACTOR * expected_s, expected_s + self.hang_after_s)
                what = f'the phase "{name}"' if name else "the run"
                allowed, expected = format_duration(allowed_s), format_duration(expected_s)
                detail = f"{what} took over {allowed}, against {expected} predicted"
                began_s = phase_began_s if name else self._held_up_s
                limits.append((began_s + excused_s + allowed_s, End("overdue", detail)))
        return limits

    def _end(self, reason: StopReason, detail: str = "") -> list[Action]:
        ended, self._ended = self._ended, True
        return [] if ended else [End(reason, detail)]
