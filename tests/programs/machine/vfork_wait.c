/* Stays in state D until its stdin closes: a vfork parent sleeps uninterruptibly. */
#include <unistd.h>

int main(void) {
    if (vfork() == 0) {
        char byte;
        if (write(1, "ready\n", 6) == 6)
            while (read(0, &byte, 1) > 0) {}
        _exit(0);
    }
    return 0;
}
