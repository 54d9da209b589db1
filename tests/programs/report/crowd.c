/* Starts THREADS threads, each with a stack of its own shape, writes MEGABYTES of output, then deadlocks. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static volatile long sink;

static void descend(long path);
__attribute__((noinline)) static void left(long path) { descend(path); sink += 1; }
__attribute__((noinline)) static void right(long path) { descend(path); sink += 2; }

__attribute__((noinline)) static void descend(long path) {
    if (path == 1) pthread_mutex_lock(&held);
    else (path % 2 ? left : right)(path / 2);
    sink += 3;
}

static void *worker(void *path) {
    descend((long)path);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_mutex_lock(&held);
    setvbuf(stdout, NULL, _IOFBF, 0);
    long written = printf("the first line\n");
    for (long step = 0; written < atol(argv[2]) * 1000000; step++)
        written += printf("step %ld: \033[32m%ld\033[0m <items> of the batch were added to the running total\n", step, step * 7);
    for (long n = 0; n < atol(argv[1]); n++)
        if (pthread_create(&thread, &small, worker, (void *)(1024 + n))) return 1;
    puts("the last line");
    fflush(stdout);
    pthread_join(thread, NULL);
}
