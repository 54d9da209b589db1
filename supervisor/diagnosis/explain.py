"""Puts the finding about the thread that matters into words: summary, evidence and next step."""

from collections.abc import Sequence

from ..model.evidence import Channel, Wait
from ..model.verdict import Cause, CauseKind, Confidence
from ..text.units import counted, format_duration
from ..vendors.runtimes import inside
from .places import where, who
from .situation import Situation
from .suspects import Suspect, Tier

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
_LISTENS_FOR = {"socket:": "a connection", "pidfd": "the end of a process"}

_Words = tuple[str, list[str], Confidence]


def explain(situation: Situation, suspect: Suspect, chain: Sequence[int]) -> Cause:
    change, graph = situation.changes[suspect.tid], situation.graph
    cycle = list(suspect.cycle)
    if not cycle and suspect.kind in ("pipe-wait", "lock-wait"):
        cycle = graph.cycle(suspect.tid, ("pipe", "lock", "child", "join", "mutex"))
    predicate, evidence, confidence = _words(situation, suspect)
    subject = who(situation, suspect.tid)
    if change.thread.call:
        wchan = f", in the kernel's {change.thread.wchan}" if change.thread.wchan else ""
        evidence.append(f"It is in {change.thread.call}{wchan}.")
    if cycle:
        steps = (f"{who(situation, link.tid)} waits for {link.waits_for}" for link in graph.links(cycle))
        evidence.insert(0, f"The waits form a cycle: {' → '.join(steps)} → back to the first.")
    if change.process.threads[0].tid != change.process.pid:
        evidence.append("The main thread has exited; the process lives on for its other threads.")
    return Cause(
        kind=suspect.kind,
        confidence=confidence,
        summary=f"{sentence(subject)} {predicate}.",
        evidence=tuple(evidence),
        next_step=_next_step(situation, suspect),
        pid=change.process.pid,
        tid=suspect.tid,
        chain=graph.links(chain) if len(chain) > 1 else (),
        cycle=graph.links(cycle) if cycle else (),
    )


def sentence(subject: str) -> str:
    """A program's name keeps its case."""
    return subject[0].upper() + subject[1:] if subject.startswith(("the main", "thread ")) else subject


def _next_step(situation: Situation, suspect: Suspect) -> str:
    process = situation.changes[suspect.tid].process
    if suspect.cycle:
        return "Take these locks in one order everywhere, and hold none while joining a thread."
    if suspect.channel and suspect.channel.is_output:
        return (
            "Look at whatever reads the output, such as a pager or a paused terminal, or send it to a file."
        )
    if suspect.kind == "remote-wait" and process.name in _LAUNCHERS:
        return f"Watch the program where it runs: `{process.name} … stallscope run -- PROGRAM`."
    if suspect.kind == "remote-wait":
        return f"Look at the other end, with `stallscope attach PID` where it runs. {SETTLE}"
    return NEXT_STEPS.get(suspect.kind, SETTLE)


def _words(situation: Situation, suspect: Suspect) -> _Words:
    change, tid = situation.changes[suspect.tid], suspect.tid
    wait, place = change.wait or Wait(kind="other"), where(situation, tid)
    channel = suspect.channel or Channel(fd=-1, target=wait.on, kind="pipe")
    other_end = _other_end(situation, channel)
    match suspect.kind:
        case "spinning":
            return _spinning(situation, tid)
        case "deadlock":
            return _deadlock(situation, suspect, wait)
        case "polling":
            rate = f"It woke {counted(change.wakes, 'time')} in the last {format_duration(change.length_s)}."
            how = "its timed waits expire" if wait.timed else "it starts a program that sleeps"
            return (
                f"polls{place}: {how} again and again, and nothing works",
                [rate] * bool(change.wakes),
                "likely",
            )
        case "pipe-wait" if wait.kind == "fifo":
            return f"waits{place} for someone to open the other end of {wait.on}", [], "likely"
        case "pipe-wait" if channel.writing:
            return (
                f"cannot write to {channel.target}: it is full, and {other_end} does not read",
                [],
                "proven",
            )
        case "pipe-wait":
            return (
                f"waits{place} on {channel.target}, which {other_end} holds open but does not write",
                [],
                "proven",
            )
        case "lock-wait":
            return f"waits for the lock on {channel.target}, which {other_end} holds", [], "proven"
        case "input-wait":
            source = (
                "the terminal" if channel.kind == "terminal" else f"stdin, whose writer, {other_end}, is idle"
            )
            return f"waits{place} for input from {source}", [], "proven"
        case "device-wait":
            return (
                f"is asleep in the driver of {wait.channels[0].target}, called{place or ' directly'}",
                [],
                "likely",
            )
        case "io-wait":
            return f"is in an uninterruptible wait (state D){place}", [], "proven"
        case "stopped":
            return f"was stopped by a signal{place}", ["Its state is T."], "proven"
        case "sleeping":
            length = f" of {format_duration(wait.timeout_s)}" if wait.timeout_s else ""
            if not wait.timed:
                return f"waits{place}, and may have set an alarm that will end the wait", [], "likely"
            return (
                f"is in a timed wait{length}{place} that has not yet expired",
                [],
                "proven" if suspect.tier == Tier.MAIN else "likely",
            )
        case "remote-wait" if channel.is_output:
            return f"waits{place} to write its output, which is not being read", [], "likely"
        case "remote-wait":
            if not suspect.channel:
                other_end = ", ".join(change.process.remote_peers[:3]) or "other ranks"
            elif channel.kind == "listener":
                known = (what for mark, what in _LISTENS_FOR.items() if mark in channel.target)
                other_end = next(known, f"something to arrive on {channel.target}")
            return f"waits{place} for {other_end}, outside the supervised tree", [], "likely"
    if reading := situation.readings.get(tid):
        return f"uses CPU{place}, but whether it works cannot be told: {reading.evidence}", [], "likely"
    if change.thread.state == "t":
        return f"is held by a debugger (pid {change.process.debugger})", [], "proven"
    if situation.rhythms.keeps_waking(change):
        return (
            f"keeps being woken{place}, but uses too little CPU to tell whether it gets anywhere",
            [],
            "likely",
        )
    why = "what ends that wait is not known" if change.wait else "this user may not see what for"
    return f"waits{place}, and {why}", [], "likely"


def _other_end(situation: Situation, channel: Channel) -> str:
    snapshot = situation.look.snapshot
    names = {p.pid: p.name for p in snapshot.processes} | {o.pid: o.name for o in snapshot.outsiders}
    peers = [f"{names.get(pid, 'a process')} (pid {pid})" for pid in channel.peers]
    return " and ".join(peers[:3]) or channel.remote or "the other end"


def _spinning(situation: Situation, tid: int) -> _Words:
    change, reading = situation.changes[tid], situation.readings[tid]
    evidence = [f"It uses {min(change.share, 1):.0%} of a core, and {reading.evidence}."]
    calls = next((trace.calls for trace in situation.look.traces if trace.tid == tid), None)
    if calls:
        only = "nothing but " if len(calls) == 1 else ""
        evidence.append(f"Its system calls: {only}{', '.join(sorted(calls, key=lambda c: -calls[c])[:5])}.")
    evidence += _crowd(situation, tid)
    return f"spins{where(situation, tid)} and gets nowhere", evidence, "proven" if reading.exact else "likely"


def _crowd(situation: Situation, tid: int) -> list[str]:
    others = [other for other, reading in situation.readings.items() if reading.spins and other != tid]
    if not others:
        return []
    ranks = bool(inside(situation.frames(others[0]), "mpi"))
    crowd = counted(len(others), "other rank" if ranks else "other thread")
    return [f"{crowd} busy-wait{'s' * (len(others) == 1)}{where(situation, others[0])}."]


def _deadlock(situation: Situation, suspect: Suspect, wait: Wait) -> _Words:
    place, process = where(situation, suspect.tid), situation.changes[suspect.tid].process
    if len(suspect.cycle) == 1:
        return f"waits{place} for a mutex that it already holds", [], "proven"
    if suspect.cycle:
        return f"is deadlocked{place}, in a cycle of {len(suspect.cycle)} threads", [], "proven"
    if wait.kind == "mutex" and not situation.graph.edges[suspect.tid]:
        parent = situation.graph.processes.get(process.ppid)
        forked = parent and (
            parent.name == process.name or any(t.inner_tid == wait.owner for t in parent.threads)
        )
        why = "held it in the parent at the fork, and was not copied" if forked else "has ended"
        return f"waits{place} for a mutex whose owner, thread {wait.owner}, {why}", [], "proven"
    evidence = _crowd(situation, suspect.tid)
    pollers = sum(bool(change.wait and change.wait.timed) for change in situation.changes.values())
    if pollers:
        evidence.append(f"{counted(pollers, 'other thread')} in timed waits did no work.")
    elif not evidence:
        evidence.append("No thread runs, and none has a deadline.")
    awaited = _IDLE_CALLS.get(wait.kind, "another thread")
    return f"waits{place} for {awaited}, and no thread is working to end that wait", evidence, "likely"
