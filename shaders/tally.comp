#version 430
// Does the work of count.comp for a small grid, such as the rail's histogram.
//
// With few cells, all invocations would queue for the same counters. So each work group counts
// many rows in its own shared memory, and adds to the common counts once.

layout(local_size_x = 1024) in;

#include "rows.glsl"

layout(std430, binding = 0) buffer Counts { uint counts[]; };

uniform int u_length;  // of the counts in use

shared uint own[8192];  // the 32 KiB that every driver must offer

void main() {
    uint size = gl_WorkGroupSize.x;
    for (uint i = gl_LocalInvocationID.x; i < uint(u_length); i += size) own[i] = 0u;
    memoryBarrierShared();
    barrier();

    uint stride = size * gl_NumWorkGroups.x;
    for (uint row = gl_GlobalInvocationID.x; row < uint(u_rows); row += stride) {
        ivec2 cell;
        if (locate(row, cell)) atomicAdd(own[count_index(row, cell)], 1u);
    }
    memoryBarrierShared();
    barrier();

    for (uint i = gl_LocalInvocationID.x; i < uint(u_length); i += size) {
        if (own[i] > 0u) atomicAdd(counts[i], own[i]);
    }
}
