// The start of count.comp and find.comp: one invocation for each row of a chunk, which slides the
// row and finds its cell. The arithmetic is that of playback/binning.py, step for step.

layout(local_size_x = 256) in;

layout(std430, binding = 1) readonly buffer FromX { float from_x[]; };
layout(std430, binding = 2) readonly buffer FromY { float from_y[]; };
layout(std430, binding = 3) readonly buffer ToX { float to_x[]; };
layout(std430, binding = 4) readonly buffer ToY { float to_y[]; };
layout(std430, binding = 5) readonly buffer States { uint states[]; };  // a byte for each row

uniform int u_rows;     // in this chunk
uniform float u_blend;  // 0 at the original place, 1 at the shuffled one
uniform vec4 u_grid;    // the view's left and bottom, and the cells to a unit across and up
uniform ivec2 u_cells;  // across and up

// Whether this invocation has a row, and it is in view.
bool locate(out ivec2 cell) {
    uint row = gl_GlobalInvocationID.x;
    cell = ivec2(0);
    if (row >= uint(u_rows)) return false;
    vec2 from = vec2(from_x[row], from_y[row]);
    vec2 to = vec2(to_x[row], to_y[row]);
    // precise forbids fused multiply-adds, which round differently from the processor's twin.
    precise vec2 at = (from + (to - from) * u_blend - u_grid.xy) * u_grid.zw;
    cell = ivec2(at);
    return all(greaterThanEqual(at, vec2(0.0))) && all(lessThan(at, vec2(u_cells)));
}
