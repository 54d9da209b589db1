/* Every program's code and every build, since any of them may be behind the launch that is wanted. */
#define _GNU_SOURCE
#include "capture.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CONTEXT_DEVICES = 0x1081, PROGRAM_DEVICES = 0x1163 };

USES(int, clGetContextInfo, (cl_context, QUERY));
USES(int, clGetProgramInfo, (cl_program, QUERY));

static void save_program(cl_program program, const char *form, const void *code, size_t size) {
    static uint64_t programs;
    char name[40];
    struct line line;
    snprintf(name, sizeof name, "program-%" PRIu64, __atomic_add_fetch(&programs, 1, __ATOMIC_RELAXED));
    bool saved = save_file(name, code, size);
    FILE *text = line_begin(&line, "program");
    put_number(text, "handle", (uintptr_t)program);
    put_text(text, "form", form);
    put_text(text, "file", saved ? name : "");
    line_end(&line);
}

HOOK(cl_program, clCreateProgramWithSource,
     (cl_context context, uint32_t count, const char **strings, const size_t *lengths, int *error)) {
    cl_program program = NEXT(clCreateProgramWithSource)(context, count, strings, lengths, error);
    char *source = NULL;
    size_t size = 0;
    FILE *joined = program ? open_memstream(&source, &size) : NULL;
    if (!joined) return program;
    /* A length often counts the final NUL. */
    for (uint32_t i = 0; i < count; i++)
        fwrite(strings[i], 1, lengths && lengths[i] ? strnlen(strings[i], lengths[i]) : strlen(strings[i]),
               joined);
    if (fclose(joined) == 0) save_program(program, "source", source, size);
    free(source);
    return program;
}

HOOK(cl_program, clCreateProgramWithIL, (cl_context context, const void *il, size_t size, int *error)) {
    cl_program program = NEXT(clCreateProgramWithIL)(context, il, size, error);
    if (program) save_program(program, "il", il, size);
    return program;
}

HOOK(cl_program, clCreateProgramWithBinary,
     (cl_context context, uint32_t count, const cl_device *devices, const size_t *sizes,
      const void **binaries, int *statuses, int *error)) {
    cl_program program =
        NEXT(clCreateProgramWithBinary)(context, count, devices, sizes, binaries, statuses, error);
    if (program) save_program(program, "binary", binaries[0], sizes[0]);
    return program;
}

HOOK(int, clSetProgramSpecializationConstant,
     (cl_program program, uint32_t id, size_t size, const void *value)) {
    struct line line;
    put_number(line_begin(&line, "specialised"), "handle", (uintptr_t)program);
    line_end(&line);
    return NEXT(clSetProgramSpecializationConstant)(program, id, size, value);
}

struct build {
    const char *call, *options;
    cl_program program;
    cl_context context;
    const cl_device *devices;
    uint32_t part_count;
    const cl_program *parts; /* the headers of a compilation, or the inputs of a link */
    const char **names;
};

static uint64_t build_begin(struct build build) {
    static uint64_t builds;
    uint64_t number = __atomic_add_fetch(&builds, 1, __ATOMIC_RELAXED);
    cl_device devices[64] = {build.devices ? build.devices[0] : NULL};
    char folder[PATH_MAX];
    struct line line;
    if (!devices[0] && build.program)
        NEXT(clGetProgramInfo)(build.program, PROGRAM_DEVICES, sizeof devices, (void *)devices, NULL);
    if (!devices[0] && build.context)
        NEXT(clGetContextInfo)(build.context, CONTEXT_DEVICES, sizeof devices, (void *)devices, NULL);
    FILE *text = line_begin(&line, "build");
    put_number(text, "number", number);
    put_number(text, "handle", (uintptr_t)build.program);
    put_text(text, "call", build.call);
    put_text(text, "options", build.options);
    put_text(text, "folder", getcwd(folder, sizeof folder));
    put_device(text, devices[0]);
    fputs(",\"parts\":[", text);
    for (uint32_t i = 0; build.parts && i < build.part_count; i++) {
        fprintf(text, "%s[%" PRIuPTR ",", i ? "," : "", (uintptr_t)build.parts[i]);
        put_string(text, build.names ? build.names[i] : "");
        fputc(']', text);
    }
    fputc(']', text);
    line_end(&line);
    if (number == request()->build) stop_process();
    return number;
}

static void build_end(uint64_t number, cl_program program) {
    struct line line;
    FILE *text = line_begin(&line, "built");
    put_number(text, "number", number);
    put_number(text, "handle", (uintptr_t)program);
    line_end(&line);
}

HOOK(int, clBuildProgram,
     (cl_program program, uint32_t count, const cl_device *devices, const char *options, void *notify,
      void *data)) {
    uint64_t number = build_begin((struct build){"build", options, program, NULL, devices, 0, NULL, NULL});
    int result = NEXT(clBuildProgram)(program, count, devices, options, notify, data);
    build_end(number, program);
    return result;
}

HOOK(int, clCompileProgram,
     (cl_program program, uint32_t count, const cl_device *devices, const char *options,
      uint32_t header_count, const cl_program *headers, const char **names, void *notify, void *data)) {
    uint64_t number =
        build_begin((struct build){"compile", options, program, NULL, devices, header_count, headers, names});
    int result =
        NEXT(clCompileProgram)(program, count, devices, options, header_count, headers, names, notify, data);
    build_end(number, program);
    return result;
}

HOOK(cl_program, clLinkProgram,
     (cl_context context, uint32_t count, const cl_device *devices, const char *options, uint32_t input_count,
      const cl_program *inputs, void *notify, void *data, int *error)) {
    uint64_t number =
        build_begin((struct build){"link", options, NULL, context, devices, input_count, inputs, NULL});
    cl_program program =
        NEXT(clLinkProgram)(context, count, devices, options, input_count, inputs, notify, data, error);
    build_end(number, program);
    return program;
}
