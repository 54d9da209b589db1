/* What only the preloaded library needs: finding the real entry points, and answering dlsym.
 *
 * dlsym is called before any constructor, by the sanitizers among others. So until a name looks like one of
 * ours, nothing here may call a function that they intercept. */
#define _GNU_SOURCE
#include "hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

#if __has_attribute(musttail)
#define TAIL_CALL __attribute__((musttail))
#else
#define TAIL_CALL /* -O2 makes one */
#endif

typedef void *lookup(void *, const char *);

/* AddressSanitizer refuses to start behind a preloaded library, in case that replaces malloc. */
EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

static lookup *real_dlsym(void) {
    static lookup *found;
    lookup *real = __atomic_load_n(&found, __ATOMIC_RELAXED);
    if (!real) {
        real = (lookup *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
        __atomic_store_n(&found, real, __ATOMIC_RELAXED);
    }
    return real;
}

struct search {
    int skip;
    char path[PATH_MAX];
};

static int nth_object(struct dl_phdr_info *object, size_t size, void *argument) {
    struct search *search = argument;
    (void)size;
    if (search->skip--) return 0;
    strncpy(search->path, object->dlpi_name, sizeof search->path - 1);
    return 1;
}

/* A library that came in with a plug-in, such as a Python module, is not in the global scope. */
static void *in_any_object(const struct entry *entry) {
    bool after_us = false;
    Dl_info us;
    if (!dladdr(entry, &us)) return NULL;
    for (int n = 0;; n++) {
        struct search search = {.skip = n};
        if (!dl_iterate_phdr(nth_object, &search)) return NULL;
        /* A preload before ours would call us back. */
        void *object = after_us ? dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        after_us |= strcmp(search.path, us.dli_fname) == 0;
        if (!object) continue;
        void *found = real_dlsym()(object, entry->name);
        dlclose(object);
        if (found && found != entry->hook) return found;
    }
}

void *entry_resolve(struct entry *entry) {
    int saved = errno;
    void *found = real_dlsym()(RTLD_NEXT, entry->name);
    if (!found) found = in_any_object(entry);
    Dl_info owner;
    /* The address is kept, so its library must stay. */
    if (found && dladdr(found, &owner)) (void)dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    (void)dlerror();
    __atomic_store_n(&entry->next, found, __ATOMIC_RELEASE);
    errno = saved;
    return found;
}

/* A short prefix and then a capital, as in clFinish or hipFree. */
static bool may_be_ours(const char *name) {
    int length = 0;
    while (length < 3 && name[length] >= 'a' && name[length] <= 'z') length++;
    return length >= 2 && name[length] >= 'A' && name[length] <= 'Z';
}

/* Whether `answer` has been set. If not, the real dlsym is right as it is. */
__attribute__((noinline)) static bool substitute(void *handle, const char *name, void **answer) {
    struct entry *entry = entry_named(name);
    if (!entry) return false;
    void *next = entry_next(entry);
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT) {
        if (next) return false;
        /* Our export must not pass for an API that is absent. This fails, and sets dlerror(). */
        if (real_dlsym()(RTLD_DEFAULT, name) != entry->hook) return false;
        *answer = real_dlsym()(RTLD_NEXT, name);
        return true;
    }
    *answer = real_dlsym()(handle, name);
    if (*answer == entry->hook && !next) *answer = real_dlsym()(RTLD_NEXT, name);
    else if (*answer && *answer == next) *answer = entry->hook;
    return true;
}

static void *substituted(void *handle, const char *name) {
    void *answer = NULL;
    substitute(handle, name, &answer);
    return answer;
}

__attribute__((noinline)) static lookup *route(void *handle, const char *name) {
    void *answer;
    return may_be_ours(name) && substitute(handle, name, &answer) ? substituted : real_dlsym();
}

/* RTLD_NEXT and RTLD_DEFAULT are relative to the caller, whom glibc knows by its return address. */
EXPORT void *dlsym(void *handle, const char *name) { TAIL_CALL return route(handle, name)(handle, name); }
