#version 120
// Covers the viewport. v_uv runs from 0 to 1, from the bottom left.

attribute vec2 a_corner;

varying vec2 v_uv;

void main() {
    v_uv = a_corner;
    gl_Position = vec4(a_corner * 2.0 - 1.0, 0.0, 1.0);
}
