/* How a file declares the entry points that it wraps, and those that it only calls.
 *
 * The same files make two libraries. In the preloaded one (-DPRELOAD) each hook is exported under its API's
 * name. In the OpenCL layer nothing is, and opencl_layer.c hands the hooks to the loader. */
#ifndef HOOKS_H
#define HOOKS_H

#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

/* A driver's launch sweeps the instruction cache, so a hook costs by its length. One that is on the path of
 * every launch is made a single straight run of code, without what it rarely needs. */
#define STRAIGHT __attribute__((flatten))
#define RARE __attribute__((cold, noinline))

struct entry {
    const char *name;
    void *hook;        /* NULL if it is only called */
    void *next;        /* what the program would have called without us */
    uint32_t row, era; /* of its name in the ring */
};

/* The linker gathers a pointer to every entry between these two. */
extern struct entry *const __start_entries[] __attribute__((visibility("hidden")));
extern struct entry *const __stop_entries[] __attribute__((visibility("hidden")));

struct entry *entry_named(const char *name);

/* Fills in `next`, and returns it; NULL if nothing that is loaded has this name. */
RARE void *entry_resolve(struct entry *entry);

static inline void *entry_next(struct entry *entry) {
    void *next = __atomic_load_n(&entry->next, __ATOMIC_ACQUIRE);
    return next ? next : entry_resolve(entry);
}

#define ENTRY(name, hook)                                      \
    static struct entry entry_##name = {#name, hook, 0, 0, 0}; \
    __attribute__((used, retain, section("entries"))) static struct entry *const listed_##name = &entry_##name

#ifdef PRELOAD
#define HOOK_LINKAGE EXPORT
#else
#define HOOK_LINKAGE static
#endif

/* Followed by the hook's body. It bears the API's name, which stacks then show under a stripped driver. */
#define HOOK(type, name, parameters)        \
    typedef type type_of_##name parameters; \
    HOOK_LINKAGE type name parameters;      \
    ENTRY(name, (void *)name);              \
    HOOK_LINKAGE type name parameters

#define STRAIGHT_HOOK(type, name, parameters)   \
    STRAIGHT HOOK_LINKAGE type name parameters; \
    HOOK(type, name, parameters)

#define USES(type, name, parameters)        \
    typedef type type_of_##name parameters; \
    ENTRY(name, NULL)

#define NEXT(name) ((type_of_##name *)entry_next(&entry_##name))
#define CALL(name) (&entry_##name)

#endif
