/* Writes calls into the ring, and looks after the process: its threads, its forks and its lock. */
#define _GNU_SOURCE
#include "state.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct process_state self;

static struct ring nowhere; /* for a process that has no share, so that hooks need no second path */
static uint32_t era = 1;    /* rises in a forked child */
static void *holder;        /* of the lock */
static pthread_key_t thread_key;
static bool has_thread_key;

static __thread struct thread {
    uint32_t era, tid;
    struct record *in_call;
} this_thread;

static bool try_lock(void) {
    void *me = __builtin_thread_pointer(), *found = NULL;
    /* A signal handler that calls exit() may find its own thread holding it, and then goes ahead. */
    return __atomic_compare_exchange_n(&holder, &found, me, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED) ||
           found == me;
}

RARE static void wait_for_lock(void) {
    int saved = errno;
    for (int tries = 0; __atomic_load_n(&holder, __ATOMIC_RELAXED) || !try_lock();)
        /* A sleep, as a yield never lets a holder of lower priority run. Raw: no cancellation point. */
        if (++tries > 2000) syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000}, NULL);
    errno = saved;
}

void lock(void) {
    if (!try_lock()) wait_for_lock();
}

void unlock(void) { __atomic_store_n(&holder, NULL, __ATOMIC_RELEASE); }

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

/* Its offset, or 0, where the text is empty, if there is no room. */
uint32_t add_text(const char *text) {
    uint32_t length = (uint32_t)strnlen(text, LONGEST_NAME - 1), offset = self.text_used + 1;
    if (offset + length >= TEXT_BYTES) return 0;
    memcpy(self.ring->text + offset, text, length);
    self.text_used = offset + length;
    return offset;
}

static void on_fork(void) {
    holder = NULL;
    marks_forked();
    if (!self.ring) return;
    if (self.shared) ring_disown(self.ring);
    memset(&self, 0, sizeof self);
    era++;
}

static void on_thread_exit(void *value) {
    struct thread *thread = value;
    lock();
    bool ours = thread->era == era, last = ours && --self.threads == 0;
    if (ours && thread->in_call) {
        thread->in_call->serial = 0;
        self.thread_taken[thread->in_call - self.ring->in_call] = false;
    }
    *thread = (struct thread){0};
    unlock();
    if (last) asker_wake();
}

static void on_process_exit(void) {
    lock();
    __atomic_store_n(&self.exiting, true, __ATOMIC_RELAXED);
    if (self.ring) self.ring->exited = 1;
    unlock();
    marks_await_asker(); /* the driver is about to be torn down */
}

static void attach(void) {
    static bool registered;
    if (!registered) {
        registered = true;
        has_thread_key = pthread_key_create(&thread_key, on_thread_exit) == 0;
        /* The driver is loaded by now, so this runs before its own handlers. */
        if (pthread_atfork(NULL, NULL, on_fork) != 0 || atexit(on_process_exit) != 0) has_thread_key = false;
    }
    self.ring = has_thread_key ? ring_claim() : NULL;
    self.shared = self.ring != NULL;
    if (!self.ring) self.ring = &nowhere;
}

bool recording(void) { return self.shared; }

RARE static void welcome(struct thread *thread) {
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (!self.ring) attach();
    pthread_setcancelstate(cancellation, NULL);
    *thread = (struct thread){.era = era, .tid = (uint32_t)syscall(SYS_gettid)};
    self.threads++;
    if (has_thread_key) pthread_setspecific(thread_key, thread);
    for (int place = 0; place < THREADS && !thread->in_call; place++) {
        if (self.thread_taken[place]) continue;
        self.thread_taken[place] = true;
        thread->in_call = &self.ring->in_call[place];
    }
    if (self.asker_wanted && !self.asker_runs) {
        unlock();
        asker_start();
        lock();
    }
}

RARE static void enrol(struct entry *call) {
    call->era = era;
    call->row = self.call_names + 1 < CALL_NAMES ? ++self.call_names : 0;
    if (call->row) self.ring->call_names[call->row] = add_text(call->name);
}

void note_begin(struct note *note, struct entry *call, enum kind kind) {
    struct thread *thread = &this_thread;
    uint64_t began_ns = now_ns();
    memset(note, 0, sizeof *note);
    note->record.began_ns = began_ns;
    note->record.kind = (uint8_t)kind;
    lock();
    if (thread->era != era) welcome(thread);
    if (call->era != era) enrol(call);
    note->record.call = (uint16_t)call->row;
    note->record.tid = thread->tid;
    /* A call from a callback leaves the outer one on show. */
    if (thread->in_call && !thread->in_call->serial) note->shown = thread->in_call;
}

/* The reader takes a record only if it finds the same serial in two reads. */
static void publish(struct record *place, const struct record *record, uint64_t serial) {
    __atomic_store_n(&place->serial, 0, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    memcpy(&place->began_ns, &record->began_ns, sizeof *record - sizeof record->serial);
    __atomic_store_n(&place->serial, serial, __ATOMIC_RELEASE);
}

void note_enter(struct note *note) {
    if (note->shown) publish(note->shown, &note->record, note->record.began_ns);
    unlock();
}

void note_cancel(struct note *note) {
    if (note->shown) __atomic_store_n(&note->shown->serial, 0, __ATOMIC_RELEASE);
}

static uint32_t append(struct record *record) {
    uint32_t place;
    do place = self.cursor++ % RECORDS;
    while (self.pinned && self.places[place].pinned);
    record->serial = ++self.serial;
    publish(&self.ring->records[place], record, record->serial);
    __builtin_prefetch(&self.ring->records[self.cursor % RECORDS], 1);
    __builtin_prefetch(&self.ring->records[self.cursor % RECORDS].number + 1, 1);
    return place;
}

static void count(const struct record *record) {
    if (record->result) self.ring->failures++;
    else if (record->kind == LAUNCH) self.ring->launches++;
    else if (record->kind == TRANSFER) {
        self.ring->transfers++;
        self.ring->transferred_bytes += record->size[0];
    }
}

/* The commonest case by far, which note_end() would handle alike: a launch with no event, that succeeded. */
static bool end_plain_launch(struct note *note) {
    lock();
    struct queue *queue = queue_of(note);
    bool plain = queue && self.asker_runs;
    if (plain) {
        self.ring->launches++;
        queue_submit(queue, &note->record);
        append(&note->record);
        note_cancel(note);
    }
    unlock();
    return plain;
}

STRAIGHT int launch_end(struct note *note, int result) {
    bool plain =
        !result && note->record.kind == LAUNCH && !note->signal && !note->mark.start && !note->mark.end;
    return plain && end_plain_launch(note) ? 0 : note_end(note, result);
}

__attribute__((noinline)) int note_end(struct note *note, int result) {
    struct record *record = &note->record;
    bool command = record->kind >= LAUNCH && record->kind <= HOST_TASK;
    bool waited = record->kind == WAIT || (record->flags & BLOCKING);
    /* A runtime that tidies up after its driver has gone gets errors, and expects them. */
    if (record->kind == OTHER && (!result || __atomic_load_n(&self.exiting, __ATOMIC_RELAXED))) {
        note_cancel(note);
        return result;
    }
    record->result = result;
    if (result || waited || record->kind == BUILD) record->ended_ns = now_ns();
    const struct api *api = note->queue ? note->queue->api : NULL;
    bool marked = false, crowded = false, retire = false;

    lock();
    struct queue *queue = result ? NULL : queue_of(note);
    if (self.ring) { /* unless this is a child that a callback forked */
        count(record);
        if (queue && command) queue_submit(queue, record);
        if (!result && command && waited) record->state = COMPLETE;
        uint32_t place = append(record);
        if (!result && note->signal) event_remember(note->signal, queue, record, place);
        if (queue && note->mark.end) marked = mark_add(queue, place, &note->mark);
        if (queue && waited && !(command && queue->unordered)) queue_waited(queue, record);
        crowded = marked && self.pinned > MOST_PINNED / 2;
        retire = queue && queue->oldest_mark && (waited || crowded);
    }
    bool start_asker = self.asker_wanted && !self.asker_runs;
    unlock();

    note_cancel(note);
    if (api && !marked && (note->mark.start || note->mark.end)) api->release(&note->mark);
    if (retire) marks_retire(queue, crowded);
    if (start_asker) asker_start();
    return result;
}

/* For calls that are too frequent to be noted when they succeed. */
int note_failure(struct entry *call, int result) {
    if (!result) return result;
    struct note note;
    note_begin(&note, call, OTHER);
    note_enter(&note);
    return note_end(&note, result);
}

void note_partial(void) { self.ring->partial = 1; }

struct entry *entry_named(const char *name) {
    for (struct entry *const *entry = __start_entries; entry < __stop_entries; entry++)
        if ((*entry)->hook && strcmp((*entry)->name, name) == 0) return *entry;
    return NULL;
}
