#version 430
// Zeroes the counts. Done from the host, this makes some drivers keep them in the host's memory,
// where counting is fifty times slower.

layout(local_size_x = 256) in;

layout(std430, binding = 0) writeonly buffer Counts { uvec4 counts[]; };

uniform int u_length;

void main() {
    if (gl_GlobalInvocationID.x < uint(u_length)) counts[gl_GlobalInvocationID.x] = uvec4(0u);
}
