/* Rank 1 waits for a message while the others wait at a barrier. argv[1] names the rank's variable. */
#include <pthread.h>
#include <stdlib.h>

static pthread_barrier_t barrier;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;

__attribute__((noinline)) int wait_at_barrier(void) { return pthread_barrier_wait(&barrier) + 1; }

__attribute__((noinline)) int wait_for_message(void) {
    pthread_mutex_lock(&lock);
    for (;;) pthread_cond_wait(&arrived, &lock);
}

int main(int argc, char **argv) {
    pthread_barrier_init(&barrier, NULL, 2);
    return (atoi(getenv(argv[1])) == 1 ? wait_for_message() : wait_at_barrier()) + argc;
}
