#version 120
// A large point whose outline tells the row's true class: circle, triangle, square, diamond or
// cross. Each outline is a distance to its edge; a dark rim keeps overlapping points apart.

uniform float u_size;
uniform float u_opacity;
uniform vec3 u_rim;

varying vec3 v_color;
varying float v_shape;

float distance_outside(vec2 p) {
    vec2 q = abs(p);
    if (v_shape < 0.5) return length(p) - 0.38;
    if (v_shape < 1.5) return max(0.866 * q.x - 0.5 * p.y - 0.21, p.y - 0.36);
    if (v_shape < 2.5) return max(q.x, q.y) - 0.34;
    if (v_shape < 3.5) return 0.707 * (q.x + q.y) - 0.33;
    return max(min(q.x, q.y) - 0.15, max(q.x, q.y) - 0.44);
}

void main() {
    float outside = distance_outside(gl_PointCoord - 0.5) * u_size;
    vec3 color = mix(v_color, u_rim, clamp(outside + 0.5, 0.0, 1.0));
    gl_FragColor = vec4(color, u_opacity * clamp(1.2 - outside, 0.0, 1.0));
}
