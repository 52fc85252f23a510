#version 120
// The rail's histogram. From the bottom, each bin stacks its broken, fixed, still wrong and right
// rows, so the broken share is read against a common baseline.

uniform sampler2D u_tops;  // each layer's top from 0 to 1; row 0 at baseline, row 1 in the trial
uniform float u_tint;
uniform mat4 u_palette;

varying vec2 v_uv;

void main() {
    vec4 before = texture2D(u_tops, vec2(v_uv.x, 0.25));
    vec4 after = texture2D(u_tops, vec2(v_uv.x, 0.75));
    vec4 under = vec4(lessThan(vec4(v_uv.y), mix(before, after, u_tint)));
    vec4 layer = under - vec4(0.0, under.xyz);
    gl_FragColor = u_palette * vec4(0.8 * layer.w, layer.xyz);
}
