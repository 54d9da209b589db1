/* A stand-in for the ze_peak of 2021 on an Intel DG1; it uses no GPU. Built with -DDRIVER, it is the driver.
 *
 * Each test queues all its iterations and waits once, spinning in sched_yield. The kernel cancels work that
 * is queued for too long (here 0.8 s, there 20 s) and logs it, and the wait then never ends. The log is the
 * file that STALLSCOPE_KERNEL_LOG names.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void synchronize(double queued_s);

#ifdef DRIVER
#define EXPIRY_S 0.8

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

void synchronize(double queued_s) {
    for (double end = now() + (queued_s < EXPIRY_S ? queued_s : EXPIRY_S); now() < end;) sched_yield();
    if (queued_s < EXPIRY_S) return;
    FILE *log = fopen(getenv("STALLSCOPE_KERNEL_LOG"), "a");
    fprintf(log, "5,1,%.0f,-;Fence expiration time out i915-0000:03:00.0:ze_peak[%d]:2a!\n", now() * 1e6, getpid());
    fclose(log);
    for (;;) sched_yield();
}
#else
static const struct {
    const char *name, *header, *label, *unit;
    double each_s;
} tests[] = {
    {"global_bw", "Global memory bandwidth (GB/s)", "float", "GBPS", 0.007},
    {"hp_compute", "Half Precision Compute (GFLOPS)", "half", "GFLOPS", 0.015},
    {"sp_compute", "Single Precision Compute (GFLOPS)", "float", "GFLOPS", 0.145},
    {"int_compute", "Integer Compute (GFLOPS)", "int", "GFLOPS", 0.03},
};

int main(int argc, char **argv) {
    int iterations = 50;
    const char *only = NULL;
    for (int flag; (flag = getopt(argc, argv, "i:t:")) != -1;) {
        if (flag == 'i') iterations = atoi(optarg);
        if (flag == 't') only = optarg;
    }
    mmap(NULL, 32UL << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    puts("Device : \n * name : a stand-in");
    for (unsigned i = 0; i < sizeof tests / sizeof *tests; i++) {
        if (only && strcmp(only, tests[i].name)) continue;
        printf("%s\n%s : ", tests[i].header, tests[i].label);
        synchronize(iterations * tests[i].each_s);
        printf("1234.5 %s\n<<<<<<<<<<<<<<<<\n", tests[i].unit);
    }
    return 0;
}
#endif
