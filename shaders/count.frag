#version 120
// Adds a row to its cell of a float texture, in the channel of its outcome.

varying vec4 v_color;

void main() {
    gl_FragColor = v_color;
}
