/* Level Zero. Commands join a queue when their list is executed, or at once on an immediate list.
 *
 * No events are added, and the driver is asked nothing: a closed list cannot take an event, and the program
 * may reset its own at any time. So only the program's waits show what has completed. */
#include "notes.h"

#include <stdlib.h>

typedef void *handle;

enum { NOT_READY = 1, LISTS = 256, LONGEST_LIST = 1024 };

#define LIST(...) __VA_ARGS__
#define EVENTS handle signal, uint32_t count, handle *awaited

static void describe_kernel(handle kernel, struct kernel_facts *facts) {
    (void)kernel; /* zeKernelCreate told us all */
    (void)facts;
}

static const struct api level_zero = {.describe_kernel = describe_kernel};

struct appended {
    struct record record;
    handle signal;
};

/* Under the lock. */
static struct list {
    handle handle;
    struct appended *commands;
    uint32_t length;
    bool immediate;
} lists[LISTS];

static struct list *list_of(handle list) {
    for (int place = 0; place < LISTS; place++)
        if (lists[place].handle == list) return &lists[place];
    return NULL;
}

static int created(struct entry *call, const handle *made, bool immediate, int result) {
    if (result) return note_failure(call, result);
    struct appended *commands = immediate ? NULL : malloc(LONGEST_LIST * sizeof *commands);
    struct note note;
    note_begin(&note, call, OTHER);
    struct list *list = immediate || commands ? list_of(NULL) : NULL;
    if (list) *list = (struct list){*made, commands, 0, immediate};
    else note_partial();
    unlock();
    if (!list) free(commands);
    return result;
}

HOOK(int, zeCommandListCreate, (handle context, handle device, const void *about, handle *list)) {
    return created(CALL(zeCommandListCreate), list, false,
                   NEXT(zeCommandListCreate)(context, device, about, list));
}

HOOK(int, zeCommandListCreateImmediate, (handle context, handle device, const void *about, handle *list)) {
    int result = NEXT(zeCommandListCreateImmediate)(context, device, about, list);
    return created(CALL(zeCommandListCreateImmediate), list, true, result);
}

HOOK(int, zeCommandListReset, (handle reset)) {
    lock();
    struct list *list = list_of(reset);
    if (list) list->length = 0;
    unlock();
    return note_failure(CALL(zeCommandListReset), NEXT(zeCommandListReset)(reset));
}

HOOK(int, zeCommandListDestroy, (handle destroyed)) {
    lock();
    struct list *list = list_of(destroyed);
    struct appended *commands = list ? list->commands : NULL;
    if (list) *list = (struct list){0};
    unlock();
    free(commands);
    if (destroyed) queue_release(destroyed);
    return note_failure(CALL(zeCommandListDestroy), NEXT(zeCommandListDestroy)(destroyed));
}

static void append_begin(struct note *note, struct entry *call, enum kind kind, handle to, EVENTS) {
    note_begin(note, call, kind);
    const struct list *list = to ? list_of(to) : NULL;
    if (list && list->immediate) {
        note_queue(note, &level_zero, to, NULL);
        note_awaits(note, count, awaited);
    }
    note->record.events = clamp_local(count);
    note->signal = signal;
}

static int append_end(struct note *note, handle to, int result) {
    if (result || note->queue) return note_end(note, result);
    lock();
    struct list *list = to ? list_of(to) : NULL;
    if (list && list->commands && list->length < LONGEST_LIST)
        list->commands[list->length++] = (struct appended){note->record, (handle)note->signal};
    else note_partial();
    unlock();
    note_cancel(note);
    return result;
}

#define LAUNCH_HOOK(name, groups)                                                                \
    HOOK(int, name, (handle list, handle kernel, const uint32_t *shape, EVENTS)) {               \
        struct note note;                                                                        \
        append_begin(&note, CALL(name), LAUNCH, list, signal, count, awaited);                   \
        launch(&note, kernel, groups);                                                           \
        return append_end(&note, list, NEXT(name)(list, kernel, shape, signal, count, awaited)); \
    }

static void launch(struct note *note, handle kernel, const uint32_t *groups) {
    const struct known *known = note_kernel(note, &level_zero, kernel);
    for (int i = 0; groups && i < 3; i++) {
        note->record.local[i] = known->kernel.local[i];
        note->record.size[i] = (uint64_t)groups[i] * (known->kernel.local[i] ? known->kernel.local[i] : 1);
        if (!i || note->record.size[i] != 1) note->record.dimensions = (uint8_t)(i + 1);
    }
    if (note->queue) note_count_launch(note);
    note_enter(note);
}

LAUNCH_HOOK(zeCommandListAppendLaunchKernel, shape)
LAUNCH_HOOK(zeCommandListAppendLaunchCooperativeKernel, shape)
LAUNCH_HOOK(zeCommandListAppendLaunchKernelIndirect, NULL) /* its sizes are in the device's memory */

#define COMMAND(name, kind, bytes, parameters, arguments, events)         \
    HOOK(int, name, (handle list, LIST parameters)) {                     \
        struct note note;                                                 \
        append_begin(&note, CALL(name), kind, list, LIST events);         \
        note.record.size[0] = bytes;                                      \
        note_enter(&note);                                                \
        return append_end(&note, list, NEXT(name)(list, LIST arguments)); \
    }
#define ALL (signal, count, awaited)

COMMAND(zeCommandListAppendMemoryCopy, TRANSFER, size, (void *a, const void *b, size_t size, EVENTS),
        (a, b, size, signal, count, awaited), ALL)
COMMAND(zeCommandListAppendMemoryFill, TRANSFER, size,
        (void *a, const void *b, size_t c, size_t size, EVENTS), (a, b, c, size, signal, count, awaited), ALL)
COMMAND(zeCommandListAppendBarrier, BARRIER, 0, (EVENTS), ALL, ALL)
COMMAND(zeCommandListAppendWaitOnEvents, BARRIER, 0, (uint32_t count, handle *awaited), (count, awaited),
        (NULL, count, awaited))
COMMAND(zeCommandListAppendSignalEvent, BARRIER, 0, (handle signal), (signal), (signal, 0, NULL))

/* Whether the list had such a command. */
static bool submit(struct entry *call, handle queue, handle from, uint32_t index, uint64_t began_ns) {
    struct note note;
    note_begin(&note, call, OTHER);
    const struct list *list = from ? list_of(from) : NULL;
    if (!list || index >= list->length) {
        unlock();
        return false;
    }
    uint32_t tid = note.record.tid;
    note.record = list->commands[index].record;
    note.record.tid = tid;
    note.record.began_ns = began_ns;
    note.signal = list->commands[index].signal;
    note_queue(&note, &level_zero, queue, NULL);
    if (note.record.kind == LAUNCH) note_count_launch(&note);
    note_enter(&note);
    note_end(&note, 0);
    return true;
}

/* The commands are noted first, since on a synchronous queue this call is also the wait for them. */
HOOK(int, zeCommandQueueExecuteCommandLists, (handle queue, uint32_t count, handle *executed, handle fence)) {
    struct entry *call = CALL(zeCommandQueueExecuteCommandLists);
    uint64_t began_ns = now_ns();
    for (uint32_t list = 0; executed && list < count; list++)
        for (uint32_t index = 0; submit(call, queue, executed[list], index, began_ns);) index++;
    struct note note;
    note_begin(&note, call, OTHER);
    note_queue(&note, &level_zero, queue, NULL);
    if (fence) event_follows(&note, fence);
    note_enter(&note);
    return note_end(&note, NEXT(zeCommandQueueExecuteCommandLists)(queue, count, executed, fence));
}

/* A wait that only times out is no failure, and programs poll that way. */
static int wait_end(struct note *note, int result) {
    if (result != NOT_READY) return note_end(note, result);
    note_cancel(note);
    return result;
}

#define QUEUE_WAIT_HOOK(name)                                  \
    HOOK(int, name, (handle queue, uint64_t timeout_ns)) {     \
        struct note note;                                      \
        note_begin(&note, CALL(name), WAIT);                   \
        note_queue(&note, &level_zero, queue, NULL);           \
        note_enter(&note);                                     \
        return wait_end(&note, NEXT(name)(queue, timeout_ns)); \
    }

QUEUE_WAIT_HOOK(zeCommandQueueSynchronize)
QUEUE_WAIT_HOOK(zeCommandListHostSynchronize)

#define EVENT_WAIT_HOOK(name, query)                                 \
    HOOK(int, name, (handle event, uint64_t timeout_ns)) {           \
        struct note note;                                            \
        note_begin(&note, CALL(name), WAIT);                         \
        note_awaits(&note, 1, &event);                               \
        note_enter(&note);                                           \
        int result = wait_end(&note, NEXT(name)(event, timeout_ns)); \
        if (!result) event_completed(event, &note);                  \
        return result;                                               \
    }                                                                \
    HOOK(int, query, (handle event)) {                               \
        int result = NEXT(query)(event);                             \
        if (!result) event_completed(event, NULL);                   \
        return result;                                               \
    }

EVENT_WAIT_HOOK(zeEventHostSynchronize, zeEventQueryStatus)
EVENT_WAIT_HOOK(zeFenceHostSynchronize, zeFenceQueryStatus)

HOOK(int, zeEventDestroy, (handle event)) {
    event_forget(event);
    return NEXT(zeEventDestroy)(event);
}

HOOK(int, zeCommandQueueDestroy, (handle queue)) {
    struct note note;
    note_begin(&note, CALL(zeCommandQueueDestroy), OTHER);
    note_enter(&note);
    int result = NEXT(zeCommandQueueDestroy)(queue);
    if (queue && !result) queue_release(queue);
    return note_end(&note, result);
}

struct about_module {
    int type;
    const void *next;
    int format;
    size_t size;
    const void *input;
    const char *options;
};

HOOK(int, zeModuleCreate,
     (handle context, handle device, const struct about_module *about, handle *module, handle *log)) {
    struct note note;
    note_begin(&note, CALL(zeModuleCreate), BUILD);
    note_build(&note, about ? about->options : NULL);
    note_enter(&note);
    int result = NEXT(zeModuleCreate)(context, device, about, module, log);
    build_ended(&note, result ? NULL : *module, result, NULL);
    return note_end(&note, result);
}

struct about_kernel {
    int type;
    const void *next;
    uint32_t flags;
    const char *name;
};

HOOK(int, zeKernelCreate, (handle module, const struct about_kernel *about, handle *kernel)) {
    struct note note;
    note_begin(&note, CALL(zeKernelCreate), OTHER);
    note_enter(&note);
    int result = NEXT(zeKernelCreate)(module, about, kernel);
    if (!result && about->name) kernel_created(*kernel, about->name, module);
    return note_end(&note, result);
}

HOOK(int, zeKernelDestroy, (handle kernel)) {
    if (kernel) kernel_forget(kernel);
    return NEXT(zeKernelDestroy)(kernel);
}

HOOK(int, zeKernelSetGroupSize, (handle kernel, uint32_t x, uint32_t y, uint32_t z)) {
    int result = NEXT(zeKernelSetGroupSize)(kernel, x, y, z);
    if (!result) kernel_set_local(kernel, x, y, z);
    return note_failure(CALL(zeKernelSetGroupSize), result);
}

HOOK(int, zeKernelSetArgumentValue, (handle kernel, uint32_t index, size_t size, const void *value)) {
    return note_failure(CALL(zeKernelSetArgumentValue),
                        NEXT(zeKernelSetArgumentValue)(kernel, index, size, value));
}

PLAIN_HOOK(zeMemAllocDevice, (handle a, const void *b, size_t c, size_t d, handle e, void **f),
           (a, b, c, d, e, f))
PLAIN_HOOK(zeMemAllocHost, (handle a, const void *b, size_t c, size_t d, void **e), (a, b, c, d, e))
PLAIN_HOOK(zeMemFree, (handle a, void *b), (a, b))
