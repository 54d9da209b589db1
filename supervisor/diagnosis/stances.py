"""What one thread is doing, taken alone: whom it waits for, and whether it could move on without them."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from ..model.base import Frozen
from ..model.evidence import Channel, Wait
from ..model.verdict import CauseKind
from ..vendors.runtimes import inside
from .crashes import parked_crash
from .edges import Edge, edges_of
from .interval import ThreadChange
from .situation import Situation
from .witnesses.testimony import Testimony

_OUTSIDER_FLOOR = 0.05  # of a core; less is a harness that waits for us

# always: it can move on by itself, and may then wake anyone.
# if-awaited: so could any service thread, so it counts only if the main thread waits for it.
Hope = Literal["never", "if-awaited", "always"]


class Stance(Frozen, frozen=True):
    """A node of the wait graph."""

    kind: CauseKind  # what the stall is called, if this is the thread that matters
    hope: Hope = "never"
    doubt: str = ""  # without hope, why there is no proof either: "it polls"
    edges: Sequence[Edge] = ()
    channel: Channel | None = None
    incidental: bool = False  # a service thread, or the `sleep` in a script's loop


def stance_of(
    situation: Situation, change: ThreadChange, cpu: Testimony | None, device: Testimony | None
) -> Stance:
    """`cpu` and `device`: what the witnesses say of this very thread."""
    tid, process = change.thread.tid, change.process
    stance = _own(situation, change, cpu)
    if device and device.state == "still" and stance.kind not in ("stopped", "computing"):
        # A driver polls and reads the clock as it waits, but only its device can end that wait.
        stance = Stance(device.kind or "device-wait", doubt=device.doubt)
    if situation.serves(tid) and stance.kind != "stopped":
        duty = situation.duty(tid)
        hope = stance.hope if duty == "transport" and stance.kind == "remote-wait" else "never"
        doubt = stance.doubt or "it may wake" * (stance.hope != "never")
        return replace(stance, hope=hope, doubt=doubt * (duty != "housekeeping"), incidental=True)
    if (process.has_timer or process.alarm_s) and tid == process.threads[0].tid and stance.hope != "always":
        if _awaits_alarm(situation, change, stance):
            return replace(stance, kind="sleeping", hope="always")
        return replace(stance, doubt="it may have set an alarm")
    return stance


def _awaits_alarm(situation: Situation, change: ThreadChange, stance: Stance) -> bool:
    """Only asking tells when an alarm is due. One that keeps ringing has had its chance."""
    if stance.kind in ("stopped", "io-wait", "device-wait") or situation.rhythms.is_restarted(change):
        return False
    if (left_s := change.process.alarm_s) and situation.age_s + left_s <= situation.patience_s:
        return True
    if stance.kind == "polling" or situation.rhythms.keeps_waking(change):
        return False
    for_nothing_else = change.wait and change.wait.kind == "signal"
    wraps = change.process.timers and stance.edges  # as timeout(1) does
    return bool(for_nothing_else or wraps) or situation.age_s < situation.patience_s


def _own(situation: Situation, change: ThreadChange, cpu: Testimony | None) -> Stance:
    state, wait = change.thread.state, change.wait
    if state == "T":
        return Stance("stopped", doubt="it may be continued")
    if cpu and cpu.state != "still":
        return Stance("computing" if cpu.state == "advanced" else "unknown", "always")
    if cpu:
        if _has_ranks_elsewhere(situation, change):
            return Stance("remote-wait", "always")
        doubt = cpu.doubt or "it is connected elsewhere" * bool(change.process.remote_peers)
        return Stance("spinning", doubt=doubt, edges=edges_of(situation, replace(change, wait=None)))
    if state == "D" and not (wait and wait.kind == "child"):
        in_driver = wait and any(channel.kind == "device" for channel in wait.channels)
        return Stance("device-wait" if in_driver else "io-wait", doubt="a disk or a driver may yet answer")
    if state == "t" or not wait or wait.kind == "other":
        awaited = change.thread.tid == change.process.pid or change.busy
        return Stance("unknown", "always" if awaited else "if-awaited", "what it waits for cannot be seen")
    return _asleep(situation, change, wait)


def _has_ranks_elsewhere(situation: Situation, change: ThreadChange) -> bool:
    if not inside(situation.frames(change.thread.tid), "mpi"):
        return False
    launched_elsewhere = change.process.pid == situation.look.snapshot.root and not situation.members
    return bool(change.process.remote_peers) or launched_elsewhere


def _asleep(situation: Situation, change: ThreadChange, wait: Wait) -> Stance:
    edges, duty = edges_of(situation, change), situation.duty(change.thread.tid)
    if wait.kind == "sleep" and parked_crash(situation, change.thread.tid):
        return Stance("polling", doubt="its handler may yet return")
    if duty == "monitor":
        return Stance("deadlock", edges=edges)
    outside = [_outside(situation, change, wait, channel, edges) for channel in wait.channels]
    ends = [replace(stance, edges=edges) for stance in outside if stance]
    if live := next((stance for stance in ends if stance.hope == "always"), None):
        return live
    if wait.timed and hidden_deadline_s(situation, change):
        return Stance("sleeping", "always", "it is in a timed wait", edges)
    if wait.timed and not _loops(situation, change, wait):
        if _is_errand(situation, change):
            return Stance("polling", doubt="it polls", incidental=True)
        near = (wait.timeout_s or 0) <= situation.patience_s
        return Stance("sleeping", "always" if near else "if-awaited", "it is in a timed wait", edges)
    if ends:
        return max(ends, key=lambda stance: stance.hope == "if-awaited")
    children = situation.children[change.process.pid] if wait.kind in ("child", "signal") else []
    if any(_is_errand(situation, situation.lead(child)) for child in children):
        return Stance("polling", doubt="it polls")
    if wait.timed or (wait.kind == "child" and not children and situation.rhythms.loops(change, None)):
        return Stance("polling", doubt="it polls", edges=edges)
    if (wait.kind == "child" and not children) or (
        wait.kind in ("futex", "mutex") and situation.rhythms.keeps_waking(change)
    ):
        return Stance("unknown", "always", edges=edges)  # as in a queue of jobs that mostly sleep
    return _blocked(change, wait, edges)


def _loops(situation: Situation, change: ThreadChange, wait: Wait) -> bool:
    duty, rhythms = situation.duty(change.thread.tid), situation.rhythms
    if duty in ("rechecks", "scheduler", "rendezvous"):
        return duty != "scheduler"
    return rhythms.loops(change, wait.timeout_s) or rhythms.is_restarted(change)


def hidden_deadline_s(situation: Situation, change: ThreadChange) -> float | None:
    """An event loop that ticks for a heartbeat may also have a timer that is no part of that rhythm."""
    rhythms, pid = situation.rhythms, change.process.pid
    if not rhythms.loops(change, None):
        return None
    near = (left_s for left_s in situation.look.timers.get(pid, ()) if left_s <= situation.patience_s)
    return next((left_s for left_s in near if not rhythms.loops(change, rhythms.timer_s(pid, left_s))), None)


def _is_errand(situation: Situation, change: ThreadChange) -> bool:
    """One sleep of many: its parent starts such a sleeper again and again."""
    parent, wait = situation.processes.get(change.process.ppid), change.wait
    if not (parent and wait and wait.timed and change.thread.tid == change.process.pid):
        return False
    shell = situation.lead(parent)
    waits = shell.wait and shell.wait.kind in ("child", "signal")
    return (
        bool(waits)
        and situation.rhythms.loops(shell, wait.timeout_s)
        and not situation.rhythms.loops(change, None)
    )


def _blocked(change: ThreadChange, wait: Wait, edges: Sequence[Edge]) -> Stance:
    """A wait with no deadline, on nothing outside the tree."""
    doubt = ""
    if change.wakes or change.new:
        doubt = "it is still being woken"
    elif wait.kind == "fifo" or wait.named or (wait.kind == "signal" and not edges):
        doubt = "any process could end its wait"
    elif any(c.kind in ("listener", "terminal", "device") or c.is_stdin for c in wait.channels):
        doubt = "it also waits for something outside the run"
    if wait.kind == "lock":
        return Stance("lock-wait", doubt=doubt, edges=edges, channel=wait.channels[0])
    piped = [channel for channel in wait.channels if any(edge.label == channel.target for edge in edges)]
    channel = max(piped, key=lambda channel: channel.writing, default=None)
    return Stance("pipe-wait" if piped or wait.kind == "fifo" else "deadlock", "never", doubt, edges, channel)


def _outside(
    situation: Situation, change: ThreadChange, wait: Wait, channel: Channel, edges: Sequence[Edge]
) -> Stance | None:
    """The stance of a thread that waits on this channel, if it leads out of the tree."""
    outsiders = [pid for pid in channel.peers if pid not in situation.processes]
    alive = bool(channel.remote) or any(_outsider_lives(situation, pid) for pid in outsiders)
    # A launcher watches its input and its port besides its children, and so does many a service thread.
    besides = wait.multiplexed and (bool(edges) or (_serves_itself(change, wait) and not alive))
    if not channel.is_output and (channel.is_stdin or channel.kind == "terminal"):
        if besides or (wait.multiplexed and change.thread.tid != change.process.pid):
            return None
        if not alive:
            return Stance("input-wait", doubt="somebody may yet give it input", channel=channel)
    if wait.kind == "lock" and outsiders and not alive:
        return Stance("lock-wait", doubt="the lock's holder is outside the run", channel=channel)
    if channel.is_output or alive or outsiders:
        return Stance("remote-wait", "always", channel=channel)
    if channel.kind == "listener" and not besides and not channel.peers:
        return Stance("remote-wait", "if-awaited", "anyone may connect to it", channel=channel)
    if channel.kind == "device" and not besides and not wait.timed:
        return Stance("device-wait", doubt="its device may yet answer", channel=channel)
    return None


def _serves_itself(change: ThreadChange, wait: Wait) -> bool:
    """It is both ends of a TCP stream, the only kind of socket whose bytes are counted."""
    process = change.process
    return any(
        c.peers == (process.pid,) and process.positions.get(f"{c.fd}:{c.target}") for c in wait.channels
    )


def _outsider_lives(situation: Situation, pid: int) -> bool:
    interval = situation.interval
    before, after = ({o.pid: o for o in s.outsiders}.get(pid) for s in (interval.before, interval.after))
    if not before or not after:
        return True
    napping = any(o.nap_s is not None and o.nap_s <= situation.patience_s for o in (before, after))
    # Its time comes in clock ticks.
    return napping or after.cpu_s - before.cpu_s > _OUTSIDER_FLOOR * interval.length_s + 0.02
