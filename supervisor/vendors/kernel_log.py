"""Kernel messages that bear on a hang or a crash. Prefixes vary by version, so no pattern is anchored."""

from ..model.base import Frozen


class LogRule(Frozen, frozen=True):
    kind: str
    key: str  # literal text that the line holds; far cheaper to look for than the pattern
    pattern: str  # its groups `pid`, `tid` and `comm` name a process; the others fill the explanation
    explanation: str
    gpu_fault: bool = False
    continued: bool = False  # a later line names the process
    bystander: bool = False  # the process named may only have been there at the time


_TASK = r"(?P<comm>.{1,15}?)\[(?P<tid>\d+)\]"
# Where a line opens with the name, only a syslog or driver prefix can come before it.
_FIRST = r"^(?:.*(?:: |\] ))?" + _TASK
_XID = r"NVRM: Xid \([^)]*\): (?P<code>{}),(?: pid=(?P<pid>\d+)(?:, name=(?P<comm>[^,]*))?)?"

CONTINUATION = r"[Pp]rocess (?P<comm>.{0,15}?) pid (?P<pid>\d+) thread .{0,15}? pid (?P<tid>\d+)"

# Names that so many programs share that they alone tie no GPU fault to a run.
COMMON_NAMES = r"python[\d.]*|pt_\w+|java|julia|node|R|MATLAB|main|a\.out"


def _xid(codes: str, meaning: str, *, gpu_fault: bool = True, bystander: bool = False) -> LogRule:
    explanation = f"NVIDIA Xid {{code}}: {meaning}"
    return LogRule("nvidia-xid", "Xid", _XID.format(codes), explanation, gpu_fault, bystander=bystander)


_I915_RESET = (
    "i915 reset the GPU or one engine because a kernel would not yield. By default it checks every 2.5 s and "
    "allows 0.64 s (7.5 s on Gen12 compute); see heartbeat_interval_ms and preempt_timeout_ms under "
    "/sys/class/drm/card*/engine/."
)
_AMD_FAULT = (
    "A kernel on the AMD GPU touched memory that is not mapped for it: look for a bad index or pointer."
)
_AMD_RESET = "amdgpu reset the GPU or one of its rings. Work in flight there is lost, whoever it belonged to."
_KFD = (
    "The ROCm driver could not stop or evict a compute queue, as happens when a kernel never ends or the "
    "GPU's firmware hangs. A GPU reset usually follows."
)
_XE_RESET = "xe reset the GPU or one engine. Work in flight there is lost."
_DEAD = "The driver gave up on this GPU. It needs the driver reloaded, or a reboot."

# The first rule that matches wins.
RULES = (
    LogRule(
        "i915-fence-expiry",
        "Fence expiration",
        rf"Fence expiration time out (?:i915-[\da-f:]+\.\d:{_TASK})?",
        "i915 cancels a request that is unfinished 20 s after it was ready to run, time spent queued "
        "included, and the runtime may then wait for it for ever. Queue less work between waits, or raise "
        "the module parameter i915.request_timeout_ms (0 turns the limit off).",
        gpu_fault=True,
    ),
    LogRule(
        "i915-gpu-hang",
        "GPU HANG",
        r"GPU HANG: ecode \S+(?: in (?P<comm>.{1,15}) \[(?P<tid>\d+)\])?",
        "i915 found the GPU stuck and dropped the work on it. It keeps the first hang's state in "
        "/sys/class/drm/card*/error.",
        gpu_fault=True,
    ),
    LogRule(
        "i915-context-reset", "context reset", _FIRST + " context reset due to GPU hang", _I915_RESET, True
    ),
    LogRule(
        "i915-reset",
        "Resetting",
        r"Resetting \S+ for (?:preemption time out|\w+ heartbeat)",
        _I915_RESET,
        True,
    ),
    LogRule("i915-reset-failed", "Failed to reset chip", "", _DEAD, True),
    LogRule("i915-reset", "Engine reset failed on", "", _I915_RESET, True),
    LogRule(
        "xe-job-timeout",
        "Timedout job",
        r"Timedout job: (?:.* in (?P<comm>.{1,15}) \[(?P<pid>\d+)\])?",
        "xe cancelled a job that ran past its limit: 5 s by default, job_timeout_ms under "
        "/sys/class/drm/card*/device/tile*/gt*/engines/.",
        gpu_fault=True,
    ),
    LogRule("xe-reset", "Engine reset: engine_class", "", _XE_RESET, True),
    LogRule(
        "xe-memory-error",
        "Engine memory ",
        r"Engine memory (?:CAT|cat) error",
        "A kernel on the Intel GPU made an access that could not be served: look for a bad index or pointer.",
        gpu_fault=True,
    ),
    LogRule("xe-reset", "reset", r"(?:GT\d+: |\bxe .*)(?:trying reset|reset (?:started|done))", _XE_RESET),
    LogRule("xe-reset-failed", "reset failed (", r"(?:GT\d+: |\bxe .*)reset failed", _DEAD, True),
    LogRule("xe-wedged", "Xe has declared device", "", _DEAD, True),
    LogRule(
        "amdgpu-soft-recovery",
        "soft recovered",
        r"ring (?P<ring>\S+) timeout",
        "A job on ring {ring} ran past amdgpu.lockup_timeout and was cut short without a reset. Its results "
        "are not to be trusted.",
        continued=True,
    ),
    LogRule(
        "amdgpu-ring-timeout",
        "timeout, signaled seq",
        r"ring (?P<ring>\S+) timeout",
        "A job on ring {ring} ran past its limit (10 s by default, 60 s for compute; the module parameter "
        "amdgpu.lockup_timeout), so amdgpu cancels it.",
        gpu_fault=True,
        continued=True,
    ),
    LogRule(
        "amdgpu-retry-fault",
        "] retry page fault (src_id",
        "",
        "A kernel on the AMD GPU touched memory that was not mapped. The GPU tries again, and may succeed.",
        continued=True,
    ),
    LogRule("amdgpu-page-fault", "page fault (src_id", "", _AMD_FAULT, True, continued=True),
    LogRule("amdgpu-page-fault", "GPU fault detected", "", _AMD_FAULT, True, continued=True),
    LogRule("amdgpu-page-fault", "VM fault (0x", "", _AMD_FAULT, True, continued=True),
    LogRule("amdgpu-reset-failed", "GPU reset(", r"GPU reset\(\d+\) failed", _DEAD, True),
    LogRule(
        "amdgpu-reset", "GPU reset", r"GPU reset(?: begin|\(\d+\) succeeded)|VRAM is lost", _AMD_RESET, True
    ),
    LogRule("amdgpu-reset", "ring reset", r"Starting \S+ ring reset", _AMD_RESET, True),
    LogRule("amdkfd-preemption", "qcm fence wait loop timeout expired", "", _KFD, True),
    LogRule("amdkfd-preemption", "cp might be in an unrecoverable state", "", _KFD, True),
    LogRule(
        "amdkfd-preemption",
        " preemption ",
        r"[Qq]ueue (?:pipe \d+ queue \d+ )?preemption (?:time out|failed)",
        _KFD,
        True,
    ),
    LogRule("amdkfd-preemption", "Failed to evict process queues", "", _KFD, True),
    LogRule("amdkfd-preemption", "Failed to quiesce KFD", "", _KFD, True),
    LogRule("amdkfd-preemption", "MES", r"MES(?:\(\d+\))? failed to respon", _KFD, True),
    LogRule("amdkfd-preemption", "MES might be in unrecoverable state", "", _KFD, True),
    LogRule(
        "amdkfd-queue-reset",
        "Queues reset on process",
        # The driver has these two words the other way round.
        r"process (?P<comm>.{0,15}?) tid (?P<pid>\d+) thread .{0,15}? pid (?P<tid>\d+)",
        "The ROCm driver reset this process's compute queues, which would not stop. Their work is lost.",
        gpu_fault=True,
    ),
    LogRule(
        "amdkfd-preemption",
        "Failed to suspend process",
        r"suspend process (?:pid (?P<pid>\d+)|0x)",
        _KFD,
        True,
    ),
    _xid("8", "the GPU stopped processing, and the driver's watchdog gave up on the work."),
    _xid("13", "a kernel raised an exception, most often an access out of range. Try compute-sanitizer."),
    _xid("31", "a kernel touched memory that is not mapped for it. Try compute-sanitizer."),
    _xid("43", "the driver reset a program's channel after that program's fault. The GPU itself is healthy."),
    _xid("45", "the driver cleaned up after a program, most often because it was killed.", gpu_fault=False),
    _xid("109", "a kernel did not yield the GPU in time for a context switch."),
    _xid("48", "an uncorrectable (double-bit) memory error. The GPU needs a reset.", bystander=True),
    _xid("62", "an internal micro-controller halted. The GPU needs a reset.", bystander=True),
    _xid("79", "the GPU fell off the bus. Check its power, cooling and seating.", bystander=True),
    _xid("119", "the GPU's GSP firmware did not answer in time. The GPU needs a reset.", bystander=True),
    _xid(r"\d+", "see NVIDIA's Xid catalog. Some codes are only notices.", gpu_fault=False, bystander=True),
    LogRule(
        "hung-task",
        " for more than ",
        r"task (?P<comm>.{1,15}):(?P<tid>\d+) blocked (?:in I/O wait )?for more than (?P<seconds>\d+)",
        "The thread has slept in the kernel, beyond the reach of signals, for over {seconds} s. The kernel's "
        "log has its kernel stack next; by default only ten such reports are made per boot.",
    ),
    LogRule(
        "soft-lockup",
        "soft lockup",
        r"CPU#(?P<cpu>\d+) stuck for (?P<seconds>\d+)s! \[(?P<comm>.{1,15}):(?P<tid>\d+)\]",
        "CPU {cpu} ran kernel code for {seconds} s without a break: a driver is looping, or a hypervisor "
        "withheld the CPU.",
    ),
    LogRule(
        "oom-kill",
        "Memory cgroup out of memory",
        r"Killed process (?P<pid>\d+) \((?P<comm>.{1,15})\)",
        "The memory limit of a container or job was reached, and the kernel killed this process.",
    ),
    LogRule(
        "oom-kill",
        "Killed process",
        r"Killed process (?P<pid>\d+) \((?P<comm>.{1,15})\)",
        "The machine ran out of memory, and the kernel killed this process.",
    ),
    LogRule(
        "segfault",
        "segfault at",
        _FIRST + r": segfault at (?P<address>[\da-f]+)",
        "The thread touched address 0x{address}, which it may not.",
    ),
    LogRule(
        "trap",
        "traps: ",
        rf"traps: {_TASK} (?:trap )?(?P<trap>.+?) ip:",
        "The CPU refused one of the thread's instructions: {trap}.",
    ),
)
