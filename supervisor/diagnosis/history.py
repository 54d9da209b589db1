"""Builds the stored account of one stall from its looks: cause, grouped stacks, lanes and profile."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from ..model.calls import Calls
from ..model.evidence import Look
from ..model.run import Activity, Lane, Profile, Stall, ThreadRow
from ..model.stacks import Stack
from ..model.verdict import Cause, CauseKind
from .diagnoser import Assessment
from .interval import ThreadChange
from .places import short_name

_ROLES = ("culprit", "busy", "waiting", "idle")
_MOST_CHANGES = 100  # in one lane
_LAST_CALLS = 48
_MOST_LISTED = 200  # functions, and stacks, in a profile


class StallHistory:
    def __init__(self, stall: Stall) -> None:
        self._stall = stall
        self._look: Look | None = None
        self._stacks: dict[tuple[str, tuple[int, ...]], list[Stack]] = {}
        self._causes: dict[CauseKind, Cause] = {}  # the latest of each kind
        self._lasted_s: dict[CauseKind, float] = defaultdict(float)
        self._rows: dict[int, ThreadRow] = {}
        self._lanes: dict[int, list[tuple[float, Activity]]] = {}
        self._samples: Counter[tuple[tuple[str, str], ...]] = (
            Counter()
        )  # by (library, function), innermost first
        self._syscalls: Counter[str] = Counter()  # of the running threads, in bursts
        self._wakes: Counter[str] = Counter()  # of the sleeping ones, all along: the two cannot be added
        self._syscalls_per_s: float | None = None
        self._user_s = self._kernel_s = 0.0
        self.cause: Cause | None = None

    def add(self, look: Look, assessment: Assessment | None) -> None:
        self._look = look
        alive = {thread.tid for process in look.snapshot.processes for thread in process.threads}
        # A thread that could not be read this time keeps the stack that it had.
        fresh = defaultdict(list)  # A thread may stand for several goroutines or tasks.
        for stack in look.stacks:
            fresh[stack.language, stack.tids].append(stack)
        self._stacks = {key: kept for key, kept in self._stacks.items() if alive.issuperset(key[1])} | fresh
        self._count(look)
        if not assessment:
            return
        situation = assessment.situation
        self.cause = self._causes[assessment.cause.kind] = assessment.cause
        if look.final:
            return
        self._lasted_s[self.cause.kind] += situation.interval.length_s
        self._rows = {tid: _row(assessment, change) for tid, change in situation.changes.items()}
        self._lanes = {tid: self._lanes.get(tid, []) for tid in self._rows}
        for tid, change in situation.changes.items():
            lane, activity = self._lanes[tid], self._rows[tid].activity
            if not lane or (lane[-1][1] != activity and len(lane) < _MOST_CHANGES):
                lane.append((round(situation.interval.before.at_s, 3), activity))
            self._user_s += change.user_s
            self._kernel_s += change.kernel_s
            if change.thread.syscall and change.wakes:
                self._wakes[change.thread.syscall] += change.wakes

    def _count(self, look: Look) -> None:
        traced = {trace.tid for trace in look.traces}
        for burst in look.bursts:
            for sample in burst.samples:
                names = tuple((f.library, short_name(f)) for f in sample.frames)
                if names in self._samples or len(self._samples) < 10 * _MOST_LISTED:
                    self._samples[names] += 1
                if sample.syscall and burst.tid not in traced:
                    self._syscalls[sample.syscall] += 1
        for trace in look.traces:
            self._syscalls.update(trace.calls)
            self._syscalls_per_s = max(
                self._syscalls_per_s or 0, round(sum(trace.calls.values()) / trace.length_s)
            )

    def stall(self, end_s: float | None = None, *, overall: bool = False) -> Stall:
        """`overall`: give the cause that explains the whole stall, not the latest."""
        cause = self.cause
        if overall and self._lasted_s:
            cause = self._causes[max(self._lasted_s, key=self._lasted_s.__getitem__)]
        look = self._look
        return replace(
            self._stall,
            end_s=end_s,
            cause=cause,
            stacks=_grouped(
                replace(stack, role=self._role(stack, cause))
                for kept in self._stacks.values()
                for stack in kept
            ),
            threads=tuple(self._rows.values()),
            lanes=self._grouped_lanes(),
            profile=self._profile(),
            devices=look.devices if look else (),
            calls=_calls(look) if look and look.rings else None,
            gaps=look.gaps if look else (),
        )

    def _role(self, stack: Stack, cause: Cause | None) -> str:
        if cause and cause.tid in stack.tids:
            return "culprit"
        if cause and any(link.tid in stack.tids for link in cause.cycle):
            return "culprit"
        if any(
            self._rows[tid].activity in ("working", "spinning") for tid in stack.tids if tid in self._rows
        ):
            return "busy"
        on_chain = cause and any(link.tid in stack.tids for link in cause.chain)
        return "waiting" if on_chain or stack.pid in stack.tids else "idle"

    def _grouped_lanes(self) -> tuple[Lane, ...]:
        alike = defaultdict(list)
        for tid, changes in self._lanes.items():
            row = self._rows[tid]
            alike[row.pid, row.name, tid == row.pid, tuple(changes)].append(tid)
        return tuple(Lane(pid, tuple(tids), name, changes) for (pid, name, _, changes), tids in alike.items())

    def _profile(self) -> Profile | None:
        if not (self._samples or self._wakes):
            return None
        libraries: Counter[str] = Counter()
        functions: Counter[str] = Counter()
        for names, count in self._samples.items():
            libraries[names[0][0]] += count
            functions[names[0][1]] += count
        return Profile(
            samples=self._samples.total(),
            user_s=round(self._user_s, 2),
            kernel_s=round(self._kernel_s, 2),
            libraries=dict(libraries.most_common()),
            functions=dict(functions.most_common(_MOST_LISTED)),
            stacks=tuple(
                (tuple(function for _, function in reversed(names)), count)
                for names, count in self._samples.most_common(_MOST_LISTED)
            ),
            syscalls=dict((self._syscalls if self._samples else self._wakes).most_common()),
            syscalls_per_s=self._syscalls_per_s,
        )


def _calls(look: Look) -> Calls:
    from .calls.summary import summarise

    return summarise(look.rings, _LAST_CALLS)


def _row(assessment: Assessment, change: ThreadChange) -> ThreadRow:
    thread, situation = change.thread, assessment.situation
    activity: Activity = "waiting"
    if thread.state in "TtD":
        activity = "blocked" if thread.state == "D" else "stopped"
    elif cpu := assessment.graph.said.get(("cpu", thread.tid)):
        activity = "spinning" if cpu.state == "still" else "working"
    elif change.wait and change.wait.timed and (change.wakes or situation.rhythms.loops(change, None)):
        activity = "polling"
    share = round(min(change.share, 1), 3)
    return ThreadRow(
        change.process.pid, thread.tid, thread.name, thread.state, activity, share, thread.call, thread.wchan
    )


def _grouped(stacks: Iterable[Stack]) -> tuple[Stack, ...]:
    """Identical stacks of one process become one, which takes the most telling role among them."""
    groups: dict[object, Stack] = {}
    for stack in sorted(stacks, key=lambda stack: (_ROLES.index(stack.role), stack.language)):
        key = (stack.pid, stack.language, stack.frames)
        groups[key] = (
            replace(groups[key], tids=tuple(dict.fromkeys(groups[key].tids + stack.tids)))
            if key in groups
            else stack
        )
    return tuple(groups.values())
