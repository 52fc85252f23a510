#version 120
// Shows a texture whose colours are premultiplied by their opacity.

uniform sampler2D u_image;
uniform float u_opacity;

varying vec2 v_uv;

void main() {
    gl_FragColor = texture2D(u_image, v_uv) * u_opacity;
}
