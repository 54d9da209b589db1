/* Each scene runs for ever, unless it can tell that it has been stopped. */
#include "scene.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/time.h>

static char buffer[1 << 16];

static void alarms(void (*handler)(int), int gap_us) {
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, gap_us}, {0, gap_us}}, NULL);
}

SCENE(whole_random_reads) { while (getrandom(buffer, sizeof buffer, 0) == sizeof buffer) {} }

void on_alarm(int);
__asm__(".text; ud2; on_alarm: ret"); /* to be rewound from its entry is fatal */

static void read_randomly(void) { while (getrandom(buffer, sizeof buffer, 0) > 0) {} }
SCENE(random_reads_among_signals) { alarms(on_alarm, 100); read_randomly(); }
SCENE(random_reads_among_rare_signals) { alarms(on_alarm, 5000); read_randomly(); }

/* Like epoll_wait, this call is not restarted after a stop. */
static void wait_briefly_for_ever(void) {
    sigset_t none = {0};
    while (sigtimedwait(&none, NULL, &(struct timespec){0, 1000}) == -1 && errno == EAGAIN)
        for (double end = now() + 0.0002; now() < end;) {}
}
SCENE(fragile_waits) { wait_briefly_for_ever(); }
SCENE(fragile_waits_among_ignored_signals) { alarms(SIG_IGN, 100); wait_briefly_for_ever(); }
SCENE(fragile_waits_among_rare_ignored_signals) { alarms(SIG_IGN, 5000); wait_briefly_for_ever(); }

/* A driver, too, may give EINTR when no signal is pending. */
SCENE(eintr_without_a_signal) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_fsync, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EINTR),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
    while (fsync(1) == -1 && errno == EINTR) {}
}
