"""Supervises GPU and OpenCL benchmarks: tells slow from hung, dumps stacks, finds the trigger.

Names are imported on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .experiments.attach import attach as attach
    from .experiments.bisect.api import bisect as bisect
    from .experiments.compare.api import compare as compare
    from .experiments.extract.api import extract as extract
    from .experiments.history.api import history as history
    from .experiments.order.api import order as order
    from .experiments.reduce.api import reduce as reduce
    from .experiments.repeat.api import repeat as repeat
    from .experiments.run import run as run
    from .experiments.suite.api import suite as suite
    from .experiments.suite.known import update_known as update_known
    from .experiments.sweep.api import sweep as sweep
    from .experiments.triage.api import triage as triage
    from .model.errors import StallscopeError as StallscopeError
    from .model.run import RunResult as RunResult
    from .record.store import load as load

__version__ = "0.1.0"

_HOMES = {
    "attach": ".experiments.attach",
    "bisect": ".experiments.bisect.api",
    "compare": ".experiments.compare.api",
    "extract": ".experiments.extract.api",
    "history": ".experiments.history.api",
    "order": ".experiments.order.api",
    "reduce": ".experiments.reduce.api",
    "repeat": ".experiments.repeat.api",
    "run": ".experiments.run",
    "suite": ".experiments.suite.api",
    "update_known": ".experiments.suite.known",
    "sweep": ".experiments.sweep.api",
    "triage": ".experiments.triage.api",
    "StallscopeError": ".model.errors",
    "RunResult": ".model.run",
    "load": ".record.store",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
