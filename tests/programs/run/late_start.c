/* Each scene waits for a byte on stdin, and then turns to memory that it has never touched. */
#include "scene.h"

#include <sys/mman.h>

#define SIZE (1 << 20)

static void await_go(void) { getchar(); }
static void announce(void) { puts("going"); fflush(stdout); }
static void *map(void) { return mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

static void hash(volatile unsigned long *word) {
    *word = 1;
    announce();
    for (;;) *word = *word * 6364136223846793005ul + 1;
}
FRAME static void hash_far_down(void) { unsigned long words[SIZE / 8]; hash(words); }

SCENE(untouched_page) { static unsigned long words[SIZE]; await_go(); hash(words + SIZE / 2); }
SCENE(new_mapping) { await_go(); hash(map()); }
SCENE(deeper_stack) { await_go(); hash_far_down(); }
SCENE(blank_pages) { await_go(); explicit_bzero(map(), SIZE); announce(); while (!done) {} }
