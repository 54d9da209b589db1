// Macros from the host: SCALAR (the element type), WIDTH, and those named at each kernel.

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#if WIDTH == 1
#define VECTOR SCALAR
#else
#define VECTOR JOIN(SCALAR, WIDTH)
#endif

typedef union {
    VECTOR all;
    SCALAR lane[WIDTH];
} Lanes;

#ifdef CHAINS
// Every lane of CHAINS independent vectors takes `steps` multiply-adds, UNROLL to a turn of the loop.
// One chain would measure the unit's latency instead. Their sum, of type TOTAL, is the answer.
kernel void compute(global TOTAL *out, TOTAL factor, TOTAL term, uint steps)
{
    const SCALAR a = factor, b = term, first = get_global_id(0) % STARTS;
    VECTOR x[CHAINS];
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++) {
        Lanes start;
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++)
            start.lane[lane] = first + (SCALAR)(chain * WIDTH + lane);
        x[chain] = start.all;
    }
#pragma unroll 1
    for (uint step = 0; step < steps; step += UNROLL)
#pragma unroll
        for (int again = 0; again < UNROLL; again++)
#pragma unroll
            for (int chain = 0; chain < CHAINS; chain++)
                x[chain] = x[chain] * a + b;
    TOTAL total = 0;
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++) {
        Lanes end = {x[chain]};
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++)
            total += end.lane[lane];
    }
    out[get_global_id(0)] = total;
}
#endif

#ifdef STREAMS
// A group of GROUP items sums one block, as STREAMS parts that are read side by side. Neighbouring
// items read neighbouring vectors, READS from each part.
kernel void bandwidth(global float *out, global const VECTOR *restrict in)
{
    in += get_group_id(0) * GROUP * STREAMS * READS + get_local_id(0);
    VECTOR sums[STREAMS];
#pragma unroll
    for (int stream = 0; stream < STREAMS; stream++)
        sums[stream] = 0;
#pragma unroll 4
    for (int read = 0; read < READS; read++)
#pragma unroll
        for (int stream = 0; stream < STREAMS; stream++)
            sums[stream] += in[(stream * READS + read) * GROUP];
    Lanes sum = {(VECTOR)0};
#pragma unroll
    for (int stream = 0; stream < STREAMS; stream++)
        sum.all += sums[stream];
    float total = 0;
#pragma unroll
    for (int lane = 0; lane < WIDTH; lane++)
        total += sum.lane[lane];
    out[get_global_id(0)] = total;
}
#endif

kernel void count_launch(global uint *launches)
{
    *launches += 1;
}
