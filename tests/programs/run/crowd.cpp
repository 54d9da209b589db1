// Many threads asleep in one C++ function. The argument says how many.
#include <cstdio>
#include <cstdlib>
#include <semaphore.h>
#include <thread>

namespace pool {
template <typename T> __attribute__((noinline)) void await_work(sem_t *work) {
    for (;;) sem_wait(work);
}
}

int main(int, char **argv) {
    sem_t work;
    sem_init(&work, 0, 0);
    for (int i = 1; i < std::atoi(argv[1]); i++) std::thread(pool::await_work<int>, &work).detach();
    std::puts("ready");
    std::fflush(stdout);
    pool::await_work<float>(&work);
}
