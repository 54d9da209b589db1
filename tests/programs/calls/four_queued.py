"""four_queued.py torch|triton|cupy|opencl|profiler SECONDS: of four queued kernels the third is long."""

import sys
import time

WAIT = """
extern "C" __global__ void wait_for_peer(unsigned long long ns) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < ns);
}"""
CHURN = """
kernel void first(global uint *out) { *out += 1; }
kernel void second(global uint *out) { *out += 2; }
kernel void fourth(global uint *out) { *out += 4; }
kernel void wait_for_peer(global uint *out, ulong steps) {
    uint x = *out;
    for (ulong i = 0; i < steps; i++) x = (x ^ (x >> 7)) * 1664525u + 1u;
    *out = x;
}"""


def with_torch():
    import torch

    x = torch.ones(1024, device="cuda")

    def four(size):
        x.add_(1), x.mul_(2), torch.cuda._sleep(size), x.neg_()
        torch.cuda.synchronize()

    return four, 10**8


def with_triton():
    import torch
    import triton
    import triton.language as tl

    @triton.jit(do_not_specialize=["steps"])
    def wait_for_peer(out, steps):
        x = tl.load(out)
        for _ in range(steps):
            for _ in range(100):
                x = (x ^ (x >> 7)) * 1664525 + 1
        tl.store(out, x)

    @triton.jit
    def add_one(out):
        tl.store(out, tl.load(out) + 1)

    x = torch.ones(1, dtype=torch.int32, device="cuda")

    def four(size):
        add_one[(1,)](x), add_one[(1,)](x), wait_for_peer[(2,)](x, size), add_one[(1,)](x)
        torch.cuda.synchronize()

    return four, 10**5


def with_cupy():
    import cupy

    x, wait = cupy.ones(1024), cupy.RawKernel(WAIT, "wait_for_peer")

    def four(size):
        x + 1, x * 2, wait((8,), (128,), (cupy.uint64(size),)), -x
        cupy.cuda.get_current_stream().synchronize()

    return four, 10**8


def with_opencl():
    import numpy as np
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    queue, out = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
    kernels = {kernel.function_name: kernel for kernel in cl.Program(context, CHURN).build().all_kernels()}

    def four(size):
        for name in ("first", "second", "wait_for_peer", "fourth"):
            kernels[name](queue, (1,), (1,), out, *([np.uint64(size)] if name == "wait_for_peer" else []))
        queue.finish()

    return four, 10**7


def profile():
    import torch

    x = torch.ones(256, 256, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for _ in range(20):
            x = torch.softmax(x @ x, 0)
        torch.cuda.synchronize()
    print(
        sorted((row.key, row.count) for row in profiler.key_averages() if row.device_time_total),
        x.sum().item(),
    )


if sys.argv[1] == "profiler":
    sys.exit(profile())
four, size = globals()[f"with_{sys.argv[1]}"]()
four(size)
began = time.monotonic()
four(size)
size_per_s = size / (time.monotonic() - began)
print("started", flush=True)
four(int(size_per_s * min(float(sys.argv[2]), 15)))
