"""Two short launches, as in a calibration, and then one that would take hours. For a CPU device only."""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void churn(global uint *out, ulong steps) {
    uint x = *out;
    for (ulong i = 0; i < steps; i++) x = (x ^ (x >> 7)) * 1664525u + 1u;
    *out = x;
}"""

context = cl.Context(dev_type=cl.device_type.CPU)
queue, out = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
churn = cl.Program(context, SOURCE).build().churn
for steps in (10**3, 10**4, 10**13):
    churn(queue, (1,), (1,), out, np.uint64(steps))
    queue.finish()
