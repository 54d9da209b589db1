"""What the GPUs that a process tree holds open are doing. Loads no driver, and never waits long for one."""

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...linux.abandonable import Abandonable
from ...model.machine import Device
from ...vendors.gpus import OPAQUE_NODES

if TYPE_CHECKING:
    from .nvml import Nvml
    from .states import DrmReading

DEADLINE_S = 1.0


class GpuProbe:
    """Each reading covers the time since the one before, so the first can show work but never idleness."""

    def __init__(self, root: str = "") -> None:
        self._root = root
        self._nvml: Nvml | None = None
        self._drm_read: Abandonable[list[DrmReading]] | None = None
        self._before: dict[str, DrmReading] = {}

    def read(self, open_files: Mapping[int, Mapping[int, str]]) -> list[Device]:
        """`open_files`: for each pid, what each of its descriptors links to."""
        nodes = {
            (pid, descriptor): target.removesuffix(" (deleted)")
            for pid, targets in open_files.items()
            for descriptor, target in targets.items()
            if target.startswith((*OPAQUE_NODES, "/dev/nvidia", "/dev/dri/", "/dev/kfd"))
        }
        opaque = sorted({node for node in nodes.values() if node.startswith(OPAQUE_NODES)})
        unseen = [
            Device(id=node.removeprefix("/dev/"), why="Its driver offers no way to observe it.")
            for node in opaque
        ]
        nvidia = self._nvidia(nodes)
        # NVIDIA's own DRM node counts nothing.
        devices = nvidia + [d for d in self._drm(nodes) if not (nvidia and d.name == "nvidia")] + unseen
        unused = {name for name, reading in self._before.items() if reading.unused}
        # If none seems used, the first kernel may be running, with its time not yet counted.
        return [device for device in devices if device.id not in unused] or devices

    def close(self) -> None:
        if self._nvml:
            self._nvml.close()

    def _nvidia(self, nodes: Mapping[tuple[int, int], str]) -> list[Device]:
        matches = ((pid, re.fullmatch(r"/dev/nvidia(\d+)", node)) for (pid, _), node in nodes.items())
        held = {(pid, int(match[1])) for pid, match in matches if match}
        if not held:
            return []
        from .nvml import Nvml

        self._nvml = self._nvml or Nvml()
        return self._nvml.read({minor for _, minor in held}, {pid for pid, _ in held})

    def _drm(self, nodes: Mapping[tuple[int, int], str]) -> list[Device]:
        held = {key: node for key, node in nodes.items() if re.fullmatch(r"/dev/dri/(card|renderD)\d+", node)}
        rocm_pids = {pid for (pid, _), node in nodes.items() if node == "/dev/kfd"}
        if not held:
            return (
                [Device(id="kfd", why="ROCm is open, but no render node shows on which GPU.")]
                if rocm_pids
                else []
            )
        from . import drm
        from .states import drm_device, highest

        readings = None
        if not (self._drm_read and self._drm_read.stuck):
            self._drm_read = Abandonable(lambda: drm.read(held, rocm_pids, self._root))
            readings = self._drm_read.result(DEADLINE_S)
        if readings is None:
            why = "Its driver does not answer; it may be wedged."
            return [Device(id=os.path.basename(node), why=why) for node in sorted(set(held.values()))]
        devices = []
        for reading in readings:
            before = self._before.get(reading.id)
            devices.append(drm_device(before, reading))
            self._before[reading.id] = replace(reading, busy=highest(before.busy if before else {}, reading))
        return devices
