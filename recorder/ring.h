/* The memory that a process shares with the keeper. supervisor/probes/calls/ring.py reads this layout.
 *
 * The keeper owns one sparse file: an index of one byte for each process, and then a `struct ring` for each.
 * The library never trusts what it reads back from there: the program may have scribbled on it. */
#ifndef RING_H
#define RING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RING_MAGIC 0x31736c6c61637373u /* "sscalls1" */

enum {
    PROCESSES = 256,
    INDEX_BYTES = 1 << 16, /* a whole page, of any size in use */
    RING_BYTES = 3 << 19,
    THREADS = 256,
    QUEUES = 256,
    CALL_NAMES = 256,
    KERNELS = 2048,
    BUILDS = 64,
    DEVICES = 16,
    RECORDS = 4096,
    TEXT_BYTES = 720 << 10,
    LONGEST_NAME = 4096,
};

enum kind {
    OTHER,  /* kept only if it fails */
    LAUNCH, /* these four are commands: they join a queue */
    TRANSFER,
    BARRIER,
    HOST_TASK,
    WAIT,
    BUILD,
    GATE, /* an event that only the program can set */
};

enum state { UNKNOWN, QUEUED, SUBMITTED, RUNNING, COMPLETE, FAILED };

enum flag {
    BLOCKING = 1,
    TIME_READ = 2, /* the program asked for its device times */
    EVERY_QUEUE = 4,
};

struct record {
    uint64_t serial;   /* from 1; 0 while it is being written */
    uint64_t began_ns; /* CLOCK_MONOTONIC */
    uint64_t ended_ns; /* when the call returned or, for a command, when it was seen to be complete */
    uint64_t device_start_ns, device_end_ns;
    uint64_t order;     /* a command's place in its queue, from 1; for a wait, the last command awaited */
    uint64_t launches;  /* on its queue, up to there */
    uint64_t number;    /* among the process's launches of a kernel of this name, from 1 */
    uint64_t size[3];   /* work-items, or the bytes of a transfer */
    uint32_t awaits[2]; /* the low bits of the serials of unfinished commands and gates in its wait list */
    uint16_t local[3];
    uint16_t kernel; /* a row, from 1 */
    uint32_t queue;  /* a number, from 1 */
    uint32_t tid;
    int32_t result;
    uint32_t build; /* a number, from 1 */
    uint16_t call;  /* a row, from 1 */
    uint8_t kind, state, flags, dimensions;
    uint16_t events; /* the length of its wait list */
};

struct queue_row {
    uint32_t number; /* 0: free */
    uint32_t unordered;
    uint64_t submitted, done; /* every command up to `done` is known to be complete */
    uint64_t launches, launches_done;
    uint64_t done_ns;
};

struct kernel_row {
    uint32_t name; /* an offset into `text` */
    uint32_t unused;
    uint64_t launches;
    uint64_t timed, timed_ns;     /* by the device */
    uint64_t clocked, clocked_ns; /* by the host, from a launch to the end of the wait for it */
};

struct build_row {
    uint32_t number;
    int32_t result;
    uint64_t began_ns, ended_ns;
    uint32_t call;
    char error[228];
    char options[1792];
};

/* Offsets into `text`. */
struct device_row {
    uint32_t name, driver_version, library, unused;
};

struct ring {
    uint64_t magic;
    uint32_t pid;
    uint32_t asked, answered; /* the keeper raises the first, a futex, to have states brought up to date */
    uint16_t exited;
    uint16_t has_asker;
    uint32_t partial; /* the program can enqueue commands that are not noted */
    uint32_t builds;
    uint64_t launches, completed, transfers, transferred_bytes, failures, build_ns;
    char program[48];
    struct record in_call[THREADS];
    struct record records[RECORDS];
    struct queue_row queues[QUEUES];
    struct kernel_row kernels[KERNELS];
    struct build_row build_rows[BUILDS];
    struct device_row devices[DEVICES];
    uint32_t call_names[CALL_NAMES];
    char text[TEXT_BYTES];
};

_Static_assert(sizeof(struct record) == 128, "the reader's layout");
_Static_assert(offsetof(struct ring, in_call) == 128, "the reader's layout");
_Static_assert(sizeof(struct ring) <= RING_BYTES, "a process's share of the file");

/* This process's share of the keeper's file, or NULL if there is none to be had. */
struct ring *ring_claim(void);

/* In a forked child: make the parent's share private, so that calls under way can end. */
void ring_disown(struct ring *shared);

#endif
