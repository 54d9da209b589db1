/* Prints a row every 50 ms, as many as its argument says, flushes nothing, and then waits for ever. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    for (int row = 1; row <= atoi(argv[1]); row++) {
        printf(argc > 2 ? "waiting for the device\n" : "row %d\n", row);
        usleep(50000);
    }
    printf("float : ");
    pause();
}
