/* Keeps, for each queue, how much was put in it and how much is known to have come out. */
#include "state.h"

static void publish(const struct queue *queue) {
    struct queue_row *row = &self.ring->queues[queue->place];
    row->number = queue->number;
    row->unordered = queue->unordered;
    row->submitted = queue->submitted;
    row->done = queue->done;
    row->launches = queue->launches;
    row->launches_done = queue->launches_done;
}

static struct queue *find(const void *handle, const void *context) {
    for (struct queue *queue = self.queues; queue < self.queues + self.queue_places; queue++)
        if (queue->number && queue->handle == handle && queue->context == context)
            return self.last_queue = queue;
    return NULL;
}

RARE static struct queue *find_or_open(const struct api *api, void *handle, void *context) {
    struct queue *queue = find(handle, context);
    if (queue || !handle || !self.ring) return queue;
    struct queue fresh = {.api = api, .handle = handle, .context = context, .references = 1};
    if (api->describe_queue) {
        unlock();
        api->describe_queue(&fresh);
        lock();
        if ((queue = find(handle, context))) return queue;
    }
    for (queue = self.queues; queue < self.queues + QUEUES && queue->number;) queue++;
    if (queue == self.queues + QUEUES) {
        note_partial();
        return NULL;
    }
    if (queue == self.queues + self.queue_places) self.queue_places++;
    *queue = fresh;
    queue->number = ++self.queue_numbers;
    queue->place = (uint16_t)(queue - self.queues);
    self.asker_wanted |= self.shared && api->state;
    publish(queue);
    return queue;
}

void note_queue(struct note *note, const struct api *api, void *handle, void *context) {
    struct queue *queue = self.last_queue;
    if (!queue || !queue->number || queue->handle != handle || queue->context != context)
        queue = find_or_open(api, handle, context);
    note->queue = queue;
    if (!queue) return;
    note->record.queue = queue->number;
    note->record.order = queue->submitted;
    note->record.launches = queue->launches;
}

static void close_queue(struct queue *queue) {
    marks_drop(queue);
    lock();
    queue->number = 0;
    publish(queue);
    unlock();
}

void queue_retain(const struct api *api, void *handle) {
    lock();
    struct queue *queue = find_or_open(api, handle, NULL);
    if (queue) queue->references++;
    unlock();
}

static void close_matching(const struct api *api, const void *handle, const void *context) {
    for (struct queue *queue = self.queues; queue < self.queues + QUEUES; queue++) {
        lock();
        bool past = queue >= self.queues + self.queue_places;
        bool last = queue->number && (handle ? queue->handle == handle && --queue->references == 0
                                             : queue->api == api && (!context || queue->context == context));
        unlock();
        if (past) return;
        if (!last) continue;
        marks_hold_still();
        close_queue(queue);
        marks_resume();
    }
}

void queue_release(void *handle) { close_matching(NULL, handle, NULL); }

void queues_close(const struct api *api, const void *context) { close_matching(api, NULL, context); }

void queue_submit(struct queue *queue, struct record *record) {
    if (queue->done == queue->submitted) {
        queue->batch.began_ns = record->began_ns;
        queue->batch.count = 0;
        queue->batch.kernel = record->kernel;
    }
    if (queue->batch.kernel != record->kernel || record->awaits[0]) queue->batch.kernel = 0;
    queue->batch.count++;
    queue->tail_is_marked = false;
    queue->submitted_ns = record->began_ns;
    record->order = ++queue->submitted;
    record->launches = queue->launches += record->kind == LAUNCH;
    struct queue_row *row = &self.ring->queues[queue->place];
    row->submitted = queue->submitted;
    row->launches = queue->launches;
}

static void count_done(struct queue *queue, uint64_t launches, uint64_t at_ns) {
    if (launches > queue->launches_done && launches <= queue->launches) {
        self.ring->completed += launches - queue->launches_done;
        queue->launches_done = launches;
    }
    self.ring->queues[queue->place].done_ns = at_ns;
    publish(queue);
}

void queue_advance(struct queue *queue, uint64_t order, uint64_t launches, uint64_t at_ns) {
    if (order <= queue->done || order > queue->submitted) return;
    queue->done = order;
    count_done(queue, launches, at_ns);
}

void command_completed(struct queue *queue, struct record *record, uint64_t at_ns) {
    if (record->state >= COMPLETE) return;
    record->state = COMPLETE;
    if (!queue || record->order <= queue->done) return;
    record->ended_ns = at_ns;
    if (queue->unordered) count_done(queue, queue->launches_done + (record->kind == LAUNCH), at_ns);
    else queue_advance(queue, record->order, record->launches, at_ns);
}

/* The host's clock times a batch only if the host spent most of it waiting, and so saw it end. */
static void waited_until(struct queue *queue, uint64_t order, uint64_t launches, const struct record *wait,
                         uint64_t at_ns) {
    bool ends_batch = order > queue->done && order == queue->submitted;
    uint64_t length_ns = at_ns - queue->batch.began_ns;
    if (ends_batch && queue->batch.kernel && at_ns - wait->began_ns >= length_ns / 2)
        kernel_clocked(queue->batch.kernel, queue->batch.count, length_ns);
    queue_advance(queue, order, launches, at_ns);
    self.waits++;
}

void queue_waited(struct queue *queue, const struct record *wait) {
    waited_until(queue, wait->order, wait->launches, wait, wait->ended_ns);
}

void queues_completed(const struct note *wait, const struct api *api, const void *context) {
    for (struct queue *queue = self.queues; queue < self.queues + QUEUES; queue++) {
        lock();
        bool past = queue >= self.queues + self.queue_places;
        /* Another thread may have added to it since the wait began. */
        bool covered = queue->number && queue->api == api && queue->context == context &&
                       queue->submitted_ns <= wait->record.began_ns;
        if (covered)
            waited_until(queue, queue->submitted, queue->launches, &wait->record, wait->record.ended_ns);
        bool marked = covered && queue->oldest_mark;
        unlock();
        if (past) return;
        if (marked) marks_retire(queue, false);
    }
}

void event_remember(const void *event, const struct queue *queue, const struct record *record,
                    uint32_t place) {
    struct known *known = handle_add(&self.event_handles, event);
    known->event.serial = record->serial;
    known->event.order = record->order;
    known->event.launches = record->launches;
    known->event.place = (uint16_t)place;
    known->event.queue = queue ? queue->number : 0;
    known->event.queue_place = queue ? queue->place : 0;
    if (record->kind == GATE && self.pinned < MOST_PINNED / 4) {
        self.places[place].pinned = true;
        self.pinned++;
    }
}

void event_follows(const struct note *note, const void *event) {
    if (note->queue) event_remember(event, note->queue, &note->record, 0);
}

static struct queue *queue_behind(const struct known *known) {
    struct queue *queue = &self.queues[known->event.queue_place];
    return known->event.queue && queue->number == known->event.queue ? queue : NULL;
}

static struct record *record_behind(const struct known *known) {
    struct record *record = &self.ring->records[known->event.place];
    return known->event.serial && record->serial == known->event.serial ? record : NULL;
}

void note_awaits(struct note *note, uint32_t count, void *const *events) {
    struct record *record = &note->record;
    record->events = clamp_local(count);
    for (uint32_t i = 0; events && i < count; i++) {
        const struct known *known = handle_find(&self.event_handles, events[i]);
        if (!known) continue;
        const struct queue *queue = queue_behind(known);
        const struct record *awaited = record_behind(known);
        if ((queue && known->event.order <= queue->done) || (awaited && awaited->state >= COMPLETE)) continue;
        if (queue && record->kind == WAIT && !record->queue) {
            record->queue = queue->number;
            record->order = known->event.order;
        }
        if (!awaited) continue;
        /* A gate goes first, since nothing but the program can open it. */
        bool first = awaited->kind == GATE || !record->awaits[0];
        if (first) record->awaits[1] = record->awaits[0];
        record->awaits[first ? 0 : 1] = (uint32_t)awaited->serial;
        if (awaited->kind == GATE) record->state = QUEUED;
    }
}

/* `wait` is the call that showed it, if one did. */
void event_completed(const void *event, const struct note *wait) {
    uint64_t at_ns = wait ? wait->record.ended_ns : now_ns();
    lock();
    const struct known *known = handle_find(&self.event_handles, event);
    struct queue *queue = known ? queue_behind(known) : NULL;
    struct record *record = known ? record_behind(known) : NULL;
    if (queue && !queue->unordered) {
        if (wait) waited_until(queue, known->event.order, known->event.launches, &wait->record, at_ns);
        else queue_advance(queue, known->event.order, known->event.launches, at_ns);
    }
    if (record) {
        command_completed(queue, record, at_ns);
        if (!record->ended_ns) record->ended_ns = at_ns;
        struct place *place = &self.places[known->event.place];
        if (place->pinned && !place->mark.end) {
            place->pinned = false;
            self.pinned--;
        }
    }
    bool marked = queue && queue->oldest_mark;
    unlock();
    if (marked) marks_retire(queue, false);
}

void event_time_read(const void *event) {
    lock();
    const struct known *known = handle_find(&self.event_handles, event);
    struct record *record = known ? record_behind(known) : NULL;
    if (record) record->flags |= TIME_READ;
    unlock();
}

void event_forget(const void *event) {
    lock();
    handle_forget(&self.event_handles, event);
    unlock();
}
