"""Turns a GPU's counters into one of four states. `idle` lets a run be ended, so it needs proof."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from ...model.base import Frozen
from ...model.machine import Device, DeviceState
from ...text.units import format_duration

# Reading the counters moves data too: up to 0.9 MiB at first and 0.3 MiB/s after that, on an H200.
_OWN_TRAFFIC_MIB = 1.0
_OWN_TRAFFIC_MIB_S = 0.5
# Of the time: where the driver counts none of the rest as ours, and where it counts nothing.
_ASLEEP_SHARE, _SOUND_ASLEEP_SHARE = 0.9, 0.99
_SET_UP_BYTES = 64 << 20  # A runtime allocates a little on each GPU that it finds.

StateAndWhy = tuple[DeviceState, str]


class NvmlReading(Frozen, frozen=True, kw_only=True):
    """One NVIDIA GPU, since the reading before. Its pids may be the host's."""

    minor: int
    id: str
    name: str = ""
    interval_s: float = 0.0
    percents: tuple[int, ...] = ()  # the driver's samples; they include the copy engines
    complete: bool = False  # whether those cover the whole interval
    listed: tuple[int, ...] = ()  # processes with a context on it
    listed_all: bool = True  # under MIG the list needs privileges, and it fails if it grows while it is read
    working: tuple[int, ...] = ()  # processes that had a share of its time
    sm_percent: float | None = None  # exact, and exactly 0 if no kernel ran
    sent_mib_s: float = 0.0
    received_mib_s: float = 0.0
    memory_bytes: int | None = None
    clock_mhz: float | None = None
    power_w: float | None = None
    temperature_c: float | None = None


class DrmReading(Frozen, frozen=True, kw_only=True):
    """One GPU of a DRM driver at one moment. Counters are keyed by client and engine."""

    id: str
    driver: str = ""
    at_s: float = 0.0
    pids: tuple[int, ...] = ()  # that hold it open
    clients: frozenset[str] = frozenset()
    busy: dict[tuple[str, str], int] = {}  # nanoseconds, or cycles where `elapsed` has the key
    elapsed: dict[tuple[str, str], int] = {}  # cycles, which advance when idle too
    capacity: dict[str, int] = {}  # engines of each class
    asleep_ms: tuple[int, ...] = ()  # for each tile of an Intel GPU
    suspended_ms: int | None = None  # powered down by the kernel, in all; None unless it is so now
    activity: tuple[int, ...] = ()  # amdgpu's running sums of load, on data-centre cards
    load_percent: int | None = None  # amdgpu's figure for the whole device, at this moment
    rocm: bool = False  # the tree can send it work through /dev/kfd, which fdinfo does not count
    rocm_queues: int | None = None  # that the tree has on it; None if they cannot be listed
    rocm_waves: int = 0  # compute units that run our ROCm kernels at this moment
    rocm_copy_us: int = 0
    energy_uj: int | None = None
    memory_bytes: int | None = None
    clock_mhz: float | None = None
    power_w: float | None = None
    temperature_c: float | None = None

    @property
    def unused(self) -> bool:
        """The tree has only opened it, as runtimes do with every GPU."""
        if any(self.busy.values()):
            return False
        if self.rocm:
            return self.rocm_queues == 0
        return bool(self.busy) and (self.memory_bytes or 0) < _SET_UP_BYTES


def nvidia_devices(readings: Sequence[NvmlReading], ours: Collection[int]) -> list[Device]:
    """`ours`: the processes of the tree that hold an NVIDIA GPU open."""
    # CUDA opens every GPU that it can see. Only those where we have a context can be working for us.
    with_us = [one for one in readings if not one.listed_all or any(pid in ours for pid in one.listed)]
    all_placed = all(any(pid in reading.listed for reading in readings) for pid in ours)
    devices = []
    for reading in with_us if all_placed else readings:
        sampled = sum(reading.percents) / len(reading.percents) / 100 if reading.percents else None
        state, why = _nvidia_state(reading, ours, sampled)
        device = _device(reading, reading.name, "nvml", (state, why), sampled, reading.power_w)
        pids = [pid for pid in reading.working if pid in ours] or [
            pid for pid in reading.listed if pid in ours
        ]
        devices.append(replace(device, pids=tuple(pids)))
    return devices


def _nvidia_state(reading: NvmlReading, ours: Collection[int], share: float | None) -> StateAndWhy:
    span = format_duration(reading.interval_s)
    traffic_mib_s = max(reading.sent_mib_s, reading.received_mib_s)
    if share:
        work = f"NVML shows it {_percent(share)} busy"
    elif reading.sm_percent:
        work = f"it ran short kernels in the last {span}"
    elif (traffic_mib_s - _OWN_TRAFFIC_MIB_S) * reading.interval_s > _OWN_TRAFFIC_MIB:
        work = f"it copied {traffic_mib_s:.3g} MiB/s over PCIe in the last {span}"
    elif share is None:
        return "unknown", "NVML gives no utilisation for it, as under MIG."
    elif not reading.complete:
        return "unknown", "NVML shows no load now, but its samples do not cover the time since the last look."
    elif reading.sm_percent is None:
        return "idle", f"Each of NVML's samples over the last {span} shows 0% load."
    else:
        return "idle", f"The GPU ran no kernel in the last {span}, and NVML shows 0% load throughout."
    work = work[0].upper() + work[1:]
    if mine := [pid for pid in reading.working if pid in ours]:
        return "busy-for-us", f"{work}, and pid {mine[0]} has a share of that."
    mine = [pid for pid in reading.listed if pid in ours]
    if mine and len(mine) == len(reading.listed):
        return "busy-for-us", f"{work}, and only our pid {mine[0]} uses it."
    if mine:
        return "busy", f"{work}, but other processes use it too, and NVML does not credit ours."
    return "busy", f"{work}, but NVML lists none of our pids; in a container it may show the host's."


def drm_device(before: DrmReading | None, now: DrmReading) -> Device:
    """`before` must hold each counter's highest value so far: they can step back for a moment."""
    share = _our_share(before, now) if before else None
    power_w = now.power_w
    if (
        power_w is None
        and before
        and before.energy_uj
        and now.energy_uj
        and now.energy_uj >= before.energy_uj
    ):
        power_w = (now.energy_uj - before.energy_uj) / 1e6 / (now.at_s - before.at_s)
    verdict = _drm_state(before, now, share)
    if not share and now.load_percent is not None:
        return _device(now, now.driver, "sysfs", verdict, now.load_percent / 100, power_w)
    return _device(now, now.driver, "fdinfo", verdict, share, power_w)


def highest(before: Mapping[tuple[str, str], int], now: DrmReading) -> dict[tuple[str, str], int]:
    return {key: max(count, before.get(key, 0)) for key, count in now.busy.items()}


def _our_share(before: DrmReading, now: DrmReading) -> float | None:
    """Of the engine class that our clients kept busiest."""
    shares: dict[str, float] = {}
    for key, count in now.busy.items():
        engine = key[1]
        if key in now.elapsed:
            elapsed: float = now.elapsed[key] - before.elapsed.get(key, 0)
        else:
            elapsed = (now.at_s - before.at_s) * 1e9
        used = max(count - before.busy.get(key, 0), 0) / max(elapsed, 1) / (now.capacity.get(engine) or 1)
        shares[engine] = shares.get(engine, 0) + used
    return min(max(shares.values()), 1.0) if shares else None


def _drm_state(before: DrmReading | None, now: DrmReading, share: float | None) -> StateAndWhy:
    if share:
        return "busy-for-us", f"The driver counts {_percent(share)} of an engine's time as ours."
    if now.rocm_waves:
        return "busy-for-us", f"Our ROCm kernels occupy {now.rocm_waves} compute units."
    if before and now.rocm_copy_us > before.rocm_copy_us:
        return "busy-for-us", "Its copy engines worked for our ROCm queues."
    if now.load_percent:
        return "busy", f"The whole device is {now.load_percent}% busy; the driver does not say for whom."
    if before and (verdict := _whole_device_state(before, now)):
        return verdict
    if now.rocm:
        return "unknown", "ROCm work is not counted in fdinfo, and a moment without load proves nothing."
    if before is None:
        return "unknown", "This is the first reading of its counters."
    span_s = now.at_s - before.at_s
    flat = f"The driver counted no engine time for us in the last {format_duration(span_s)}"
    slept_ms = _slept_ms(before, now)
    if slept_ms and min(slept_ms) >= _ASLEEP_SHARE * span_s * 1000:
        if share is None or now.clients != before.clients:
            return (
                "unknown",
                "It slept most of the time, but the driver does not count our share of the rest.",
            )
        return "idle", f"{flat}, and the GPU slept."
    if slept_ms:
        # Intel's drivers may add a context's time only when it leaves the engine: a long kernel reads as 0.
        return "busy", "It is awake, and its driver may count our time only when a kernel ends."
    if now.driver == "amdgpu" and now.load_percent == 0 and now.clients and now.clients == before.clients:
        return "idle", f"{flat}, and the device shows no load."
    if share is None:
        return "unknown", "Its driver does not count engine time for each process."
    return "unknown", f"{flat}, but nothing shows that the device was idle."


def _whole_device_state(before: DrmReading, now: DrmReading) -> StateAndWhy | None:
    """A GPU that did nothing for anybody did nothing for us."""
    span_s = now.at_s - before.at_s
    span, nearly_all_ms = format_duration(span_s), _SOUND_ASLEEP_SHARE * span_s * 1000
    if before.suspended_ms is not None and (now.suspended_ms or 0) - before.suspended_ms >= nearly_all_ms:
        return "idle", f"The GPU was powered down for the last {span}."
    if min(_slept_ms(before, now), default=-1) >= nearly_all_ms:
        return "idle", f"The GPU slept for the last {span}."
    if now.activity and now.activity == before.activity:
        return "idle", f"The GPU's firmware counted no load in the last {span}."
    if now.activity and before.activity:
        return "busy", f"The GPU's firmware counted load in the last {span}; it does not say for whom."
    return None


def _slept_ms(before: DrmReading, now: DrmReading) -> list[int]:
    return [after - earlier for earlier, after in zip(before.asleep_ms, now.asleep_ms, strict=False)]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def _device(
    reading: NvmlReading | DrmReading,
    name: str,
    source: str,
    verdict: StateAndWhy,
    share: float | None,
    power_w: float | None,
) -> Device:
    return Device(
        id=reading.id,
        name=name,
        source=source,
        state=verdict[0],
        why=verdict[1],
        pids=reading.pids if isinstance(reading, DrmReading) else (),
        busy_share=share,
        memory_bytes=reading.memory_bytes,
        clock_mhz=reading.clock_mhz,
        power_w=power_w,
        temperature_c=reading.temperature_c,
    )
