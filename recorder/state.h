/* What notes.c, queues.c, kernels.c and marks.c share. All of it is under the lock, and a forked child starts
 * again from zeros. Every index lives here, where the program is unlikely to scribble, and none in the ring.
 */
#ifndef STATE_H
#define STATE_H

#include "notes.h"

enum { MOST_PINNED = RECORDS / 2 };

/* The private side of a place in the ring. A pinned record is not overwritten. */
struct place {
    struct mark mark;
    uint16_t next_mark, kernel;
    bool pinned;
};

struct kernel {
    uint32_t name, hash;
    uint64_t launches, batches, waits_before;
    uint64_t last_ns; /* its latest known duration */
    bool cold;
};

struct process_state {
    struct ring *ring;
    bool shared, exiting, asker_runs, asker_wanted;
    uint64_t serial, waits;
    uint32_t cursor, pinned, text_used, call_names, kernel_count, builds;
    uint32_t queue_numbers, queue_places, threads;
    struct queue *last_queue;
    uint64_t spent_ns;
    bool thread_taken[THREADS];
    const void *programs[BUILDS], *devices[DEVICES];
    struct queue queues[QUEUES];
    struct kernel kernels[KERNELS];
    uint16_t kernels_by_hash[2 * KERNELS];
    struct place places[RECORDS];
    struct handles kernel_handles, event_handles;
};

extern struct process_state self;

uint32_t add_text(const char *text);

/* The note's queue, unless it was closed during the call. */
static inline struct queue *queue_of(const struct note *note) {
    return note->queue && note->queue->number == note->record.queue ? note->queue : NULL;
}

void queue_submit(struct queue *queue, struct record *record);
void queue_advance(struct queue *queue, uint64_t order, uint64_t launches, uint64_t at_ns);
RARE void queue_waited(struct queue *queue, const struct record *wait);
void command_completed(struct queue *queue, struct record *record, uint64_t at_ns);
RARE void event_remember(const void *event, const struct queue *queue, const struct record *record,
                         uint32_t place);

void kernel_timed(uint16_t row, uint64_t length_ns, bool cold);
void kernel_clocked(uint16_t row, uint64_t count, uint64_t length_ns);

RARE bool mark_add(struct queue *queue, uint32_t place, const struct mark *mark);
/* These do not hold the lock. */
RARE void marks_retire(struct queue *queue, bool ask);
void marks_drop(struct queue *queue);
RARE void asker_start(void);
void asker_wake(void);
void marks_forked(void);
void marks_await_asker(void);

#endif
