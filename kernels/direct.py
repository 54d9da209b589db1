"""Launches a kernel as a C program does, so that a launch's time is the driver's and not ours.

pyopencl makes an event for every launch, and our usual queue has the device stamp each one. On a GPU those
cost more than the launch itself. What is left of Python's share is measured, and taken off.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from time import perf_counter

import pyopencl as cl
from pyopencl import _cl

from .errors import DeviceFault

Call = Callable[[], int]


class DirectLauncher:
    """For a kernel of one work-item, whose arguments are set."""

    def __init__(self, context: cl.Context, kernel: cl.Kernel) -> None:
        self._kernel, self._queue = kernel, cl.CommandQueue(context)
        # Through pyopencl's own extension, so as to get the loader that made these handles.
        library, idle = ctypes.CDLL(_cl.__file__), ctypes.CDLL(None).abs
        pointer, one = ctypes.c_void_p.from_param, ctypes.byref(ctypes.c_size_t(1))
        queue, rest = (
            pointer(self._queue.int_ptr),
            (pointer(kernel.int_ptr), 1, None, one, one, 0, None, None),
        )
        self._enqueue = partial(library.clEnqueueNDRangeKernel, queue, *rest)
        self._finish = partial(library.clFinish, queue)
        self._enqueue_cost_s = _cost_s(partial(idle, 0, *rest))
        self._finish_cost_s = _cost_s(partial(idle, 0))

    def round_trips_s(self, launches: int) -> float:
        """Waits after each."""
        enqueue, finish, started = self._enqueue, self._finish, perf_counter()
        for _ in range(launches):
            if status := enqueue() or finish():
                raise _refused(status)
        return perf_counter() - started - launches * (self._enqueue_cost_s + self._finish_cost_s)

    def queued_s(self, launches: int) -> float:
        """Waits once, after the last."""
        queueing_s, waiting_s = _calls_s(self._enqueue, launches), _calls_s(self._finish, 1)
        # A device that has fallen behind would be no sooner done if the host were quicker.
        return queueing_s + waiting_s - max(0.0, launches * self._enqueue_cost_s - waiting_s)


def _calls_s(call: Call, times: int) -> float:
    started = perf_counter()
    for _ in range(times):
        if status := call():
            raise _refused(status)
    return perf_counter() - started


def _cost_s(call: Call) -> float:
    """Of a call that does nothing. The least, so that a busy host never has too much taken off."""
    return min(_calls_s(call, 200) for _ in range(10)) / 200


def _refused(status: int) -> DeviceFault:
    return DeviceFault(f"a launch failed with OpenCL error {status}")
