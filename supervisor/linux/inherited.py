"""What this process was started with, and a program would have been in its place."""

import contextlib
import fcntl
import os
import signal

from . import procfs

# Python ignores these before any code of ours runs, and keeps no note of what it found.
_PYTHONS = {signal.SIGPIPE, signal.SIGXFSZ}
# These start a command with the two as they have them. Python, Go, Rust and Node reset them first.
_PASS_THEM_ON = ("sh", "dash", "bash", "zsh", "ksh", "mksh", "busybox", "make", "timeout", "time", "xargs")

closed_streams: set[int] = set()


def fill_closed_streams() -> None:
    """Or a file of ours would get the number, and with it the program's output."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
        closed_streams.add(fd)
    os.close(fd)


def ignored_signals() -> set[int]:
    ignored = {n for n in signal.valid_signals() - _PYTHONS if signal.getsignal(n) == signal.SIG_IGN}
    if os.path.basename(procfs.link(f"{os.getppid()}/exe")) in _PASS_THEM_ON:
        bits = int(procfs.fields(f"{os.getppid()}/status").get("SigIgn", "0"), 16)
        ignored |= {number for number in _PYTHONS if bits >> number - 1 & 1}
    return set(map(int, ignored))


def blocked_signals() -> set[int]:
    return set(map(int, signal.pthread_sigmask(signal.SIG_BLOCK, ())))


def copies_of(stream: int) -> list[int]:
    """The descriptors beyond 2 that were made from it, as by `3>&1`, and not by opening its file again."""
    copies = []
    for fd in procfs.numbers("self/fd"):
        with contextlib.suppress(OSError):
            alike = fd > 2 and os.get_inheritable(fd) and os.path.sameopenfile(fd, stream)
            # At a terminal, it may as well be a copy of stdin, to be read from.
            if alike and _is_copy(fd, stream) and not _is_copy(0, stream):
                copies.append(fd)
    return copies


def _is_copy(fd: int, stream: int) -> bool:
    """Containers forbid kcmp. But copies share this setting, and SIGIO is what its default stands for."""
    before = fcntl.fcntl(stream, fcntl.F_GETSIG)
    trial = 0 if before else signal.SIGIO
    if fcntl.fcntl(fd, fcntl.F_GETSIG) != before:
        return False
    fcntl.fcntl(stream, fcntl.F_SETSIG, trial)
    shared = fcntl.fcntl(fd, fcntl.F_GETSIG) == trial
    fcntl.fcntl(stream, fcntl.F_SETSIG, before)
    return shared
