/* Counts launches as the recorder does, copies those that were asked for, and logs which one is under way. */
#define _GNU_SOURCE
#include "capture.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { QUEUE_DEVICE = 0x1091, SAMPLER_NORMALISED = 0x1152, KERNEL_NAME = 0x1190, KERNEL_ARGUMENTS };
enum { KERNEL_PROGRAM = 0x1194, EVENT_STATUS = 0x11d3, COMPLETE = 0 };

typedef void callback(cl_event, int32_t status, void *launch);

USES(int, clGetCommandQueueInfo, (cl_queue, QUERY));
USES(int, clGetKernelInfo, (cl_kernel, QUERY));
USES(int, clGetSamplerInfo, (void *, QUERY));
USES(int, clGetEventInfo, (cl_event, QUERY));
USES(int, clEnqueueBarrierWithWaitList, (cl_queue, EVENTS));
USES(int, clSetEventCallback, (cl_event, int32_t, callback *, void *));
USES(int, clWaitForEvents, (uint32_t, const cl_event *));
USES(int, clReleaseEvent, (cl_event));
USES(int, clFlush, (cl_queue));

struct tally {
    struct tally *next;
    uint64_t launches;
    pid_t pid;
    char name[];
};

struct shape {
    uint32_t dimensions;
    const size_t *offset, *global, *local;
};

/* Each of its two callbacks gets a copy, since they may come in either order. */
struct launch {
    const char *kernel;
    uint64_t ordinal, number; /* among all launches, and among its kernel's */
    bool copied, last;
    struct snapshot *snapshot;
    int refused;
};

static struct tally *tallies;

static void log_tally(const struct tally *tally) {
    struct line line;
    FILE *text = line_begin(&line, "kernel");
    put_text(text, "name", tally->name);
    put_number(text, "launches", tally->launches);
    line_end(&line);
}

__attribute__((destructor)) static void log_tallies(void) {
    for (const struct tally *tally = tallies; tally && tally->pid == getpid(); tally = tally->next)
        log_tally(tally);
}

static struct launch counted(cl_kernel kernel) {
    static uint64_t launches;
    size_t length = 0;
    NEXT(clGetKernelInfo)(kernel, KERNEL_NAME, 0, NULL, &length);
    struct tally *fresh = allocate(sizeof *fresh + length + 1), *tally;
    NEXT(clGetKernelInfo)(kernel, KERNEL_NAME, length, fresh->name, NULL);
    lock();
    for (tally = tallies; tally && strcmp(tally->name, fresh->name) != 0;) tally = tally->next;
    if (tally) {
        free(fresh);
    } else {
        fresh->next = tallies;
        fresh->pid = getpid();
        log_tally(tallies = tally = fresh);
    }
    struct launch launch = {.kernel = tally->name, .ordinal = ++launches, .number = ++tally->launches};
    unlock();
    return launch;
}

static FILE *about(struct line *line, const char *event, const struct launch *launch) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    FILE *text = line_begin(line, event);
    put_number(text, "ordinal", launch->ordinal);
    put_number(text, "number", launch->number);
    put_text(text, "kernel", launch->kernel);
    put_number(text, "at_ns", (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
    return text;
}

static void put_argument(FILE *text, const struct argument *argument) {
    static const char *const kinds[] = {"unset", "value", "local", "memory", "sampler", "svm"};
    fprintf(text, "{\"kind\":\"%s\",\"value\":\"", kinds[argument->kind]);
    for (size_t i = 0; argument->value && i < argument->size; i++)
        fprintf(text, "%02x", ((const unsigned char *)argument->value)[i]);
    fputc('"', text);
    put_number(text, "size", argument->size);
    put_number(text, "handle", (uintptr_t)argument->handle);
    size_t modes[3] = {0};
    for (uint32_t i = 0; argument->kind == SAMPLER && i < 3; i++) {
        uint32_t mode = 0;
        NEXT(clGetSamplerInfo)(argument->handle, SAMPLER_NORMALISED + i, sizeof mode, &mode, NULL);
        modes[i] = mode;
    }
    put_numbers(text, "modes", modes, 3);
    fputc('}', text);
}

static void describe(const struct launch *launch, cl_queue queue, cl_kernel kernel, struct shape shape,
                     const struct arguments *arguments) {
    struct line line;
    cl_program program = NULL;
    cl_device device = NULL;
    uint32_t count = 0;
    NEXT(clGetKernelInfo)(kernel, KERNEL_PROGRAM, sizeof program, (void *)&program, NULL);
    NEXT(clGetKernelInfo)(kernel, KERNEL_ARGUMENTS, sizeof count, &count, NULL);
    NEXT(clGetCommandQueueInfo)(queue, QUEUE_DEVICE, sizeof device, (void *)&device, NULL);
    FILE *text = about(&line, "launch", launch);
    put_number(text, "program", (uintptr_t)program);
    put_device(text, device);
    put_numbers(text, "offset", shape.offset, shape.dimensions);
    put_numbers(text, "global_size", shape.global, shape.dimensions);
    put_numbers(text, "local_size", shape.local, shape.dimensions);
    snapshot_describe(launch->snapshot, text);
    fputs(",\"arguments\":[", text);
    for (uint32_t i = 0; i < count; i++) {
        if (i) fputc(',', text);
        put_argument(text, i < arguments->count ? &arguments->items[i] : &(struct argument){.kind = UNSET});
    }
    fputc(']', text);
    line_end(&line);
}

/* A long range of launches keeps the newest that fit. */
static void make_room(const struct launch *launch) {
    enum { MOST_KEPT = 65 };
    static struct {
        uint64_t ordinal, bytes;
        size_t length;
    } kept[MOST_KEPT];
    static uint64_t oldest, next, bytes;
    uint64_t more = snapshot_bytes(launch->snapshot);
    lock();
    for (; oldest < next && (next - oldest == MOST_KEPT || bytes + more > request()->most_bytes); oldest++) {
        struct line line;
        put_number(line_begin(&line, "dropped"), "ordinal", kept[oldest % MOST_KEPT].ordinal);
        line_end(&line);
        snapshot_remove(kept[oldest % MOST_KEPT].ordinal, kept[oldest % MOST_KEPT].length);
        bytes -= kept[oldest % MOST_KEPT].bytes;
    }
    kept[next % MOST_KEPT].ordinal = launch->ordinal;
    kept[next % MOST_KEPT].bytes = more;
    kept[next++ % MOST_KEPT].length = snapshot_length(launch->snapshot);
    bytes += more;
    unlock();
}

static void on_begun(cl_event event, int32_t status, void *argument) {
    struct launch *launch = argument;
    struct line line;
    (void)event;
    if (launch->snapshot) snapshot_save(launch->snapshot, launch->ordinal, status ? NULL : "before");
    fprintf(about(&line, "begun", launch), ",\"status\":%d", status);
    line_end(&line);
    if (launch->last && request()->stop == BEFORE) stop_process();
    free(launch);
}

static void on_ended(cl_event event, int32_t status, void *argument) {
    struct launch *launch = argument;
    struct line line;
    (void)event;
    status = launch->refused ? launch->refused : status;
    fprintf(about(&line, "ended", launch), ",\"status\":%d", status);
    if (launch->snapshot) snapshot_save(launch->snapshot, launch->ordinal, status ? NULL : "after");
    line_end(&line);
    if (launch->last && request()->stop == AFTER) stop_process();
    free(launch);
}

/* Calls back once the queue has done all that it holds. Waiting for that would be a deadlock if the queue
 * needed an event that the program has yet to set. */
static void after_the_queue(cl_queue queue, callback *then, struct launch launch) {
    struct launch *copy = memcpy(allocate(sizeof launch), &launch, sizeof launch);
    cl_event event = NULL;
    int32_t status = NEXT(clEnqueueBarrierWithWaitList)(queue, 0, NULL, &event);
    NEXT(clFlush)(queue);
    if (!status && !gates_are_open() && NEXT(clSetEventCallback)(event, COMPLETE, then, copy) == 0) {
        NEXT(clReleaseEvent)(event);
        return;
    }
    if (!status) {
        int waited = NEXT(clWaitForEvents)(1, &event);
        NEXT(clGetEventInfo)(event, EVENT_STATUS, sizeof status, &status, NULL);
        status = status < 0 ? status : waited;
        NEXT(clReleaseEvent)(event);
    }
    then(NULL, status, copy);
}

/* Returns whether the launch is followed to its end. */
static bool launch_begin(struct launch *launch, cl_queue queue, cl_kernel kernel, struct shape shape,
                         uint32_t count, const cl_event *awaited) {
    static bool following;
    const struct request *asked = request();
    if (!queue || !kernel || shape.dimensions > 3) return false;
    *launch = counted(kernel);
    bool named = !*asked->kernel || strcmp(asked->kernel, launch->kernel) == 0;
    uint64_t number = *asked->kernel ? launch->number : launch->ordinal;
    if (named && number >= asked->first) __atomic_store_n(&following, true, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&following, __ATOMIC_RELAXED)) return false;
    launch->copied = named && number >= asked->first && number <= asked->last;
    launch->last = launch->copied && number == asked->last;
    NEXT(clEnqueueBarrierWithWaitList)(queue, count, awaited, NULL);
    if (launch->copied) {
        struct arguments arguments = arguments_of(kernel);
        launch->snapshot = snapshot_of(&arguments, asked->most_bytes);
        make_room(launch);
        describe(launch, queue, kernel, shape, &arguments);
        snapshot_enqueue(launch->snapshot, queue);
        arguments_free(&arguments);
    }
    after_the_queue(queue, on_begun, *launch);
    launch->snapshot = NULL;
    return true;
}

static int launch_end(struct launch *launch, cl_queue queue, cl_kernel kernel, int result) {
    launch->refused = result;
    if (launch->last && request()->stop == AFTER && !result) {
        struct arguments arguments = arguments_of(kernel);
        launch->snapshot = snapshot_of(&arguments, request()->most_bytes);
        NEXT(clEnqueueBarrierWithWaitList)(queue, 0, NULL, NULL);
        snapshot_enqueue(launch->snapshot, queue);
        arguments_free(&arguments);
    }
    after_the_queue(queue, on_ended, *launch);
    return result;
}

HOOK(int, clEnqueueNDRangeKernel,
     (cl_queue queue, cl_kernel kernel, uint32_t dimensions, const size_t *offset, const size_t *global,
      const size_t *local, EVENTS)) {
    struct launch launch;
    struct shape shape = {dimensions, offset, global, local};
    bool followed = launch_begin(&launch, queue, kernel, shape, count, awaited);
    int result =
        NEXT(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, count, awaited, event);
    return followed ? launch_end(&launch, queue, kernel, result) : result;
}

HOOK(int, clEnqueueTask, (cl_queue queue, cl_kernel kernel, EVENTS)) {
    static const size_t one = 1;
    struct launch launch;
    bool followed = launch_begin(&launch, queue, kernel, (struct shape){1, NULL, &one, &one}, count, awaited);
    int result = NEXT(clEnqueueTask)(queue, kernel, count, awaited, event);
    return followed ? launch_end(&launch, queue, kernel, result) : result;
}
