#version 120
// Slides each row from its original place to its shuffled one.
//
// Both ends and the state are uploaded once for a trial. After that, only uniforms change.

attribute float a_from_x;
attribute float a_from_y;
attribute float a_to_x;
attribute float a_to_y;
attribute float a_state;  // the outcome + 4 * the class, or the step of the change in prediction

uniform vec4 u_view;        // left, right, bottom, top
uniform float u_blend;      // 0 at the original place, 1 at the shuffled one
uniform float u_size;       // physical pixels
uniform float u_shaped;     // 1 if a state's class picks the point's shape, and 0 for circles
uniform vec3 u_colors[20];  // by state

varying vec3 v_color;
varying float v_shape;

void main() {
    vec2 place = mix(vec2(a_from_x, a_from_y), vec2(a_to_x, a_to_y), u_blend);
    gl_Position = vec4((place - u_view.xz) / (u_view.yw - u_view.xz) * 2.0 - 1.0, 0.0, 1.0);
    gl_PointSize = u_size;
    v_shape = u_shaped * floor(a_state * 0.25);
    v_color = u_colors[int(a_state)];
}
