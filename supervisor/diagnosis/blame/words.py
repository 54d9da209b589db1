"""Puts the finding about the thread that matters into words: summary, evidence and next step."""

from collections.abc import Callable, Sequence

from ...model.evidence import Channel, Wait
from ...model.verdict import STUCK, Cause, CauseKind
from ...text.units import counted, format_duration
from ...vendors.threads import COLLECTIVES
from ..crashes import parked_crash
from ..graph import WaitGraph
from ..interval import ThreadChange
from ..places import place_of
from ..situation import sentence
from ..stances import hidden_deadline_s
from . import company

SETTLE = "`stallscope triage` tells slow from endless; --timeout bounds a run."
NEXT_STEPS: dict[CauseKind, str] = {
    "spinning": "Find what should end this loop. `stallscope triage` looks for the smallest run that hangs.",
    "polling": "Find what this loop checks for, and who should have provided it.",
    "pipe-wait": "Have the other end read, write or close it. An unread pipe fills at 64 KiB.",
    "lock-wait": "Have the holder release the lock, or give each run a file or cache folder of its own.",
    "deadlock": "Find who should have woken this thread; the stacks show where every other thread is.",
    "input-wait": "Pass the choice as a flag, pipe an answer in, or add `answers` to the recipe.",
    "device-wait": "Send this report, with its kernel log, to the driver's maintainers.",
    "io-wait": "Check the disk, mount or driver behind this call; the kernel log may name it.",
    "stopped": "Send it SIGCONT, and find what stopped it. Using the terminal from the background does.",
}
_LAUNCHERS = {"docker", "podman", "ssh", "srun", "kubectl", "nerdctl", "mpirun", "mpiexec"}
_IDLE_CALLS = {"futex": "a condition, semaphore or lock", "signal": "a signal", "channel": "an event"}
_RUNS_TIMERS = "waits{} and keeps waking for timers, which may be a heartbeat or may end the wait"
_LISTENS_FOR = {"socket:": "a connection or a datagram", "pidfd": "the end of a process"}


class _Subject:
    """The thread that is spoken of."""

    def __init__(self, graph: WaitGraph, tid: int) -> None:
        self.graph, self.situation, self.tid = graph, graph.situation, tid
        self.change: ThreadChange = graph.situation.changes[tid]
        self.stance = graph.stances[tid]
        self.wait = self.change.wait or Wait(kind="other")
        self.in_scheduler = graph.situation.duty(tid) == "scheduler" and not graph.situation.place(tid).own
        self.place = "" if self.in_scheduler else graph.situation.where(tid)
        self.channel = self.stance.channel or Channel(fd=-1, target=self.wait.on, kind="pipe")
        self.locked = graph.lock_cycle(tid)

    @property
    def other_end(self) -> str:
        situation = self.situation
        names = {o.pid: o.name for o in situation.look.snapshot.outsiders}
        names |= {pid: str(situation.members.get(pid, p.name)) for pid, p in situation.processes.items()}
        peers = [f"{names.get(pid, 'a process')} (pid {pid})" for pid in self.channel.peers]
        others = f" or {counted(len(peers) - 1, 'other')}" * (len(peers) > 1)
        return (peers[0] + others if peers else "") or self.channel.remote or "the other end"

    @property
    def polled(self) -> str:
        targets = self.situation.polled.get(self.tid, ())
        return f" for {' and '.join(targets[:2])}" if targets else ""


def explain(graph: WaitGraph, tid: int) -> Cause:
    """It is `likely`, as far as words go: the graph says what is proven."""
    it = _Subject(graph, tid)
    situation, kind, chain = graph.situation, it.stance.kind, graph.chain(tid)
    cycle = it.locked or (
        graph.cycle(tid, ("pipe", "lock", "child", "join", "mutex")) if it.stance.channel else []
    )
    # Those that only wait for it go unsaid, unless it is in none of the user's code and they are.
    upstream = set(chain) - set(cycle) if situation.place(tid).tells else set()
    ours, *others = company.groups(graph, tid, left_out=upstream)
    if crash := parked_crash(situation, tid):
        fault = f"{crash.signal.name} in {place_of([crash.stack]).text}"
        summary = f"{situation.subject(tid)} crashed with {fault}, and its handler has not returned"
    elif len(ours) > 1 and tid in situation.members:
        summary = sentence(company.doing(graph, ours))
    elif it.in_scheduler and kind not in STUCK and others:
        # The runtime's thread is why the run goes on, but the user's own is what they came for.
        users, *others = others
        summary = f"{sentence(company.doing(graph, users))}; {situation.who(tid)} {_PREDICATES[kind](it)}"
        tid, chain = users[0], graph.chain(users[0])
    else:
        summary = f"{situation.subject(tid)} {_PREDICATES[kind](it)}"
    return Cause(
        kind=kind,
        confidence="likely",
        summary=f"{summary}{company.beside(graph, others)}{company.tasks(situation, it.change.process)}.",
        evidence=tuple(_evidence(it, cycle, len(ours) - 1)) if tid == it.tid else (),
        next_step="Find the fault at that frame." if crash else _next_step(it),
        pid=situation.changes[tid].process.pid,
        tid=tid,
        chain=graph.links(chain) if len(chain) > 1 else (),
        cycle=graph.links(cycle),
        signal=int(crash.signal) if crash else None,
        crashed_at=crash.stack if crash else None,
    )


def _evidence(it: _Subject, cycle: Sequence[int], alike: int) -> list[str]:
    situation, thread = it.situation, it.change.thread
    facts = []
    if cycle:
        steps = (f"{situation.who(link.tid)} waits for {link.waits_for}" for link in it.graph.links(cycle))
        facts.append(f"The waits form a cycle: {' → '.join(steps)} → back to the first.")
    if cpu := it.graph.said.get(("cpu", it.tid)):
        facts += cpu.evidence
    if calls := next((trace.calls for trace in situation.look.traces if trace.tid == it.tid), None):
        only = "nothing but " if len(calls) == 1 else ""
        facts.append(f"Its system calls: {only}{', '.join(sorted(calls, key=lambda c: -calls[c])[:5])}.")
    if it.stance.kind == "polling" and it.change.wakes:
        span = format_duration(it.change.length_s)
        facts.append(f"It woke {counted(it.change.wakes, 'time')} in the last {span}.")
    if alike and it.tid not in situation.members:
        facts.append(f"{counted(alike, 'other thread')} {'is' if alike == 1 else 'are'} in the same place.")
    if thread.call:
        facts.append(
            f"It is in {thread.call}" + f", in the kernel's {thread.wchan}" * bool(thread.wchan) + "."
        )
    if it.change.process.threads[0].tid != it.change.process.pid:
        facts.append("The main thread has exited; the process lives on for its other threads.")
    return facts


def _next_step(it: _Subject) -> str:
    kind, name = it.stance.kind, it.change.process.name
    if it.locked:
        return "Take these locks in one order everywhere, and hold none while joining a thread."
    if it.channel.is_output:
        return (
            "Look at whatever reads the output, such as a pager or a paused terminal, or send it to a file."
        )
    if kind == "remote-wait" and name in _LAUNCHERS:
        return f"Watch the program where it runs: `{name} … stallscope run -- PROGRAM`."
    if kind == "remote-wait":
        return f"Look at the other end, with `stallscope attach PID` where it runs. {SETTLE}"
    if (
        kind in ("spinning", "polling", "deadlock")
        and it.situation.duty(it.tid) in COLLECTIVES
        and it.tid in it.situation.members
    ):
        return "Every rank must make the same collective calls in one order, and each send needs its receive."
    return NEXT_STEPS.get(kind, SETTLE)


def _deadlock(it: _Subject) -> str:
    process, wait = it.change.process, it.wait
    if len(it.locked) == 1:
        return f"waits{it.place} for a mutex that it already holds"
    if it.locked:
        return f"is deadlocked{it.place}, in a cycle of {len(it.locked)} threads"
    if wait.kind == "mutex" and not it.stance.edges:
        parent = it.situation.processes.get(process.ppid)
        forked = parent and (
            parent.name == process.name or any(t.inner_tid == wait.owner for t in parent.threads)
        )
        why = "held it in the parent at the fork, and was not copied" if forked else "has ended"
        return f"waits{it.place} for a mutex whose owner, thread {wait.owner}, {why}"
    if it.situation.duty(it.tid) in COLLECTIVES:
        return f"waits{it.place}"
    if it.situation.duty(it.tid) == "exits":
        names = [t.name for t in process.threads[1:] if t.tid != it.tid and not it.situation.serves(t.tid)]
        left = f": {', '.join(names[:3])}" * bool(names)
        return f"has returned from main, and waits for the threads that are left{left}"
    awaited = _IDLE_CALLS.get(wait.kind, "another thread")
    return f"waits{it.place} for {awaited}, and no thread is working to end that wait"


def _polling(it: _Subject) -> str:
    if it.situation.rhythms.is_restarted(it.change):
        length = format_duration(it.wait.timeout_s or 0)
        return f"waits{it.place}: signals keep interrupting its wait of {length}, which then starts afresh"
    how = "its timed waits expire" if it.wait.timed else "it starts a program that sleeps"
    return f"polls{it.polled}{it.place}: {how} again and again, and nothing works"


def _pipe_wait(it: _Subject) -> str:
    if it.wait.kind == "fifo":
        return f"waits{it.place} for someone to open the other end of {it.wait.on}"
    if it.channel.writing:
        return f"cannot write{it.place} to {it.channel.target}: it is full, and {it.other_end} does not read"
    return f"waits{it.place} on {it.channel.target}, which {it.other_end} holds open but does not write"


def _input_wait(it: _Subject) -> str:
    source = (
        "the terminal" if it.channel.kind == "terminal" else f"stdin, whose writer, {it.other_end}, is idle"
    )
    return f"waits{it.place} for input from {source}"


def _runs_timers(it: _Subject) -> bool:
    return it.situation.duty(it.tid) == "scheduler" and it.situation.rhythms.keeps_waking(it.change)


def _sleeping(it: _Subject) -> str:
    if left_s := it.change.process.alarm_s:
        return f"waits{it.place}, and its alarm is due in {format_duration(left_s)}"
    if not it.wait.timed:
        return f"waits{it.place}, and may have set an alarm that will end the wait"
    if _runs_timers(it):
        return _RUNS_TIMERS.format(it.place)
    if left_s := hidden_deadline_s(it.situation, it.change):
        return f"waits{it.place}, and a timer of its event loop is due in {format_duration(left_s)}"
    length = f" of {format_duration(it.wait.timeout_s)}" if it.wait.timeout_s else ""
    return f"is in a timed wait{length}{it.place} that has not yet expired"


def _remote_wait(it: _Subject) -> str:
    if it.channel.is_output:
        return f"waits{it.place} to write its output, which is not being read"
    other_end = it.other_end
    if not it.stance.channel:
        other_end = ", ".join(it.change.process.remote_peers[:3]) or "other ranks"
    elif it.channel.kind == "listener":
        known = (what for mark, what in _LISTENS_FOR.items() if mark in it.channel.target)
        other_end = next(known, f"something to arrive on {it.channel.target}")
    return f"waits{it.place} for {other_end}, outside the supervised tree"


def _unknown(it: _Subject) -> str:
    if blind := it.graph.said.get(("cpu", it.tid)):
        return f"uses CPU{it.place}, but whether it works cannot be told: {blind.doubt}"
    if it.change.thread.state == "t":
        return f"is held by a debugger (pid {it.change.process.debugger})"
    if _runs_timers(it):
        return _RUNS_TIMERS.format(it.place)
    if it.situation.rhythms.keeps_waking(it.change):
        return f"keeps being woken{it.place}, but uses too little CPU to tell whether it gets anywhere"
    why = "what ends that wait is not known" if it.change.wait else "this user may not see what for"
    return f"waits{it.place}, and {why}"


_PREDICATES: dict[CauseKind, Callable[[_Subject], str]] = {
    "spinning": lambda it: f"spins{it.place}{it.polled.replace(' for', ', looking for', 1)} and gets nowhere",
    "polling": _polling,
    "deadlock": _deadlock,
    "pipe-wait": _pipe_wait,
    "lock-wait": lambda it: (
        f"waits{it.place} for the lock on {it.channel.target}, which {it.other_end} holds"
    ),
    "input-wait": _input_wait,
    "device-wait": lambda it: (
        f"is asleep in a driver{it.place}"
        + "".join(f", on {channel.target}" for channel in it.wait.channels[:1])
    ),
    "io-wait": lambda it: f"is in an uninterruptible wait (state D){it.place}",
    "stopped": lambda it: f"was stopped by a signal{it.place}",
    "sleeping": _sleeping,
    "remote-wait": _remote_wait,
    "unknown": _unknown,
    "computing": lambda it: f"is computing{it.place}",
}
