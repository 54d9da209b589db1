/* CUDA, at its driver, which the runtime, PyTorch, Triton and CuPy all reach by linking, dlsym or
 * cuGetProcAddress. CUPTI is left alone: it takes one subscriber, and that may be the program's profiler. */
#include "notes.h"

#include <string.h>

typedef void *stream, *event, *context, *function;

enum { NOT_READY = 600, CAPTURE_RELAXED = 2 };
/* They cost nearer 30 µs in all, but at that price the launches just after a busy loop get none. */
enum { PAIR_OF_EVENTS_NS = 12000 };

#define LEGACY_STREAM ((stream)1)
#define PER_THREAD_STREAM ((stream)2)
#define LIST(...) __VA_ARGS__

USES(int, cuCtxGetCurrent, (context *));
USES(int, cuCtxPushCurrent_v2, (context));
USES(int, cuCtxPopCurrent_v2, (context *));
USES(int, cuEventCreate, (event *, unsigned));
USES(int, cuEventDestroy_v2, (event));
USES(int, cuEventQuery, (event));
USES(int, cuEventElapsedTime, (float *, event, event));
USES(int, cuFuncGetName, (const char **, function));
USES(int, cuKernelGetName, (const char **, function));
USES(int, cuStreamIsCapturing, (stream, int *));
USES(int, cuStreamQuery, (stream));
USES(int, cuThreadExchangeStreamCaptureMode, (int *));

static int captures;      /* under way, in the process */
static char graph_handle; /* stands for every graph, as a kernel */

/* Each thread's default stream is a queue of its own, known by this address. */
static __thread char own_stream;

static void describe_kernel(function kernel, struct kernel_facts *facts) {
    const char *name = kernel == &graph_handle ? "(CUDA graph)" : NULL;
    /* A launch takes either kind of handle, and each call refuses the other. */
    if (!name && NEXT(cuFuncGetName) && NEXT(cuFuncGetName)(&name, kernel) != 0) name = NULL;
    if (!name && NEXT(cuKernelGetName) && NEXT(cuKernelGetName)(&name, kernel) != 0) name = NULL;
    if (name) strncpy(facts->name, name, sizeof facts->name - 1);
}

static void describe_queue(struct queue *queue) {
    queue->profiled = true;
    queue->per_thread = queue->handle == &own_stream;
}

/* A query can invalidate a capture. */
static bool may_ask(void) { return !__atomic_load_n(&captures, __ATOMIC_RELAXED); }

/* In case a capture began by a call that is not hooked. */
static int exchange_mode(int mode) {
    NEXT(cuThreadExchangeStreamCaptureMode)(&mode);
    return mode;
}

static enum state state(const struct mark *mark) {
    int mode = exchange_mode(CAPTURE_RELAXED);
    int end = NEXT(cuEventQuery)(mark->end), start = end == NOT_READY ? NEXT(cuEventQuery)(mark->start) : end;
    exchange_mode(mode);
    if (end != NOT_READY) return end ? UNKNOWN : COMPLETE;
    return start == NOT_READY ? QUEUED : start ? UNKNOWN : RUNNING;
}

static bool times(const struct mark *mark, uint64_t *start_ns, uint64_t *end_ns) {
    float ms = 0;
    int mode = exchange_mode(CAPTURE_RELAXED), result = NEXT(cuEventElapsedTime)(&ms, mark->start, mark->end);
    exchange_mode(mode);
    *start_ns = 0;
    *end_ns = ms > 0 ? (uint64_t)((double)ms * 1e6) : 0;
    return result == 0;
}

RARE static void release(const struct mark *mark) {
    if (mark->start) NEXT(cuEventDestroy_v2)(mark->start);
    if (mark->end) NEXT(cuEventDestroy_v2)(mark->end);
}

static bool is_idle(const struct queue *queue) {
    context popped;
    if (queue->per_thread || !queue->context || NEXT(cuCtxPushCurrent_v2)(queue->context) != 0) return false;
    int mode = exchange_mode(CAPTURE_RELAXED), result = NEXT(cuStreamQuery)(queue->handle);
    exchange_mode(mode);
    NEXT(cuCtxPopCurrent_v2)(&popped);
    return result == 0;
}

static const struct api cuda = {describe_kernel, describe_queue, may_ask, state, times, release, is_idle};

static context current_context(void) {
    context current = NULL;
    if (NEXT(cuCtxGetCurrent)) NEXT(cuCtxGetCurrent)(&current);
    return current;
}

RARE static bool is_capturing(stream where) {
    int status = 0;
    return NEXT(cuStreamIsCapturing) && (NEXT(cuStreamIsCapturing)(where, &status) != 0 || status != 0);
}

STRAIGHT static void begin(struct note *note, struct entry *call, enum kind kind, stream where) {
    context current = current_context();
    /* What is captured does not run. */
    bool captured = !may_ask() && is_capturing(where);
    note_begin(note, call, captured ? OTHER : kind);
    if (!captured) note_queue(note, &cuda, where == PER_THREAD_STREAM ? &own_stream : where, current);
}

HOOK(int, cuEventRecord, (event recorded, stream where));

RARE static event record_event(stream where) {
    event made = NULL;
    if (NEXT(cuEventCreate)(&made, 0) != 0) return NULL;
    if (NEXT(cuEventRecord)(made, where) == 0) return made;
    NEXT(cuEventDestroy_v2)(made);
    return NULL;
}

RARE static event start_event(stream where) {
    bool able = NEXT(cuThreadExchangeStreamCaptureMode) && NEXT(cuEventElapsedTime);
    return able && may_ask() && !is_capturing(where) ? record_event(where) : NULL;
}

static void enter(struct note *note, stream where, bool worth_a_mark) {
    bool mark =
        worth_a_mark && note->queue && note->queue->context && mark_is_affordable(note, PAIR_OF_EVENTS_NS);
    note_enter(note);
    if (mark) note->mark.start = start_event(where);
}

static int end(struct note *note, stream where, int result) {
    if (note->mark.start && !result) note->mark.end = record_event(where);
    return launch_end(note, result);
}

STRAIGHT static void launch(struct note *note, struct entry *call, stream where, function kernel,
                            const unsigned *shape) {
    begin(note, call, LAUNCH, where);
    if (note->record.kind == LAUNCH) {
        note_kernel(note, &cuda, kernel);
        note_count_launch(note);
    }
    if (shape) {
        uint64_t *size = note->record.size;
        for (int i = 0; i < 3; i++) {
            size[i] = (uint64_t)shape[i] * shape[3 + i];
            note->record.local[i] = (uint16_t)shape[3 + i];
        }
        note->record.dimensions = size[2] != 1 ? 3 : size[1] != 1 ? 2 : 1;
    }
    enter(note, where, true);
}

/* A call on a stream comes in two forms, which differ in what the null stream means. */
#define BOTH(define, name, suffix, ...) \
    define(name, LEGACY_STREAM, __VA_ARGS__) define(name##suffix, PER_THREAD_STREAM, __VA_ARGS__)

#define SHAPE unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz

#define LAUNCH_HOOK(name, null, parameters, arguments)                                                 \
    STRAIGHT_HOOK(int, name, (function kernel, SHAPE, unsigned shared, stream s, LIST parameters)) {   \
        struct note note;                                                                              \
        launch(&note, CALL(name), s ? s : (null), kernel, (const unsigned[]){gx, gy, gz, bx, by, bz}); \
        return end(&note, s ? s : (null),                                                              \
                   NEXT(name)(kernel, gx, gy, gz, bx, by, bz, shared, s, LIST arguments));             \
    }

BOTH(LAUNCH_HOOK, cuLaunchKernel, _ptsz, (void **a, void **b), (a, b))
BOTH(LAUNCH_HOOK, cuLaunchCooperativeKernel, _ptsz, (void **a), (a))

struct launch_config {
    unsigned shape[6], shared;
    stream where;
};

#define CONFIGURED_HOOK(name, null, unused)                                                               \
    STRAIGHT_HOOK(int, name, (const struct launch_config *config, function kernel, void **a, void **b)) { \
        struct note note;                                                                                 \
        stream where = config && config->where ? config->where : (null);                                  \
        launch(&note, CALL(name), where, kernel, config ? config->shape : NULL);                          \
        return end(&note, where, NEXT(name)(config, kernel, a, b));                                       \
    }

BOTH(CONFIGURED_HOOK, cuLaunchKernelEx, _ptsz, 0)

#define GRAPH_HOOK(name, null, unused)                                  \
    HOOK(int, name, (void *graph, stream s)) {                          \
        struct note note;                                               \
        launch(&note, CALL(name), s ? s : (null), &graph_handle, NULL); \
        return end(&note, s ? s : (null), NEXT(name)(graph, s));        \
    }

BOTH(GRAPH_HOOK, cuGraphLaunch, _ptsz, 0)

#define STREAM_HOOK(name, null, kind, marked, parameters, arguments) \
    HOOK(int, name, parameters) {                                    \
        struct note note;                                            \
        begin(&note, CALL(name), kind, s ? s : (null));              \
        enter(&note, s ? s : (null), marked);                        \
        return end(&note, s ? s : (null), NEXT(name) arguments);     \
    }

BOTH(STREAM_HOOK, cuStreamSynchronize, _ptsz, WAIT, false, (stream s), (s))
BOTH(STREAM_HOOK, cuLaunchHostFunc, _ptsz, HOST_TASK, true, (stream s, void *a, void *b), (s, a, b))
BOTH(STREAM_HOOK, cuStreamAddCallback, _ptsz, HOST_TASK, true, (stream s, void *a, void *b, unsigned c),
     (s, a, b, c))
BOTH(STREAM_HOOK, cuStreamWaitEvent, _ptsz, BARRIER, false, (stream s, event a, unsigned b), (s, a, b))
BOTH(STREAM_HOOK, cuStreamWaitValue32_v2, _ptsz, BARRIER, true,
     (stream s, uint64_t a, uint32_t b, unsigned c), (s, a, b, c))
BOTH(STREAM_HOOK, cuStreamWaitValue64_v2, _ptsz, BARRIER, true,
     (stream s, uint64_t a, uint64_t b, unsigned c), (s, a, b, c))

#define COPY_HOOK(name, null, flag, parameters, arguments, where)                \
    HOOK(int, name, (uint64_t to, uint64_t from, size_t size LIST parameters)) { \
        struct note note;                                                        \
        begin(&note, CALL(name), TRANSFER, (where) ? (where) : (null));          \
        note.record.size[0] = size;                                              \
        note.record.flags = size ? (flag) : 0;                                   \
        note_enter(&note);                                                       \
        return note_end(&note, NEXT(name)(to, from, size LIST arguments));       \
    }

/* Only a copy to the host is sure to be over when its call returns. */
BOTH(COPY_HOOK, cuMemcpyDtoH_v2, _ptds, BLOCKING, (), (), NULL)
BOTH(COPY_HOOK, cuMemcpyHtoD_v2, _ptds, 0, (), (), NULL)
BOTH(COPY_HOOK, cuMemcpyDtoD_v2, _ptds, 0, (), (), NULL)
BOTH(COPY_HOOK, cuMemcpy, _ptds, 0, (), (), NULL)
BOTH(COPY_HOOK, cuMemcpyDtoHAsync_v2, _ptsz, 0, (, stream s), (, s), s)
BOTH(COPY_HOOK, cuMemcpyHtoDAsync_v2, _ptsz, 0, (, stream s), (, s), s)
BOTH(COPY_HOOK, cuMemcpyDtoDAsync_v2, _ptsz, 0, (, stream s), (, s), s)
BOTH(COPY_HOOK, cuMemcpyAsync, _ptsz, 0, (, stream s), (, s), s)

static void following(struct entry *call, event recorded, stream where) {
    struct note note;
    begin(&note, call, OTHER, where);
    event_follows(&note, recorded);
    unlock();
}

int cuEventRecord(event recorded, stream where) {
    following(CALL(cuEventRecord), recorded, where ? where : LEGACY_STREAM);
    return note_failure(CALL(cuEventRecord), NEXT(cuEventRecord)(recorded, where));
}

#define RECORD_HOOK(name, null, parameters, arguments)                           \
    HOOK(int, name, (event recorded, stream s LIST parameters)) {                \
        following(CALL(name), recorded, s ? s : (null));                         \
        return note_failure(CALL(name), NEXT(name)(recorded, s LIST arguments)); \
    }

RECORD_HOOK(cuEventRecord_ptsz, PER_THREAD_STREAM, (), ())
BOTH(RECORD_HOOK, cuEventRecordWithFlags, _ptsz, (, unsigned flags), (, flags))

HOOK(int, cuEventSynchronize, (event awaited)) {
    struct note note;
    note_begin(&note, CALL(cuEventSynchronize), WAIT);
    note_awaits(&note, 1, &awaited);
    note_enter(&note);
    int result = note_end(&note, NEXT(cuEventSynchronize)(awaited));
    if (!result) event_completed(awaited, &note);
    return result;
}

#define CONTEXT_WAIT_HOOK(name, parameters, arguments, given)    \
    HOOK(int, name, parameters) {                                \
        struct note note;                                        \
        context awaited = (given) ? (given) : current_context(); \
        note_begin(&note, CALL(name), WAIT);                     \
        note.record.flags = EVERY_QUEUE;                         \
        note_enter(&note);                                       \
        int result = note_end(&note, NEXT(name) arguments);      \
        if (!result) queues_completed(&note, &cuda, awaited);    \
        return result;                                           \
    }

CONTEXT_WAIT_HOOK(cuCtxSynchronize, (void), (), NULL)
CONTEXT_WAIT_HOOK(cuCtxSynchronize_v2, (context given), (given), given)

static void count_captures(int change) {
    marks_hold_still();
    if (__atomic_add_fetch(&captures, change, __ATOMIC_RELAXED) < 0)
        __atomic_store_n(&captures, 0, __ATOMIC_RELAXED);
    marks_resume();
}

#define CAPTURE_HOOK(name, null, parameters, arguments) \
    HOOK(int, name, parameters) {                       \
        count_captures(1);                              \
        int result = NEXT(name) arguments;              \
        if (result) count_captures(-1);                 \
        return note_failure(CALL(name), result);        \
    }

BOTH(CAPTURE_HOOK, cuStreamBeginCapture_v2, _ptsz, (stream s, int mode), (s, mode))
BOTH(CAPTURE_HOOK, cuStreamBeginCaptureToGraph, _ptsz,
     (stream s, void *a, void *b, void *c, size_t d, int mode), (s, a, b, c, d, mode))

#define END_CAPTURE_HOOK(name, null, unused)                             \
    HOOK(int, name, (stream s, void **graph)) {                          \
        bool before = is_capturing(s ? s : (null));                      \
        int result = NEXT(name)(s, graph);                               \
        if (before && !is_capturing(s ? s : (null))) count_captures(-1); \
        return note_failure(CALL(name), result);                         \
    }

BOTH(END_CAPTURE_HOOK, cuStreamEndCapture, _ptsz, 0)

#define CLOSING_HOOK(name, parameters, arguments, closing) \
    HOOK(int, name, parameters) {                          \
        struct note note;                                  \
        note_begin(&note, CALL(name), OTHER);              \
        note_enter(&note);                                 \
        closing;                                           \
        return note_end(&note, NEXT(name) arguments);      \
    }

static void close_context(context closing) {
    queues_close(&cuda, closing);
    kernel_forget(NULL);
}

CLOSING_HOOK(cuStreamDestroy_v2, (stream s), (s), if (s > PER_THREAD_STREAM) queue_release(s))
CLOSING_HOOK(cuCtxDestroy_v2, (context c), (c), close_context(c))
CLOSING_HOOK(cuGreenCtxDestroy, (void *c), (c), close_context(NULL))
CLOSING_HOOK(cuDevicePrimaryCtxReset, (int device), (device), close_context(NULL))
CLOSING_HOOK(cuDevicePrimaryCtxReset_v2, (int device), (device), close_context(NULL))
CLOSING_HOOK(cuDevicePrimaryCtxRelease, (int device), (device), close_context(NULL))
CLOSING_HOOK(cuDevicePrimaryCtxRelease_v2, (int device), (device), close_context(NULL))
CLOSING_HOOK(cuModuleUnload, (void *module), (module), kernel_forget(NULL))
CLOSING_HOOK(cuLibraryUnload, (void *library), (library), kernel_forget(NULL))

/* Loading PTX compiles it. */
#define LOADING_HOOK(name, parameters, arguments) \
    HOOK(int, name, parameters) {                 \
        struct note note;                         \
        note_begin(&note, CALL(name), BUILD);     \
        note_build(&note, NULL);                  \
        note_enter(&note);                        \
        int result = NEXT(name) arguments;        \
        build_ended(&note, NULL, result, NULL);   \
        return note_end(&note, result);           \
    }

LOADING_HOOK(cuModuleLoad, (void **a, const char *b), (a, b))
LOADING_HOOK(cuModuleLoadData, (void **a, const void *b), (a, b))
LOADING_HOOK(cuModuleLoadDataEx, (void **a, const void *b, unsigned c, void *d, void **e), (a, b, c, d, e))
LOADING_HOOK(cuLinkComplete, (void *a, void **b, size_t *c), (a, b, c))

PLAIN_HOOK(cuMemAlloc_v2, (uint64_t *a, size_t b), (a, b))
PLAIN_HOOK(cuMemFree_v2, (uint64_t a), (a))
PLAIN_HOOK(cuMemFreeHost, (void *a), (a))

/* The driver hands out its exported functions, and the address says which version of one this is. */
static int substitute(const char *name, void **found, int result) {
    size_t length = result || !name || !found || !*found ? 0 : strlen(name);
    for (struct entry *const *listed = __start_entries; length && listed < __stop_entries; listed++) {
        struct entry *entry = *listed;
        if (!entry->hook || strncmp(entry->name, name, length) != 0) continue;
        if ((!entry->name[length] || entry->name[length] == '_') && entry_next(entry) == *found)
            *found = entry->hook;
    }
    return result;
}

HOOK(int, cuGetProcAddress, (const char *name, void **found, int version, uint64_t flags)) {
    return substitute(name, found, NEXT(cuGetProcAddress)(name, found, version, flags));
}

HOOK(int, cuGetProcAddress_v2, (const char *name, void **found, int version, uint64_t flags, int *status)) {
    return substitute(name, found, NEXT(cuGetProcAddress_v2)(name, found, version, flags, status));
}
