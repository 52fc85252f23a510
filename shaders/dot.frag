#version 120
// A small round point with a soft edge one pixel wide.

uniform float u_size;
uniform float u_opacity;

varying vec3 v_color;

void main() {
    float inside = (0.5 - length(gl_PointCoord - 0.5)) * u_size + 0.5;
    gl_FragColor = vec4(v_color, u_opacity * clamp(inside, 0.0, 1.0));
}
