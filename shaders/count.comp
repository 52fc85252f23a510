#version 430
// Adds each row in view to the count of its class, cell and outcome.

layout(local_size_x = 256) in;

#include "rows.glsl"

layout(std430, binding = 0) buffer Counts { uint counts[]; };

void main() {
    uint row = gl_GlobalInvocationID.x;
    ivec2 cell;
    if (locate(row, cell)) atomicAdd(counts[count_index(row, cell)], 1u);
}
