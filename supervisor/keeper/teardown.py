"""Ends a tree: TERM with CONT, a grace period, KILL, then a bounded wait."""

import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator

from ..diagnosis.ending import Stop
from ..linux.procfs import Stat
from ..linux.ptrace import WNOTHREAD
from ..linux.tree import Tree, childless
from ..model.verdict import Finding
from .job import Job

TYPED = (signal.SIGINT, signal.SIGQUIT)  # A terminal sends these to its whole foreground group.
_DYING_S = 5.0  # a process that outlasts SIGKILL for this long is stuck in the kernel
_LINGER_S = 0.5  # for a child that finishes just after its parent, as in `cmd > >(tee log)`
_POLL_S = 0.01


def reap() -> Iterator[os.waitid_result]:
    """The children of this thread that have ended, orphans included."""
    with contextlib.suppress(ChildProcessError):
        while found := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT | WNOTHREAD):
            if found.si_code == os.CLD_TRAPPED:
                return  # another thread of ours is tracing it, and the stop is that thread's to see
            os.waitid(os.P_PID, found.si_pid, os.WEXITED)
            yield found


def send(members: Iterable[Stat], number: int) -> None:
    for member in members:
        with contextlib.suppress(OSError):
            os.kill(member.pid, number)


def _may_signal(member: Stat) -> bool:
    try:
        os.kill(member.pid, 0)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return True


def await_empty(tree: Tree, limit_s: float, tend: Callable[[], object]) -> list[Stat]:
    """The members still alive at the limit. `tend` reaps; by returning True, it cuts the wait short."""
    deadline = time.monotonic() + limit_s
    while True:
        hurried = tend() is True
        # A process that forks and exits can slip through one scan.
        members = [] if childless() else tree.scan() or tree.scan()
        if not members or hurried or time.monotonic() >= deadline:
            return members
        time.sleep(_POLL_S)


def end_tree(tree: Tree, grace_s: float, tend: Callable[[], object]) -> list[Stat]:
    """The survivors."""
    members = await_empty(tree, 0, tend)
    # TERM is made pending first, or a stopped process would run on for a moment.
    send(members, signal.SIGTERM)
    send(members, signal.SIGCONT)
    members = members and await_empty(tree, grace_s, tend)
    deadline = time.monotonic() + _DYING_S
    while any(map(_may_signal, members)) and time.monotonic() < deadline:
        # A signal to a group outruns any fork, but only a group made within the tree is all ours.
        for member in members:
            if member.group == member.pid or member.session != os.getsid(0):
                with contextlib.suppress(OSError):
                    os.killpg(member.group, signal.SIGKILL)
        send(members, signal.SIGKILL)
        time.sleep(_POLL_S)
        members = await_empty(tree, 0, tend)
    tend()
    return members


def policy(job: Job) -> str:
    """For leftovers. A clean-up step must not take their files away in mid-work."""
    return "finish" if job.options.leftovers == "leave" and job.plan.cleanup else job.options.leftovers


def settle_leftovers(job: Job, tree: Tree, ran_s: float, tend: Callable[[], bool]) -> list[Stat]:
    """After a program that ended by itself: the processes that remain when we have waited enough."""
    members = await_empty(tree, _LINGER_S, tend)
    if members and policy(job) == "finish" and not tend():
        from .leftovers import let_finish

        let_finish(tree, job.plan.limits, ran_s, tend)
        members = await_empty(tree, 0, tend)
    return members


def left_running(members: list[Stat]) -> Finding:
    return Finding("leftovers", f"Left running, with any output still passed on: {_named(members)}.")


def end_run(
    job: Job, tree: Tree, stop: Stop | None, tend: Callable[[], bool], exited: Callable[[], bool]
) -> tuple[Finding, ...]:
    """End the tree as suits the reason for it, and say which processes did not go quietly."""
    grace_s, leftovers = job.plan.limits.grace_s, []
    if not stop:
        leftovers = await_empty(tree, 0, tend)
    elif stop.signal in (*TYPED, signal.SIGHUP, signal.SIGPIPE):
        # The program gets the signal that we got, unless the terminal has already sent it.
        typed = job.group if stop.signal in TYPED else None
        send((member for member in tree.scan() if member.group != typed), stop.signal)
        await_empty(tree, grace_s, lambda: tend() or exited())
    survivors = end_tree(tree, grace_s, tend)
    foreign = [member for member in survivors if not _may_signal(member)]
    ended = [member for member in leftovers if member.pid not in {survivor.pid for survivor in survivors}]
    groups = (
        ("leftovers", ended, "outlived the program, and had to be ended"),
        ("survivors", [m for m in survivors if m not in foreign], "outlived SIGKILL, stuck in the kernel"),
        ("survivors", foreign, "could not be ended: only root may signal another user's process"),
    )
    return tuple(Finding(kind, f"{_named(members)} {what}.") for kind, members, what in groups if members)


def _named(members: list[Stat]) -> str:
    names = ", ".join(f"{member.name} (pid {member.pid})" for member in members[:5])
    return names + (f" and {len(members) - 5} more" if len(members) > 5 else "")
