/* Copies the memory that a launch can reach. A sub-buffer stands for its whole parent, so aliases stay
 * aliases. */
#include "capture.h"

#include <inttypes.h>
#include <stdlib.h>

enum { QUEUE_CONTEXT = 0x1090, MEM_TYPE = 0x1100, MEM_FLAGS, MEM_SIZE, MEM_PARENT = 0x1107, MEM_OFFSET };
enum { IMAGE_FORMAT = 0x1110, ELEMENT_SIZE, ROW_PITCH, SLICE_PITCH, WIDTH, HEIGHT, DEPTH, LAYERS };
enum { BUFFER = 0x10f0, IMAGE_2D, IMAGE_3D, IMAGE_2D_ARRAY, IMAGE_1D, IMAGE_1D_ARRAY, IMAGE_1D_BUFFER, PIPE };
enum { SHARED = 0, HOST_MAY_NOT_READ = 1 << 7 | 1 << 9 };

typedef const size_t *sizes;

USES(int, clGetCommandQueueInfo, (cl_queue, QUERY));
USES(int, clGetMemObjectInfo, (cl_mem, QUERY));
USES(int, clGetImageInfo, (cl_mem, QUERY));
USES(int, clEnqueueReadBuffer, (cl_queue, cl_mem, uint32_t, size_t, size_t, void *, EVENTS));
USES(int, clEnqueueReadImage, (cl_queue, cl_mem, uint32_t, sizes, sizes, size_t, size_t, void *, EVENTS));
USES(int, clEnqueueCopyBuffer, (cl_queue, cl_mem, cl_mem, size_t, size_t, size_t, EVENTS));
USES(int, clEnqueueCopyImageToBuffer, (cl_queue, cl_mem, cl_mem, sizes, sizes, size_t, EVENTS));
USES(int, clEnqueueSVMMemcpy, (cl_queue, uint32_t, void *, const void *, size_t, EVENTS));
USES(int, clEnqueueBarrierWithWaitList, (cl_queue, EVENTS));
USES(cl_mem, clCreateBuffer, (cl_context, uint64_t, size_t, void *, int *));
USES(int, clReleaseMemObject, (cl_mem));

struct piece {
    void *handle, *parent, *data;
    uint32_t type, format[2];
    uint64_t flags;
    size_t size, offset, row_pitch, region[3];
    bool wanted;
};

struct snapshot {
    size_t count;
    struct piece pieces[];
};

static size_t image_number(cl_mem image, uint32_t what) {
    size_t value = 0;
    NEXT(clGetImageInfo)(image, what, sizeof value, &value, NULL);
    return value ? value : 1;
}

static void measure_image(struct piece *piece) {
    cl_mem image = piece->handle;
    bool tall = piece->type == IMAGE_2D || piece->type == IMAGE_3D || piece->type == IMAGE_2D_ARRAY;
    NEXT(clGetImageInfo)(image, IMAGE_FORMAT, sizeof piece->format, piece->format, NULL);
    piece->region[0] = image_number(image, WIDTH);
    piece->region[1] = tall ? image_number(image, HEIGHT) : 1;
    piece->region[2] = piece->type == IMAGE_3D ? image_number(image, DEPTH) : 1;
    if (piece->type == IMAGE_1D_ARRAY) piece->region[1] = image_number(image, LAYERS);
    if (piece->type == IMAGE_2D_ARRAY) piece->region[2] = image_number(image, LAYERS);
    piece->row_pitch = piece->parent && tall ? image_number(image, ROW_PITCH) : 0;
    piece->size = image_number(image, ELEMENT_SIZE) * piece->region[0] * piece->region[1] * piece->region[2];
}

static bool has(const struct snapshot *snapshot, const void *handle) {
    for (size_t i = 0; i < snapshot->count; i++)
        if (snapshot->pieces[i].handle == handle) return true;
    return false;
}

/* The longest chain is an image, of an image, of a sub-buffer, of a buffer. */
enum { LONGEST_CHAIN = 4 };

static void add_memory(struct snapshot *snapshot, cl_mem memory, int depth) {
    struct piece piece = {.handle = memory};
    if (depth == LONGEST_CHAIN || has(snapshot, memory)) return;
    NEXT(clGetMemObjectInfo)(memory, MEM_TYPE, sizeof piece.type, &piece.type, NULL);
    NEXT(clGetMemObjectInfo)(memory, MEM_FLAGS, sizeof piece.flags, &piece.flags, NULL);
    NEXT(clGetMemObjectInfo)(memory, MEM_SIZE, sizeof piece.size, &piece.size, NULL);
    NEXT(clGetMemObjectInfo)(memory, MEM_PARENT, sizeof piece.parent, (void *)&piece.parent, NULL);
    NEXT(clGetMemObjectInfo)(memory, MEM_OFFSET, sizeof piece.offset, &piece.offset, NULL);
    if (piece.type == SHARED) piece.type = PIPE; /* nothing that we know */
    if (piece.type != BUFFER && piece.type != PIPE) measure_image(&piece);
    if (piece.parent) add_memory(snapshot, piece.parent, depth + 1);
    snapshot->pieces[snapshot->count++] = piece;
}

static void add_shared(struct snapshot *snapshot, const void *pointer) {
    struct allocation found;
    if (find_allocation(pointer, &found) && !has(snapshot, found.start))
        snapshot->pieces[snapshot->count++] =
            (struct piece){.handle = found.start, .type = SHARED, .flags = found.flags, .size = found.size};
}

/* The small ones first: they are the likeliest to steer the kernel. */
static void choose(struct snapshot *snapshot, uint64_t most_bytes) {
    for (;;) {
        struct piece *least = NULL;
        for (struct piece *piece = snapshot->pieces; piece < snapshot->pieces + snapshot->count; piece++)
            if (!piece->wanted && !piece->parent && piece->type != PIPE &&
                (!least || piece->size < least->size))
                least = piece;
        if (!least || least->size > most_bytes) return;
        least->wanted = true;
        most_bytes -= least->size;
    }
}

struct snapshot *snapshot_of(const struct arguments *arguments, uint64_t most_bytes) {
    size_t most = LONGEST_CHAIN * arguments->count + arguments->indirect_count;
    struct snapshot *snapshot = allocate(sizeof *snapshot + most * sizeof(struct piece));
    for (size_t i = 0; i < arguments->count; i++) {
        if (arguments->items[i].kind == MEMORY) add_memory(snapshot, arguments->items[i].handle, 0);
        if (arguments->items[i].kind == SVM) add_shared(snapshot, arguments->items[i].handle);
    }
    for (size_t i = 0; i < arguments->indirect_count; i++) add_shared(snapshot, arguments->indirect[i]);
    choose(snapshot, most_bytes);
    return snapshot;
}

size_t snapshot_length(const struct snapshot *snapshot) { return snapshot->count; }

uint64_t snapshot_bytes(const struct snapshot *snapshot) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < snapshot->count; i++)
        bytes += snapshot->pieces[i].wanted ? snapshot->pieces[i].size : 0;
    return bytes;
}

void snapshot_describe(const struct snapshot *snapshot, FILE *text) {
    fputs(",\"pieces\":[", text);
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct piece *piece = &snapshot->pieces[i];
        fprintf(text, "%s{\"wanted\":%s", i ? "," : "", piece->wanted ? "true" : "false");
        put_number(text, "handle", (uintptr_t)piece->handle);
        put_number(text, "parent", (uintptr_t)piece->parent);
        put_number(text, "type", piece->type);
        put_number(text, "flags", piece->flags);
        put_number(text, "size", piece->size);
        put_number(text, "offset", piece->offset);
        put_number(text, "row_pitch", piece->row_pitch);
        put_numbers(text, "format", (size_t[]){piece->format[0], piece->format[1]}, 2);
        put_numbers(text, "region", piece->region, 3);
        fputc('}', text);
    }
    fputc(']', text);
}

static const size_t origin[3];

static int read_through_a_copy(const struct piece *piece, cl_queue queue) {
    cl_context context = NULL;
    int result = 0;
    NEXT(clGetCommandQueueInfo)(queue, QUEUE_CONTEXT, sizeof context, (void *)&context, NULL);
    cl_mem copy = NEXT(clCreateBuffer)(context, 0, piece->size, NULL, &result);
    if (!copy) return result;
    result = piece->type == BUFFER
                 ? NEXT(clEnqueueCopyBuffer)(queue, piece->handle, copy, 0, 0, piece->size, 0, NULL, NULL)
                 : NEXT(clEnqueueCopyImageToBuffer)(queue, piece->handle, copy, origin, piece->region, 0, 0,
                                                    NULL, NULL);
    if (!result) result = NEXT(clEnqueueBarrierWithWaitList)(queue, 0, NULL, NULL);
    if (!result)
        result = NEXT(clEnqueueReadBuffer)(queue, copy, false, 0, piece->size, piece->data, 0, NULL, NULL);
    NEXT(clReleaseMemObject)(copy);
    return result;
}

static int read_piece(const struct piece *piece, cl_queue queue) {
    void *from = piece->handle, *to = piece->data;
    if (piece->type == SHARED)
        return NEXT(clEnqueueSVMMemcpy)(queue, false, to, from, piece->size, 0, NULL, NULL);
    if (piece->flags & HOST_MAY_NOT_READ) return read_through_a_copy(piece, queue);
    if (piece->type == BUFFER)
        return NEXT(clEnqueueReadBuffer)(queue, from, false, 0, piece->size, to, 0, NULL, NULL);
    return NEXT(clEnqueueReadImage)(queue, from, false, origin, piece->region, 0, 0, to, 0, NULL, NULL);
}

void snapshot_enqueue(struct snapshot *snapshot, cl_queue queue) {
    for (struct piece *piece = snapshot->pieces; piece < snapshot->pieces + snapshot->count; piece++) {
        piece->data = piece->wanted ? malloc(piece->size) : NULL;
        if (piece->data && read_piece(piece, queue) != 0) piece->wanted = false;
    }
}

static const char *file_name(char name[64], uint64_t launch, size_t piece, const char *when) {
    snprintf(name, 64, "%" PRIu64 "-%zu.%s", launch, piece, when);
    return name;
}

void snapshot_save(struct snapshot *snapshot, uint64_t launch, const char *when) {
    for (size_t i = 0; i < snapshot->count; i++) {
        struct piece *piece = &snapshot->pieces[i];
        char name[64];
        if (when && piece->wanted && piece->data)
            save_file(file_name(name, launch, i, when), piece->data, piece->size);
        free(piece->data);
    }
    free(snapshot);
}

void snapshot_remove(uint64_t launch, size_t length) {
    char name[64];
    for (size_t i = 0; i < length; i++) remove_file(file_name(name, launch, i, "before"));
}
