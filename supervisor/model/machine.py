"""Evidence from outside the process tree: GPUs and the kernel log."""

from typing import Literal

from .base import Frozen
from .verdict import Confidence

DeviceState = Literal["busy-for-us", "busy", "idle", "unknown"]


class Device(Frozen, frozen=True, kw_only=True):
    """A GPU that the tree has open, since the reading before. `idle` is proven; in doubt, `unknown`."""

    id: str  # the PCI address where known
    name: str = ""
    source: str = ""  # nvml, fdinfo, sysfs
    state: DeviceState = "unknown"
    why: str = ""  # the evidence for the state, as a sentence
    pids: tuple[int, ...] = ()  # those of the tree whose work it may be doing
    busy_share: float | None = None  # 0 to 1
    memory_bytes: int | None = None
    clock_mhz: float | None = None
    power_w: float | None = None
    temperature_c: float | None = None


class KernelMessage(Frozen, frozen=True, kw_only=True):
    at_s: float
    text: str
    kind: str  # the name of the pattern that matched: i915-fence-expiry, nvidia-xid, oom-kill, segfault, ...
    explanation: str = ""
    gpu_fault: bool = False  # the driver gave up on work, so a wait for that work will never end
    ours: Confidence | None = None  # whether it names a process of our tree
    pid: int | None = None  # as logged: the host's, and often a thread's
    process: str | None = None  # the name logged with it
    device: str | None = None  # the PCI address
    by_name: bool = False  # it is `ours` by its name alone, since the tree has pids of its own
    possibly_ours: bool = False  # a GPU fault that names no process, on a GPU that the tree has open


class KernelLog(Frozen, frozen=True):
    source: str | None = None  # None: unreadable, which is not the same as clean
    problem: str | None = None  # why it is unreadable or incomplete
    messages: tuple[KernelMessage, ...] = ()
