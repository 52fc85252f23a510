#version 120
// Colours one cell of the density by how its rows' predictions changed.
//
// Opacity tells the number of rows, as in density.frag. The colour is the mean of the rows' own
// colours, which is what the single points would look like from afar.

uniform sampler2D u_counts;  // steps 0 to 3, from the largest fall; above them steps 4 to 6
uniform vec2 u_cells;        // across and up
uniform float u_tint;        // 0 before the trial, when no row has changed, and 1 after it
uniform float u_weight;      // the rows that each count stands for
uniform float u_peak;        // the rows in a cell that reach full opacity
uniform float u_floor;       // the opacity of a single row
uniform vec3 u_colors[20];   // by step

varying vec2 v_uv;

void main() {
    vec2 at = (floor(v_uv * u_cells) + 0.5) / u_cells * vec2(1.0, 0.5);
    vec4 lower = texture2D(u_counts, at), upper = texture2D(u_counts, at + vec2(0.0, 0.5));
    vec3 color = vec3(0.0);
    for (int i = 0; i < 4; i++) color += lower[i] * u_colors[i] + upper[i] * u_colors[4 + i];
    float count = dot(lower + upper, vec4(1.0));
    color = mix(u_colors[3], color / max(count, 1e-9), u_tint);

    float rows = u_weight * count;
    float crowding = min(log(max(rows, 1.0)) / log(u_peak), 1.0);
    gl_FragColor = vec4(color, 1.0) * min(rows, 1.0) * mix(u_floor, 1.0, crowding);
}
