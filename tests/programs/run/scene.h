/* A program made of scenes: SCENE(name) defines one, and the first argument says which to play. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, optimize("no-optimize-sibling-calls")))
#define SCENE(name)                                                                     \
    FRAME static void name(void);                                                       \
    __attribute__((constructor)) static void offer_##name(void) { offer(#name, name); } \
    FRAME static void name(void)

#if defined(__aarch64__)
#define relax() __asm__ volatile("yield")
#else
#define relax() __builtin_ia32_pause()
#endif

static volatile int done;
static struct { const char *name; void (*play)(void); } scenes[64];
static int scene_count;

static void offer(const char *name, void (*play)(void)) {
    scenes[scene_count].name = name;
    scenes[scene_count++].play = play;
}

static inline double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static inline pthread_t spawn(void *(*body)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, body, NULL);
    return thread;
}

FRAME void *idle(void *_) {
    sem_t never;
    sem_init(&never, 0, 0);
    for (;;) sem_wait(&never);
}

FRAME void *service(void *_) { for (;;) poll(NULL, 0, 50); }

int main(int argc, char **argv) {
    for (int i = 0; argc > 1 && i < scene_count; i++)
        if (!strcmp(argv[1], scenes[i].name)) {
            puts("ready");
            fflush(stdout);
            scenes[i].play();
            return 0;
        }
    return 2;
}
