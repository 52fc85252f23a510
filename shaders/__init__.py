"""GLSL 1.20 sources, installed as the package ``permgl_shaders``."""
