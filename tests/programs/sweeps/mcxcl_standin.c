/* A stand-in for mcxcl as its 2018 ROCm report describes it; it simulates nothing.
 *
 * With ROCm 1.7, benchmark2 and benchmark2a never finish. With 1.7.1b3 they do, but at a tenth of
 * amdgpu-pro's speed. With either, -o 1 never finishes. The ROCm speeds are the report's.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void wait_for_kernel(void) {
    for (;;) sched_yield();
}

int main(int argc, char **argv) {
    const char *bench = "", *driver = getenv("STANDIN_DRIVER");
    int level = 3;
    for (int flag; (flag = getopt(argc, argv, "f:o:")) != -1;) {
        if (flag == 'f') bench = optarg;
        if (flag == 'o') level = atoi(optarg);
    }
    int rocm = strncmp(driver, "rocm", 4) == 0, first = strcmp(bench, "benchmark1") == 0;

    printf("build program complete : 205 ms\nsimulation run# 1 ... \t");
    fflush(stdout);
    if (rocm && (level == 1 || (!first && strcmp(driver, "rocm-1.7") == 0))) wait_for_kernel();

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    srand48(now.tv_nsec);
    double speed = first ? 4293.69 : strcmp(bench, "benchmark2") == 0 ? 2241.15 : 2200.22;
    speed *= (rocm ? 1 : 10) * (0.995 + drand48() / 100);
    printf("kernel complete:  \t23 ms\nMCX simulation speed: %.2f photon/ms\n", speed);
    return 0;
}
