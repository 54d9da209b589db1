/* Enough of libcuda and of Level Zero's loader to run gpu_apis.c without a GPU.
 * A kernel's handle is its name. The one called "stuck" holds its stream for ever; the others take no time. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_int stuck, capturing, broken, events;

static int finish(void) {
    while (stuck) pause();
    return 0;
}

/* The strictest reading of CUDA's rules: any of these, during a capture, spoils it. */
static int meddle(int result) {
    broken |= capturing;
    return result;
}

int fake_live_events(void) { return events; }
int cuCtxGetCurrent(void **context) { return *context = &stuck, 0; }
int cuCtxPushCurrent_v2(void *context) { return 0; }
int cuCtxPopCurrent_v2(void **context) { return 0; }
int cuCtxSynchronize(void) { return finish(); }
int cuCtxDestroy_v2(void *context) { return 0; }
int cuThreadExchangeStreamCaptureMode(int *mode) { return 0; }
int cuFuncGetName(const char **name, const char *kernel) { return *name = kernel, 0; }
int cuEventCreate(int **event, unsigned flags) { return events++, *event = calloc(1, sizeof **event), 0; }
int cuEventDestroy_v2(int *event) { return events--, free(event), 0; }
int cuEventRecord(int *event, void *stream) { return *event = stuck, meddle(0); }
int cuEventQuery(int *event) { return meddle(*event ? 600 : 0); }
int cuEventElapsedTime(float *ms, int *start, int *end) { return *ms = 2, meddle(*start || *end ? 600 : 0); }
int cuStreamQuery(void *stream) { return meddle(stuck ? 600 : 0); }
int cuStreamSynchronize(void *stream) { return finish(); }
int cuStreamIsCapturing(void *stream, int *status) { return *status = capturing, 0; }
int cuStreamBeginCapture_v2(void *stream, int mode) { return capturing = 1, 0; }
int cuStreamEndCapture(void *stream, void **graph) { return capturing = 0, broken ? 901 : 0; }

int cuLaunchKernel(const char *kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream, void **a, void **b) {
    stuck |= !capturing && strcmp(kernel, "_Z5stuckPi") == 0;
    return bx > 1024;
}

int cuGetProcAddress_v2(const char *name, void **found, int version, uint64_t flags, int *status) {
    *found = strcmp(name, "cuLaunchKernel") == 0 ? (void *)cuLaunchKernel : NULL;
    return 0;
}

int zeModuleCreate(void *context, void *device, const void *about, void **module, void **log) {
    return *module = &events, 0;
}
int zeKernelCreate(void *module, void *const *about, void **kernel) { return *kernel = about[3], 0; }
int zeKernelSetGroupSize(void *kernel, uint32_t x, uint32_t y, uint32_t z) { return 0; }
int zeCommandListCreate(void *context, void *device, void *about, int **list) { return *list = calloc(1, 4), 0; }
int zeCommandListReset(int *list) { return *list = 0; }
int zeCommandListDestroy(int *list) { return free(list), 0; }
int zeCommandQueueExecuteCommandLists(void *queue, uint32_t n, int **lists, void *fence) { return stuck |= **lists, 0; }
int zeCommandQueueSynchronize(void *queue, uint64_t timeout) { return finish(); }

int zeCommandListAppendLaunchKernel(int *list, const char *kernel, void *shape, void *a, uint32_t b, void *c) {
    *list |= strcmp(kernel, "stuck") == 0;
    return 0;
}
