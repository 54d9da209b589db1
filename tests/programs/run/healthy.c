/* Silent programs that must never be called hung. None ends by itself. The argument picks one. */
#include "scene.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/timerfd.h>

static volatile double sink;
static volatile long counter;

FRAME static void crunch(long steps) {
    double x = sink;
    for (long i = 1; i <= steps; i++) x += 1.0 / i;
    sink = x;
}
static void *worker(void *_) { for (;;) crunch(1000000); }

SCENE(computes) { worker(NULL); }
SCENE(floating_point_only) { double x = 0; for (double t = 1; t < 1e300; t += 1) x += 1 / t; sink = x; }
SCENE(memory_only) { while (!done) __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST); }
SCENE(checks_the_clock_every_step) { for (long i = 1; now() > 0; i++) sink += 1.0 / i; }
SCENE(hashes_until_a_deadline) { while (now() > 0) counter = counter * 6364136223846793005ul + 1; }
SCENE(yields_between_steps) { for (;;) { crunch(10000); sched_yield(); } }
SCENE(polls_between_steps) { for (;;) { crunch(1000); poll(NULL, 0, 0); } }
SCENE(low_duty) { for (;;) { for (double end = now() + 0.02; now() < end;) crunch(10000); usleep(250000); } }
SCENE(many_short_bursts) { for (;;) { crunch(200000); usleep(1000); } }
FRAME static void sum_afresh(void) {
    double sum = 0;
    for (int i = 0; i < 100000; i++) sum += i * 1.0001;
    counter = sum;
}
SCENE(bursts_that_leave_no_trace) { for (;;) { sum_afresh(); usleep(500); } }
SCENE(host_spins) { spawn(worker); while (!done) sched_yield(); }
SCENE(straggler) { for (int i = 0; i < 6; i++) spawn(idle); pthread_join(spawn(worker), NULL); }
SCENE(brief_threads_and_children) { for (;;) if (fork() == 0) { crunch(1000000); _exit(0); } else wait(NULL); }

SCENE(hashes_between_many_yields) {
    for (int turn = 0;; turn++) {
        if (turn % 8 == 0) counter = counter * 6364136223846793005ul + 1;
        sched_yield();
    }
}
static void *hash_on_the_stack(void *_) {
    for (volatile unsigned long hash = 1; now() > 0;) hash = hash * 6364136223846793005ul + 1;
    return NULL;
}
SCENE(host_spins_on_another_cpu) {
    cpu_set_t others;
    spawn(hash_on_the_stack);
    memset(&others, 0xff, sizeof others);
    CPU_CLR(sched_getcpu(), &others);
    sched_setaffinity(0, sizeof others, &others);
    while (!done) sched_yield();
}
SCENE(in_the_kernel) {
    static char buffer[1 << 22];
    while (getrandom(buffer, sizeof buffer, 0) == sizeof buffer) {}
}
SCENE(page_faults) {
    for (;;) munmap(mmap(NULL, 1 << 24, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), 1 << 24);
}
SCENE(whole_reads) {
    static char buffer[1 << 22];
    for (int zero = open("/dev/zero", O_RDONLY); read(zero, buffer, sizeof buffer) == sizeof buffer;) {}
}
SCENE(slow_log) { for (int log = creat("log", 0600); write(log, "step\n", 5) == 5;) usleep(400000); }
SCENE(slow_socket) {
    int ends[2];
    char c = 0;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (fork() == 0) for (;;) { send(ends[1], &c, 1, 0); usleep(300000); }
    while (recv(ends[0], &c, 1, 0) == 1) {}
}

static int pair[2];
static void *drain(void *_) { for (char part[1 << 16];;) recv(pair[1], part, sizeof part, 0); }
SCENE(whole_sends) {
    static char buffer[1 << 25];
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    for (spawn(drain); send(pair[0], buffer, sizeof buffer, 0) == sizeof buffer;) {}
}
SCENE(socket_with_deadline) {
    struct timeval limit = {.tv_sec = 1000};
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[1], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    drain(NULL);
}

static sem_t finished;
static void *sleepy_jobs(void *_) { for (;;) { usleep(200000); sem_post(&finished); } }
SCENE(collects_sleepy_jobs) { sem_init(&finished, 0, 0); for (spawn(sleepy_jobs);;) sem_wait(&finished); }

/* It fails at once if a stop ever shows as EINTR. */
SCENE(computes_between_fragile_waits) {
    struct epoll_event event;
    for (int waiter = epoll_create1(0); epoll_wait(waiter, &event, 1, 1) == 0;) crunch(30000);
}

static volatile int turn;
static void *rally(void *side) {
    for (;;) {
        while (turn != (long)side) relax();
        turn = !side;
    }
}
SCENE(ping_pong) { pthread_t other; pthread_create(&other, NULL, rally, (void *)1); rally(NULL); }
/* Nothing in its instructions says that it waits. */
static void *bare_rally(void *side) {
    for (;;) {
        while (turn != (long)side) {}
        turn = !side;
    }
}
SCENE(bare_ping_pong) { pthread_t other; pthread_create(&other, NULL, bare_rally, (void *)1); bare_rally(NULL); }

/* A latency benchmark. Its count stays in a register, so memory shows only whose turn it is. */
static volatile long *baton;
static void *pass_baton(void *side) {
    for (long round = 0; round < 1L << 60; round++) {
        while (*baton != (long)side) sched_yield();
        *baton = !side;
    }
    return NULL;
}
static void map_baton(int how) { baton = mmap(NULL, 4096, PROT_READ | PROT_WRITE, how | MAP_ANONYMOUS, -1, 0); }
SCENE(threads_pass_a_baton) { map_baton(MAP_PRIVATE); spawn(pass_baton); pass_baton((void *)1); }
SCENE(processes_pass_a_baton) { map_baton(MAP_SHARED); pass_baton((void *)(long)!fork()); }

SCENE(one_long_sleep) { sleep(1000); }
SCENE(polls_then_sleeps) { for (int i = 0; i < 40; i++) usleep(20000); sleep(1000); }
static void *nap(void *_) { sleep(12); done = 1; return NULL; }
SCENE(spins_while_worker_sleeps) { spawn(nap); while (!done) sched_yield(); worker(NULL); }
SCENE(waits_while_worker_sleeps) { spawn(nap); spawn(service); idle(NULL); }
static void ring(int _) {}
SCENE(waits_for_alarm) { signal(SIGALRM, ring); alarm(1000); pause(); }
SCENE(blocks_until_alarm) { signal(SIGALRM, ring); alarm(1000); idle(NULL); }
SCENE(waits_for_timerfd) {
    struct itimerspec when = {.it_value.tv_sec = 1000};
    long ticks;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &when, NULL);
    done = read(timer, &ticks, sizeof ticks);
}
