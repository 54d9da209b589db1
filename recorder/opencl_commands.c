/* OpenCL: the commands that are not launches, and the calls that are noted only if they block or fail. */
#include "opencl.h"

#include <string.h>

#define LIST(...) __VA_ARGS__

typedef const size_t *sizes;

static size_t volume(sizes region) { return region ? region[0] * region[1] * region[2] : 0; }

static void begin(struct command *command, struct entry *call, enum kind kind, cl_queue queue, bool blocking,
                  size_t bytes) {
    command_begin(command, call, kind, queue);
    command->note.record.flags = blocking ? BLOCKING : 0;
    command->note.record.size[0] = bytes;
}

#define COMMAND(name, kind, blocking, bytes, parameters, arguments)                             \
    HOOK(int, name, (cl_queue queue, LIST parameters, EVENTS)) {                                \
        struct command command;                                                                 \
        begin(&command, CALL(name), kind, queue, blocking, bytes);                              \
        event = command_enter(&command, count, awaited, event);                                 \
        return command_end(&command, NEXT(name)(queue, LIST arguments, count, awaited, event)); \
    }

#define BUFFER_IO(name)                                                                                  \
    COMMAND(name, TRANSFER, block, size, (cl_mem m, uint32_t block, size_t at, size_t size, void *host), \
            (m, block, at, size, host))
#define RECTANGLE_IO(name)                                                                           \
    COMMAND(name, TRANSFER, block, volume(region),                                                   \
            (cl_mem m, uint32_t block, sizes a, sizes b, sizes region, size_t c, size_t d, size_t e, \
             size_t f, void *host),                                                                  \
            (m, block, a, b, region, c, d, e, f, host))
#define IMAGE_IO(name)                                                                    \
    COMMAND(name, TRANSFER, block, 0,                                                     \
            (cl_mem m, uint32_t block, sizes a, sizes b, size_t c, size_t d, void *host), \
            (m, block, a, b, c, d, host))

BUFFER_IO(clEnqueueReadBuffer)
BUFFER_IO(clEnqueueWriteBuffer)
RECTANGLE_IO(clEnqueueReadBufferRect)
RECTANGLE_IO(clEnqueueWriteBufferRect)
IMAGE_IO(clEnqueueReadImage)
IMAGE_IO(clEnqueueWriteImage)
COMMAND(clEnqueueCopyBuffer, TRANSFER, false, size, (cl_mem m, cl_mem n, size_t a, size_t b, size_t size),
        (m, n, a, b, size))
COMMAND(clEnqueueCopyBufferRect, TRANSFER, false, volume(region),
        (cl_mem m, cl_mem n, sizes a, sizes b, sizes region, size_t c, size_t d, size_t e, size_t f),
        (m, n, a, b, region, c, d, e, f))
COMMAND(clEnqueueCopyImage, TRANSFER, false, 0, (cl_mem m, cl_mem n, sizes a, sizes b, sizes c),
        (m, n, a, b, c))
COMMAND(clEnqueueCopyImageToBuffer, TRANSFER, false, 0, (cl_mem m, cl_mem n, sizes a, sizes b, size_t c),
        (m, n, a, b, c))
COMMAND(clEnqueueCopyBufferToImage, TRANSFER, false, 0, (cl_mem m, cl_mem n, size_t a, sizes b, sizes c),
        (m, n, a, b, c))
COMMAND(clEnqueueFillBuffer, TRANSFER, false, size,
        (cl_mem m, const void *a, size_t b, size_t c, size_t size), (m, a, b, c, size))
COMMAND(clEnqueueFillImage, TRANSFER, false, 0, (cl_mem m, const void *a, sizes b, sizes c), (m, a, b, c))
COMMAND(clEnqueueUnmapMemObject, TRANSFER, false, 0, (cl_mem m, void *host), (m, host))
COMMAND(clEnqueueMigrateMemObjects, TRANSFER, false, 0, (uint32_t a, const cl_mem *b, uint64_t c), (a, b, c))
COMMAND(clEnqueueSVMMemcpy, TRANSFER, block, size, (uint32_t block, void *a, const void *b, size_t size),
        (block, a, b, size))
COMMAND(clEnqueueSVMMemFill, TRANSFER, false, size, (void *a, const void *b, size_t c, size_t size),
        (a, b, c, size))
COMMAND(clEnqueueSVMMap, TRANSFER, block, size, (uint32_t block, uint64_t a, void *b, size_t size),
        (block, a, b, size))
COMMAND(clEnqueueSVMUnmap, TRANSFER, false, 0, (void *a), (a))
COMMAND(clEnqueueSVMMigrateMem, TRANSFER, false, 0, (uint32_t a, const void **b, sizes c, uint64_t d),
        (a, b, c, d))
COMMAND(clEnqueueSVMFree, HOST_TASK, false, 0, (uint32_t a, void **b, void *c, void *d), (a, b, c, d))
COMMAND(clEnqueueNativeKernel, HOST_TASK, false, 0,
        (void *a, void *b, size_t c, uint32_t d, const cl_mem *e, const void **f), (a, b, c, d, e, f))

#define BARRIER_HOOK(name)                                                      \
    HOOK(int, name, (cl_queue queue, EVENTS)) {                                 \
        struct command command;                                                 \
        command_begin(&command, CALL(name), BARRIER, queue);                    \
        event = command_enter(&command, count, awaited, event);                 \
        return command_end(&command, NEXT(name)(queue, count, awaited, event)); \
    }

BARRIER_HOOK(clEnqueueMarkerWithWaitList)
BARRIER_HOOK(clEnqueueBarrierWithWaitList)

HOOK(int, clEnqueueWaitForEvents, (cl_queue queue, uint32_t count, const cl_event *awaited)) {
    struct command command;
    command_begin(&command, CALL(clEnqueueWaitForEvents), BARRIER, queue);
    command_enter(&command, count, awaited, NULL);
    return command_end(&command, NEXT(clEnqueueWaitForEvents)(queue, count, awaited));
}

#define MAPPING(name, bytes, parameters, arguments)                                                       \
    HOOK(void *, name, (cl_queue queue, cl_mem m, uint32_t block, LIST parameters, EVENTS, int *error)) { \
        struct command command;                                                                           \
        int result = 0;                                                                                   \
        begin(&command, CALL(name), TRANSFER, queue, block, bytes);                                       \
        event = command_enter(&command, count, awaited, event);                                           \
        void *mapped = NEXT(name)(queue, m, block, LIST arguments, count, awaited, event, &result);       \
        command_end(&command, result);                                                                    \
        if (error) *error = result;                                                                       \
        return mapped;                                                                                    \
    }

MAPPING(clEnqueueMapBuffer, size, (uint64_t a, size_t b, size_t size), (a, b, size))
MAPPING(clEnqueueMapImage, 0, (uint64_t a, sizes b, sizes c, size_t *d, size_t *e), (a, b, c, d, e))

#define CREATOR(name, parameters, arguments)                \
    HOOK(void *, name, (LIST parameters, int *error)) {     \
        struct note note;                                   \
        int result = 0;                                     \
        note_begin(&note, CALL(name), OTHER);               \
        note_enter(&note);                                  \
        void *object = NEXT(name)(LIST arguments, &result); \
        note_end(&note, result);                            \
        if (error) *error = result;                         \
        return object;                                      \
    }

CREATOR(clCreateCommandQueue, (cl_context a, cl_device b, uint64_t c), (a, b, c))
CREATOR(clCreateCommandQueueWithProperties, (cl_context a, cl_device b, const uint64_t *c), (a, b, c))
CREATOR(clCreateBuffer, (cl_context a, uint64_t b, size_t c, void *d), (a, b, c, d))
CREATOR(clCreateSubBuffer, (cl_mem a, uint64_t b, uint32_t c, const void *d), (a, b, c, d))
CREATOR(clCreateImage, (cl_context a, uint64_t b, const void *c, const void *d, void *e), (a, b, c, d, e))
CREATOR(clCreateKernel, (cl_program a, const char *b), (a, b))
CREATOR(clCreateProgramWithIL, (cl_context a, const void *b, size_t c), (a, b, c))
CREATOR(clCreateProgramWithBinary,
        (cl_context a, uint32_t b, const cl_device *c, sizes d, const void *e, int *f), (a, b, c, d, e, f))

PLAIN_HOOK(clFlush, (cl_queue queue), (queue))
PLAIN_HOOK(clReleaseContext, (cl_context context), (context))

HOOK(int, clSetKernelArg, (cl_kernel kernel, uint32_t index, size_t size, const void *value)) {
    return note_failure(CALL(clSetKernelArg), NEXT(clSetKernelArg)(kernel, index, size, value));
}

/* An extension's commands go straight to the driver. */
HOOK(void *, clGetExtensionFunctionAddressForPlatform, (void *platform, const char *name)) {
    void *address = NEXT(clGetExtensionFunctionAddressForPlatform)(platform, name);
    if (address && strncmp(name, "clEnqueue", strlen("clEnqueue")) == 0) {
        struct note note;
        note_begin(&note, CALL(clGetExtensionFunctionAddressForPlatform), OTHER);
        note_partial();
        unlock();
    }
    return address;
}
