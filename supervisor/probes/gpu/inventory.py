"""Which GPUs the machine has, and which a process holds open, from /sys and /proc alone."""

import os
import re
from collections.abc import Iterable
from glob import glob

from ...linux import files, procfs
from ...linux.abandonable import Abandonable
from ...model.environment import Gpu
from ...vendors.gpus import DRIVER_LIMITS, GPU_CLASSES, VENDORS

_PCI_IDS = ("/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids")


def gpus(root: str = "") -> tuple[Gpu, ...]:
    """Reads only what the kernel has cached, so it neither wakes a GPU nor waits for one."""
    found = []
    for folder in sorted(glob(f"{root}/sys/bus/pci/devices/*")):
        if not files.text(f"{folder}/class").startswith(GPU_CLASSES):
            continue
        vendor, device = (files.text(f"{folder}/{name}").removeprefix("0x") for name in ("vendor", "device"))
        driver = driver_of(folder)
        module = f"{root}/sys/module/{driver}"
        limits = {name: files.text(f"{module}/parameters/{name}") for name in DRIVER_LIMITS.get(driver, ())}
        found.append(
            Gpu(
                id=os.path.basename(folder),
                pci_id=f"{vendor}:{device}",
                name=VENDORS.get(vendor, ""),
                driver=driver,
                driver_version=files.text(f"{module}/version") if driver else "",
                settings={f"{driver}.{name}": value for name, value in limits.items() if value},
            )
        )
    return tuple(found)


def describe(gpu: Gpu, root: str = "") -> Gpu:
    """With its model, firmware and link. These reads reach the driver, and can block."""
    folder = f"{root}/sys/bus/pci/devices/{gpu.id}"
    nvidia = files.fields(f"{root}/proc/driver/nvidia/gpus/{gpu.id}/information")
    firmware = {
        "vbios": nvidia.get("Video BIOS") or files.text(f"{folder}/vbios_version"),
        "gsp": nvidia.get("GPU Firmware", ""),
    }
    for path in sorted(glob(f"{folder}/fw_version/*_fw_version")):
        firmware[os.path.basename(path).removesuffix("_fw_version")] = files.text(path)
    for path in sorted(glob(f"{root}/sys/kernel/debug/dri/{gpu.id}/gt*/uc/[gh]uc_info")):  # Intel; root only
        if version := re.search(r"(?:found|found release version) (\d[\d.]*)", files.text(path)):
            firmware[os.path.basename(path).removesuffix("_info")] = version[1]
    speed, width = files.text(f"{folder}/max_link_speed"), files.text(f"{folder}/current_link_width")
    return Gpu(
        id=gpu.id,
        pci_id=gpu.pci_id,
        name=nvidia.get("Model") or files.text(f"{folder}/product_name") or _model(gpu, root),
        driver=gpu.driver,
        driver_version=gpu.driver_version,
        firmware={name: value for name, value in firmware.items() if value not in ("", "N/A", "0x00000000")},
        settings=gpu.settings | ({"link": f"{speed} x{width}"} if speed[:1].isdigit() and width else {}),
    )


def driver_of(device_folder: str) -> str:
    return os.path.basename(files.link(f"{device_folder}/driver"))


def drm_device(node: str, root: str = "") -> str:
    """The sysfs folder of the device behind /dev/dri/NAME; empty if /sys does not show it."""
    folder = f"{root}/sys/class/drm/{os.path.basename(node)}/device"
    return os.path.realpath(folder) if os.path.exists(folder) else ""


def addresses_open_in(pids: Iterable[int]) -> set[str]:
    """The PCI addresses of the GPUs that these processes hold open, as far as they can be told."""
    leaders = {procfs.status(pid).get("Tgid") for pid in pids}
    nodes = {node for pid in leaders if pid for node in procfs.descriptors(int(pid)).values()}
    found = {os.path.basename(drm_device(node)) for node in nodes if node.startswith("/dev/dri/")}

    def nvidia() -> set[str]:
        folders = glob("/proc/driver/nvidia/gpus/*")
        minors = {folder: files.fields(f"{folder}/information").get("Device Minor") for folder in folders}
        return {
            os.path.basename(folder) for folder, minor in minors.items() if f"/dev/nvidia{minor}" in nodes
        }

    if "/dev/nvidiactl" in nodes:
        found |= Abandonable(nvidia).result(0.5) or set()
    return found - {""}


def _model(gpu: Gpu, root: str) -> str:
    vendor, _, device = gpu.pci_id.partition(":")
    for path in _PCI_IDS:
        pattern = rf"^{vendor}  .*\n(?:[\t#].*\n)*?\t{device}  (.*)"
        if found := re.search(pattern, files.text(root + path), re.MULTILINE):
            return f"{gpu.name} {found[1]}".strip()
    return gpu.name
