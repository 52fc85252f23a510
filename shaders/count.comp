#version 430
// Adds each row in view to the count of its class, cell and outcome.

#include "rows.glsl"

layout(std430, binding = 0) buffer Counts { uint counts[]; };

void main() {
    ivec2 cell;
    if (!locate(cell)) return;
    uint row = gl_GlobalInvocationID.x;
    int state = int(bitfieldExtract(states[row / 4u], 8 * int(row % 4u), 8));
    int index = ((state >> 2) * u_cells.y + cell.y) * u_cells.x + cell.x;
    atomicAdd(counts[4 * index + (state & 3)], 1u);
}
