/* bystander: makes no compute calls, and prints whatever a preloaded library could change.
 * With -DWRAPPER it is a library that the user preloads, and with -DLAYER an OpenCL layer of theirs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if defined(WRAPPER)
int clFinish(void *queue) {
    int (*next)(void *) = dlsym(RTLD_NEXT, "clFinish");
    puts("the user's preload saw clFinish");
    return next(queue);
}

pid_t getppid(void) { return ((pid_t(*)(void))dlsym(RTLD_NEXT, "getppid"))() ? 4242 : 0; }
#elif defined(LAYER)
enum { GET_EVENT_INFO = 42, RELEASE_EVENT = 44, LAUNCH = 59 };
static void *table[LAUNCH + 1], *const *below;

static int launch(void *a, void *b, unsigned c, void *d, void *e, void *f, unsigned g, void *h, void *event) {
    printf("the user's layer saw a launch %s an event\n", event ? "with" : "without");
    return ((typeof(launch) *)below[LAUNCH])(a, b, c, d, e, f, g, h, event);
}

static int release(void *event) {
    puts("the user's layer saw a release");
    return ((typeof(release) *)below[RELEASE_EVENT])(event);
}

int clGetLayerInfo(unsigned what, size_t size, unsigned *value, size_t *length) {
    return what == 0x4240 ? (*value = 100, 0) : -30;
}

int clInitLayer(unsigned count, void *const *target, unsigned *length, void ***out) {
    below = target, table[LAUNCH] = launch, table[RELEASE_EVENT] = release;
    return *length = LAUNCH + 1, *out = table, 0;
}
#else
int main(void) {
    printf("errno %d, next descriptor %d, wrapped %d\n", errno, dup(0), getppid() == 4242);
#ifndef STATIC
    const char *names[] = {"puts", "clFinish", "cuLaunchKernel", "zeModuleCreate", "nonsense"};
    void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW), dlopen("libm.so.6", RTLD_NOW)};
    for (int name = 0; name < 5; name++) {
        for (int handle = 0; handle < 4; handle++) {
            int found = dlsym(handles[handle], names[name]) != NULL;
            printf("%s in %d: found %d, error %d\n", names[name], handle, found, dlerror() != NULL);
        }
    }
#endif
    char *volatile memory = malloc(8);
    free(memory);
    return 7;
}
#endif
