"""Java threads and their lock cycles, from the thread dump that `jstack` asks for. It needs no JDK.

A dump holds every Java thread for a moment, so before the verdict only a JVM at rest is asked.
"""

import os
import re
import signal
import socket
import time
from pathlib import Path

import psutil
from msgspec.structs import replace

from ....linux import procfs
from ....linux.abi import abi_of, syscall_number
from ....linux.libc import libc
from ....model.evidence import Thread
from ....model.stacks import Stack
from ....vendors.threads import JVM_LISTENER
from .java_dump import JavaThread, parse
from .subject import Answer, Subject, Unreadable

_DEADLINE_S = 3.0
_REQUEST = b"1\0threaddump\0\0\0\0"  # the protocol's version, the command and its three arguments


def stacks(subject: Subject) -> Answer:
    if not subject.doomed and any(isinstance(each, Stack) and each.waits_for for each in subject.earlier):
        return subject.earlier  # A cycle lasts.
    if not subject.may_ask:
        raise Unreadable("a JVM is asked only at rest, and under --passive only before it is ended")
    return [_stack(subject, thread) for thread in parse(_thread_dump(subject)) if thread.frames]


def _stack(subject: Subject, thread: JavaThread) -> Stack:
    stack = subject.stack("java", thread.frames, subject.tid(thread.tid), f'"{thread.name}"', thread.waits_on)
    return replace(stack, waits_for=subject.tid(thread.held_up_by) if thread.held_up_by else None)


def _thread_dump(subject: Subject) -> str:
    entry = subject.process.threads[0].tid
    inner_pid = procfs.status(entry).get("NStgid", "").split()
    number = int(inner_pid[-1]) if inner_pid else subject.process.pid
    folder = Path(f"/proc/{entry}/root/tmp")
    address = folder / f".java_pid{number}"
    try:
        if not any(thread.name == JVM_LISTENER for thread in subject.process.threads):
            _start_listener(subject, folder / f".attach_pid{number}")
        with _connected(address, subject.process.pid) as connection:
            connection.sendall(_REQUEST)
            status, _, text = b"".join(iter(lambda: connection.recv(1 << 16), b"")).partition(b"\n")
        if subject.doomed:
            address.unlink(missing_ok=True)  # A killed JVM cannot.
    except OSError as error:
        raise Unreadable(f"the JVM did not answer: {error.strerror or error}") from None
    if status != b"0":
        raise Unreadable(f"the JVM refused: {text[:200].decode(errors='replace')}")
    return text.decode(errors="replace")


def _start_listener(subject: Subject, flag: Path) -> None:
    """SIGQUIT does that if the JVM finds the flag. If not, it prints to the program's output, or dies."""
    process = subject.process
    if os.getpid() not in (parent.pid for parent in psutil.Process(process.pid).parents()):
        raise Unreadable("it takes a signal, and `attach` sends none", f"run `jstack {process.pid}` once")
    waiter = next(filter(_takes_a_signal_unseen, process.threads), None)
    dispatches = any(thread.name.startswith("Signal Dispatch") for thread in process.threads)
    if not (waiter and dispatches and procfs.catches(procfs.status(waiter.tid), signal.SIGQUIT)):
        raise Unreadable("the JVM cannot take the signal that asks for them")
    attachable = _allows_attaching(subject)
    if attachable is False:
        raise Unreadable("the JVM allows no attaching", "drop -XX:+DisableAttachMechanism")
    if not (attachable or subject.doomed):
        raise Unreadable("the JVM does not publish whether it may be asked", "drop -XX:-UsePerfData")
    owner = os.stat(f"/proc/{waiter.tid}")
    descriptor = os.open(flag, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
    try:
        os.fchown(descriptor, owner.st_uid, -1)
        libc.syscall(syscall_number(abi_of(os.getpid()), "tgkill"), process.pid, waiter.tid, signal.SIGQUIT)
        deadline = time.monotonic() + _DEADLINE_S
        while not _listens(process.pid):
            if time.monotonic() > deadline:
                # The flag stays, so that a JVM that takes the signal late still prints nothing.
                raise Unreadable("the JVM did not answer in time")
            time.sleep(0.01)
        flag.unlink()
    finally:
        os.close(descriptor)


def _listens(pid: int) -> bool:
    names = (procfs.read(f"{pid}/task/{tid}/comm") for tid in procfs.numbers(f"{pid}/task"))
    return f"{JVM_LISTENER}\n" in names


def _takes_a_signal_unseen(thread: Thread) -> bool:
    """The launcher's thread only waits for the main one, and the kernel restarts that wait."""
    wait = thread.wait
    if thread.state != "S" or not wait or wait.kind not in ("join", "futex") or wait.timed:
        return False
    return not int(procfs.status(thread.tid).get("SigBlk", "0"), 16) >> (signal.SIGQUIT - 1) & 1


def _allows_attaching(subject: Subject) -> bool | None:
    """By the counters that the JVM publishes. None if it publishes none."""
    for mapping in subject.space:
        if "/hsperfdata_" in mapping.path:
            counters = subject.memory.read(mapping.start, mapping.end - mapping.start)
            if found := re.search(rb"sun\.rt\.jvmCapabilities\0+([01])", counters):
                return found[1] == b"1"
    return None


def _connected(address: Path, pid: int) -> socket.socket:
    """A new listener takes a moment to replace any socket that an earlier JVM of this pid left."""
    deadline = time.monotonic() + _DEADLINE_S
    while True:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(_DEADLINE_S)
        if not (code := connection.connect_ex(str(address))):
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)
            if peer == pid:
                return connection
        connection.close()
        if time.monotonic() > deadline or not code:
            raise OSError(code, os.strerror(code) if code else "another process holds its socket")
        time.sleep(0.01)
