"""Prints the OpenCL platforms as JSON. Run as a script, since it loads every installed driver.

It calls the loader named on its command line, so that it sees what the benchmark saw: pyopencl brings
a loader and a driver of its own, which other programs do not use.
"""

import ctypes
import json
import sys
from typing import Any

ALL_DEVICES = 0xFFFFFFFF
DEVICE_TYPES = {2: "CPU", 4: "GPU", 8: "accelerator"}
PLATFORM_VERSION, PLATFORM_NAME = 0x901, 0x902
DEVICE_TYPE, COMPUTE_UNITS, MEMORY_SIZE, DEVICE_NAME, DRIVER_VERSION = 0x1000, 0x1002, 0x101F, 0x102B, 0x102D


def handles(call: Any, *args: object) -> list[ctypes.c_void_p]:
    found, count = (ctypes.c_void_p * 64)(), ctypes.c_uint()
    failed = call(*args, len(found), found, ctypes.byref(count))
    return [] if failed else [ctypes.c_void_p(handle) for handle in found[: count.value]]


def info(call: Any, handle: object, name: int) -> ctypes.Array[ctypes.c_char]:
    value = ctypes.create_string_buffer(1024)
    call(handle, name, ctypes.c_size_t(len(value)), value, None)
    return value


def platforms(loader: ctypes.CDLL) -> list[dict[str, object]]:
    def text(call: Any, handle: object, name: int) -> str:
        return info(call, handle, name).value.decode(errors="replace").strip()

    def number(device: object, name: int) -> int:
        return int.from_bytes(info(loader.clGetDeviceInfo, device, name).raw[:8], "little")

    return [
        {
            "name": text(loader.clGetPlatformInfo, platform, PLATFORM_NAME),
            "version": text(loader.clGetPlatformInfo, platform, PLATFORM_VERSION),
            "devices": [
                {
                    "name": text(loader.clGetDeviceInfo, device, DEVICE_NAME),
                    "type": DEVICE_TYPES.get(number(device, DEVICE_TYPE) & 14, "other"),
                    "driver_version": text(loader.clGetDeviceInfo, device, DRIVER_VERSION),
                    "compute_units": number(device, COMPUTE_UNITS),
                    "memory_bytes": number(device, MEMORY_SIZE),
                }
                for device in handles(loader.clGetDeviceIDs, platform, ctypes.c_uint64(ALL_DEVICES))
            ],
        }
        for platform in handles(loader.clGetPlatformIDs)
    ]


if __name__ == "__main__":
    try:
        loader = ctypes.CDLL(sys.argv[1])
    except OSError as error:
        sys.exit(str(error))
    print("\nplatforms:", json.dumps(platforms(loader)), flush=True)  # Drivers print to stdout too.
