// The peer of `stallscope-kernels peak --tests latency`: the same kernel and batches, from C.
//
//     cc -O2 benchmarks/launch_latency.c -lOpenCL -o launch_latency && ./launch_latency [gpu|cpu] [ITERATIONS]
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCH = 1000 };

static double now_us(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

int main(int argc, char **argv) {
    cl_device_type type = argc > 1 && !strcmp(argv[1], "cpu") ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_GPU;
    int iterations = argc > 2 ? atoi(argv[2]) : 10;
    cl_platform_id platforms[16];
    cl_uint count = 0, launches = 0;
    cl_device_id device = NULL;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && i < 16 && !device; i++)
        clGetDeviceIDs(platforms[i], type, 1, &device, NULL);
    if (!device) return fputs("no such device\n", stderr), 2;

    const char *source = "kernel void count(global uint *launches) { *launches += 1; }";
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "count", NULL);
    cl_mem counter = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof launches, &launches, NULL);
    clSetKernelArg(kernel, 0, sizeof counter, &counter);

    size_t one = 1;
    double spent_us[2] = {0, 0};
    for (int iteration = -1; iteration < iterations; iteration++)  // the first is a warm-up
        for (int queued = 0; queued < 2; queued++) {
            double started = now_us();
            for (int i = 0; i < BATCH; i++) {
                clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
                if (!queued) clFinish(queue);
            }
            clFinish(queue);
            if (iteration >= 0) spent_us[queued] += now_us() - started;
        }
    clEnqueueReadBuffer(queue, counter, CL_TRUE, 0, sizeof launches, &launches, 0, NULL, NULL);
    if (launches != 2u * BATCH * (iterations + 1)) return fputs("some launches did not run\n", stderr), 1;
    printf("  round-trip   : %.2f us\n", spent_us[0] / BATCH / iterations);
    printf("  queued       : %.2f us\n", spent_us[1] / BATCH / iterations);
}
