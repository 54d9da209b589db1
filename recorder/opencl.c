/* OpenCL: builds, launches, waits and events. opencl_commands.c has the other commands. */
#define _GNU_SOURCE
#include "opencl.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEVICE_TYPE = 0x1000,
    DEVICE_TYPE_CPU = 2,
    DEVICE_NAME = 0x102b,
    DRIVER_VERSION = 0x102d,
    CONTEXT_REFERENCE_COUNT = 0x1080,
    QUEUE_DEVICE = 0x1091,
    QUEUE_REFERENCE_COUNT = 0x1092,
    QUEUE_PROPERTIES = 0x1093,
    QUEUE_OUT_OF_ORDER = 1,
    QUEUE_PROFILING = 2,
    MEM_REFERENCE_COUNT = 0x1105,
    PROGRAM_DEVICES = 0x1163,
    PROGRAM_BUILD_LOG = 0x1183,
    KERNEL_FUNCTION_NAME = 0x1190,
    KERNEL_PROGRAM = 0x1194,
    EVENT_REFERENCE_COUNT = 0x11d2,
    EVENT_STATUS = 0x11d3,
    PROFILING_START = 0x1282,
    PROFILING_END = 0x1283,
};

/* What it costs, on NVIDIA's driver, to have an event made, and to hold on to one of the program's. */
enum { OWN_EVENT_NS = 2500, THEIR_EVENT_NS = 300 };

#ifdef PRELOAD
EXPORT const char stallscope_preloaded = 1; /* tells the layer that its work is being done */
#endif

#define QUERY uint32_t what, size_t size, void *value, size_t *length

USES(int, clGetDeviceInfo, (cl_device, QUERY));
USES(int, clGetKernelInfo, (cl_kernel, QUERY));
USES(int, clGetProgramInfo, (cl_program, QUERY));
USES(int, clGetProgramBuildInfo, (cl_program, cl_device, QUERY));
USES(int, clRetainEvent, (cl_event));
USES(int, clReleaseEvent, (cl_event));
USES(int, clEnqueueMarker, (cl_queue, cl_event *));

/* An event of ours counts in these, so we let go of them all before the program looks. */
#define COUNTING_HOOK(name, reference_count)                  \
    HOOK(int, name, (void *object, QUERY)) {                  \
        if (what == (reference_count)) marks_let_go(&opencl); \
        return NEXT(name)(object, what, size, value, length); \
    }

COUNTING_HOOK(clGetContextInfo, CONTEXT_REFERENCE_COUNT)
COUNTING_HOOK(clGetCommandQueueInfo, QUEUE_REFERENCE_COUNT)
COUNTING_HOOK(clGetMemObjectInfo, MEM_REFERENCE_COUNT)

HOOK(int, clGetEventInfo, (cl_event event, QUERY)) {
    if (what == EVENT_REFERENCE_COUNT) marks_let_go(&opencl);
    int result = NEXT(clGetEventInfo)(event, what, size, value, length);
    if (!result && what == EVENT_STATUS && value && *(const int32_t *)value == 0)
        event_completed(event, NULL);
    return result;
}

HOOK(int, clGetEventProfilingInfo, (cl_event event, QUERY)) {
    int result = NEXT(clGetEventProfilingInfo)(event, what, size, value, length);
    if (!result && (what == PROFILING_START || what == PROFILING_END)) event_time_read(event);
    return note_failure(CALL(clGetEventProfilingInfo), result);
}

static void describe_kernel(cl_kernel kernel, struct kernel_facts *facts) {
    size_t length = 0;
    if (NEXT(clGetKernelInfo)(kernel, KERNEL_FUNCTION_NAME, 0, NULL, &length) != 0) return;
    char *name = calloc(length + 1, 1);
    if (name && NEXT(clGetKernelInfo)(kernel, KERNEL_FUNCTION_NAME, length, name, NULL) == 0)
        strncpy(facts->name, name, sizeof facts->name - 1);
    free(name);
    NEXT(clGetKernelInfo)(kernel, KERNEL_PROGRAM, sizeof facts->program, (void *)&facts->program, NULL);
}

/* An object begins with the address of its driver's dispatch table. */
static void describe_device(cl_device device) {
    char name[256] = "", version[256] = "";
    Dl_info driver;
    NEXT(clGetDeviceInfo)(device, DEVICE_NAME, sizeof name - 1, name, NULL);
    NEXT(clGetDeviceInfo)(device, DRIVER_VERSION, sizeof version - 1, version, NULL);
    bool mapped = (uintptr_t)device > UINT16_MAX && dladdr(*(void **)device, &driver);
    device_used(device, name, version, mapped ? driver.dli_fname : "");
}

static void describe_queue(struct queue *queue) {
    uint64_t properties = 0, type = 0;
    cl_device device = NULL;
    NEXT(clGetCommandQueueInfo)(queue->handle, QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    if (NEXT(clGetCommandQueueInfo)(queue->handle, QUEUE_DEVICE, sizeof device, (void *)&device, NULL) == 0)
        NEXT(clGetDeviceInfo)(device, DEVICE_TYPE, sizeof type, &type, NULL);
    if (type && device_is_new(device)) describe_device(device);
    queue->unordered = properties & QUEUE_OUT_OF_ORDER;
    queue->profiled = properties & QUEUE_PROFILING;
    queue->free_events = type & DEVICE_TYPE_CPU;
}

static enum state state(const struct mark *mark) {
    static const enum state states[] = {COMPLETE, RUNNING, SUBMITTED, QUEUED};
    int32_t status = 0;
    if (NEXT(clGetEventInfo)(mark->end, EVENT_STATUS, sizeof status, &status, NULL) != 0 || status > 3)
        return UNKNOWN;
    return status < 0 ? FAILED : states[status];
}

static bool times(const struct mark *mark, uint64_t *start_ns, uint64_t *end_ns) {
    return NEXT(clGetEventProfilingInfo)(mark->end, PROFILING_START, sizeof *start_ns, start_ns, NULL) == 0 &&
           NEXT(clGetEventProfilingInfo)(mark->end, PROFILING_END, sizeof *end_ns, end_ns, NULL) == 0;
}

static void release(const struct mark *mark) { NEXT(clReleaseEvent)(mark->end); }

const struct api opencl = {
    .describe_kernel = describe_kernel,
    .describe_queue = describe_queue,
    .state = state,
    .times = times,
    .release = release,
};

void command_begin(struct command *command, struct entry *call, enum kind kind, cl_queue queue) {
    note_begin(&command->note, call, kind);
    note_queue(&command->note, &opencl, queue, NULL);
}

/* A command that waits at a gate looks the same whether or not those before it are over. A marker tells. */
RARE static void mark_the_tail(const struct note *gated) {
    struct note note;
    note_begin(&note, CALL(clEnqueueMarker), BARRIER);
    note.record.call = 0; /* no call of the program's */
    note_queue(&note, &opencl, gated->queue->handle, NULL);
    note_enter(&note);
    if (NEXT(clEnqueueMarker)(gated->queue->handle, &note.mark.end) == 0) note_end(&note, 0);
    else note_cancel(&note);
}

cl_event *command_enter(struct command *command, uint32_t count, const cl_event *awaited, cl_event *event) {
    struct note *note = &command->note;
    const struct queue *queue = note->queue;
    if (count) note_awaits(note, count, awaited);
    command->own = NULL;
    command->theirs = event;
    command->keep = mark_is_affordable(note, event ? THEIR_EVENT_NS : OWN_EVENT_NS);
    bool blind = note->record.state == QUEUED && recording() && queue && !queue->unordered &&
                 !queue->free_events && queue->done < queue->submitted && !queue->tail_is_marked;
    note_enter(note);
    if (blind && NEXT(clEnqueueMarker)) mark_the_tail(note);
    return event || !command->keep ? event : &command->own;
}

int command_end(struct command *command, int result) {
    struct note *note = &command->note;
    if (!result) {
        note->signal = command->theirs ? *command->theirs : NULL;
        note->mark.end = command->own;
        if (command->keep && note->signal && NEXT(clRetainEvent)(*command->theirs) == 0)
            note->mark.end = *command->theirs;
    }
    return launch_end(note, result);
}

static void launch_begin(struct command *command, struct entry *call, cl_queue queue, cl_kernel kernel) {
    command_begin(command, call, LAUNCH, queue);
    note_kernel(&command->note, &opencl, kernel);
    note_count_launch(&command->note);
}

STRAIGHT_HOOK(int, clEnqueueNDRangeKernel,
              (cl_queue queue, cl_kernel kernel, uint32_t dimensions, const size_t *offset,
               const size_t *global, const size_t *local, EVENTS)) {
    struct command command;
    struct record *record = &command.note.record;
    launch_begin(&command, CALL(clEnqueueNDRangeKernel), queue, kernel);
    record->dimensions = global && dimensions <= 3 ? (uint8_t)dimensions : 0;
    for (int i = 0; i < record->dimensions; i++) {
        record->size[i] = global[i];
        record->local[i] = local ? clamp_local(local[i]) : 0;
    }
    event = command_enter(&command, count, awaited, event);
    return command_end(&command, NEXT(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global,
                                                              local, count, awaited, event));
}

HOOK(int, clEnqueueTask, (cl_queue queue, cl_kernel kernel, EVENTS)) {
    struct command command;
    launch_begin(&command, CALL(clEnqueueTask), queue, kernel);
    command.note.record.size[0] = command.note.record.local[0] = command.note.record.dimensions = 1;
    event = command_enter(&command, count, awaited, event);
    return command_end(&command, NEXT(clEnqueueTask)(queue, kernel, count, awaited, event));
}

HOOK(int, clFinish, (cl_queue queue)) {
    struct note note;
    note_begin(&note, CALL(clFinish), WAIT);
    note_queue(&note, &opencl, queue, NULL);
    note_enter(&note);
    return note_end(&note, NEXT(clFinish)(queue));
}

HOOK(int, clWaitForEvents, (uint32_t count, const cl_event *awaited)) {
    struct note note;
    note_begin(&note, CALL(clWaitForEvents), WAIT);
    note_awaits(&note, count, awaited);
    note_enter(&note);
    int result = note_end(&note, NEXT(clWaitForEvents)(count, awaited));
    for (uint32_t i = count; !result && awaited && i > 0; i--) event_completed(awaited[i - 1], &note);
    return result;
}

HOOK(cl_event, clCreateUserEvent, (cl_context context, int *error)) {
    struct note note;
    int result = 0;
    note_begin(&note, CALL(clCreateUserEvent), GATE);
    note_enter(&note);
    cl_event event = NEXT(clCreateUserEvent)(context, &result);
    note.signal = event;
    note_end(&note, result);
    if (error) *error = result;
    return event;
}

HOOK(int, clSetUserEventStatus, (cl_event event, int32_t status)) {
    if (status <= 0) event_completed(event, NULL); /* first, since the call may run what waited for it */
    return note_failure(CALL(clSetUserEventStatus), NEXT(clSetUserEventStatus)(event, status));
}

HOOK(int, clRetainCommandQueue, (cl_queue queue)) {
    int result = NEXT(clRetainCommandQueue)(queue);
    if (!result) queue_retain(&opencl, queue);
    return result;
}

HOOK(int, clReleaseCommandQueue, (cl_queue queue)) {
    struct note note;
    note_begin(&note, CALL(clReleaseCommandQueue), OTHER);
    note_enter(&note);
    if (queue) queue_release(queue);
    return note_end(&note, NEXT(clReleaseCommandQueue)(queue));
}

HOOK(int, clReleaseKernel, (cl_kernel kernel)) {
    if (kernel) kernel_forget(kernel);
    return NEXT(clReleaseKernel)(kernel);
}

static void build_begin(struct note *note, struct entry *call, const char *options) {
    note_begin(note, call, BUILD);
    note_build(note, options);
    note_enter(note);
}

static char *build_log(cl_program program, const cl_device *given) {
    cl_device devices[64] = {given ? given[0] : NULL};
    size_t length = 0;
    if (!given &&
        NEXT(clGetProgramInfo)(program, PROGRAM_DEVICES, sizeof devices, (void *)devices, NULL) != 0)
        return NULL;
    if (NEXT(clGetProgramBuildInfo)(program, devices[0], PROGRAM_BUILD_LOG, 0, NULL, &length) != 0)
        return NULL;
    char *log = calloc(length + 1, 1);
    if (log) NEXT(clGetProgramBuildInfo)(program, devices[0], PROGRAM_BUILD_LOG, length, log, NULL);
    return log;
}

static int build_end(struct note *note, cl_program program, const cl_device *devices, int result) {
    enum { BUILD_FAILURE = -11, COMPILE_FAILURE = -15, LINK_FAILURE = -17 };
    bool logged = result == BUILD_FAILURE || result == COMPILE_FAILURE || result == LINK_FAILURE;
    char *log = program && logged ? build_log(program, devices) : NULL;
    build_ended(note, program, result, log);
    free(log);
    return note_end(note, result);
}

HOOK(int, clBuildProgram,
     (cl_program program, uint32_t count, const cl_device *devices, const char *options, void *notify,
      void *data)) {
    struct note note;
    build_begin(&note, CALL(clBuildProgram), options);
    return build_end(&note, program, devices,
                     NEXT(clBuildProgram)(program, count, devices, options, notify, data));
}

HOOK(int, clCompileProgram,
     (cl_program program, uint32_t count, const cl_device *devices, const char *options,
      uint32_t header_count, const cl_program *headers, const char **names, void *notify, void *data)) {
    struct note note;
    build_begin(&note, CALL(clCompileProgram), options);
    int result =
        NEXT(clCompileProgram)(program, count, devices, options, header_count, headers, names, notify, data);
    return build_end(&note, program, devices, result);
}

HOOK(cl_program, clLinkProgram,
     (cl_context context, uint32_t count, const cl_device *devices, const char *options, uint32_t input_count,
      const cl_program *inputs, void *notify, void *data, int *error)) {
    struct note note;
    int result = 0;
    build_begin(&note, CALL(clLinkProgram), options);
    cl_program program =
        NEXT(clLinkProgram)(context, count, devices, options, input_count, inputs, notify, data, &result);
    build_end(&note, program, devices, result);
    if (error) *error = result;
    return program;
}
