/* What was asked for, and the files that answer it. No descriptor stays open. */
#define _GNU_SOURCE
#include "capture.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { PLATFORM_NAME = 0x902, DEVICE_TYPE = 0x1000, DEVICE_NAME = 0x102b, DRIVER_VERSION = 0x102d };
enum { DEVICE_PLATFORM = 0x1031, SPARE_DISK_BYTES = 64 << 20 };

USES(int, clGetDeviceInfo, (cl_device, QUERY));
USES(int, clGetPlatformInfo, (void *, QUERY));
USES(int, clGetDeviceIDs, (void *, uint64_t, uint32_t, cl_device *, uint32_t *));

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct request asked = {.folder = "", .kernel = "", .first = UINT64_MAX};
static const char *prefixes = "";

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

static void unlock_in_child(void) { mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    value = value ? strdup(value) : NULL;
    return value ? value : "";
}

static void read_request(void) {
    struct request read = {.folder = setting("STALLSCOPE_CAPTURE"),
                           .kernel = setting("STALLSCOPE_CAPTURE_KERNEL")};
    int stop = NEVER;
    prefixes = setting("STALLSCOPE_CAPTURE_VARIABLES");
    pthread_atfork(lock, unlock, unlock_in_child);
    if (sscanf(setting("STALLSCOPE_CAPTURE_NUMBERS"), "%" SCNu64 " %" SCNu64 " %" SCNu64 " %" SCNu64 " %d",
               &read.first, &read.last, &read.build, &read.most_bytes, &stop) != 5)
        return;
    read.stop = (enum stop)stop;
    asked = read;
}

const struct request *request(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_request);
    return &asked;
}

static _Noreturn void out_of_memory(void) {
    fputs("stallscope: no memory is left for the capture\n", stderr);
    _exit(125);
}

void *allocate(size_t size) {
    void *memory = calloc(size ? size : 1, 1);
    if (!memory) out_of_memory();
    return memory;
}

/* Each byte is one character, since the text need not be UTF-8. */
void put_string(FILE *text, const char *value) {
    fputc('"', text);
    for (const unsigned char *c = (const unsigned char *)(value ? value : ""); *c; c++)
        fprintf(text, *c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    fputc('"', text);
}

void put_number(FILE *text, const char *key, uint64_t value) {
    fprintf(text, ",\"%s\":%" PRIu64, key, value);
}

void put_text(FILE *text, const char *key, const char *value) {
    fprintf(text, ",\"%s\":", key);
    put_string(text, value);
}

void put_numbers(FILE *text, const char *key, const size_t *values, size_t count) {
    fprintf(text, ",\"%s\":[", key);
    for (size_t i = 0; values && i < count; i++) fprintf(text, i ? ",%zu" : "%zu", values[i]);
    fputc(']', text);
}

void put_device(FILE *text, cl_device device) {
    char name[256] = "", driver[256] = "", platform_name[256] = "";
    cl_device all[64];
    void *platform = NULL;
    uint64_t type = 0;
    uint32_t count = 0, index = 0;
    NEXT(clGetDeviceInfo)(device, DEVICE_NAME, sizeof name - 1, name, NULL);
    NEXT(clGetDeviceInfo)(device, DRIVER_VERSION, sizeof driver - 1, driver, NULL);
    NEXT(clGetDeviceInfo)(device, DEVICE_TYPE, sizeof type, &type, NULL);
    if (NEXT(clGetDeviceInfo)(device, DEVICE_PLATFORM, sizeof platform, (void *)&platform, NULL) == 0) {
        NEXT(clGetPlatformInfo)(platform, PLATFORM_NAME, sizeof platform_name - 1, platform_name, NULL);
        NEXT(clGetDeviceIDs)(platform, UINT32_MAX, 64, all, &count);
    }
    for (uint32_t i = 0; i < count && i < 64; i++)
        if (all[i] == device) index = i;
    fprintf(text, ",\"device\":{\"index\":%u,\"is_cpu\":%s", index, type & 2 ? "true" : "false");
    put_text(text, "name", name);
    put_text(text, "platform", platform_name);
    put_text(text, "driver", driver);
    fputc('}', text);
}

/* Khronos's loader cuts this list short in place, as it reads it. */
static const char *drivers_place;
static char *drivers;

__attribute__((constructor)) static void keep_drivers(void) {
    static const char name[] = "OCL_ICD_FILENAMES=";
    for (char **variable = environ; variable && *variable && !drivers; variable++)
        if (strncmp(*variable, name, sizeof name - 1) == 0) drivers = strdup(drivers_place = *variable);
}

/* A launcher or a script may have set what the driver reads. */
static void log_variables(void) {
    struct line line;
    FILE *text = line_begin(&line, "process");
    fputs(",\"variables\":[\"\"", text);
    for (char **variable = environ; variable && *variable; variable++)
        for (const char *prefix = prefixes; *prefix; prefix += strspn(prefix, " ")) {
            size_t length = strcspn(prefix, " ");
            if (length && strncmp(*variable, prefix, length) == 0) {
                fputc(',', text);
                put_string(text, drivers && *variable == drivers_place ? drivers : *variable);
            }
            prefix += length;
        }
    fputc(']', text);
    line_end(&line);
}

static bool path_of(const char *name, char path[PATH_MAX]) {
    static char folder[PATH_MAX];
    static pid_t owner;
    if (!*request()->folder) return false;
    lock();
    if (owner != getpid()) {
        owner = getpid();
        if (snprintf(folder, sizeof folder, "%s/XXXXXX", asked.folder) < PATH_MAX && mkdtemp(folder))
            log_variables();
        else folder[0] = 0;
    }
    bool made = folder[0] && snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
    unlock();
    return made;
}

static bool append(const char *path, const char *data, size_t size) {
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0) return false;
    for (ssize_t written; size && (written = write(fd, data, size)) > 0; data += written)
        size -= (size_t)written;
    return close(fd) == 0 && !size;
}

bool save_file(const char *name, const void *data, size_t size) {
    char path[PATH_MAX];
    struct statvfs disk;
    if (!path_of(name, path)) return false;
    if (statvfs(asked.folder, &disk) == 0 && disk.f_blocks &&
        disk.f_bavail * disk.f_frsize < size + SPARE_DISK_BYTES)
        return false;
    /* Only a whole file gets its name. */
    char part[PATH_MAX + 8];
    snprintf(part, sizeof part, "%s.part", path);
    if (append(part, data, size) && rename(part, path) == 0) return true;
    unlink(part);
    return false;
}

void remove_file(const char *name) {
    char path[PATH_MAX];
    if (path_of(name, path)) unlink(path);
}

FILE *line_begin(struct line *line, const char *event) {
    line->text = open_memstream(&line->start, &line->length);
    if (!line->text) out_of_memory();
    fprintf(line->text, "{\"event\":\"%s\"", event);
    return line->text;
}

void line_end(struct line *line) {
    char path[PATH_MAX];
    fputs("}\n", line->text);
    if (fclose(line->text) == 0 && path_of("log", path)) {
        lock();
        append(path, line->start, line->length);
        unlock();
    }
    free(line->start);
}

void stop_process(void) {
    struct line line;
    line_begin(&line, "stopped");
    line_end(&line);
    _exit(0);
}

struct entry *entry_named(const char *name) {
    for (struct entry *const *entry = __start_entries; entry < __stop_entries; entry++)
        if ((*entry)->hook && strcmp((*entry)->name, name) == 0) return *entry;
    return NULL;
}
