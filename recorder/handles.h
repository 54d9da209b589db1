/* A table from an API's handles to what is known of them. Its size is fixed, so it forgets when crowded.
 * The caller holds the lock. */
#ifndef HANDLES_H
#define HANDLES_H

#include <stddef.h>
#include <stdint.h>

enum { HANDLE_SET_BITS = 10, HANDLE_WAYS = 4 };

struct known {
    const void *handle;
    union {
        struct {
            uint32_t build;
            uint16_t row, local[3];
        } kernel;
        struct {
            uint64_t serial, order, launches;
            uint32_t queue;
            uint16_t place, queue_place;
        } event;
    };
};

struct handles {
    struct known sets[1 << HANDLE_SET_BITS][HANDLE_WAYS];
};

static inline struct known *handle_set(struct handles *table, const void *handle) {
    return table->sets[((uintptr_t)handle * 0x9e3779b97f4a7c15u) >> (64 - HANDLE_SET_BITS)];
}

static inline struct known *handle_find(struct handles *table, const void *handle) {
    struct known *set = handle_set(table, handle);
    for (int way = 0; handle && way < HANDLE_WAYS; way++)
        if (set[way].handle == handle) return &set[way];
    return NULL;
}

/* A blank row for it, at the cost of the oldest in its set. */
static inline struct known *handle_add(struct handles *table, const void *handle) {
    struct known *set = handle_set(table, handle);
    int way = 0;
    while (way < HANDLE_WAYS - 1 && set[way].handle != handle) way++;
    if (set[way].handle != handle)
        for (way = 0; way < HANDLE_WAYS - 1 && set[way].handle;) way++;
    for (; way > 0; way--) set[way] = set[way - 1];
    *set = (struct known){.handle = handle, .event = {0}};
    return set;
}

static inline void handle_forget(struct handles *table, const void *handle) {
    struct known *known = handle_find(table, handle);
    if (known) known->handle = NULL;
}

#endif
