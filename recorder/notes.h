/* What a file for one API needs. A hook goes:
 *
 *     note_begin()        takes the lock
 *     note_queue(), note_kernel(), note_awaits(), mark_is_affordable() ...
 *     note_enter()        shows the call as under way, and gives the lock up
 *     the real call
 *     note_end()
 *
 * No driver is ever called under the lock, so a wedged one blocks nobody through us. */
#ifndef NOTES_H
#define NOTES_H

#include "handles.h"
#include "hooks.h"
#include "ring.h"

struct queue;

/* Events that bracket a command, and tell how far its queue has come. `start` may be NULL. */
struct mark {
    void *start, *end;
};

struct kernel_facts {
    char name[LONGEST_NAME];
    const void *program;
};

/* All but `describe_kernel` may be NULL. None is called under the lock. */
struct api {
    void (*describe_kernel)(void *kernel, struct kernel_facts *facts);
    void (*describe_queue)(struct queue *queue);
    bool (*may_ask)(void);
    enum state (*state)(const struct mark *mark);
    bool (*times)(const struct mark *mark, uint64_t *start_ns, uint64_t *end_ns);
    void (*release)(const struct mark *mark);
    bool (*is_idle)(const struct queue *queue);
};

struct queue {
    const struct api *api;
    void *handle, *context;
    uint32_t number, references;
    uint16_t place; /* in the table of queues */
    bool unordered, profiled, per_thread;
    bool free_events; /* the driver makes an event for each command anyway */
    bool tail_is_marked;
    uint64_t submitted, done, launches, launches_done, submitted_ns;
    struct {
        uint64_t began_ns, count;
        uint16_t kernel; /* 0 unless every command since the queue was idle has launched this one */
    } batch;
    uint16_t oldest_mark, newest_mark; /* places in the ring, from 1 */
};

struct note {
    struct record record;
    struct queue *queue;
    struct record *shown;
    struct mark mark;   /* handed over by note_end() */
    const void *signal; /* the program's handle for this command's completion */
};

/* notes.c */
uint64_t now_ns(void);
bool recording(void);
void lock(void);
void unlock(void);
void note_begin(struct note *note, struct entry *call, enum kind kind);
void note_enter(struct note *note);
int note_end(struct note *note, int result);
int launch_end(struct note *note, int result); /* the same, but quicker for a launch */
void note_cancel(struct note *note);
int note_failure(struct entry *call, int result);
void note_partial(void);

/* queues.c. Those that take a note need the lock; the others take it. */
void note_queue(struct note *note, const struct api *api, void *handle, void *context);
RARE void note_awaits(struct note *note, uint32_t count, void *const *events);
void queue_retain(const struct api *api, void *handle);
void queue_release(void *handle);
void queues_close(const struct api *api, const void *context); /* NULL: of every context */
void queues_completed(const struct note *wait, const struct api *api, const void *context);
void event_follows(const struct note *note, const void *event); /* the commands of the note's queue so far */
void event_completed(const void *event, const struct note *wait);
void event_time_read(const void *event);
void event_forget(const void *event);

/* kernels.c, likewise */
struct known *note_kernel(struct note *note, const struct api *api, void *handle);
void note_count_launch(struct note *note);
void note_build(struct note *note, const char *options);
void build_ended(const struct note *note, const void *program, int result, const char *log);
void kernel_created(void *handle, const char *name, const void *program);
void kernel_set_local(const void *handle, uint32_t x, uint32_t y, uint32_t z);
void kernel_forget(const void *handle); /* NULL: all of them */
bool device_is_new(const void *device);
void device_used(const void *device, const char *name, const char *driver_version, const char *library);
const char *kernel_name(const struct note *note);

/* marks.c */
bool mark_is_affordable(const struct note *note, uint32_t cost_ns); /* needs the lock */
void marks_let_go(const struct api *api);
void marks_hold_still(void); /* until marks_resume(), nobody else asks a driver anything */
void marks_resume(void);

static inline uint16_t clamp_local(uint64_t size) { return size > UINT16_MAX ? UINT16_MAX : (uint16_t)size; }

/* A call that is neither a command nor a wait, but may block or fail. */
#define PLAIN_HOOK(name, parameters, arguments)       \
    HOOK(int, name, parameters) {                     \
        struct note note;                             \
        note_begin(&note, CALL(name), OTHER);         \
        note_enter(&note);                            \
        return note_end(&note, NEXT(name) arguments); \
    }

#endif
