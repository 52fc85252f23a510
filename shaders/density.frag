#version 120
// Colours one cell of the density from its counts. CLASSES is defined when it is compiled.
//
// Opacity tells the number of rows. Teal and red would average to grey, so a cell leans to the
// colour of one of its rows, picked at random: an area that is a tenth broken has a tenth of its
// cells red, as it would look with single points.

uniform sampler2D u_counts;  // four states to a texel; one grid above another by class
uniform vec2 u_cells;        // across and up
uniform float u_weight;      // the rows that each count stands for
uniform float u_peak;        // the rows in a cell that reach full opacity
uniform float u_floor;       // the opacity of a single row
uniform float u_grain;       // 1 for the colour of the picked row, 0 for the mean of all
uniform float u_lone;        // 1 to bring out a broken row that has no other nearby
uniform vec3 u_colors[20];   // by state

varying vec2 v_uv;

vec4 counts(vec2 cell, int label) {
    vec2 inside = clamp(cell, vec2(0.0), u_cells - 1.0) + 0.5;
    return texture2D(u_counts, (inside / u_cells + vec2(0.0, label)) / vec2(1.0, CLASSES));
}

// Returns a number from 0 to 1 that depends only on the cell, so the grain stays still.
float random(vec2 cell) {
    vec3 mixed = fract(cell.xyx * vec3(0.1031, 0.1030, 0.0973));
    mixed += dot(mixed, mixed.yzx + 33.33);
    return 0.999 * fract((mixed.x + mixed.y) * mixed.z);
}

void main() {
    vec2 cell = floor(v_uv * u_cells);
    vec4 own[CLASSES];
    float total = 0.0;
    float broken = 0.0;
    float broken_beside = 0.0;
    vec3 red = vec3(0.0);
    for (int label = 0; label < CLASSES; label++) {
        own[label] = counts(cell, label);
        total += dot(own[label], vec4(1.0));
        broken += own[label].y;
        red += own[label].y * u_colors[4 * label + 1];
        broken_beside += counts(cell + vec2(1.0, 0.0), label).y;
        broken_beside += counts(cell - vec2(1.0, 0.0), label).y;
        broken_beside += counts(cell + vec2(0.0, 1.0), label).y;
        broken_beside += counts(cell - vec2(0.0, 1.0), label).y;
    }

    float pick = random(cell) * total;
    vec3 picked = vec3(0.0);
    vec3 sum = vec3(0.0);
    for (int label = 0; label < CLASSES; label++) {
        for (int outcome = 0; outcome < 4; outcome++) {
            vec3 color = u_colors[4 * label + outcome];
            sum += own[label][outcome] * color;
            if (pick >= 0.0) picked = color;
            pick -= own[label][outcome];
        }
    }
    vec3 color = mix(sum / max(total, 1e-9), picked, u_grain);

    float rows = u_weight * total;
    float crowding = min(log(max(rows, 1.0)) / log(u_peak), 1.0);
    float opacity = min(rows, 1.0) * mix(u_floor, 1.0, crowding);
    if (u_lone > 0.5 && abs(broken - 1.0) < 0.5 && broken_beside < 0.5) {
        color = red;
        opacity = max(opacity, 0.6);
    }
    gl_FragColor = vec4(color, 1.0) * opacity;
}
