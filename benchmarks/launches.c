/* Prints the microseconds that a launch of an empty kernel takes: back to back, and with a wait after each.
 * With -DCUDA, nvcc -x cu builds it for CUDA; otherwise it is for OpenCL. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef CUDA
__global__ void empty() {}
static void set_up(void) {}
static int launch(void) { return empty<<<1, 1>>>(), 0; }
static int finish(void) { return cudaDeviceSynchronize(); }
#else
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

static cl_command_queue queue;
static cl_kernel kernel;

static void set_up(void) {
    const char *source = "kernel void empty() {}";
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) exit(1);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    kernel = clCreateKernel(program, "empty", NULL);
}

static int launch(void) {
    const size_t one = 1;
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
}

static int finish(void) { return clFinish(queue); }
#endif

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static double best_us(int count, int wait) {
    double best = 1e9;
    for (int round = 0; round < 5; round++) {
        double began = now_us();
        for (int i = 0; i < count; i++)
            if (launch() || (wait && finish())) exit(1);
        if (finish()) exit(1);
        double each = (now_us() - began) / count;
        best = each < best ? each : best;
    }
    return best;
}

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 20000;
    set_up();
    printf("back-to-back : %.4f\n", best_us(count, 0));
    printf("launch-and-wait : %.4f\n", best_us(count / 10, 1));
    return 0;
}
