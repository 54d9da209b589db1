/* The tables of kernels, builds and devices. Kernels of one name share a row, and their launches one
 * numbering. */
#define _GNU_SOURCE
#include "state.h"

#include <string.h>

static void copy_text(char *to, size_t room, const char *from, size_t length) {
    if (length >= room) length = room - 1;
    memcpy(to, from, length);
    to[length] = 0;
}

/* 0 once the table is full. */
static uint16_t row_named(const char *name) {
    uint32_t hash = 2166136261u;
    for (const char *letter = name; *letter; letter++) hash = (hash ^ (uint8_t)*letter) * 16777619u;
    uint32_t slot = hash % (2 * KERNELS);
    for (uint16_t row; (row = self.kernels_by_hash[slot]); slot = (slot + 1) % (2 * KERNELS)) {
        const struct kernel *kernel = &self.kernels[row];
        if (kernel->hash == hash && strncmp(self.ring->text + kernel->name, name, strlen(name) + 1) == 0)
            return row;
    }
    bool room = self.kernel_count + 1 < KERNELS && self.text_used + 8 * LONGEST_NAME < TEXT_BYTES;
    if (!room || !*name) return 0;
    uint16_t row = self.kernels_by_hash[slot] = (uint16_t)++self.kernel_count;
    self.kernels[row] = (struct kernel){.name = add_text(name), .hash = hash};
    self.ring->kernels[row].name = self.kernels[row].name;
    return row;
}

static struct known *remember(const void *handle, const struct kernel_facts *facts) {
    struct known *known = handle_add(&self.kernel_handles, handle);
    known->kernel.row = row_named(facts->name);
    for (uint32_t number = self.builds; facts->program && number && number + BUILDS > self.builds; number--) {
        if (self.programs[number % BUILDS] != facts->program) continue;
        known->kernel.build = number;
        break;
    }
    return known;
}

RARE static struct known *learn(const struct api *api, void *handle) {
    struct kernel_facts facts = {0};
    unlock();
    if (handle) api->describe_kernel(handle, &facts);
    facts.name[LONGEST_NAME - 1] = 0;
    lock();
    return remember(handle, &facts);
}

struct known *note_kernel(struct note *note, const struct api *api, void *handle) {
    struct known *known = handle_find(&self.kernel_handles, handle);
    if (!known) known = learn(api, handle);
    note->record.kernel = known->kernel.row;
    note->record.build = known->kernel.build;
    return known;
}

void note_count_launch(struct note *note) {
    uint16_t row = note->record.kernel % KERNELS;
    struct kernel *kernel = &self.kernels[row];
    if (!kernel->launches) kernel->waits_before = self.waits;
    self.ring->kernels[row].launches = note->record.number = ++kernel->launches;
}

const char *kernel_name(const struct note *note) {
    return self.ring->text + self.kernels[note->record.kernel].name;
}

void kernel_created(void *handle, const char *name, const void *program) {
    struct kernel_facts facts = {.program = program};
    copy_text(facts.name, sizeof facts.name, name, strlen(name));
    lock();
    if (self.ring) remember(handle, &facts);
    unlock();
}

void kernel_set_local(const void *handle, uint32_t x, uint32_t y, uint32_t z) {
    lock();
    struct known *known = handle_find(&self.kernel_handles, handle);
    if (known) {
        known->kernel.local[0] = clamp_local(x);
        known->kernel.local[1] = clamp_local(y);
        known->kernel.local[2] = clamp_local(z);
    }
    unlock();
}

void kernel_forget(const void *handle) {
    lock();
    if (handle) handle_forget(&self.kernel_handles, handle);
    else if (self.kernel_count) memset(&self.kernel_handles, 0, sizeof self.kernel_handles);
    unlock();
}

/* A `cold` time may include loading the kernel, so it stands only until there is another. */
void kernel_timed(uint16_t row, uint64_t length_ns, bool cold) {
    if (self.kernels[row].cold) self.ring->kernels[row].timed = self.ring->kernels[row].timed_ns = 0;
    self.kernels[row].cold = cold;
    self.kernels[row].last_ns = cold ? 0 : length_ns;
    self.ring->kernels[row].timed++;
    self.ring->kernels[row].timed_ns += length_ns;
}

void kernel_clocked(uint16_t row, uint64_t count, uint64_t length_ns) {
    struct kernel_row *shown = &self.ring->kernels[row];
    /* The first batch often includes a compilation, so it stands only until there is a second. */
    if (++self.kernels[row].batches == 2) shown->clocked = shown->clocked_ns = 0;
    self.kernels[row].last_ns = self.kernels[row].batches > 1 ? length_ns / count : 0;
    shown->clocked += count;
    shown->clocked_ns += length_ns;
}

void note_build(struct note *note, const char *options) {
    uint32_t number = note->record.build = self.ring->builds = ++self.builds;
    struct build_row *row = &self.ring->build_rows[number % BUILDS];
    *row = (struct build_row){.number = number, .began_ns = note->record.began_ns, .call = note->record.call};
    self.programs[number % BUILDS] = NULL;
    if (options) copy_text(row->options, sizeof row->options, options, strlen(options));
}

/* Of the log, only the first line that speaks of an error is kept: the others quote the source. */
void build_ended(const struct note *note, const void *program, int result, const char *log) {
    const char *line = log ? strcasestr(log, "error") : NULL;
    while (line && line > log && line[-1] != '\n') line--;
    uint64_t at_ns = now_ns();
    uint32_t number = note->record.build;
    lock();
    if (self.ring) self.ring->build_ns += at_ns - note->record.began_ns;
    if (number <= self.builds && number + BUILDS > self.builds) {
        struct build_row *row = &self.ring->build_rows[number % BUILDS];
        self.programs[number % BUILDS] = program;
        row->result = result;
        row->ended_ns = at_ns;
        if (line) copy_text(row->error, sizeof row->error, line, strcspn(line, "\n"));
    }
    unlock();
}

/* DEVICES if it is listed already, or there is no room. */
static int place_for(const void *device) {
    int place = 0;
    while (place < DEVICES && self.devices[place] && self.devices[place] != device) place++;
    return place < DEVICES && !self.devices[place] ? place : DEVICES;
}

bool device_is_new(const void *device) {
    lock();
    bool fresh = place_for(device) < DEVICES;
    unlock();
    return fresh;
}

void device_used(const void *device, const char *name, const char *driver_version, const char *library) {
    lock();
    int place = place_for(device);
    if (place < DEVICES) {
        self.devices[place] = device;
        self.ring->devices[place] =
            (struct device_row){add_text(name), add_text(driver_version), add_text(library), 0};
    }
    unlock();
}
