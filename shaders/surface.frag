#version 120
// Shades the scatter's background by the model's mean prediction, fading out away from the rows.

uniform sampler2D u_surface;  // red: the prediction from 0 to 1; green: how near real rows are
uniform vec4 u_window;        // the view in the texture's coordinates: left, bottom, width, height
uniform vec3 u_low;           // the colours of the lowest prediction and of the highest
uniform vec3 u_high;
uniform vec3 u_panel;         // the colour where there are no rows

varying vec2 v_uv;

void main() {
    vec2 texel = texture2D(u_surface, u_window.xy + v_uv * u_window.zw).rg;
    gl_FragColor = vec4(mix(u_panel, mix(u_low, u_high, texel.r), texel.g), 1.0);
}
