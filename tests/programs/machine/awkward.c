// Healthy programs that are easy to misread, or to harm, from outside. Each says when it is ready.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

extern char __executable_start;
static char block[4 << 20];

__attribute__((noinline)) static int rest(void) { return pause() + 1; }

int main(int argc, char **argv) {
    const char *scene = argv[1];
    if (!strcmp(scene, "maps_itself"))  // as a library that prints its own backtraces does
        mmap(&__executable_start - (1 << 20), 8192, PROT_READ, MAP_PRIVATE, open(argv[0], O_RDONLY), 0);
    int *word = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    puts("ready");
    fflush(stdout);
    if (!strcmp(scene, "counts_to_its_pid"))  // as the round of a barrier between processes will
        syscall(SYS_futex, word, FUTEX_WAIT, *word = getpid(), NULL);
    if (!strcmp(scene, "polls_many")) {
        struct pollfd many[300];
        for (int i = 0; i < 300; i++) many[i] = (struct pollfd){i < 299 ? eventfd(0, 0) : 0, POLLIN};
        poll(many, 300, -1);
    }
    if (!strcmp(scene, "polls_an_epoll")) {  // as one event loop does that embeds another
        int inner = epoll_create1(0), timer = timerfd_create(CLOCK_MONOTONIC, 0);
        timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {1000}}, NULL);
        epoll_ctl(inner, EPOLL_CTL_ADD, timer, &(struct epoll_event){EPOLLIN});
        poll(&(struct pollfd){inner, POLLIN}, 1, -1);
    }
    if (!strcmp(scene, "writes_when_told")) {
        while (access(argv[2], F_OK)) {}
        return write(1, block, sizeof block) != sizeof block;
    }
    if (!strcmp(scene, "starts_again") && getchar()) execl(argv[0], argv[0], "rests", NULL);
    return rest() + 1;
}
