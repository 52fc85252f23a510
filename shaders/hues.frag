#version 120
// Colours the density. Colours are chosen, never averaged, since teal and red average to grey: the
// broken share picks a hue, and fixed and still wrong rows get their share of the cells as specks.

uniform sampler2D u_shares;  // the root of the broken share, the fixed and wrong shares, opacity
uniform vec2 u_grid;         // full-resolution cells across and up
uniform float u_opacity;
uniform mat4 u_palette;
uniform mat4 u_ramp;         // the hues after the first, which is the colour of a right row

varying vec2 v_uv;

void main() {
    vec4 shares = texture2D(u_shares, v_uv);
    vec4 reached = clamp(4.0 * shares.x - vec4(0.0, 1.0, 2.0, 3.0), 0.0, 1.0);
    vec3 color = u_palette[0].rgb;
    for (int i = 0; i < 4; i++) color = mix(color, u_ramp[i].rgb, reached[i]);

    // Irrational steps spread the specks evenly, and keep them still from frame to frame.
    float turn = fract(dot(floor(v_uv * u_grid), vec2(0.7548777, 0.5698403)));
    if (turn < shares.y + shares.z) color = turn < shares.y ? u_palette[2].rgb : u_palette[3].rgb;
    gl_FragColor = vec4(color, 1.0) * (shares.w * u_opacity);
}
