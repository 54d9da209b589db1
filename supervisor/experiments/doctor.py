"""What can be captured on this machine, as this user. It tries each thing, since settings can mislead."""

import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from glob import glob
from pathlib import Path
from typing import Literal

from ..linux import files, ptrace
from ..linux.abandonable import Abandonable
from ..linux.helper import Helper, run_helper
from ..model.base import Frozen
from ..model.environment import Environment
from ..model.limits import Limits
from ..model.options import Options
from ..model.plan import Plan
from ..probes.gpu.inventory import describe, driver_of, drm_device
from ..probes.gpu.probe import GpuProbe
from ..probes.machine.details import SYSTEM_LOADER, opencl_platforms
from ..probes.machine.kernel_log import KernelLogReader
from ..probes.rings.variables import obstacle
from ..runner.supervise import supervise
from ..vendors.gpus import OPAQUE_NODES

HEALTH_DEADLINE_S = 120.0
_YAMA = "/proc/sys/kernel/yama/ptrace_scope"
_OPEN_YAMA = "sudo sysctl kernel.yama.ptrace_scope=0"
_REINSTALL = "pip install --force-reinstall stallscope"
# A Python parent that waits for a Python child that waits for ever.
_DEADLOCK = (
    "import _thread; lock = _thread.allocate_lock(); lock.acquire(); print(flush=True); lock.acquire()"
)
_WRAPPER = f"import os, sys; os.spawnv(os.P_WAIT, sys.executable, [sys.executable, '-ISc', {_DEADLOCK!r}])"


class Check(Frozen, frozen=True):
    what: str
    # gap: some evidence will be missing. failed: runs on this machine cannot be trusted.
    state: Literal["ok", "gap", "failed"]
    detail: str = ""
    fix: str = ""


def examine(machine: Environment, device: str | None = "auto") -> Iterator[Check]:
    """`device` is where the health check runs; None leaves it out."""
    yield from _supervision(machine)
    yield from _tracing(machine)
    yield _counters()
    yield _kernel_log(machine)
    yield from _gpus(machine)
    yield from _driver_dumps(machine)
    gdb = shutil.which("gdb")
    yield Check("gdb", "ok", gdb) if gdb else Check("gdb", "gap", "only --dump needs it", "install gdb")
    yield _recorder()
    yield _opencl()
    if device is not None:
        yield _health(device)


def _tracing_fix(machine: Environment) -> str:
    scope = files.text(_YAMA)
    if scope == "3":
        return "set kernel.yama.ptrace_scope to 1 in /etc/sysctl.d and reboot: 3 cannot be undone before"
    if scope == "2":
        return "sudo sysctl kernel.yama.ptrace_scope=1, or run stallscope as root"
    if machine.container:
        return "start the container with --cap-add SYS_PTRACE"
    return "a security policy forbids ptrace; under SELinux: sudo setsebool deny_ptrace off"


def _beyond_descendants_fix(machine: Environment) -> str:
    if files.text(_YAMA) != "1":
        return _tracing_fix(machine)
    if machine.container:
        return "start the container with --cap-add SYS_PTRACE, and run stallscope as its root"
    return f"{_OPEN_YAMA}, or run stallscope as root"


def _supervision(machine: Environment) -> Iterator[Check]:
    limits = Limits(stall_after_s=0.2, hang_after_s=1.0, timeout_s=60.0, end_on="likely")
    plan = Plan(name="doctor", argv=(sys.executable, "-ISc", _WRAPPER), limits=limits)
    with tempfile.TemporaryDirectory() as folder:
        result = supervise(plan, Path(folder), Options(details="never", report=False))
    if result.outcome == "interrupted":
        raise KeyboardInterrupt
    if result.outcome == "hung":
        yield Check("hang detection", "ok", "a test program's deadlock was found and ended")
    else:
        yield Check(
            "hang detection", "failed", f"a test deadlock was missed. {result.summary}", _tracing_fix(machine)
        )
    stall = result.stalls[-1] if result.stalls else None
    seen = {(s.language, s.pid == result.pid) for s in (stall.stacks if stall else ()) if len(s.frames) > 0}
    for what, language, direct in (
        ("native stacks", "native", False),
        ("Python frames", "python", True),
        ("Python frames behind a wrapper", "python", False),
    ):
        if (language, direct) in seen:
            yield Check(what, "ok")
            continue
        why = next(
            (g.why for g in (stall.gaps if stall else ()) if language in g.what.lower()), "none were read"
        )
        if "not installed" in why or "libdw" in why:
            yield Check(what, "gap", why, _REINSTALL)
        elif ("python", True) in seen and language == "python":
            why = "py-spy may read only the program that stallscope itself starts"
            yield Check(
                what, "gap", why, f"`exec` Python from the wrapper; or {_beyond_descendants_fix(machine)}"
            )
        else:
            yield Check(what, "gap", why, _tracing_fix(machine))


def _tracing(machine: Environment) -> Iterator[Check]:
    with closing(Helper(["cat"])) as target:
        # `attach` is no ancestor of its target, and nor is this reader.
        sibling = run_helper(["sh", "-c", f"exec < /proc/{target.pid}/mem"], 10)
        try:
            with ThreadPoolExecutor(1) as thread:  # Tracing ends with the thread that began it.
                thread.submit(ptrace.request, ptrace.SEIZE, target.pid).result()
            yield Check("samples of running threads", "ok")
        except OSError as error:
            why = f"ptrace: {error.strerror}; a spin cannot be told from work"
            yield Check("samples of running threads", "gap", why, _tracing_fix(machine))
    if sibling.status == 0:
        yield Check("attach", "ok", "any process" if os.geteuid() == 0 else "your own processes")
    else:
        why = "only a process's ancestors may trace it, so attach gives states and CPU time but no stacks"
        yield Check("attach", "gap", why, _beyond_descendants_fix(machine))


def _recorder() -> Check:
    gap = obstacle(preload=True)
    return Check("call recorder", "gap", gap.why, gap.fix) if gap else Check("call recorder", "ok")


def _counters() -> Check:
    what = "CPU and I/O counters"
    if absent := [name for name in ("schedstat", "io", "syscall") if not files.text(f"/proc/self/{name}")]:
        why = f"this kernel has no /proc/PID/{', '.join(absent)}"
        return Check(what, "gap", why, "use a distribution's kernel; under gVisor, use --runtime runc")
    return Check(what, "ok")


def _kernel_log(machine: Environment) -> Check:
    with closing(KernelLogReader(None)) as reader:
        log = reader.status()
    if log.source:
        ties = "" if files.host_pids() else "; tied to runs by name, as the pids here are not the host's"
        return Check("kernel log", "ok", f"{log.source}{ties}")
    if machine.container:
        fix = "start the container with --device /dev/kmsg --cap-add SYSLOG"
    elif "journal: Permission denied" in (log.problem or ""):
        fix = f"sudo usermod -aG systemd-journal {machine.user}, then log in again"
    else:
        fix = "sudo sysctl kernel.dmesg_restrict=0"
    return Check("kernel log", "gap", log.problem or "", fix)


def _gpus(machine: Environment) -> Iterator[Check]:
    renders = [node for node in glob("/dev/dri/renderD*") if driver_of(drm_device(node)) != "nvidia"]
    opaque = [node for prefix in OPAQUE_NODES for node in glob(f"{prefix}*")]
    nodes = sorted([*glob("/dev/nvidia[0-9]*"), *renders])
    described = Abandonable(lambda: {gpu.id: describe(gpu) for gpu in machine.gpus}).result(5) or {}
    for node in nodes:
        what = f"GPU activity, {node.removeprefix('/dev/')}"
        if not os.access(node, os.R_OK | os.W_OK):
            fix = f"sudo usermod -aG $(stat -c %G {node}) {machine.user}, then log in again"
            yield Check(what, "gap", f"you may not open {node}, and nor may your benchmarks", fix)
            continue
        # A driver counts for open files, and opening one can hang, so a helper does it.
        holding = ["sh", "-c", 'exec 3<> "$0"; echo; read -r _', node]
        with closing(Helper(holding)) as holder, closing(GpuProbe()) as probe:
            if holder.receive(10) is None:
                yield Check(
                    what, "failed", f"{node} could not be opened", "see what `sudo dmesg` says of its driver"
                )
                continue
            probe.read({holder.pid: {3: node}})
            time.sleep(1.2)  # NVML samples as seldom as once a second.
            device = probe.read({holder.pid: {3: node}})[0]
        gpu = described.get(device.id)
        name = (
            f"{gpu.name} ({gpu.driver} {gpu.driver_version}".strip() + ")"
            if gpu
            else device.name or device.id
        )
        if device.state != "unknown":
            yield Check(what, "ok", f"{name}, through {device.source}: {device.state} now")
        else:
            yield Check(what, "gap", f"{name}: {device.why}", _gpu_fix(node, machine))
    for node in opaque:
        why = "its driver offers no way to observe it, so a wait for it is never called hung"
        yield Check(f"GPU activity, {node.removeprefix('/dev/')}", "gap", why, "bound runs with --timeout")
    if nodes or opaque:
        return
    if present := [gpu.name for gpu in described.values() if gpu.pci_id[:4] in ("8086", "1002", "10de")]:
        passed_in = (
            "start the container with --gpus all (NVIDIA), or --device /dev/dri (AMD: and --device /dev/kfd)"
        )
        fix = passed_in if machine.container else "load its kernel driver"
        yield Check("GPU activity", "gap", f"{', '.join(present)} has no device file", fix)
    else:
        yield Check("GPU activity", "ok", "there is no GPU")


def _gpu_fix(node: str, machine: Environment) -> str:
    if "nvidia" not in node:
        return (
            "counters for each process need Linux 5.19 (i915, amdgpu) or 6.11 (xe); until then use --timeout"
        )
    if machine.container:
        return "check nvidia-smi; start the container with NVIDIA_DRIVER_CAPABILITIES=compute,utility"
    return "check that nvidia-smi shows a utilisation; if it cannot, bound runs with --timeout"


def _driver_dumps(machine: Environment) -> Iterator[Check]:
    if any(gpu.driver in ("i915", "xe", "amdgpu") for gpu in machine.gpus):
        if os.geteuid() == 0:
            yield Check("driver dumps", "ok")
        else:
            fix = "run stallscope as root, or the `sudo cat` command that the report gives after a GPU hang"
            yield Check("driver dumps", "gap", "only root may read them", fix)


def _opencl() -> Check:
    platforms, problem = opencl_platforms(SYSTEM_LOADER, {})
    if devices := [
        f"{device.name} ({platform.name})" for platform in platforms for device in platform.devices
    ]:
        return Check("OpenCL for other programs", "ok", "; ".join(devices))
    fix = "install your GPU vendor's OpenCL runtime; for the CPU: sudo apt install pocl-opencl-icd"
    return Check("OpenCL for other programs", "gap", problem or "the system's loader finds no device", fix)


def _health(device: str) -> Check:
    what = "device health"
    peak = [sys.executable, "-P", "-m", "stallscope.kernels", "peak", "--short", "--device", device]
    result = run_helper(peak, HEALTH_DEADLINE_S)
    lines = [line.strip() for line in result.stdout.splitlines()]
    if result.status == 0:
        found = [line.partition(": ")[2] for line in lines if line.startswith("Device: ") or " : " in line]
        return Check(what, "ok", ", ".join(found))
    errors = [
        line.removeprefix("error: ") for line in result.stderr.splitlines() if line.startswith("error: ")
    ]
    why = (
        errors[-1] if errors else (result.problem or "").replace(os.path.basename(sys.executable), "peak", 1)
    )
    if result.status == 2:
        return Check(what, "gap" if device == "auto" else "failed", why, "stallscope-kernels devices")
    return Check(what, "failed", why, f"stallscope run peak -p short=true -p device={shlex.quote(device)}")
