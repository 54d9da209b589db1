/* An OpenCL application with one fault for each scene. Usage: application SCENE [MORE BUILD OPTIONS] */
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) ((error = (call)) ? printf("line %d: error %d\n", __LINE__, error), exit(3) : (void)0)
#define SET(kernel, index, value) CHECK(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static cl_int error;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static const char *more = "";

static cl_program from(const char *source) { return clCreateProgramWithSource(context, 1, &source, NULL, NULL); }

static cl_program build(const char *source, const char *options) {
    char all[4096];
    cl_program program = from(source);
    snprintf(all, sizeof all, "%s %s", options, more);
    CHECK(clBuildProgram(program, 0, NULL, all, NULL, NULL));
    return program;
}

static cl_mem numbers(cl_mem_flags flags, int count, int factor) {
    int *values = calloc(count, sizeof *values);
    for (int i = 0; i < count; i++) values[i] = i * factor;
    cl_mem buffer = clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, count * sizeof *values, values, NULL);
    free(values);
    return buffer;
}

static void launch(cl_kernel kernel, size_t global, size_t local) {
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
}

/* In the third round, `link` makes element 40 point to itself. */
static void data(void) {
    cl_program program = build(
        "kernel void link(global int *next, int round) {\n"
        "    int i = get_global_id(0);\n"
        "    next[i] = round == 3 && i == 40 ? i : 0;\n"
        "}\n"
        "kernel void follow(volatile global int *next, global int *weights) {\n"
        "    int at = get_global_id(0);\n"
        "    while (at) at = next[at];\n"
        "    weights[get_global_id(0)] += 1;\n"
        "}\n", "");
    cl_kernel link = clCreateKernel(program, "link", NULL), follow = clCreateKernel(program, "follow", NULL);
    cl_mem next = numbers(0, 64, 0), weights = numbers(0, 64, 3);
    SET(link, 0, next), SET(follow, 0, next), SET(follow, 1, weights);
    for (int round = 1; round <= 5; round++) SET(link, 1, round), launch(link, 64, 16), launch(follow, 64, 16);
}

static void options(void) {
    cl_program program = build(
        "#include \"step.h\"\n#include \"step.h\"\n"
        "kernel void walk(global int *out) {\n"
        "    volatile uchar x = 0;\n"
        "    while (x != WALL) x = min(x + STEP, 12);\n"
        "    *out = x;\n"
        "}\n", "-DUNUSED=1 -D EVEN_STEPS -cl-mad-enable -I include -DODD_WALL=1 -w");
    cl_kernel walk = clCreateKernel(program, "walk", NULL);
    cl_mem out = numbers(0, 1, 0);
    SET(walk, 0, out), launch(walk, 1, 1);
}

/* All thirty are queued at once, and the seventh writes far outside its buffer. */
static void crash(void) {
    cl_program program = build("kernel void poke(global int *out, long at) { out[at] = 1; }", "");
    cl_kernel poke = clCreateKernel(program, "poke", NULL);
    cl_mem out = numbers(0, 4, 0);
    for (int i = 1; i <= 30; i++) {
        cl_long at = i == 7 ? 1L << 44 : 0;
        SET(poke, 0, out), SET(poke, 1, at), launch(poke, 1, 1);
    }
}

/* The condition has 2^60 terms. */
static void endless_build(void) {
    char source[4096] = "#define L0 0\n";
    for (int i = 1; i <= 60; i++) sprintf(strchr(source, 0), "#define L%d L%d+L%d\n", i, i - 1, i - 1);
    strcat(source, "#if defined(DEEP)\n#if L60\n#endif\n#endif\nkernel void nothing(void) {}\n");
    build("kernel void fine(void) {}", "");
    build(source, "-w -DDEEP");
}

/* `look` reads local memory that it never wrote, and finds there what `leave` left. */
static void leftover(void) {
    cl_program program = build(
        "kernel void leave(volatile local int *room, int value) { room[5] = value; }\n"
        "kernel void idle(void) {}\n"
        "kernel void look(volatile local int *room) { while (room[5] == 271828) {} }\n", "");
    cl_kernel leave = clCreateKernel(program, "leave", NULL), look = clCreateKernel(program, "look", NULL);
    cl_kernel idle = clCreateKernel(program, "idle", NULL);
    int value = 271828;
    CHECK(clSetKernelArg(leave, 0, 64, NULL)), CHECK(clSetKernelArg(look, 0, 64, NULL)), SET(leave, 1, value);
    launch(idle, 1, 1), launch(leave, 1, 1), launch(idle, 1, 1), launch(look, 1, 1);
}

static void host(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    launch(clCreateKernel(build("kernel void fine(void) {}", ""), "fine", NULL), 1, 1);
    clFinish(queue);
    pthread_mutex_lock(&mutex), pthread_mutex_lock(&mutex);
}

/* No fault: every kind of argument, in a linked program, behind an event that is set only afterwards. */
static void everything(void) {
    cl_program header = from("int twice(int x);\ntypedef struct { int add; float scale; } knobs;\n"), parts[] = {
        from("int twice(int x) { return 2 * x; }"),
        from("#include \"shared.h\"\n"
             "typedef struct node { global struct node *next; long value; } node;\n"
             "kernel void blend(global int *whole, global int *part, global int *alias, constant int *hidden,\n"
             "                local int *room, read_only image2d_t picture, sampler_t sampler, write_only image2d_t copy,\n"
             "                global node *list, knobs knob, float4 vector, global int *none, global float *out) {\n"
             "    int i = get_global_id(0) - 2;\n"
             "    room[get_local_id(0)] = twice(hidden[i]);\n"
             "    part[i] += room[get_local_id(0)] + knob.add;\n"
             "    alias[i] = whole[256 + i] + (none == 0);\n"
             "    float4 pixel = read_imagef(picture, sampler, (float2)(i + 0.25f, 1));\n"
             "    write_imagef(copy, (int2)(i, 0), pixel * vector + part[i]);\n"
             "    out[i] += pixel.y * knob.scale + list->next->value;\n"
             "    if (!i) list->value += 99;\n"
             "}\n")};
    for (int i = 0; i < 2; i++)
        CHECK(clCompileProgram(parts[i], 0, NULL, more, 1, &header, (const char *[]){"shared.h"}, NULL, NULL));
    cl_kernel blend = clCreateKernel(clLinkProgram(context, 0, NULL, "", 2, parts, NULL, NULL, NULL), "blend", NULL);
    cl_mem whole = numbers(0, 512, 1), hidden = numbers(CL_MEM_HOST_NO_ACCESS, 8, 7), out = numbers(0, 8, 0), none = NULL;
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){1024, 32}, NULL);
    float pixels[2 * 4 * 8];
    for (int i = 0; i < 2 * 4 * 8; i++) pixels[i] = i * i;
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 2};
    cl_mem picture = clCreateImage(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format, &shape, pixels, NULL);
    cl_mem copy = clCreateImage(context, CL_MEM_WRITE_ONLY | CL_MEM_COPY_HOST_PTR, &format, &shape, pixels, NULL);
    cl_sampler sampler = clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR, NULL);
    struct node { struct node *next; cl_long value; } *list = clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
    struct node *tail = clSVMAlloc(context, CL_MEM_READ_WRITE, 16, 0);
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, list + 2, &(struct node){tail, 1}, 16, 0, NULL, NULL));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, tail, &(struct node){NULL, 1000}, 16, 0, NULL, NULL));
    struct { int add; float scale; } knob = {5, 0.1f};
    cl_float4 vector = {{0.1f, -2, 3e20f, 1}};
    SET(blend, 0, whole), SET(blend, 1, part), SET(blend, 2, whole), SET(blend, 3, hidden), SET(blend, 5, picture);
    SET(blend, 6, sampler), SET(blend, 7, copy), SET(blend, 9, knob), SET(blend, 10, vector), SET(blend, 11, none), SET(blend, 12, out);
    CHECK(clSetKernelArg(blend, 4, 16, NULL)), CHECK(clSetKernelArgSVMPointer(blend, 8, list + 2));
    clSetKernelExecInfo(blend, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof tail, &tail);
    cl_event gate = clCreateUserEvent(context, NULL);
    for (int i = 0; i < 3; i++)
        CHECK(clEnqueueNDRangeKernel(queue, blend, 1, (size_t[]){2}, (size_t[]){8}, (size_t[]){4}, 1, &gate, NULL));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
}

int main(int argc, char **argv) {
    const struct { const char *name; void (*run)(void); } scenes[] = {
        {"data", data}, {"options", options}, {"crash", crash}, {"build", endless_build},
        {"leftover", leftover}, {"host", host}, {"everything", everything}};
    cl_platform_id platform;
    more = argc > 2 ? argv[2] : "";
    char *drivers = getenv("OCL_ICD_FILENAMES");
    if (drivers) strtok(drivers, ":"); /* as Khronos's loader does */
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (argc > 1 && strcmp(argv[1], scenes[i].name) == 0) scenes[i].run();
    CHECK(clFinish(queue));
}
