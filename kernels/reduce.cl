// One pass of a sum: each group of GROUP items turns GROUP * READS vectors of four into one number.
// The input is padded with zeros to a whole number of groups.

#define PASTE(a, b) a##b
#define FOUR(type) PASTE(type, 4)

kernel void reduce_pass(global SCALAR *restrict out, global const FOUR(SCALAR) *restrict in)
{
    local SCALAR partial[GROUP];
    const uint item = get_local_id(0);
    in += get_group_id(0) * GROUP * READS + item;
    FOUR(SCALAR) sum = 0;
    for (int read = 0; read < READS; read++)
        sum += in[read * GROUP];
    partial[item] = sum.x + sum.y + sum.z + sum.w;
    for (uint left = GROUP / 2; left; left /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < left)
            partial[item] += partial[item + left];
    }
    if (item == 0)
        out[get_group_id(0)] = partial[0];
}
