#version 430
// Lists the rows in view, in no particular order.

#include "rows.glsl"

layout(std430, binding = 0) buffer Found {
    uint total;
    uint found[];
};

uniform int u_first;  // the number of the chunk's first row
uniform int u_room;   // the length of found

void main() {
    ivec2 cell;
    if (!locate(cell)) return;
    uint slot = atomicAdd(total, 1u);
    if (slot < uint(u_room)) found[slot] = uint(u_first) + gl_GlobalInvocationID.x;
}
