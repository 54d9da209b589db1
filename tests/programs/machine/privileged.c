// Installed setuid. Says who it is, and then does what its argument names.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    // With its real id changed too, as under sudo, its caller may no longer signal it.
    if (!strcmp(argv[1], "escapes") && setresuid(geteuid(), geteuid(), geteuid())) return 1;
    signal(SIGHUP, SIG_IGN);  // or the end of its terminal would do what stallscope failed to
    printf("%d %d\n", getuid(), geteuid());
    fflush(stdout);
    if (!strcmp(argv[1], "exits")) return fputs("to stderr\n", stderr), 7;
    if (!strcmp(argv[1], "computes"))
        for (volatile unsigned long n = 0;; n++) {}
    pause();
}
