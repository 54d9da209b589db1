/* Ways to die of a signal. The argument picks one. */
#include "scene.h"

FRAME void write_to_nowhere(void) { *(volatile int *)(long)(done + 16) = 1; }
static void *doomed(void *_) { write_to_nowhere(); return NULL; }
static void raise_again(int number) { signal(number, SIG_DFL); raise(number); }

SCENE(in_a_thread) { pthread_join(spawn(doomed), NULL); }
SCENE(past_a_handler) { signal(SIGSEGV, raise_again); write_to_nowhere(); }
SCENE(aborts) { abort(); }
