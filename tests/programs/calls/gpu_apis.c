/* gpu_apis SCENE: CUDA and Level Zero, reached by linking, by dlsym and by cuGetProcAddress. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef int launcher(const char *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
                     void **, void **);
launcher cuLaunchKernel;
int cuCtxSynchronize(void), cuCtxDestroy_v2(void *), cuCtxGetCurrent(void **), cuStreamSynchronize(void *);
int cuStreamBeginCapture_v2(void *, int), cuStreamEndCapture(void *, void **), fake_live_events(void);
int zeModuleCreate(void *, void *, const void *, void **, void **), zeKernelCreate(void *, const void *, void **);
int zeKernelSetGroupSize(void *, uint32_t, uint32_t, uint32_t), zeCommandListCreate(void *, void *, void *, void **);
int zeCommandListAppendLaunchKernel(void *, void *, const uint32_t *, void *, uint32_t, void *);
int zeCommandQueueExecuteCommandLists(void *, uint32_t, void **, void *), zeCommandQueueSynchronize(void *, uint64_t);
int zeCommandListReset(void *), zeCommandListDestroy(void *);

static launcher *ways[3] = {cuLaunchKernel};

static int launch(int way, const char *kernel, void *stream) {
    return ways[way % 3](kernel, 8, 2, 1, 128, 1, 1, 0, stream, NULL, NULL);
}

static void *launch_many(void *stream) {
    for (int i = 0; i < 3000; i++) {
        launch(i, i % 2 ? "odd" : "even", stream);
        if (i % 100 == 0) cuStreamSynchronize(stream);
    }
    return NULL;
}

static void ready(void) {
    puts("ready");
    fflush(stdout);
}

static void level_zero(const char *last, int times) {
    const void *about_module[7] = {[5] = "-ze-opt-level=2"};
    void *module, *list, *kernel, *queue = ways;
    zeModuleCreate(NULL, NULL, about_module, &module, NULL);
    zeCommandListCreate(NULL, NULL, NULL, &list);
    for (int turn = 0; turn < 2; turn++) {
        const void *about_kernel[4] = {[3] = turn ? last : "warm_up"};
        zeKernelCreate(module, about_kernel, &kernel);
        zeKernelSetGroupSize(kernel, 256, 1, 1);
        zeCommandListReset(list);
        zeCommandListAppendLaunchKernel(list, kernel, (uint32_t[]){4096, 1, 1}, NULL, 0, NULL);
        for (int i = 0; i < (turn ? times : 10); i++) zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL);
        if (turn) ready();
        zeCommandQueueSynchronize(queue, UINT64_MAX);
    }
    zeCommandListDestroy(list);
}

int main(int argc, char **argv) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *graph;
    int (*find)(const char *, void *, int, uint64_t, int *) = dlsym(driver, "cuGetProcAddress_v2");
    ways[1] = dlsym(driver, "cuLaunchKernel");
    find("cuLaunchKernel", &ways[2], 13000, 0, NULL);
    if (strcmp(argv[1], "cuda-stuck") == 0) {
        launch(0, "_Z5firstPi", NULL), launch(1, "_Z6secondPi", NULL);
        launch(2, "_Z5stuckPi", NULL), launch(0, "_Z6fourthPi", NULL);
        ready();
        cuCtxSynchronize();
    } else if (strcmp(argv[1], "ze-stuck") == 0) {
        level_zero("stuck", 50);
    } else if (strcmp(argv[1], "capture") == 0) { /* it captures until its stdin ends */
        launch(0, "before", NULL);
        cuStreamBeginCapture_v2(&context, 0);
        launch(0, "captured", &context);
        ready();
        getchar();
        printf("capture gave %d\n", cuStreamEndCapture(&context, &graph));
    } else if (strcmp(argv[1], "last-thread") == 0) {
        launch(0, "only", NULL);
        pthread_exit(NULL);
    } else if (strcmp(argv[1], "busy") == 0) {
        pthread_t threads[6];
        ready();
        for (int i = 0; i < 6; i++) pthread_create(&threads[i], NULL, launch_many, i % 2 ? &threads[i] : NULL);
        level_zero("fine", 5000);
        for (int i = 0; i < 6; i++) pthread_join(threads[i], NULL);
        printf("too large: %d\n", cuLaunchKernel("large", 1, 1, 1, 2048, 1, 1, 0, NULL, NULL, NULL));
        cuCtxGetCurrent(&context), cuCtxDestroy_v2(context);
        printf("%d events are left\n", fake_live_events());
    } else if (strcmp(argv[1], "exit-in-handler") == 0) {
        launch(0, "first", NULL);
        signal(SIGALRM, exit);
        ualarm(2000, 0);
        for (;;) launch(0, "again", NULL);
    } else if (strcmp(argv[1], "fork") == 0) {
        launch(0, "parent", NULL);
        int child = fork() == 0;
        for (int i = 0; i < 2; i++) launch(0, child ? "child" : "parent", NULL);
        cuCtxSynchronize();
        if (!child) wait(NULL);
    }
    return 0;
}
