// Preloaded, it stands for a driver whose event clock moves by STEP_NS at each reading.
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

int clGetEventProfilingInfo(void *event, unsigned name, size_t size, uint64_t *value, size_t *returned)
{
    static uint64_t now = 1ULL << 50;
    *value = now += atoll(getenv("STEP_NS"));
    return 0;
}
