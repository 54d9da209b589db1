// Monte Carlo transport of photon packets through 1 mm voxels. Lengths are in mm.
//
// A packet flies straight until it has crossed a scattering depth drawn from exp(-depth), then turns by
// an angle drawn from the Henyey-Greenstein distribution. On the way its weight falls by Beer's law, and
// what it loses is added to the voxel that it is in. It ends when it leaves or its time is up.
//
// Each packet has its own random numbers and sums are integers, so the answer does not depend on which
// work-item takes which packet.
//
// From the host: SIDE (voxels along an edge, with a border of label 0), COPIES (of the sums, to spread
// contention), CLAIM (packets taken at a time), ON_CPU (1: each work-item has its own copy), REFLECT.
// Optimisations: NATIVE_MATH, SERIES_MATH, BALANCE_LOAD.

#define VOXELS (SIDE * SIDE * SIDE)
#define FULL_WEIGHT 0x1p31f
#define NEARLY_ZERO 1e-12f

#ifdef NATIVE_MATH
#define FAST(function) native_##function
#define DIVIDE native_divide
#else
#define FAST(function) function
#define DIVIDE(a, b) ((a) / (b))
#endif

#if defined(cl_khr_int64_base_atomics) && !defined(NO_WIDE_ATOMICS)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define WIDE_ATOMICS
#endif

void deposit(global ulong *sum, uint amount)
{
#if ON_CPU
    *sum += amount;
#elif defined(WIDE_ATOMICS)
    atom_add(sum, (ulong)amount);
#else
    global uint *halves = (global uint *)sum;
    if (atomic_add(halves, amount) > ~amount)
        atomic_inc(halves + 1);
#endif
}

// The SplitMix64 hash. The top bit is cleared, since the carry must be under the multiplier below.
ulong first_state(ulong packet)
{
    ulong z = (packet + 1) * 0x9E3779B97F4A7C15UL;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9UL;
    z = (z ^ z >> 27) * 0x94D049BB133111EBUL;
    return (z ^ z >> 31) >> 1 | 1;
}

// Uniform in (0, 1), from a multiply-with-carry generator of period 2^63 (MWC64X).
float uniform(ulong *state)
{
    uint low = *state, carry = *state >> 32;
    *state = (ulong)low * 4294883355U + carry;
    return as_float((low ^ carry) >> 9 | 0x3F800000) - (1 - 0x1p-24f);
}

// The path to the next scattering. An approximate logarithm can have the wrong sign near 1.
float free_path(float4 medium, ulong *state)
{
    float u = uniform(state);
#if defined(SERIES_MATH) && ON_CPU
    // Split off the power of two that brings u nearest to 1, and use log(m) = 2 atanh((m - 1) / (m + 1)).
    int power = (as_int(u) - as_int(M_SQRT1_2_F)) >> 23;
    float m = as_float(as_int(u) - power * (1 << 23)), s = (m - 1) / (m + 1), q = s * s;
    return fabs(power * M_LN2_F + s * (2 + q * (2 / 3.0f + q * (2 / 5.0f + q * (2 / 7.0f))))) * medium.z;
#else
    return fabs(FAST(log)(u)) * medium.z;
#endif
}

// The share of its weight that a packet loses over an absorption depth.
float lost_share(float depth)
{
#ifdef SERIES_MATH
    if (depth < 0.03f)
        return depth * (1 + depth * (-0.5f + depth * (1 / 6.0f)));
#endif
    return fabs(1 - FAST(exp)(-depth));
}

// A point on the unit circle.
float2 azimuth(float u)
{
    float angle = (u - 0.5f) * (2 * M_PI_F);
#if defined(SERIES_MATH) && ON_CPU
    // A CPU has no unit for these. Take the series of half the angle, then double it.
    float h = angle / 2, q = h * h;
    float s = h * (1 + q * (-1 / 6.0f + q * (1 / 120.0f + q * (-1 / 5040.0f + q * (1 / 362880.0f)))));
    float c = 1 + q * (-0.5f + q * (1 / 24.0f + q * (-1 / 720.0f + q * (1 / 40320.0f - q * (1 / 3628800.0f)))));
    return (float2)(c * c - s * s, 2 * s * c);
#else
    return (float2)(FAST(cos)(angle), FAST(sin)(angle));
#endif
}

float3 scatter(float3 from, float g, ulong *state)
{
    // The inverse of the Henyey-Greenstein distribution, arranged so that nothing cancels as g nears 0.
    float u = 2 * uniform(state) - 1, shrink = DIVIDE(1.0f, 1 + g * u);
    float along = (u + g) * shrink + 0.5f * g * (1 - g * g) * (1 - u * u) * shrink * shrink;
    float sine_squared = 1 - along * along;
    float2 across = azimuth(uniform(state)) * FAST(sqrt)(sine_squared > 0 ? sine_squared : 0);
    // Turn the z axis on to the old direction, by reflection in the plane halfway between them.
    float pole = from.z < 0 ? -1 : 1;
    float shared = DIVIDE(across.x * from.x + across.y * from.y, 1 + pole * from.z);
    float3 to = (along - shared) * from + (float3)(across, -pole * shared);
    return to * (1.5f - 0.5f * (to.x * to.x + to.y * to.y + to.z * to.z));
}

// Fresnel's reflectance for unpolarised light that meets air from inside.
float reflectance(float cos_in, float n)
{
    float cos_out_squared = 1 - n * n * (1 - cos_in * cos_in);
    if (cos_out_squared <= 0)
        return 1;
    float cos_out = FAST(sqrt)(cos_out_squared);
    float s = DIVIDE(n * cos_in - cos_out, n * cos_in + cos_out);
    float p = DIVIDE(cos_in - n * cos_out, cos_in + n * cos_out);
    return (s * s + p * p) / 2;
}

// How a flight meets the voxel faces that lie across one axis.
typedef struct {
    float ahead;   // the path to the next face
    float between; // the path from one face to the next
} Faces;

float size_of(float cosine)
{
    return fabs(cosine) + NEARLY_ZERO;
}

Faces turn(Faces faces, float from, float to)
{
    float gap = faces.ahead * size_of(from), between = DIVIDE(1.0f, size_of(to));
    return (Faces){((from < 0) == (to < 0) ? gap : fabs(1 - gap)) * between, between};
}

float least(float a, float b)
{
    return a < b ? a : b;
}

kernel void transport(
    global ulong *restrict absorbed,   // COPIES volumes
    global ulong *restrict unabsorbed, // for each work-item, the weight that its packets ended with
    global uint *restrict claimed,     // starts at 0
    global const uchar *restrict labels,
    constant float4 *media, // by label: mua, mus, 1 / mus, g
    int source,             // the voxel at whose lowest corner the beam enters, along +z
    float n,
    float longest_path,
    ulong first_packet,
    uint packets)
{
    absorbed += get_global_id(0) % COPIES * VOXELS;
    uint next = 0, end = 0, unclaimed = get_global_id(0) * CLAIM;
    ulong state = 0, ended_with = 0;
    float3 direction = 0;
    float4 medium = 0;
    Faces x = {0, 0}, y = x, z = x;
    float weight = 0, path_left = 0, to_scatter = 0, in_voxel = 0;
    int voxel = 0;
    uchar label = 0;

    // One flat loop: a work-item whose packet ends starts another, without waiting for its neighbours.
    for (;;) {
        if (!label) {
            ended_with += (uint)weight;
            if (next == end) {
#ifdef BALANCE_LOAD
                unclaimed = atomic_add(claimed, CLAIM);
#endif
                if (unclaimed >= packets)
                    break;
                next = unclaimed;
                end = min(next + CLAIM, packets);
                unclaimed += get_global_size(0) * CLAIM;
            }
            state = first_state(first_packet + next++);
            direction = (float3)(0, 0, 1);
            x = y = (Faces){1 / NEARLY_ZERO, 1 / NEARLY_ZERO};
            z = (Faces){1, 1};
            voxel = source;
            label = labels[voxel];
            medium = media[label];
            weight = FULL_WEIGHT;
            path_left = longest_path;
            to_scatter = free_path(medium, &state);
        }

        float to_face = least(least(x.ahead, y.ahead), least(z.ahead, path_left));
        bool scatters = to_scatter < to_face;
        float step = scatters ? to_scatter : to_face;
        x.ahead -= step;
        y.ahead -= step;
        z.ahead -= step;
        path_left -= step;
        to_scatter -= step;
        in_voxel += step;

        if (scatters) {
            float3 turned = scatter(direction, medium.w, &state);
            x = turn(x, direction.x, turned.x);
            y = turn(y, direction.y, turned.y);
            z = turn(z, direction.z, turned.z);
            direction = turned;
            to_scatter = free_path(medium, &state);
        } else {
            float lost = weight * lost_share(medium.x * in_voxel);
            deposit(absorbed + voxel, (uint)lost);
            weight -= lost;
            in_voxel = 0;

            bool on_x = x.ahead == 0, on_y = !on_x & (y.ahead == 0), on_z = !on_x & !on_y;
            float cosine = on_x ? direction.x : on_y ? direction.y : direction.z;
            int stride = on_x ? 1 : on_y ? SIDE : SIDE * SIDE;
            int beyond = voxel + (cosine < 0 ? -stride : stride);
            x.ahead = on_x ? x.between : x.ahead;
            y.ahead = on_y ? y.between : y.ahead;
            z.ahead = on_z ? z.between : z.ahead;
            uchar entered = path_left > 0 ? labels[beyond] : 0;
            if (entered != label) {
                if (entered) {
                    to_scatter *= medium.y * media[entered].z;
                    medium = media[entered];
                }
#ifdef REFLECT
                else if (path_left > 0 && uniform(&state) < reflectance(fabs(cosine), n)) {
                    direction *= (float3)(on_x ? -1 : 1, on_y ? -1 : 1, on_z ? -1 : 1);
                    beyond = voxel;
                    entered = label;
                }
#endif
                label = entered;
            }
            voxel = beyond;
        }
    }
    unabsorbed[get_global_id(0)] += ended_with;
}
