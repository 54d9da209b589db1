/* One member of an OpenMP team never reaches the barrier. */
#include <omp.h>
#include <semaphore.h>
#include <string.h>

static volatile double sink;

__attribute__((noinline)) void lag_behind(const char *how) {
    sem_t never;
    sem_init(&never, 0, 0);
    if (!strcmp(how, "sleeps")) sem_wait(&never);
    for (double i = 1;; i++) sink += 1 / i;
}

int main(int argc, char **argv) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) lag_behind(argv[1]);
}
