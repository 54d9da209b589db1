/* stuck spin|sleep [LOG]: hangs. With a LOG, it first writes there what i915 would log against it. */
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) void wait_for_fence(int spin) {
    for (;;) spin ? sched_yield() : pause();
}

int main(int argc, char **argv) {
    puts("ready");
    fflush(stdout);
    if (argc > 2) {
        FILE *log = fopen(argv[2], "a");
        sleep(1);
        for (int i = 0; i < 30000; i++) fputs("3,1,0,-;amdgpu 0000:0b:00.0: amdgpu: GPU reset begin!\n", log);
        fprintf(log, "5,2,0,-;Fence expiration time out i915-0000:03:00.0:stuck[%d]:1c!\n", getpid());
        fclose(log);
    }
    wait_for_fence(!strcmp(argv[1], "spin"));
}
