// Slides a row and finds its cell, for count.comp, tally.comp and find.comp. The arithmetic is
// that of the numba kernel, step for step, so both give the same counts.

layout(std430, binding = 1) readonly buffer FromX { float from_x[]; };
layout(std430, binding = 2) readonly buffer FromY { float from_y[]; };
layout(std430, binding = 3) readonly buffer ToX { float to_x[]; };
layout(std430, binding = 4) readonly buffer ToY { float to_y[]; };
layout(std430, binding = 5) readonly buffer States { uint states[]; };  // a byte for each row

uniform int u_rows;     // in these buffers
uniform float u_blend;  // 0 at the original place, 1 at the shuffled one
uniform vec4 u_grid;    // the view's left and bottom, and the cells to a unit across and up
uniform ivec2 u_cells;  // across and up

// Finds a row's cell, and returns whether the row exists and is in view.
bool locate(uint row, out ivec2 cell) {
    cell = ivec2(0);
    if (row >= uint(u_rows)) return false;
    vec2 from = vec2(from_x[row], from_y[row]);
    vec2 to = vec2(to_x[row], to_y[row]);
    // precise forbids fused multiply-adds, which round differently from the processor's twin.
    precise vec2 at = (from + (to - from) * u_blend - u_grid.xy) * u_grid.zw;
    cell = ivec2(at);
    return all(greaterThanEqual(at, vec2(0.0))) && all(lessThan(at, vec2(u_cells)));
}

// Returns the position of the count for a row's class, cell and outcome.
int count_index(uint row, ivec2 cell) {
    int state = int(bitfieldExtract(states[row / 4u], 8 * int(row % 4u), 8));
    int texel = ((state >> 2) * u_cells.y + cell.y) * u_cells.x + cell.x;
    return 4 * texel + (state & 3);
}
