"""A keeper that stays behind: for a hung program that is kept, or for processes that outlived one."""

import os
from collections.abc import Callable, Collection

from ..linux.libc import PR_SET_PDEATHSIG, prctl
from ..linux.tree import Tree, childless
from ..model.events import Noted
from ..model.verdict import Finding, Gap
from . import teardown
from .job import DISMISSED
from .mailbox import Mailbox
from .output.terminals import void


def to_debug(tree: Tree, pids: Collection[int | None], wait_s: float, tend: Callable[[], bool]) -> int | None:
    """The first of these that still lives after the wait."""

    def alive() -> int | None:
        members = {member.pid for member in tree.scan()}
        return next((pid for pid in pids if pid in members), None)

    if wait_s:
        teardown.await_empty(tree, wait_s, lambda: tend() or not alive())
    return alive()


def keeping(pid: int | None) -> Noted:
    if pid is None:
        return Noted(gaps=(Gap("the program to debug", "it ended after the verdict"),))
    text = f"It was left running: debug it with `gdb -p {pid}`, and end it with `kill {pid}`."
    return Noted(findings=(Finding("kept", text),))


def outlast_tree(mailbox: Mailbox, warden: int, not_needed: Collection[int]) -> None:
    """Let the warden and the caller go. Our own exit would hang up the terminals of what is left."""
    prctl(PR_SET_PDEATHSIG, 0)
    for fd in not_needed:
        void(fd)
    if os.getppid() == warden:  # If it was killed, our parent is a stranger, such as init.
        os.kill(warden, DISMISSED)
    mailbox.hang_up()
    while not childless():
        mailbox.wait(60)
        list(teardown.reap())
