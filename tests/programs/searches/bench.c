/* bench MODE N [FILE]: a benchmark of N iterations, with the fault or the slowness that MODE names. */
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char *mode;
static volatile double sink = 1;

static int is(const char *name) { return strcmp(mode, name) == 0; }

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static void compute(double seconds) {
    for (double end = now() + seconds; now() < end;)
        for (int i = 0; i < 200000; i++) sink = sink * 1.0000001 + i;
}

__attribute__((noinline)) static void wait_for_ever(void) {
    sem_t never;
    sem_init(&never, 0, 0);
    for (;;) sem_wait(&never);
}

__attribute__((noinline)) static void write_past_the_end(void) { *(volatile int *)8 = 1; }

/* How many runs came before this one. */
static long earlier_runs(const char *file) {
    struct stat status;
    int fd = open(file, O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (fstat(fd, &status) || write(fd, ".", 1) != 1) exit(3);
    return status.st_size;
}

int main(int argc, char **argv) {
    mode = argv[1];
    long n = atol(argv[2]);
    const char *file = argc > 3 ? argv[3] : NULL;
    if (is("lock") && open(file, O_CREAT | O_EXCL, 0600) < 0) return puts("another run holds the lock"), 1;
    long run = file && !is("lock") ? earlier_runs(file) : 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("running");

    if ((is("hang") || is("lock") || is("two-faults") || is("picky")) && n >= 37) wait_for_ever();
    if ((is("crash") && n >= 21) || (is("two-faults") && n >= 12 && n <= 20)) write_past_the_end();
    if (is("picky") && n < 2) return puts("at least 2 iterations"), 2;
    if (is("every-third") && run % 3 == 2) wait_for_ever();
    if (is("every-third") && run == 4) write_past_the_end();
    if (is("scattered") && n % 16 == 0) return 1;
    if (is("short-counter"))
        for (volatile uint16_t i = 0; i < n; i++) sink = sink * 0.999 + i;
    if (is("linear")) compute(n * 0.02);
    if (is("quadratic")) compute(n * n * 0.0003);
    if (is("sleeping")) usleep(n * 20000);
    if (is("cold") && run == 0) compute(1.3);
    if (is("endless")) compute(1e9);

    printf("speed: %d\nerror: %d\n", n < 50 ? 900 : 400, n < 5 || n >= 29);
    return is("lock") ? unlink(file) : 0;
}
