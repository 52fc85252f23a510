#version 430
// Lists the rows in view, in no particular order.

layout(local_size_x = 256) in;

#include "rows.glsl"

layout(std430, binding = 0) buffer Found {
    uint total;
    uint found[];
};

uniform int u_first;  // the number of the first row in these buffers
uniform int u_room;   // the length of found

void main() {
    ivec2 cell;
    if (!locate(gl_GlobalInvocationID.x, cell)) return;
    uint slot = atomicAdd(total, 1u);
    if (slot < uint(u_room)) found[slot] = uint(u_first) + gl_GlobalInvocationID.x;
}
