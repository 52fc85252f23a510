#version 120
// Colours one cell of the density from its counts.
//
// Opacity tells the number of rows. Teal and red would average to grey, so the broken share picks a
// hue on a ramp instead. The ramp's ends are the mean shades of the cell's right and broken rows,
// which tell their true classes. Fixed and still wrong rows get their share of the cells as specks.
// CLASSES is defined when the shader is compiled.

uniform sampler2D u_counts;  // right, broken, fixed, still wrong; one grid above another by class
uniform vec2 u_cells;        // across and up
uniform float u_tint;        // 0 for the baseline's outcomes, 1 for the trial's
uniform float u_weight;      // the rows that each count stands for
uniform float u_peak;        // the rows in a cell that reach full opacity
uniform float u_floor;       // the opacity of a single row
uniform vec3 u_colors[20];   // by the outcome + 4 * the class
uniform vec3 u_ramp[3];      // the hues between teal and red

varying vec2 v_uv;

vec4 counts(vec2 cell, int label) {
    vec2 inside = clamp(cell, vec2(0.0), u_cells - 1.0) + 0.5;
    return texture2D(u_counts, (inside / u_cells + vec2(0.0, label)) / vec2(1.0, CLASSES));
}

// Before the trial, a broken row was right and a fixed one was wrong.
vec4 tinted(vec4 after) {
    return mix(vec4(after.x + after.y, 0.0, 0.0, after.z + after.w), after, u_tint);
}

void main() {
    vec2 cell = floor(v_uv * u_cells);
    vec4 own = vec4(0.0), near = vec4(0.0);
    vec3 teal = 1e-3 * u_colors[0], red = vec3(0.0);
    for (int label = 0; label < CLASSES; label++) {
        // Shares are smoothed over the four neighbours, which each weigh half as much as the cell.
        vec4 here = counts(cell, label);
        vec4 around = 2.0 * here;
        around += counts(cell + vec2(1.0, 0.0), label) + counts(cell - vec2(1.0, 0.0), label);
        around += counts(cell + vec2(0.0, 1.0), label) + counts(cell - vec2(0.0, 1.0), label);
        own += here;
        near += around;
        teal += tinted(around).x * u_colors[4 * label];
        red += around.y * u_colors[4 * label + 1];
    }
    bool lone = own.y > 0.5 && near.y < 2.5;
    float spread = step(1.5, near.y);  // a neighbour's lone broken row stays in its own cell
    red /= max(near.y, 1e-9);
    near = tinted(near);
    teal /= near.x + 1e-3;
    vec4 share = near / max(dot(near, vec4(1.0)), 1e-9);

    vec4 reached = clamp(4.0 * sqrt(spread * share.y) - vec4(0.0, 1.0, 2.0, 3.0), 0.0, 1.0);
    vec3 color = teal;
    float shade = min(1.0, 0.25 + teal.g);  // a deep teal darkens the ramp's hues too
    for (int i = 0; i < 3; i++) color = mix(color, u_ramp[i] * shade, reached[i]);
    color = mix(color, red, reached.w);

    // Irrational steps spread the specks evenly, and keep them still from frame to frame.
    float turn = fract(dot(cell, vec2(0.7548777, 0.5698403)));
    if (turn < share.z + share.w) color = turn < share.z ? u_colors[2] : u_colors[3];

    float rows = u_weight * dot(own, vec4(1.0));
    float crowding = min(log(max(rows, 1.0)) / log(u_peak), 1.0);
    float opacity = min(rows, 1.0) * mix(u_floor, 1.0, crowding);
    gl_FragColor = vec4(color, 1.0) * opacity;

    // A broken row with no other nearby would vanish in the share, so it takes its cell.
    if (lone) gl_FragColor = mix(gl_FragColor, vec4(red, 1.0) * max(opacity, 0.6), u_tint);
}
