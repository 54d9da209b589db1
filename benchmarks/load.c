/* Loads for cost.py: load MODE THREADS AMOUNT
 *   compute: AMOUNT chunks of a million steps, shared out as threads come free, in silence;
 *            prints its wall and CPU seconds
 *   dots:    the same, with a dot for every 500 chunks
 *   chat:    idle threads, and a line a second for AMOUNT seconds
 *   idle:    idle threads, for ever
 *   flood:   AMOUNT megabytes of lines */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long amount, taken, dots;
static volatile double sink;
static sem_t never;

static double seconds(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static void *compute(void *_) {
    double sum = 0;
    for (long chunk; (chunk = __atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED)) < amount;) {
        for (long i = 1; i <= 1000000; i++) sum += 1.0 / i;
        if (dots && chunk % 500 == 0) { puts("."); fflush(stdout); }
    }
    sink = sum;
    return NULL;
}

__attribute__((noinline)) static void *idle(void *_) { for (;;) sem_wait(&never); }

int main(int argc, char **argv) {
    static char block[1 << 16];
    dots = !strcmp(argv[1], "dots");
    int count = atoi(argv[2]), computing = dots || !strcmp(argv[1], "compute");
    pthread_t *threads = calloc(count, sizeof *threads);
    double began = seconds(CLOCK_MONOTONIC);
    amount = atol(argv[3]);
    sem_init(&never, 0, 0);
    for (int i = 1; i < count; i++) pthread_create(&threads[i], NULL, computing ? compute : idle, NULL);
    if (computing) {
        compute(NULL);
        for (int i = 1; i < count; i++) pthread_join(threads[i], NULL);
        printf("%f %f\n", seconds(CLOCK_MONOTONIC) - began, seconds(CLOCK_PROCESS_CPUTIME_ID));
    } else if (!strcmp(argv[1], "chat")) {
        for (int i = 0; i < amount; i++) { puts("row"); fflush(stdout); sleep(1); }
    } else if (!strcmp(argv[1], "flood")) {
        for (size_t i = 0; i < sizeof block; i++) block[i] = i % 64 == 63 ? '\n' : 'a' + i % 26;
        for (long sent = 0; sent < amount * 1000000; sent += write(1, block, sizeof block)) {}
        fprintf(stderr, "%f\n", seconds(CLOCK_MONOTONIC) - began);
    } else {
        puts("ready");
        fflush(stdout);
        idle(NULL);
    }
}
