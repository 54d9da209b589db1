"""opencl_wait.py SECONDS: waits in clFinish for one kernel that takes about that long."""

import sys
import time

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void churn(global uint *out, ulong steps) {
    uint x = *out;
    for (ulong i = 0; i < steps; i++) x = (x ^ (x >> 7)) * 1664525u + 1u;
    *out = x;
}"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
churn = cl.Program(context, SOURCE).build().churn
out = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)


def run(steps):
    began = time.monotonic()
    churn(queue, (1,), None, out, np.uint64(steps))
    queue.finish()
    return time.monotonic() - began


run(10**7)
steps_per_s = 3e7 / run(3e7)
print("started on", context.devices[0].name, flush=True)
run(steps_per_s * float(sys.argv[1]))
