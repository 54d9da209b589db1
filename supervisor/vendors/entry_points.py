"""The programming interfaces that a fault is signed with, whichever driver lies behind them."""

import re

from ..model.stacks import Frame
from .runtimes import RUNTIMES, runtime_of

# OpenMP and the compilers are left out: the first runs the user's code, and the rest are called by a driver.
_API_OF = {
    runtime.name: "OpenCL" if "OpenCL" in runtime.name or runtime.role == "cpu-device" else runtime.name
    for runtime in RUNTIMES
    if runtime.role not in ("compiler", "openmp")
}
APIS = frozenset(_API_OF.values())
_CALL = (
    r"(?:P(?=MPI_)|PO(?=cl))?((?:MPI_|cl|ze|cu|cuda|hip|nccl)[A-Z]\w+?)"
    r"(?:_v\d|_ptsz|_ptds)*(?:\(|@|$)"
)


def api_of(frame: Frame) -> str | None:
    return _API_OF.get(runtime_of(frame) or "")


def api_call(frame: Frame) -> str | None:
    """The name that a program calls it by, if this frame is an entry point: MPI_Wait for PMPI_Wait."""
    found = re.match(_CALL, frame.function or "")
    return found[1] if found else None
