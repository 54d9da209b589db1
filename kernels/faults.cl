// Kernels with real bugs, to learn stallscope on. Do not fix them.

// A float holds every integer only up to 2^24. There, adding 1 changes nothing.
kernel void float_counter(global float *out, uint count)
{
    float sum = 0, i;
    for (i = 0; i < count; i += 1)
        sum += i;
    out[0] = i;
    out[1] = sum;
}

// The counter wraps to 0 after 65,535. The hash keeps changing, so the endless loop looks like work.
kernel void short_counter(global uint *out, uint count)
{
    uint hash = 1;
    for (ushort i = 0; i < count; i++)
        hash = hash * 1664525 + 1013904223;
    out[0] = hash;
}

// Walks to a wall in equal steps. With FAST_STEP, ten steps of 0.1f overshoot 1 by one rounding, and
// the test for equality never holds. CLAMP_STEP hides the bug again.
kernel void walk_to_wall(global float *out, uint count, float wall, uint steps)
{
    float travelled = 0;
    for (uint walk = 0; walk < count; walk++) {
        float x = 0;
        for (uint step = 1; x != wall; step++) {
#ifdef FAST_STEP
            x += wall / steps;
#else
            x = step == steps ? wall : wall * step / steps;
#endif
#ifdef CLAMP_STEP
            x = min(x, wall);
#endif
        }
        travelled += x;
    }
    out[0] = travelled;
}

// Rows are dealt out evenly, but the last work-group's rows are far longer than the rest.
kernel void uneven_rows(global uint *out, uint count)
{
    bool last = get_group_id(0) == get_num_groups(0) - 1;
    uint hash = 1;
    for (uint row = 0; row < count; row++)
        for (uint column = 0; column < (last ? 500 : 1); column++)
            hash = (hash ^ hash >> 15) * 1664525 + 1013904223;
    out[get_global_id(0)] = hash;
}

kernel void add(global uint *total, uint amount)
{
    *total += amount;
}
