#version 430
// Copies the counts into the float texture that density.frag reads, without leaving the card.

layout(local_size_x = 256) in;

layout(std430, binding = 0) readonly buffer Counts { uvec4 counts[]; };
layout(rgba32f, binding = 0) writeonly uniform image2D u_counts;

void main() {
    ivec2 size = imageSize(u_counts);
    int index = int(gl_GlobalInvocationID.x);
    if (index < size.x * size.y)
        imageStore(u_counts, ivec2(index % size.x, index / size.x), vec4(counts[index]));
}
