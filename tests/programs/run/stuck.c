/* Ways to get nowhere. The argument picks one. */
#include "scene.h"

#include <sys/mount.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;
static pthread_t main_thread;
static volatile long spins;

FRAME void *take_second_then_first(void *_) {
    pthread_mutex_lock(&second);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&first);
    return NULL;
}
SCENE(lock_order) {
    pthread_barrier_init(&both, NULL, 2);
    spawn(take_second_then_first);
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&second);
}

static void *take_first(void *_) { pthread_mutex_lock(&first); return NULL; }
SCENE(join_holding_lock) { pthread_mutex_lock(&first); pthread_join(spawn(take_first), NULL); }
SCENE(lock_twice) { take_first(NULL); take_first(NULL); }
SCENE(owner_ended) { pthread_join(spawn(take_first), NULL); take_first(NULL); }

static void *hold_first(void *_) { take_first(NULL); pthread_barrier_wait(&both); return idle(NULL); }
SCENE(fork_after_threads) {
    pthread_barrier_init(&both, NULL, 2);
    spawn(hold_first);
    pthread_barrier_wait(&both);
    if (fork() == 0) take_first(NULL);
    wait(NULL);
}

SCENE(never_woken) { for (int i = 0; i < 5; i++) spawn(idle); idle(NULL); }
SCENE(never_woken_among_pollers) { spawn(service); spawn(service); idle(NULL); }
SCENE(main_thread_exited) { spawn(idle); pthread_exit(NULL); }
FRAME static void join_idler(void) { pthread_join(main_thread, NULL); }
SCENE(at_exit) { main_thread = spawn(idle); atexit(join_idler); }

SCENE(flag) { while (!done) {} }
SCENE(yield) { while (!done) sched_yield(); }
SCENE(counted_yield) { while (!done) { spins++; sched_yield(); } }
static void *reread(void *_) {
    char text[256];
    for (int file = open("/proc/version", O_RDONLY); pread(file, text, sizeof text, 0) > 0;) usleep(20000);
    return NULL;
}
SCENE(yield_beside_a_monitor) { spawn(reread); yield(); }
SCENE(counted_pause) { for (long n = 0; !done; n++) { relax(); spins = n; } }
SCENE(back_off) {
    for (unsigned n = 1; !done; n = n < 1024 ? 2 * n : n) {
        for (unsigned i = 0; i < n; i++) relax();
        sched_yield();
    }
}
SCENE(spin_then_nap) { while (!done) { for (int i = 0; i < 20000; i++) relax(); usleep(1000); } }
SCENE(clock_with_deadline) { for (double end = now() + 1e6; !done && now() < end;) spins++; }
SCENE(try_lock) { take_first(NULL); while (pthread_mutex_trylock(&first)) {} }
SCENE(spin_lock) { pthread_spinlock_t lock; pthread_spin_init(&lock, 0); for (;;) pthread_spin_lock(&lock); }
SCENE(empty_reads) { int ends[2]; char c; if (!pipe2(ends, O_NONBLOCK)) while (read(ends[0], &c, 1) < 0) {} }
SCENE(zero_timeout) { while (!done) poll(NULL, 0, 0); }
SCENE(zero_timeout_select) { while (!done) select(0, NULL, NULL, NULL, &(struct timeval){0}); }
FRAME static void *spin(void *_) { while (!done) relax(); return NULL; }
SCENE(worker_spins) { pthread_join(spawn(spin), NULL); }
SCENE(everyone_spins) { spawn(spin); spawn(spin); spin(NULL); }
static void *long_nap(void *_) { for (;;) sleep(3600); }
SCENE(spin_beside_far_timer) { spawn(long_nap); spawn(service); yield(); }

SCENE(rapid_poll) { while (!done) usleep(50); }
SCENE(timed_semaphore) {
    sem_t never;
    sem_init(&never, 0, 0);
    for (struct timespec until;;) {
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += 100000000;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        sem_timedwait(&never, &until);
    }
}
SCENE(worker_polls) { pthread_join(spawn(service), NULL); }
SCENE(spinner) { for (int i = 0;; i++) { printf("\rworking %c", "|/-\\"[i % 4]); fflush(stdout); usleep(50000); } }

SCENE(own_write_end) { int ends[2]; char c; if (!pipe(ends)) done = read(ends[0], &c, 1); }
SCENE(socket_standoff) {
    int ends[2];
    char c;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    int child = fork() == 0;
    close(ends[!child]);
    done = read(ends[child], &c, 1);
}
SCENE(fifo_without_writer) { mkfifo("fifo", 0600); open("fifo", O_RDONLY); }
SCENE(crossed_file_locks) {
    int ends[2], child;
    char c = 0;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    child = fork() == 0;
    flock(open(child ? "a.lock" : "b.lock", O_CREAT | O_RDWR, 0600), LOCK_EX);
    if (write(ends[child], &c, 1) + read(ends[child], &c, 1) == 2)
        flock(open(child ? "b.lock" : "a.lock", O_RDWR), LOCK_EX);
}
SCENE(asks_the_terminal) { char c; done = read(open("/dev/tty", O_RDONLY), &c, 1); }
SCENE(child_stopped) { if (fork() == 0) raise(SIGSTOP); wait(NULL); }
SCENE(dead_mount) { /* a FUSE mount whose server never answers */
    char options[99];
    struct stat found;
    sprintf(options, "fd=%d,rootmode=40000,user_id=0,group_id=0", open("/dev/fuse", O_RDWR));
    if (!mount("dead", "/mnt", "fuse", 0, options)) stat("/mnt/file", &found);
}
SCENE(state_d) { if (vfork() == 0) for (;;) pause(); }
static void park(int _) { for (;;) pause(); }
FRAME static void write_to_nowhere(void) { *(volatile int *)(long)done = 1; }
SCENE(parked_crash) { signal(SIGSEGV, park); write_to_nowhere(); }
