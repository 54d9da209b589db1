/* The little of OpenCL that the recorder needs. Every object is an opaque pointer. */
#ifndef OPENCL_H
#define OPENCL_H

#include "notes.h"

typedef void *cl_queue, *cl_event, *cl_kernel, *cl_program, *cl_context, *cl_device, *cl_mem;

extern const struct api opencl;

/* A command, from note_begin() to note_end(). */
struct command {
    struct note note;
    cl_event own, *theirs;
    bool keep;
};

void command_begin(struct command *command, struct entry *call, enum kind kind, cl_queue queue);

/* Gives up the lock. Returns where the driver should put the command's event. */
cl_event *command_enter(struct command *command, uint32_t count, const cl_event *awaited, cl_event *event);

int command_end(struct command *command, int result);

/* The parameters that end every enqueueing call. */
#define EVENTS uint32_t count, const cl_event *awaited, cl_event *event

#endif
