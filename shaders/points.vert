#version 120
// Slides each row from its original place to its shuffled one.
//
// Both ends and the outcome are uploaded once for a trial; after that only uniforms change. The
// colour is the palette times a vector with one weight for each outcome, so the identity matrix
// turns the same shader into a counter of outcomes (see count.frag).

attribute float a_from_x;
attribute float a_from_y;
attribute float a_to_x;
attribute float a_to_y;
attribute float a_state;  // the outcome (right, broken, fixed, still wrong) + 4 * the shape

uniform vec4 u_view;     // left, right, bottom, top
uniform float u_blend;   // 0 at the original place, 1 at the shuffled one
uniform float u_tint;    // 0 for the baseline's outcome, 1 for the trial's
uniform float u_size;    // physical pixels
uniform mat4 u_palette;  // a column for each outcome

varying vec4 v_color;
varying float v_shape;

vec4 only(float outcome) {
    return vec4(equal(vec4(outcome), vec4(0.0, 1.0, 2.0, 3.0)));
}

void main() {
    vec2 place = mix(vec2(a_from_x, a_from_y), vec2(a_to_x, a_to_y), u_blend);
    gl_Position = vec4((place - u_view.xz) / (u_view.yw - u_view.xz) * 2.0 - 1.0, 0.0, 1.0);
    gl_PointSize = u_size;

    v_shape = floor(a_state * 0.25);
    float after = a_state - 4.0 * v_shape;
    float before = after < 1.5 ? 0.0 : 3.0;
    v_color = u_palette * mix(only(before), only(after), u_tint);
}
