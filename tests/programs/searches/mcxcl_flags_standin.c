/* A stand-in for mcxcl on the ROCm of 2018; it simulates nothing. Its kernel never ends if it is built with
 * the two flags of -o 1, unless it also has the two that -o 3 adds. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) void mcx_main_loop(void) {
    for (volatile float distance = 1; distance > 0;) distance -= 1e-9f;
}

int main(int argc, char **argv) {
    const char *extra = "";
    int level = 3;
    for (int i = 1; i + 1 < argc; i++) {
        if (strcmp(argv[i], "-o") == 0) level = atoi(argv[i + 1]);
        if (strcmp(argv[i], "-J") == 0) extra = argv[i + 1];
    }
    char flags[1000];
    snprintf(flags, sizeof flags, "%s%s%s", level >= 1 ? "-cl-mad-enable -DMCX_USE_NATIVE " : "",
             level >= 3 ? "-DMCX_SIMPLIFY_BRANCH -DMCX_VECTOR_INDEX " : "", extra);
    printf("Building kernel with option: %s\nbuild program complete : 205 ms\nsimulation run# 1 ... \t", flags);
    fflush(stdout);
    int native = strstr(flags, "-cl-mad-enable") && strstr(flags, "-DMCX_USE_NATIVE");
    if (native && !(strstr(flags, "-DMCX_SIMPLIFY_BRANCH") && strstr(flags, "-DMCX_VECTOR_INDEX"))) mcx_main_loop();
    puts("kernel complete:  \t23 ms\nretrieving flux ... \nMCX simulation speed: 4293.69 photon/ms");
    puts("total simulated energy: 1000000.00\tabsorbed: 17.69411%");
    return 0;
}
