// Spins in the linker's stub for a library function. x86 only; build without PIE, and with lazy binding.
#include <link.h>
#include <unistd.h>

__attribute__((noinline)) static int calls_the_stub(void) { return getppid() + 1; }

int main(void) {
    ElfW(Dyn) *tag = _DYNAMIC;
    while (tag->d_tag != DT_PLTGOT) tag++;
    // Until its first call, a function's slot points just past the jump that reads it.
    enum { JUMP_BYTES = 6 };
    char *stub = (char *)getppid, *volatile *slot = (char **)tag->d_un.d_ptr;
    while (*slot != stub + JUMP_BYTES) slot++;
    *slot = stub;
    return calls_the_stub() < 0;
}
