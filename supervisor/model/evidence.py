"""What the probes see of a stalled tree. A series of looks is all that the diagnosis needs."""

from typing import Literal

from .base import Frozen
from .calls import CallsMode, Ring
from .machine import Device, KernelMessage
from .stacks import Frame, Stack
from .verdict import Gap

ChannelKind = Literal["pipe", "socket", "listener", "terminal", "timer", "device", "file", "event"]
WaitKind = Literal["sleep", "futex", "mutex", "join", "child", "channel", "lock", "fifo", "signal", "other"]


class Evidence(Frozen, frozen=True, kw_only=True, omit_defaults=True):
    """Stored without its defaults, since there is a lot of it."""


class Channel(Evidence, frozen=True, kw_only=True):
    """A descriptor that a thread waits on."""

    fd: int
    target: str
    kind: ChannelKind
    writing: bool = False
    is_stdin: bool = False  # the stdin that the tree was given
    peers: tuple[int, ...] = ()  # processes at the other end, or holding the lock, inside the tree or not
    remote: str | None = None  # the other end is no process that we can see; its address, if it has one

    @property
    def is_output(self) -> bool:
        """It writes to a terminal, or to what stands for one."""
        return self.kind == "terminal" and self.writing


class Wait(Evidence, frozen=True, kw_only=True):
    kind: WaitKind
    timed: bool = False
    timeout_s: float | None = None  # its length, or what is left of it; None if untimed or unreadable
    on: str = ""  # a futex's address, a FIFO's path
    owner: int | None = None  # of a mutex, the thread joined, or the child awaited, as the waiter numbers it
    shared: bool = False  # a futex that other processes can wake
    named: bool = False  # it lies in a file that any process may map
    channels: tuple[Channel, ...] = ()
    multiplexed: bool = False  # poll, select or epoll: any one channel ends the wait


class Thread(Evidence, frozen=True, kw_only=True):
    tid: int
    inner_tid: int  # as its own pid namespace numbers it
    name: str
    state: str
    cpu_s: float = 0.0
    user_s: float = 0.0  # these two are counted in clock ticks
    kernel_s: float = 0.0
    queued_s: float = 0.0  # runnable, without a CPU
    wakes: int = 0  # voluntary context switches
    syscall: str | None = None
    call: str | None = None  # "read(0</dev/pts/3>)"
    sp: int | None = None
    pc: int | None = None
    wchan: str | None = None
    blocked: int = 0  # its signal mask
    wait: Wait | None = None  # None: running, or unreadable


class Io(Evidence, frozen=True, kw_only=True):
    """A process's counters, which include those of the children that it has reaped."""

    read_bytes: int = 0
    written_bytes: int = 0
    writes: int = 0
    disk_bytes: int = 0

    def __sub__(self, other: "Io") -> "Io":
        return Io(**{name: getattr(self, name) - getattr(other, name) for name in Io.__struct_fields__})


class Process(Evidence, frozen=True, kw_only=True):
    pid: int
    ppid: int
    name: str
    threads: tuple[Thread, ...]  # the live ones, the leader first if it is alive
    cpu_s: float = 0.0
    reaped_s: float = 0.0
    rss_bytes: int = 0
    major_faults: int = 0
    io: Io = Io()
    positions: dict[str, int] = {}  # how far it is through its files and TCP streams, by "fd:target"
    queued: dict[str, int] = {}  # bytes that wait to be read from its sockets, by "fd:target"
    variables: dict[str, str] = {}  # those of its environment that give a rank's number
    debugger: int | None = None
    alarm_s: float | None = None  # left of its alarm(2), if it was asked, which is seldom
    timers: int = 0  # made with timer_create
    has_timer: bool = False  # an alarm may be due; the kernel does not say when
    has_connections: bool = False
    has_eventfd: bool = False
    remote_peers: tuple[str, ...] = ()  # sockets and fabrics that lead out of the tree


class Outsider(Evidence, frozen=True, kw_only=True):
    """A process outside the tree that the tree waits for, together with its descendants."""

    pid: int
    name: str
    cpu_s: float = 0.0
    nap_s: float | None = None  # the length of a sleep that it is in; 0 if that is unreadable, or it runs


class Snapshot(Evidence, frozen=True, kw_only=True):
    at_s: float
    root: int
    processes: tuple[Process, ...]
    outsiders: tuple[Outsider, ...] = ()
    # Bytes that had reached our terminals before, and after, the counters were read.
    relayed: tuple[int, int] = (0, 0)
    swapped_in_bytes: int = 0  # by the whole machine
    cpus: int = 1  # that the tree may use


class Sample(Evidence, frozen=True, kw_only=True):
    state: int  # a digest of every register
    frames: tuple[Frame, ...] = ()
    syscall: str | None = None  # that it was leaving
    result: int = 0
    hint: bool = False  # at an instruction that only a busy-wait uses, or that reads the cycle counter


class Burst(Evidence, frozen=True, kw_only=True):
    """Quick samples of one running thread, with CPU time between each and the next."""

    pid: int
    tid: int
    samples: tuple[Sample, ...] = ()
    register_values: int = 0  # the most values that any one register took
    pages: tuple[int, ...] = ()  # that its registers may point into, if those are few
    rseq: int = 0  # where the kernel notes which CPU the thread is on
    stops: int = 0
    paused_s: float = 0.0
    refused: str | None = None  # why the thread could not be stopped


class MemoryWatch(Evidence, frozen=True, kw_only=True):
    """How many words of a process's writable memory changed over a fraction of a second, and how."""

    pid: int
    complete: bool = True  # all of its resident memory was watched
    in_reach: bool = False  # at least all that the sampled threads' registers point into was
    changing: int = 0
    widely: bool = False  # so many pages changed that these counts are of pages
    racing: int = 0  # a new value at almost every read
    creeping: int = 0  # moved on, and never came back
    arithmetic: int = 0  # a racing number that is neither a counter nor a clock
    busy_private: int = 0  # changed often, outside the stacks
    busy_shared: int = 0  # changed often, in memory shared between processes
    named: bool = False  # it shares memory through a file that any process may map


class Trace(Evidence, frozen=True, kw_only=True):
    """The system calls of one thread over a few milliseconds."""

    tid: int
    calls: dict[str, int] = {}
    length_s: float = 0.0
    targets: dict[str, int] = {}  # the files and addresses that they name


class Look(Evidence, frozen=True, kw_only=True):
    snapshot: Snapshot
    stacks: tuple[Stack, ...] = ()
    timers: dict[int, tuple[float, ...]] = {}  # by pid, the seconds left to those of its event loop
    bursts: tuple[Burst, ...] = ()
    memory: tuple[MemoryWatch, ...] = ()
    traces: tuple[Trace, ...] = ()
    devices: tuple[Device, ...] = ()
    rings: tuple[Ring, ...] = ()  # the recorded calls of each process that has made any
    calls_mode: CallsMode = "off"
    fault: KernelMessage | None = None  # a GPU fault logged against the tree during this stall
    gaps: tuple[Gap, ...] = ()
    stops: dict[int, int] = {}  # by us, for each thread; a stop counts as a wake
    paused_s: float = 0.0
    final: bool = False  # the dump after the verdict, which may have stacks that no earlier look could take
