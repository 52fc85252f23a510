#version 120
// The rail's histogram: in each column of pixels, up to eight layers stacked from the bottom.

uniform sampler2D u_tops;  // each layer's top from 0 to 1: four in row 0, the next four in row 1
uniform mat4 u_lower;      // the colours of the first four layers
uniform mat4 u_upper;

varying vec2 v_uv;

void main() {
    vec4 lower = vec4(lessThan(vec4(v_uv.y), texture2D(u_tops, vec2(v_uv.x, 0.25))));
    vec4 upper = vec4(lessThan(vec4(v_uv.y), texture2D(u_tops, vec2(v_uv.x, 0.75))));
    // A pixel lies in the first layer whose top is above it.
    gl_FragColor = u_lower * (lower - vec4(0.0, lower.xyz));
    gl_FragColor += u_upper * (upper - vec4(lower.w, upper.xyz));
}
