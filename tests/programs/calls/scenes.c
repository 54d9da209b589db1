/* scenes NAME [N]: OpenCL programs that stall, or must not be changed, in known ways. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(call)                                    \
    do {                                               \
        cl_int status = (call);                        \
        if (status) {                                  \
            printf("%s failed: %d\n", #call, status); \
            exit(3);                                   \
        }                                              \
    } while (0)

static const char *source =
    "kernel void step_once(global uint *out) { if (!get_global_id(0)) atomic_inc(out); }\n"
    "kernel void churn(global uint *out, uint rounds) {\n"
    "    uint x = 1;\n"
    "    for (ulong i = 0; i < rounds || !rounds; i++) x = (x ^ x >> 7) * 1664525u + 1u, ((volatile global uint *)out)[1] = x;\n"
    "}\n"
    "kernel void total(global uint *out) { out[2] = out[0] + out[1]; }\n";

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_mem out;
static cl_kernel step_once, churn, total;

static cl_kernel kernel_named(const char *name) {
    cl_int error;
    cl_kernel kernel = clCreateKernel(program, name, &error);
    CHECK(error);
    CHECK(clSetKernelArg(kernel, 0, sizeof out, &out));
    return kernel;
}

static void set_up(cl_command_queue_properties properties) {
    cl_platform_id platform;
    cl_uint zeros[4] = {0};
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, properties, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, "-DWIDTH=4 -cl-mad-enable", NULL, NULL));
    out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
    step_once = kernel_named("step_once"), churn = kernel_named("churn"), total = kernel_named("total");
}

static void step(cl_command_queue to, cl_event after, cl_event *event) {
    const size_t global = 1024, local = 64;
    CHECK(clEnqueueNDRangeKernel(to, step_once, 1, NULL, &global, &local, !!after, after ? &after : NULL, event));
}

static void alone(cl_kernel kernel, cl_event *event) {
    const size_t one = 1;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, event));
}

/* With no rounds, it never ends. */
static void run_churn(cl_uint rounds, cl_event *event) {
    CHECK(clSetKernelArg(churn, 1, sizeof rounds, &rounds));
    alone(churn, event);
}

static void say(const char *text) {
    puts(text);
    fflush(stdout);
}

static void print_steps(void) {
    cl_uint steps;
    CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof steps, &steps, 0, NULL, NULL));
    printf("%u steps\n", steps);
}

static double length_us(cl_event event) {
    cl_ulong start, end;
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    return (double)(end - start) / 1e3;
}

static void *many_steps(void *count) {
    cl_command_queue own = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    for (long i = 0; i < (long)count; i++) {
        cl_event event;
        step(i % 2 ? own : queue, NULL, &event);
        if (i % 7 == 0) CHECK(clWaitForEvents(1, &event));
        CHECK(clReleaseEvent(event));
    }
    CHECK(clFinish(own));
    CHECK(clReleaseCommandQueue(own));
    return NULL;
}

static void print_counts(cl_event event) {
    cl_uint of_event, of_queue, of_context;
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof of_queue, &of_queue, NULL));
    CHECK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof of_event, &of_event, NULL));
    CHECK(clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof of_context, &of_context, NULL));
    printf("references: event %u, queue %u, context %u\n", of_event, of_queue, of_context);
}

int main(int argc, char **argv) {
    const char *scene = argv[1];
    long n = argc > 2 ? atol(argv[2]) : 1;
#define IS(name) (strcmp(scene, name) == 0)
    set_up(IS("unordered") ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : strstr(scene, "time") ? CL_QUEUE_PROFILING_ENABLE : 0);
    cl_event events[3];
    if (IS("steps")) {
        for (long i = 0; i < n; i++) step(queue, NULL, NULL);
        print_steps();
    } else if (IS("gate") || IS("unordered")) { /* launch N waits for an event that nobody sets */
        for (long i = 1; i < n; i++) step(queue, NULL, NULL);
        step(queue, clCreateUserEvent(context, NULL), NULL);
        say("ready");
        CHECK(clFinish(queue));
    } else if (IS("endless")) { /* launch N never ends, and three more are queued behind it */
        for (long i = 1; i < n; i++) run_churn(1000, NULL), clFinish(queue);
        run_churn(0, NULL);
        for (int i = 0; i < 3; i++) step(queue, NULL, NULL);
        say("ready");
        print_steps();
    } else if (IS("silent")) { /* healthy, with next to no CPU, for N tenths of a second */
        step(queue, NULL, NULL), clFinish(queue);
        say("ready");
        for (long i = 0; i < 2 * n; i++) step(queue, NULL, NULL), clFinish(queue), usleep(50000);
    } else if (IS("threads")) {
        pthread_t threads[8];
        for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, many_steps, (void *)n);
        for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
        print_steps();
    } else if (IS("references")) { /* behind a gate, so that the driver's own counts stand still */
        cl_event gate = clCreateUserEvent(context, NULL);
        step(queue, gate, &events[0]);
        print_counts(events[0]);
        CHECK(clRetainEvent(events[0]));
        step(queue, NULL, NULL);
        print_counts(events[0]);
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        print_steps();
    } else if (IS("family")) { /* N steps here, N + 1 in a child that execs, and N + 2 after an exec */
        char more[2][24];
        sprintf(more[0], "%ld", n + 1), sprintf(more[1], "%ld", n + 2);
        for (long i = 0; i < n; i++) step(queue, NULL, NULL);
        print_steps();
        fflush(stdout);
        if (!fork()) execl(argv[0], argv[0], "steps", more[0], NULL);
        wait(NULL);
        execl(argv[0], argv[0], "steps", more[1], NULL);
    } else if (IS("errors")) {
        const char *wrong = "kernel void k(global int *a) { a[0] = undeclared_secret_sauce + 1; }";
        const size_t global = 10, local = 3;
        cl_program broken = clCreateProgramWithSource(context, 1, &wrong, NULL, NULL);
        printf("%d\n", clBuildProgram(broken, 0, NULL, "-DBROKEN", NULL, NULL));
        printf("%d\n", clEnqueueNDRangeKernel(queue, step_once, 1, NULL, &global, &local, 0, NULL, NULL));
        printf("%d\n", clEnqueueNDRangeKernel(NULL, NULL, 7, NULL, NULL, NULL, 2, NULL, NULL));
        printf("%d %d\n", clWaitForEvents(1, NULL), clFinish(NULL));
        printf("%d\n", !clCreateBuffer(context, 0, 0, NULL, NULL));
    } else if (IS("crash")) {
        run_churn(0, NULL);
        signal(SIGSEGV, SIG_DFL); /* PoCL's compiler has set a handler */
        raise(SIGSEGV);
    } else if (IS("time-last") || IS("time-all") || IS("time-named")) {
        step(queue, NULL, &events[0]), run_churn((cl_uint)n, &events[1]), alone(total, &events[2]);
        CHECK(clFinish(queue));
        double us = length_us(events[2]) + (IS("time-all") ? length_us(events[0]) + length_us(events[1]) : 0);
        printf("%s: %.3f us\n", IS("time-named") ? "kernel total" : "Runtime", us);
    } else if (IS("time-warm")) {
        for (int i = 0; i < 5; i++) run_churn((cl_uint)n, i == 4 ? &events[0] : NULL);
        CHECK(clFinish(queue));
        printf("Runtime: %.3f us\n", length_us(events[0]));
    } else {
        return 2;
    }
    return 0;
}
