/* Follows what OpenCL cannot be asked for: a kernel's arguments, and which of them are objects. */
#define _GNU_SOURCE
#define entry search_entry /* the name is taken */
#include <search.h>
#undef entry

#include "capture.h"

#include <stdlib.h>
#include <string.h>

enum { EXEC_INFO_SVM_POINTERS = 0x11b6 };

struct object {
    char *handle;
    size_t size; /* of an SVM allocation; otherwise 1 */
    uint64_t flags, references;
    struct arguments arguments;
};

static void *memories, *samplers, *allocations, *kernels, *gates;

/* Objects that overlap are equal, so a pointer finds its allocation. */
static int by_address(const void *one, const void *other) {
    const struct object *a = one, *b = other;
    uintptr_t x = (uintptr_t)a->handle, y = (uintptr_t)b->handle;
    return x < y ? -(y - x >= a->size) : x - y >= b->size;
}

static struct object *find(void **tree, const void *handle) {
    struct object **found = tfind(&(struct object){.handle = (char *)handle, .size = 1}, tree, by_address);
    return found ? *found : NULL;
}

static void forget(void **tree, const void *handle) {
    lock();
    struct object *object = find(tree, handle);
    if (object) {
        tdelete(object, tree, by_address);
        arguments_free(&object->arguments);
        free(object);
    }
    unlock();
}

/* The caller holds the lock. */
static struct object *add(void **tree, void *handle, size_t size) {
    struct object *object = allocate(sizeof *object), **stale;
    *object = (struct object){.handle = handle, .size = size, .references = 1};
    while ((stale = tfind(object, tree, by_address))) forget(tree, (*stale)->handle);
    tsearch(object, tree, by_address);
    return object;
}

static void *created(void **tree, void *handle) {
    lock();
    if (handle) add(tree, handle, 1);
    unlock();
    return handle;
}

#define CREATES(tree, name, parameters, arguments)                \
    HOOK(void *, name, (LIST parameters, int *error)) {           \
        return created(&tree, NEXT(name)(LIST arguments, error)); \
    }

#define COUNTS(tree, kind)                                              \
    HOOK(int, clRetain##kind, (void *handle)) {                         \
        int result = NEXT(clRetain##kind)(handle);                      \
        lock();                                                         \
        struct object *object = find(&tree, handle);                    \
        if (!result && object) object->references++;                    \
        else if (!result) add(&tree, handle, 1);                        \
        unlock();                                                       \
        return result;                                                  \
    }                                                                   \
    HOOK(int, clRelease##kind, (void *handle)) {                        \
        lock();                                                         \
        struct object *object = find(&tree, handle);                    \
        if (object && --object->references == 0) forget(&tree, handle); \
        unlock();                                                       \
        return NEXT(clRelease##kind)(handle);                           \
    }

CREATES(memories, clCreateBuffer, (void *a, uint64_t b, size_t c, void *d), (a, b, c, d))
CREATES(memories, clCreateBufferWithProperties, (void *a, void *b, uint64_t c, size_t d, void *e),
        (a, b, c, d, e))
CREATES(memories, clCreateSubBuffer, (void *a, uint64_t b, uint32_t c, void *d), (a, b, c, d))
CREATES(memories, clCreateImage, (void *a, uint64_t b, void *c, void *d, void *e), (a, b, c, d, e))
CREATES(memories, clCreateImageWithProperties, (void *a, void *b, uint64_t c, void *d, void *e, void *f),
        (a, b, c, d, e, f))
CREATES(memories, clCreateImage2D, (void *a, uint64_t b, void *c, size_t d, size_t e, size_t f, void *g),
        (a, b, c, d, e, f, g))
CREATES(memories, clCreateImage3D,
        (void *a, uint64_t b, void *c, size_t d, size_t e, size_t f, size_t g, size_t h, void *i),
        (a, b, c, d, e, f, g, h, i))
CREATES(memories, clCreatePipe, (void *a, uint64_t b, uint32_t c, uint32_t d, void *e), (a, b, c, d, e))
CREATES(memories, clCreateFromGLBuffer, (void *a, uint64_t b, uint32_t c), (a, b, c))
CREATES(memories, clCreateFromGLTexture, (void *a, uint64_t b, uint32_t c, int d, uint32_t e),
        (a, b, c, d, e))
CREATES(samplers, clCreateSampler, (void *a, uint32_t b, uint32_t c, uint32_t d), (a, b, c, d))
CREATES(samplers, clCreateSamplerWithProperties, (void *a, void *b), (a, b))
CREATES(kernels, clCreateKernel, (void *a, const char *b), (a, b))
CREATES(gates, clCreateUserEvent, (void *a), (a))
COUNTS(memories, MemObject)
COUNTS(samplers, Sampler)
COUNTS(kernels, Kernel)

HOOK(int, clCreateKernelsInProgram, (cl_program program, uint32_t room, cl_kernel *made, uint32_t *count)) {
    uint32_t own = 0;
    int result = NEXT(clCreateKernelsInProgram)(program, room, made, count ? count : &own);
    for (uint32_t i = 0; !result && made && i < (count ? *count : own); i++) created(&kernels, made[i]);
    return result;
}

HOOK(cl_kernel, clCloneKernel, (cl_kernel original, int *error)) {
    cl_kernel clone = NEXT(clCloneKernel)(original, error);
    lock();
    if (clone) add(&kernels, clone, 1)->arguments = arguments_of(original);
    unlock();
    return clone;
}

HOOK(int, clSetUserEventStatus, (cl_event event, int32_t status)) {
    int result = NEXT(clSetUserEventStatus)(event, status);
    if (!result) forget(&gates, event);
    return result;
}

bool gates_are_open(void) {
    lock();
    bool open = !gates;
    unlock();
    return open;
}

HOOK(void *, clSVMAlloc, (cl_context context, uint64_t flags, size_t size, uint32_t alignment)) {
    void *start = NEXT(clSVMAlloc)(context, flags, size, alignment);
    lock();
    if (start && size) add(&allocations, start, size)->flags = flags;
    unlock();
    return start;
}

HOOK(void, clSVMFree, (cl_context context, void *start)) {
    forget(&allocations, start);
    NEXT(clSVMFree)(context, start);
}

HOOK(int, clEnqueueSVMFree,
     (cl_queue queue, uint32_t many, void **starts, void *notify, void *data, EVENTS)) {
    for (uint32_t i = 0; starts && i < many; i++) forget(&allocations, starts[i]);
    return NEXT(clEnqueueSVMFree)(queue, many, starts, notify, data, count, awaited, event);
}

bool find_allocation(const void *pointer, struct allocation *found) {
    lock();
    struct object *object = find(&allocations, pointer);
    if (object) *found = (struct allocation){object->handle, object->size, object->flags};
    unlock();
    return object;
}

static void *copy_of(const void *data, size_t size, size_t room) {
    void *copy = allocate(room);
    return size ? memcpy(copy, data, size) : copy;
}

static struct arguments *arguments_in(cl_kernel kernel) {
    struct object *object = find(&kernels, kernel);
    return &(object ? object : add(&kernels, kernel, 1))->arguments;
}

static void set(cl_kernel kernel, uint32_t index, struct argument argument) {
    lock();
    struct arguments *all = arguments_in(kernel);
    if (index >= all->count) {
        struct argument *fewer = all->items;
        all->items = copy_of(fewer, all->count * sizeof argument, (index + 1) * sizeof argument);
        all->count = index + 1;
        free(fewer);
    }
    free(all->items[index].value);
    all->items[index] = argument;
    unlock();
}

HOOK(int, clSetKernelArg, (cl_kernel kernel, uint32_t index, size_t size, const void *value)) {
    int result = NEXT(clSetKernelArg)(kernel, index, size, value);
    if (result) return result;
    struct argument argument = {.kind = value ? VALUE : LOCAL, .size = size};
    if (value && size == sizeof argument.handle) memcpy((void *)&argument.handle, value, size);
    lock();
    if (find(&memories, argument.handle)) argument.kind = MEMORY;
    else if (find(&samplers, argument.handle)) argument.kind = SAMPLER;
    else if (value) argument.value = copy_of(value, size, size);
    unlock();
    set(kernel, index, argument);
    return 0;
}

HOOK(int, clSetKernelArgSVMPointer, (cl_kernel kernel, uint32_t index, void *pointer)) {
    int result = NEXT(clSetKernelArgSVMPointer)(kernel, index, pointer);
    if (!result) set(kernel, index, (struct argument){.kind = SVM, .handle = pointer});
    return result;
}

HOOK(int, clSetKernelExecInfo, (cl_kernel kernel, uint32_t what, size_t size, const void *value)) {
    int result = NEXT(clSetKernelExecInfo)(kernel, what, size, value);
    if (result || what != EXEC_INFO_SVM_POINTERS) return result;
    lock();
    struct arguments *all = arguments_in(kernel);
    free((void *)all->indirect);
    all->indirect = (void **)copy_of(value, size, size);
    all->indirect_count = size / sizeof(void *);
    unlock();
    return 0;
}

struct arguments arguments_of(cl_kernel kernel) {
    lock();
    struct arguments copy = *arguments_in(kernel);
    size_t size = copy.count * sizeof *copy.items, indirect_size = copy.indirect_count * sizeof(void *);
    copy.items = copy_of(copy.items, size, size);
    copy.indirect = (void **)copy_of((void *)copy.indirect, indirect_size, indirect_size);
    for (struct argument *item = copy.items; item < copy.items + copy.count; item++) {
        if (item->value) item->value = copy_of(item->value, item->size, item->size);
        /* A kernel does not keep its arguments alive. */
        if (item->kind == MEMORY && !find(&memories, item->handle)) item->kind = UNSET;
        if (item->kind == SAMPLER && !find(&samplers, item->handle)) item->kind = UNSET;
    }
    unlock();
    return copy;
}

void arguments_free(struct arguments *arguments) {
    for (size_t i = 0; i < arguments->count; i++) free(arguments->items[i].value);
    free(arguments->items);
    free((void *)arguments->indirect);
}
