"""Reads every thread of a tree from procfs. It stops nothing."""

import os
import signal
from collections.abc import Callable, Collection
from functools import lru_cache

from msgspec.structs import replace

from ...linux import procfs
from ...linux.abi import Abi, abi_of, syscall_name
from ...linux.memory import Memory
from ...linux.procfs import Stat
from ...model.base import Frozen
from ...model.evidence import Io, Outsider, Process, Snapshot, Thread, Wait
from ...vendors.threads import JVM_LISTENER, RANK_VARIABLES
from . import sockets
from .channels import Channels, OpenFiles
from .waits import WaitReader

_OURS = "stallscope-ask"  # the recorder's thread, which can wake nobody
_MOST_FILES = 64
_TRIES = 4  # to find a thread asleep that wakes very often


class Surroundings(Frozen, frozen=True):
    root: int
    stdin: str  # the link target of the tree's stdin
    own: Collection[int]  # the supervisor's pids
    relayed: Callable[[], int]  # bytes that have reached our terminals


def take(members: list[Stat], around: Surroundings, at_s: float, wary: bool) -> tuple[Snapshot, OpenFiles]:
    """`wary`: leave alone the memory of a process in state D, whose lock a wedged driver may hold."""
    before = around.relayed()
    entry = {member.pid: procfs.live_tid(member) for member in members}
    counters = {pid: procfs.io(tid) for pid, tid in entry.items()}
    files = {pid: procfs.descriptors(tid) for pid, tid in entry.items()}
    channels = Channels(files, entry, around.stdin, around.own)
    processes = []
    for member in members:
        pid, tid = member.pid, entry[member.pid]
        status = procfs.status(tid)
        threads = _counted_threads(pid)
        if member.state == procfs.HIDDEN:
            threads = (Thread(tid=pid, inner_tid=pid, name=member.name, state=member.state),)
        cpu_s = procfs.cpu_s(pid) or member.user_s + member.kernel_s
        if not threads:
            continue
        variables: dict[str, str] = {}
        if not (wary and any(thread.state == "D" for thread in threads)):
            threads = _with_waits(pid, threads, channels)
            member = member._replace(name=_whole_name(member))
            variables = _rank_variables(pid, member.started, member.name) if len(members) > 1 else {}
        connections = channels.connections(pid)[:_MOST_FILES]
        timers = procfs.read(f"{pid}/timers").count("ID:") // 2  # "ID:" and "ClockID:"
        processes.append(
            Process(
                pid=pid,
                ppid=member.ppid,
                name=member.name,
                threads=threads,
                cpu_s=cpu_s,
                reaped_s=member.reaped_s,
                rss_bytes=member.rss_bytes,
                major_faults=member.major_faults,
                io=_less_answers(counters[pid], pid, threads),
                positions=_positions(tid, files[pid])
                | {f"{fd}:{files[pid][fd]}": sockets.tcp_bytes(pid, fd) for fd in connections},
                has_connections=bool(connections),
                debugger=procfs.debugger(status),
                has_timer=_expects_alarm(status) or bool(timers),
                timers=timers,
                queued=channels.queued(pid),
                variables=variables,
                has_eventfd="anon_inode:[eventfd]" in files[pid].values(),
                remote_peers=channels.remote_peers(pid),
            )
        )
    waits = [thread.wait for process in processes for thread in process.threads if thread.wait]
    peers = {peer for wait in waits for channel in wait.channels for peer in channel.peers}
    snapshot = Snapshot(
        at_s=at_s,
        root=around.root,
        processes=tuple(processes),
        outsiders=_outsiders(peers - entry.keys()),
        swapped_in_bytes=procfs.machine_count("pswpin") * procfs.PAGE,
        cpus=len(os.sched_getaffinity(0)),
        relayed=(before, around.relayed()),
    )
    return snapshot, files


def _less_answers(io: Io, pid: int, threads: tuple[Thread, ...]) -> Io:
    """What a JVM writes because it was asked for its threads is none of the program's doing."""
    for answers in (procfs.io(pid, thread.tid) for thread in threads if thread.name == JVM_LISTENER):
        io -= answers
    return io


def _whole_name(member: Stat) -> str:
    """The kernel keeps 15 characters of a program's name, or a script's."""
    words = procfs.command_line(member.pid)[:2] if len(member.name) == 15 else []
    return next((name for name in map(os.path.basename, words) if name.startswith(member.name)), member.name)


@lru_cache(maxsize=1024)
def _rank_variables(pid: int, started: int, name: str) -> dict[str, str]:
    """Read once for each program that a process runs."""
    settings = (setting.partition("=") for setting in procfs.read(f"{pid}/environ").split("\0"))
    return {key: value for key, _, value in settings if key in RANK_VARIABLES and value.isdecimal()}


def _expects_alarm(status: dict[str, str]) -> bool:
    """Go, and bash with an exit trap, catch every signal, which says nothing."""
    return procfs.catches(status, signal.SIGALRM) and not procfs.catches(status, signal.SIGVTALRM)


def _positions(tid: int, targets: dict[int, str]) -> dict[str, int]:
    regular = [(fd, path) for fd, path in targets.items() if path[0] == "/"]
    regular = [(fd, path) for fd, path in regular if not path.startswith(("/dev/", "/proc/", "/sys/"))]
    return {
        f"{fd}:{path}": int(procfs.fields(f"{tid}/fdinfo/{fd}").get("pos", 0))
        for fd, path in regular[:_MOST_FILES]
    }


def _counted_threads(pid: int) -> tuple[Thread, ...]:
    tids = sorted(procfs.numbers(f"{pid}/task"), key=lambda tid: tid != pid)
    return tuple(thread for tid in tids if (thread := _counters(pid, tid)) and thread.name != _OURS)


def _with_waits(pid: int, threads: tuple[Thread, ...], channels: Channels) -> tuple[Thread, ...]:
    abi = abi_of(threads[0].tid)
    with Memory(threads[0].tid) as memory:
        reader = WaitReader(pid, abi, memory, channels, {thread.inner_tid for thread in threads})
        return tuple(_with_wait(thread, abi, reader) for thread in threads)


def _counters(pid: int, tid: int) -> Thread | None:
    stat = procfs.stat(pid, tid)
    status = procfs.status(tid)
    if not stat or not status or stat.state in "ZX":
        return None
    cpu_s, queued_s, _ = procfs.scheduled(tid) or (stat.user_s + stat.kernel_s, 0.0, 0)
    return Thread(
        tid=tid,
        inner_tid=int(status.get("NSpid", str(tid)).split()[-1]),
        name=stat.name,
        # While we catch crashes, a stop by a signal shows as a stop by us.
        state="T" if stat.state == "t" and procfs.traced_by_us(status) else stat.state,
        cpu_s=cpu_s,
        user_s=stat.user_s,
        kernel_s=stat.kernel_s,
        queued_s=queued_s,
        wakes=int(status.get("voluntary_ctxt_switches", 0)),
        blocked=int(status.get("SigBlk", "0"), 16),
    )


def _with_wait(thread: Thread, abi: Abi, reader: WaitReader) -> Thread:
    task = f"{thread.tid}/task/{thread.tid}"
    for _ in range(_TRIES):
        words = procfs.read(f"{task}/syscall").split()
        if words != ["running"]:
            break
    else:
        return replace(thread, state="R")
    wchan = procfs.read(f"{task}/wchan").strip().removeprefix("0")
    if not words:
        return replace(thread, wchan=wchan or None)
    *args, sp, pc = (int(word, 16) for word in words[1:])
    thread = replace(thread, state=thread.state.replace("R", "S"), wchan=wchan or None, sp=sp, pc=pc)
    if not args:  # asleep in a page fault, or stopped in its own code
        return replace(thread, wait=Wait(kind="other"))
    name = syscall_name(abi, int(words[0]))
    wait = reader.read(name, args, wchan)
    shown = [f"{channel.fd}<{channel.target}>" for channel in wait.channels[:4]] or [wait.on]
    return replace(thread, syscall=name, call=f"{name}({', '.join(shown)})", wait=wait)


def _outsiders(pids: set[int]) -> tuple[Outsider, ...]:
    if not pids:
        return ()
    from .outsiders import outsider  # psutil takes as long to load as a look does

    return tuple(found for pid in sorted(pids) if (found := outsider(pid, _main_wait)))


def _main_wait(pid: int) -> Wait | None:
    threads = _counted_threads(pid)[:1]
    return _with_waits(pid, threads, Channels({pid: {}}, {pid: pid}, "", ()))[0].wait if threads else None
