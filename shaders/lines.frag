#version 120
// Softens a line's edges over one pixel, which is cheaper than multisampling.

varying vec2 v_edge;
varying vec4 v_color;

void main() {
    gl_FragColor = vec4(v_color.rgb, v_color.a * clamp(v_edge.y + 0.5 - abs(v_edge.x), 0.0, 1.0));
}
