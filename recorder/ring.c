/* Finds the keeper's file and claims a share of it. Leaves no descriptor open, and says nothing. */
#define _GNU_SOURCE
#include "ring.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef F_OFD_SETLK
#define F_OFD_SETLK 37
#endif

/* STALLSCOPE_RING is NAME:PATH, where PATH is in the keeper's /proc. On another machine, or once the keeper
 * has gone, that path may be anybody's file, so the name is checked before it is opened. */
static int open_file(void) {
    const char *name = secure_getenv("STALLSCOPE_RING");
    const char *colon = name ? strchr(name, ':') : NULL;
    if (!colon) return -1;
    static const char prefix[] = "/memfd:";
    char target[128] = {0};
    size_t length = (size_t)(colon - name), skip = sizeof prefix - 1;
    if (readlink(colon + 1, target, sizeof target - 1) < 0 || strncmp(target, prefix, skip) != 0) return -1;
    if (strncmp(target + skip, name, length) != 0 || target[skip + length] != ' ') return -1;
    return open(colon + 1, O_RDWR | O_CLOEXEC | O_NOCTTY);
}

static bool set_lock(int fd, off_t place, short type) {
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = place, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

/* As the keeper numbers it, which getpid() does not in a pid namespace. */
static uint32_t outer_pid(void) {
    char digits[16] = {0};
    uint32_t pid = 0;
    if (readlink("/proc/self", digits, sizeof digits - 1) < 0) return (uint32_t)getpid();
    for (const char *digit = digits; *digit; digit++) pid = pid * 10 + (uint32_t)(*digit - '0');
    return pid;
}

/* The lock belongs to the open file, which the mapping keeps alive. So it lasts exactly until this process
 * exits or execs, and that is how the keeper knows. */
static struct ring *claim(int fd, volatile char *taken) {
    for (off_t place = 0; place < PROCESSES; place++) {
        if (taken[place] || !set_lock(fd, place, F_WRLCK)) continue;
        if (taken[place]) {
            set_lock(fd, place, F_UNLCK);
            continue;
        }
        off_t start = INDEX_BYTES + place * RING_BYTES;
        /* Without its pages in hand, a write could raise SIGBUS when memory is short. */
        if (fallocate(fd, 0, start, RING_BYTES) != 0) break;
        struct ring *share =
            mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, start);
        if (share == MAP_FAILED) break;
        share->pid = outer_pid();
        strncpy(share->program, program_invocation_short_name, sizeof share->program - 1);
        __atomic_store_n(&share->magic, RING_MAGIC, __ATOMIC_RELEASE);
        __atomic_store_n(&taken[place], 1, __ATOMIC_RELEASE);
        return share;
    }
    taken[PROCESSES] = 1; /* somebody went without */
    return NULL;
}

struct ring *ring_claim(void) {
    int saved = errno, fd = open_file();
    struct ring *share = NULL;
    if (fd >= 0) {
        char *index = mmap(NULL, INDEX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (index != MAP_FAILED) {
            share = claim(fd, index);
            munmap(index, INDEX_BYTES);
        }
        close(fd);
    }
    errno = saved;
    return share;
}

void ring_disown(struct ring *shared) {
    (void)mmap(shared, RING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}
