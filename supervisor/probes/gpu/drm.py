"""Reads Intel, AMD and other DRM drivers' counters from fdinfo and sysfs. Any of these reads can block."""

import os
import struct
import time
from collections.abc import Iterable, Mapping
from glob import glob

from msgspec.structs import replace

from ...linux import files
from ...vendors.gpus import ACTIVITY_OFFSETS, CLOCK_MHZ, ENERGY_UJ, POWER_W, SLEEP_COUNTERS, TEMPERATURE_C
from .inventory import driver_of, drm_device
from .states import DrmReading

_BYTES = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20}


def read(nodes: Mapping[tuple[int, int], str], rocm_pids: Iterable[int], root: str = "") -> list[DrmReading]:
    """`nodes` maps a pid and a descriptor to /dev/dri/NAME. `rocm_pids` hold /dev/kfd open."""
    clients: dict[str, dict[str, dict[str, str]]] = {}
    holders: dict[str, set[int]] = {}
    for (pid, descriptor), node in nodes.items():
        info = files.fields(f"{root}/proc/{pid}/fdinfo/{descriptor}")
        folder = drm_device(node, root) or info.get("drm-pdev") or node
        device = clients.setdefault(folder, {})
        holders.setdefault(folder, set()).add(pid)
        if "drm-client-id" in info:  # Duplicated and inherited descriptors share one client.
            device[info["drm-client-id"]] = info
    rocm_pids = list(rocm_pids)
    return [
        replace(_reading(folder, found, rocm_pids, root), pids=tuple(sorted(holders[folder])))
        for folder, found in sorted(clients.items())
    ]


def _reading(folder: str, clients: dict[str, dict[str, str]], rocm_pids: list[int], root: str) -> DrmReading:
    busy: dict[tuple[str, str], int] = {}
    elapsed: dict[tuple[str, str], int] = {}
    capacity: dict[str, int] = {}
    memory: dict[tuple[str, str], int] = {}
    driver = driver_of(folder)
    for client, info in clients.items():
        driver = driver or info.get("drm-driver", "")
        for key, value in info.items():
            digits, _, unit = value.partition(" ")
            if not digits.isdigit():
                continue
            if (engine := key.removeprefix("drm-engine-capacity-")) != key:
                capacity[engine] = int(digits)
            elif (engine := key.removeprefix("drm-engine-")) != key:
                busy[client, engine] = int(digits)
            elif (engine := key.removeprefix("drm-total-cycles-")) != key:
                elapsed[client, engine] = int(digits)
                busy[client, engine] = int(info.get(f"drm-cycles-{engine}", 0))
            elif key.startswith(("drm-resident-", "drm-memory-")):  # The second is amdgpu's older name.
                memory[client, key.split("-", 2)[2]] = int(digits) * _BYTES.get(unit, 1)
    rocm = bool(rocm_pids) and driver in ("amdgpu", "")
    # KFD files these under the host's pids, and by an id of its own for each GPU.
    processes = [f"{root}/sys/class/kfd/kfd/proc/{pid}" for pid in rocm_pids if files.host_pids()]
    gpu_id = _kfd_id(folder, root) if rocm else None
    asleep = [
        files.number(path) for pattern in SLEEP_COUNTERS for path in sorted(glob(f"{folder}/{pattern}"))
    ]
    suspended = files.text(f"{folder}/power/runtime_status").strip() == "suspended"
    queues = [files.number(queue) for path in processes for queue in glob(f"{path}/queues/*/gpuid")]
    listed = gpu_id and processes and all(os.path.isdir(f"{path}/queues") for path in processes)
    reading = DrmReading(
        id=os.path.basename(folder),
        driver=driver,
        at_s=time.monotonic(),
        clients=frozenset(clients),
        busy=busy,
        elapsed=elapsed,
        capacity=capacity,
        asleep_ms=tuple(count or 0 for count in asleep),
        rocm=rocm,
        rocm_queues=queues.count(gpu_id) if listed and None not in queues else None,
        memory_bytes=sum(memory.values()) if memory else None,
    )
    if suspended:  # Its sensors would refuse to answer, or wake it.
        return replace(reading, suspended_ms=files.number(f"{folder}/power/runtime_suspended_time"))
    return replace(
        reading,
        load_percent=files.number(f"{folder}/gpu_busy_percent"),
        activity=_activity(folder),
        rocm_waves=sum(files.number(f"{path}/stats_{gpu_id}/cu_occupancy") or 0 for path in processes),
        rocm_copy_us=sum(files.number(f"{path}/sdma_{gpu_id}") or 0 for path in processes),
        energy_uj=files.number(f"{folder}/{ENERGY_UJ}"),
        memory_bytes=sum(memory.values()) if memory else files.number(f"{folder}/mem_info_vram_used"),
        clock_mhz=_gauge(folder, CLOCK_MHZ),
        power_w=_gauge(folder, POWER_W),
        temperature_c=_gauge(folder, TEMPERATURE_C),
    )


def _activity(folder: str) -> tuple[int, ...]:
    try:
        with open(f"{folder}/gpu_metrics", "rb") as file:
            table = file.read()
        sums: tuple[int, ...] = struct.unpack_from("<II", table, ACTIVITY_OFFSETS[table[2], table[3]])
    except (OSError, LookupError, struct.error):
        return ()
    # A card that keeps no such sum leaves it all zeros or all ones.
    return sums if 0 < sums[0] < 0xFFFF_FFFF else ()


def _gauge(folder: str, sources: Iterable[tuple[str, float]]) -> float | None:
    found = ((files.number(f"{folder}/{pattern}"), factor) for pattern, factor in sources)
    return next((value * factor for value, factor in found if value is not None), None)


def _kfd_id(folder: str, root: str) -> int | None:
    for node in glob(f"{root}/sys/class/kfd/kfd/topology/nodes/*"):
        minor = files.fields(f"{node}/properties", " ").get("drm_render_minor")
        if drm_device(f"renderD{minor}", root) == folder:
            return files.number(f"{node}/gpu_id")
    return None
