/* A stand-in for ocladock on PoCL in 2017; it docks nothing.
 *
 * Of 13 threads, 11 are idle, one waits in clFinish and one runs the kernel. With STANDIN_POCL=1.0, the kernel
 * perform_LS once runs far too long, and the result file is then wrong.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static sem_t work, done, never;
static double work_s;
static volatile double energy;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

__attribute__((noinline)) void _pocl_launcher_perform_LS_workgroup(void) {
    for (double end = now() + work_s; now() < end;)
        for (int i = 0; i < 200000; i++) energy = energy * 0.999 + i;
}

void *pocl_pthread_driver_thread(void *queue) {
    for (;; sem_post(&done)) {
        while (sem_wait(queue)) {}
        _pocl_launcher_perform_LS_workgroup();
    }
}

__attribute__((noinline)) void clFinish(void) {
    while (sem_wait(&done)) {}
}

int main(void) {
    int faulty = strcmp(getenv("STANDIN_POCL"), "1.0") == 0;
    sem_init(&work, 0, 0), sem_init(&done, 0, 0), sem_init(&never, 0, 0);
    pthread_t thread;
    for (int i = 0; i < 12; i++) pthread_create(&thread, NULL, pocl_pthread_driver_thread, i ? &never : &work);

    double began = now();
    puts("Executing docking runs:");
    for (int star = 0; star < 12; star++) {
        work_s = faulty && star == 7 ? 2 : 0.03;
        sem_post(&work);
        clFinish();
        putchar('*'), fflush(stdout);
    }
    FILE *result = fopen("docking.dlg", "w");
    fprintf(result, "DOCKED: USER    Estimated Free Energy of Binding    = %s kcal/mol\n", faulty ? "+2.1e+09" : "-8.31");
    printf("\nProgram run time %.3f sec\n", now() - began);
    return fclose(result);
}
