#version 120
// Turns counts of outcomes into each cell's opacity and shares, which hues.frag then colours.
//
// The counts are either those of every row, or those of a sample on a coarser grid. A sample is
// smoothed and scaled up, and a cell gets the chance that it is occupied (Poisson), so that both
// give the same brightness on average.

uniform sampler2D u_counts;  // right, broken, fixed, still wrong
uniform vec2 u_cell;         // one cell, in texture coordinates
uniform float u_weight;      // rows in a full-resolution cell for each count
uniform float u_sampled;     // 1 for a sample, 0 for every row
uniform float u_peak;        // the rows in a cell that reach full opacity
uniform float u_floor;       // the opacity of a single row

varying vec2 v_uv;

void main() {
    vec4 own = texture2D(u_counts, v_uv);
    vec4 near = vec4(0.0);
    for (float y = -1.0; y < 1.5; y++)
        for (float x = -1.0; x < 1.5; x++)
            near += texture2D(u_counts, v_uv + vec2(x, y) * u_cell)
                * (2.0 - abs(x)) * (2.0 - abs(y)) / 16.0;

    float rows = dot(mix(own, near, u_sampled), vec4(u_weight));
    float occupied = mix(min(rows, 1.0), 1.0 - exp(-rows), u_sampled);
    float crowding = min(log(max(rows, 1.0)) / log(u_peak), 1.0);
    float opacity = u_floor * occupied + (1.0 - u_floor) * crowding;

    vec4 share = near / max(dot(near, vec4(1.0)), 1e-9);
    gl_FragColor = vec4(sqrt(share.y), share.zw, opacity);

    // A broken row with no other nearby would vanish in the share, so it takes its cell.
    if (u_sampled < 0.5 && own.y > 0.5 && near.y < 0.26)
        gl_FragColor = vec4(1.0, 0.0, 0.0, max(opacity, 0.6));
}
