/* Events that show how far a queue has come: which commands get one, and the thread that asks after them.
 *
 * Only the holder of `asking` passes a mark to a driver, so none is released while it is being asked about.
 */
#define _GNU_SOURCE
#include "state.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    WALL_PER_COST = 2000,     /* marks may take 0.05% of the time */
    MOST_SAVED_NS = 24000000, /* of wall time; or the price of FEWEST_SAVED marks, if that is more */
    FEWEST_SAVED = 5,
    MOST_NEW_LAUNCHES = 64,
    LINGER_NS = 200000000,
};

static pthread_mutex_t asking = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static uint32_t depth; /* of `asking` */

void marks_forked(void) {
    asking = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    depth = 0;
}

void marks_hold_still(void) {
    pthread_mutex_lock(&asking);
    depth++;
}

void marks_resume(void) {
    depth--;
    pthread_mutex_unlock(&asking);
}

/* Only for a while: a wedged driver may never let it go. */
void marks_await_asker(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    if (pthread_mutex_timedlock(&asking, &deadline) == 0) pthread_mutex_unlock(&asking);
}

bool mark_is_affordable(const struct note *note, uint32_t cost_ns) {
    const struct record *record = &note->record;
    if (!self.shared || !note->queue || self.exiting || (record->flags & BLOCKING)) return false;
    if (note->queue->free_events || record->state == QUEUED) return true;
    if (record->kind == LAUNCH) {
        /* Until it has been waited for once, a kernel may be a long one, and nobody is timing it yet. */
        const struct kernel *kernel = &self.kernels[record->kernel];
        if (kernel->launches <= MOST_NEW_LAUNCHES && kernel->waits_before == self.waits) return true;
        if (kernel->last_ns >= (uint64_t)cost_ns * WALL_PER_COST) return true;
    }
    /* The time up to `spent_ns` has paid for marks already, and only so much more can be saved up. */
    uint64_t price_ns = (uint64_t)cost_ns * WALL_PER_COST;
    if (record->began_ns < self.spent_ns + price_ns) return false;
    uint64_t most_ns = FEWEST_SAVED * price_ns > MOST_SAVED_NS ? FEWEST_SAVED * price_ns : MOST_SAVED_NS;
    if (self.spent_ns + most_ns < record->began_ns) self.spent_ns = record->began_ns - most_ns;
    self.spent_ns += price_ns;
    return true;
}

bool mark_add(struct queue *queue, uint32_t place, const struct mark *mark) {
    if (self.pinned >= MOST_PINNED) return false;
    const struct record *record = &self.ring->records[place];
    self.places[place] = (struct place){.mark = *mark, .kernel = record->kernel % KERNELS, .pinned = true};
    self.pinned++;
    if (queue->oldest_mark) self.places[queue->newest_mark - 1].next_mark = (uint16_t)(place + 1);
    else queue->oldest_mark = (uint16_t)(place + 1);
    queue->newest_mark = (uint16_t)(place + 1);
    queue->tail_is_marked = true;
    return true;
}

/* Whether the marked command is over. Entered and left with the lock, which it gives up to call the driver.
 */
static bool settle(struct queue *queue, uint32_t place, bool ask) {
    struct record *record = &self.ring->records[place];
    const struct mark mark = self.places[place].mark;
    bool over = record->order <= queue->done || record->state >= COMPLETE;
    if (!over && ask) {
        unlock();
        enum state state = queue->api->state(&mark);
        uint64_t at_ns = now_ns();
        lock();
        over = state >= COMPLETE;
        if (over) command_completed(queue, record, at_ns);
        /* What came before a running command is over. */
        if (state == RUNNING && !queue->unordered)
            queue_advance(queue, record->order - 1, record->launches - (record->kind == LAUNCH), at_ns);
        if (over || record->state < COMPLETE) record->state = (uint8_t)state;
    }
    if (over && queue->profiled && !record->device_end_ns && record->state != FAILED) {
        uint64_t start_ns = 0, end_ns = 0;
        unlock();
        bool known = queue->api->times(&mark, &start_ns, &end_ns) && end_ns >= start_ns && end_ns;
        lock();
        if (known) {
            record->device_start_ns = start_ns;
            record->device_end_ns = end_ns;
            bool cold = mark.start && record->number == 1;
            if (record->kind == LAUNCH) kernel_timed(self.places[place].kernel, end_ns - start_ns, cold);
        }
    }
    return over;
}

static void release_oldest(struct queue *queue) {
    struct place *place = &self.places[queue->oldest_mark - 1];
    const struct mark mark = place->mark;
    queue->oldest_mark = place->next_mark;
    *place = (struct place){0};
    self.pinned--;
    unlock();
    queue->api->release(&mark);
    lock();
}

static bool may_ask(const struct queue *queue) { return !queue->api->may_ask || queue->api->may_ask(); }

void marks_retire(struct queue *queue, bool ask) {
    if (pthread_mutex_trylock(&asking) != 0) return;
    if (++depth == 1) { /* not from a callback that a release of ours set off */
        lock();
        while (queue->oldest_mark && may_ask(queue) && settle(queue, queue->oldest_mark - 1u, ask))
            release_oldest(queue);
        unlock();
    }
    marks_resume();
}

void marks_drop(struct queue *queue) {
    lock();
    while (queue->oldest_mark) {
        if (may_ask(queue) && depth == 1) settle(queue, queue->oldest_mark - 1u, true);
        if (queue->oldest_mark) release_oldest(queue);
    }
    unlock();
}

void marks_let_go(const struct api *api) {
    marks_hold_still();
    for (struct queue *queue = self.queues; queue < self.queues + QUEUES; queue++) {
        lock();
        bool holds = queue->oldest_mark && queue->api == api;
        unlock();
        if (holds) marks_drop(queue);
    }
    marks_resume();
}

/* It releases nothing: that could run the program's destructors on our thread. */
static bool ask_after(struct queue *queue) {
    if (!queue->number || !queue->api->state || queue->done == queue->submitted) return true;
    if (self.exiting || !may_ask(queue)) return false;
    uint64_t submitted = queue->submitted, launches = queue->launches;
    uint16_t last = queue->newest_mark;
    for (uint16_t mark = queue->oldest_mark; mark; mark = mark == last ? 0 : self.places[mark - 1].next_mark)
        if (!settle(queue, mark - 1u, true) && !queue->unordered) return true;
    if (queue->api->is_idle) {
        unlock();
        bool idle = queue->api->is_idle(queue);
        lock();
        if (idle) queue_advance(queue, submitted, launches, now_ns());
    }
    return true;
}

static bool ask_after_all(void) {
    bool whole = true;
    marks_hold_still();
    lock();
    for (uint32_t place = 0; place < self.queue_places; place++) whole &= ask_after(&self.queues[place]);
    unlock();
    marks_resume();
    return whole;
}

/* Sleeps until the keeper asks, which it does only in a stall. It outlives the program's own threads by no
 * more than a moment, since a process whose main thread has left ends with its last thread. */
static void *asker(void *argument) {
    struct ring *ring = argument;
    prctl(PR_SET_NAME, "stallscope-ask");
    uint32_t heard = __atomic_load_n(&ring->answered, __ATOMIC_RELAXED);
    for (bool lingered = false;;) {
        uint32_t asked = __atomic_load_n(&ring->asked, __ATOMIC_ACQUIRE);
        lock();
        bool alone = !self.threads;
        if (alone && lingered) self.asker_runs = false;
        ring->has_asker = self.asker_runs;
        unlock();
        if (alone && lingered) return NULL;
        /* The keeper counts in the low half, and asker_wake() in the high. */
        if ((uint16_t)asked != (uint16_t)heard && ask_after_all())
            __atomic_store_n(&ring->answered, asked, __ATOMIC_RELEASE);
        heard = asked;
        const struct timespec moment = {.tv_nsec = LINGER_NS};
        lingered =
            syscall(SYS_futex, &ring->asked, FUTEX_WAIT, asked, alone ? &moment : NULL) && errno == ETIMEDOUT;
    }
}

void asker_wake(void) {
    if (!self.shared) return;
    __atomic_fetch_add(&self.ring->asked, 1u << 16, __ATOMIC_RELEASE);
    syscall(SYS_futex, &self.ring->asked, FUTEX_WAKE, 1);
}

void asker_start(void) {
    lock();
    bool wanted = !self.asker_runs;
    self.asker_runs = true; /* even if it cannot start: once is enough to try */
    unlock();
    if (!wanted) return;
    int saved = errno;
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* the program's signals must go to its own threads */
    if (pthread_create(&thread, NULL, asker, self.ring) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved;
}
