"""The environment that brings the recorder into a program, on top of whatever the user has there."""

import os
from collections.abc import Mapping

from ...model.verdict import Gap

LIBRARIES = os.path.join(os.path.dirname(__file__), "lib")
LAYER, PRELOAD = "stallscope-layer.so", "stallscope-preload.so"
_BESIDE_LAYER = "stallscope-preload-no-opencl.so"
WHAT = "the program's OpenCL, Level Zero and CUDA calls"


def obstacle(preload: bool, libraries: str = LIBRARIES) -> Gap | None:
    """Why the recorder cannot be used here, if it cannot."""
    if not os.path.isfile(os.path.join(libraries, PRELOAD if preload else LAYER)):
        return Gap(
            WHAT, "stallscope was installed without its recorder", "install it again, on x86-64 or aarch64"
        )
    if separators := set(libraries) & set(": $" if preload else ":$"):
        why = f"the dynamic loader cannot take a path with {min(separators)!r} in it, as {libraries} is"
        return Gap(WHAT, why, "install stallscope in another folder")
    return None


def variables(
    address: str, preload: bool, around: Mapping[str, str], libraries: str = LIBRARIES
) -> dict[str, str]:
    """`around` is the program's environment without the recorder."""
    # The first layer is the nearest to the driver, so the user's own never see our events and queries.
    layers = filter(
        None, (f"{libraries}/{LAYER}", around.get("OPENCL_LAYERS", "").replace(f"{libraries}/{LAYER}", ""))
    )
    added = {"STALLSCOPE_RING": address, "OPENCL_LAYERS": ":".join(layers)}
    if preload:
        # A preload would lie above their layers. Their loader takes layers, so ours does for OpenCL.
        library = _BESIDE_LAYER if added["OPENCL_LAYERS"].strip(":") != f"{libraries}/{LAYER}" else PRELOAD
        # Last, so that the user's own preload keeps its place.
        added["LD_PRELOAD"] = _joined(around, "LD_PRELOAD", f"{libraries}/$PLATFORM/{library}")
        # The library says so too, but a program can overrule either one.
        added["ASAN_OPTIONS"] = _joined(around, "ASAN_OPTIONS", "verify_asan_link_order=0")
    return added


def _joined(around: Mapping[str, str], name: str, ours: str) -> str:
    theirs = around.get(name, "")
    return theirs if ours in theirs else f"{theirs}:{ours}" if theirs else ours
