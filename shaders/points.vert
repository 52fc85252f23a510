#version 120
// Slides each row from its original place to its shuffled one.
//
// Both ends and the outcome are uploaded once for a trial; after that only uniforms change.

attribute float a_from_x;
attribute float a_from_y;
attribute float a_to_x;
attribute float a_to_y;
attribute float a_state;  // the outcome (right, broken, fixed, still wrong) + 4 * the class,
                          // or the step of the change in prediction

uniform vec4 u_view;        // left, right, bottom, top
uniform float u_blend;      // 0 at the original place, 1 at the shuffled one
uniform float u_tint;       // 0 for the baseline's outcome, 1 for the trial's
uniform float u_size;       // physical pixels
uniform float u_unchanged;  // the step of no change; -1 where the states are outcomes
uniform vec3 u_colors[20];  // by state

varying vec3 v_color;
varying float v_shape;

void main() {
    vec2 place = mix(vec2(a_from_x, a_from_y), vec2(a_to_x, a_to_y), u_blend);
    gl_Position = vec4((place - u_view.xz) / (u_view.yw - u_view.xz) * 2.0 - 1.0, 0.0, 1.0);
    gl_PointSize = u_size;

    v_shape = floor(a_state * 0.25);
    float before = 4.0 * v_shape + (a_state - 4.0 * v_shape < 1.5 ? 0.0 : 3.0);
    if (u_unchanged >= 0.0) {
        v_shape = 0.0;
        before = u_unchanged;
    }
    // Teal and red would blend to grey, so each row changes at once, at a moment of its own.
    float moment = 0.99 * fract(997.0 * a_from_x + 577.0 * a_from_y);
    v_color = u_colors[int(u_tint > moment ? a_state : before)];
}
