"""GLSL sources, installed as the package ``permgl_shaders``: 1.20 to draw, 4.30 to count."""
