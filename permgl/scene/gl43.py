"""Compute shaders and storage buffers, which VisPy's gloo lacks.

The few extra functions come from the GL library that VisPy loaded, so they act on its context.
A failure raises RuntimeError, as VisPy's own do.
"""

from ctypes import c_int, c_ssize_t, c_uint, c_void_p
from functools import cache
from typing import Any

import numpy as np
from vispy.gloo import gl
from vispy.gloo.gl import gl2

from permgl.scene.visuals import source

GROUP = 256  # invocations in a work group; every compute shader declares the same

_COMPUTE_SHADER, _STORAGE_BUFFER, _ALL_BARRIERS = 0x91B9, 0x90D2, 0xFFFFFFFF
_COPY_READ, _COPY_WRITE, _WRITE_ONLY, _RGBA32F = 0x8F36, 0x8F37, 0x88B9, 0x8814
STATIC_DRAW, DYNAMIC_COPY, _STREAM_READ = 0x88E4, 0x88EA, 0x88E1

_ARGUMENTS = {
    "glBindBufferBase": (c_uint, c_uint, c_uint),
    "glBindImageTexture": (c_uint, c_uint, c_int, c_uint, c_int, c_uint, c_uint),
    "glBufferData": (c_uint, c_ssize_t, c_void_p, c_uint),
    "glCopyBufferSubData": (c_uint, c_uint, c_ssize_t, c_ssize_t, c_ssize_t),
    "glDispatchCompute": (c_uint, c_uint, c_uint),
    "glGetBufferSubData": (c_uint, c_ssize_t, c_ssize_t, c_void_p),
    "glMemoryBarrier": (c_uint,),
}


@cache
def _function(name: str) -> Any:
    return gl2._get_gl_func(name, None, _ARGUMENTS[name])


class Buffer:
    """Memory on the card, with `data` in it if given. It must be deleted explicitly."""

    def __init__(self, size: int, usage: int, data: np.ndarray | None = None) -> None:
        self.size, self._handle = size, gl.glCreateBuffer()
        gl.glBindBuffer(_COPY_WRITE, self._handle)
        _function("glBufferData")(_COPY_WRITE, size, None if data is None else data.ctypes, usage)
        gl.check_error("making a buffer")

    def bind(self, binding: int) -> None:
        """Serve as the shaders' buffer with this `binding`."""
        _function("glBindBufferBase")(_STORAGE_BUFFER, binding, self._handle)

    def read(self, length: int) -> np.ndarray:
        """The first `length` uint32s.

        They come by way of a copy, since drivers move a buffer that is read to the host's memory.
        """
        values = np.empty(length, np.uint32)
        copy = Buffer(values.nbytes, _STREAM_READ)
        gl.glBindBuffer(_COPY_READ, self._handle)
        _function("glCopyBufferSubData")(_COPY_READ, _COPY_WRITE, 0, 0, values.nbytes)
        _function("glGetBufferSubData")(_COPY_WRITE, 0, values.nbytes, values.ctypes)
        copy.delete()
        gl.check_error("reading a buffer")
        return values

    def delete(self) -> None:
        """Free the memory."""
        gl.glDeleteBuffer(self._handle)


class Program:
    """The compute shader `shaders/NAME.comp`."""

    def __init__(self, name: str) -> None:
        shader, self._handle = gl.glCreateShader(_COMPUTE_SHADER), gl.glCreateProgram()
        gl.glShaderSource(shader, source(f"{name}.comp"))
        gl.glCompileShader(shader)
        gl.glAttachShader(self._handle, shader)
        gl.glLinkProgram(self._handle)
        log = gl.glGetShaderInfoLog(shader)
        gl.glDeleteShader(shader)
        if not gl.glGetProgramParameter(self._handle, gl.GL_LINK_STATUS):
            raise RuntimeError(f"{name}.comp: {log} {gl.glGetProgramInfoLog(self._handle)}")

    def run(self, invocations: int, **uniforms: Any) -> None:
        """Each uniform is a Python int or float, or a sequence of either."""
        gl.glUseProgram(self._handle)
        for name, value in uniforms.items():
            values = np.ravel(value).tolist()
            setter = f"glUniform{len(values)}{'i' if isinstance(values[0], int) else 'f'}"
            getattr(gl, setter)(gl.glGetUniformLocation(self._handle, f"u_{name}"), *values)
        _function("glDispatchCompute")(-(-invocations // GROUP), 1, 1)

    def delete(self) -> None:
        """Free the program."""
        gl.glDeleteProgram(self._handle)


def bind_image(texture: int) -> None:
    """Let shaders write to an RGBA32F texture as their image 0."""
    _function("glBindImageTexture")(0, texture, 0, 0, 0, _WRITE_ONLY, _RGBA32F)


def barrier() -> None:
    """Make whatever comes next see what the shaders so far have written."""
    _function("glMemoryBarrier")(_ALL_BARRIERS)
    gl.check_error("in a compute shader")
