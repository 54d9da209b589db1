/* The library that `stallscope extract` preloads, in place of the recorder, to copy OpenCL launches to disk.
 *
 * Unlike the recorder it may block the program, and end it. It writes a folder for each process, with a log
 * of JSON lines that supervisor/experiments/extract/log.py reads. No driver is called under the lock. */
#ifndef CAPTURE_H
#define CAPTURE_H

#include "../hooks.h"

#include <stdbool.h>
#include <stdio.h>

typedef void *cl_queue, *cl_event, *cl_kernel, *cl_program, *cl_context, *cl_device, *cl_mem;

#define LIST(...) __VA_ARGS__
#define QUERY uint32_t what, size_t size, void *value, size_t *length
#define EVENTS uint32_t count, const cl_event *awaited, cl_event *event

enum stop { NEVER, BEFORE, AFTER };

/* Launches are numbered from 1: among those of `kernel`, or among all if it is empty. */
struct request {
    const char *folder, *kernel;
    uint64_t first, last; /* to copy. From `first` on, each launch is waited for and its end is logged. */
    uint64_t build;       /* end the process in place of this build */
    uint64_t most_bytes;
    enum stop stop; /* when to end the process, at launch `last` */
};

struct line {
    FILE *text;
    char *start;
    size_t length;
};

/* log.c */
const struct request *request(void);
void lock(void);
void unlock(void);
void *allocate(size_t size);
FILE *line_begin(struct line *line, const char *event);
void line_end(struct line *line);
void put_string(FILE *text, const char *value);
void put_number(FILE *text, const char *key, uint64_t value);
void put_text(FILE *text, const char *key, const char *value);
void put_numbers(FILE *text, const char *key, const size_t *values, size_t count);
void put_device(FILE *text, cl_device device);
bool save_file(const char *name, const void *data, size_t size);
void remove_file(const char *name);
_Noreturn void stop_process(void);

enum argument_kind { UNSET, VALUE, LOCAL, MEMORY, SAMPLER, SVM };

struct argument {
    enum argument_kind kind;
    size_t size;
    void *handle, *value;
};

struct arguments {
    struct argument *items;
    size_t count;
    void **indirect; /* SVM that the kernel reaches through pointers in memory */
    size_t indirect_count;
};

struct allocation {
    char *start;
    size_t size;
    uint64_t flags;
};

/* objects.c */
struct arguments arguments_of(cl_kernel kernel); /* a copy, for arguments_free() */
void arguments_free(struct arguments *arguments);
bool find_allocation(const void *pointer, struct allocation *found);
bool gates_are_open(void); /* no user event is unset, so nothing queued needs the program to go on */

/* snapshot.c */
struct snapshot;
struct snapshot *snapshot_of(const struct arguments *arguments, uint64_t most_bytes);
void snapshot_describe(const struct snapshot *snapshot, FILE *text);
size_t snapshot_length(const struct snapshot *snapshot);
uint64_t snapshot_bytes(const struct snapshot *snapshot);
void snapshot_enqueue(struct snapshot *snapshot, cl_queue queue);
void snapshot_save(struct snapshot *snapshot, uint64_t launch,
                   const char *when); /* frees it; NULL saves none */
void snapshot_remove(uint64_t launch, size_t length);

#endif
