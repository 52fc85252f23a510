#version 120
// Straight lines, each a thin rectangle given in pixels from the viewport's bottom left.

attribute vec2 a_pixel;
attribute vec2 a_edge;  // the distance from the line's middle, and half its width
attribute vec4 a_color;

uniform vec2 u_viewport;

varying vec2 v_edge;
varying vec4 v_color;

void main() {
    v_edge = a_edge;
    v_color = a_color;
    gl_Position = vec4(a_pixel / u_viewport * 2.0 - 1.0, 0.0, 1.0);
}
