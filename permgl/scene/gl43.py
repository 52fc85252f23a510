"""Wraps the compute shaders and storage buffers of OpenGL 4.3, which VisPy's gloo lacks.

The few extra functions come from the GL library that VisPy loaded, so they act on its context.
A failure raises RuntimeError, as VisPy's own do.
"""

from ctypes import byref, c_int, c_int64, c_ssize_t, c_uint, c_void_p
from functools import cache
from typing import Any

import numpy as np
from vispy.gloo import gl
from vispy.gloo.gl import gl2

from permgl.scene.visuals import source

STATIC_DRAW = 0x88E4
DYNAMIC_COPY = 0x88EA
_STREAM_READ = 0x88E1
_COMPUTE_SHADER = 0x91B9
_STORAGE_BUFFER = 0x90D2
_MAX_STORAGE_BLOCK_SIZE = 0x90DE
_ALL_BARRIERS = 0xFFFFFFFF
_COPY_READ = 0x8F36
_COPY_WRITE = 0x8F37
_WRITE_ONLY = 0x88B9
_RGBA32F = 0x8814

_ARGUMENTS = {
    "glBindBufferBase": (c_uint, c_uint, c_uint),
    "glBindImageTexture": (c_uint, c_uint, c_int, c_uint, c_int, c_uint, c_uint),
    "glBufferData": (c_uint, c_ssize_t, c_void_p, c_uint),
    "glCopyBufferSubData": (c_uint, c_uint, c_ssize_t, c_ssize_t, c_ssize_t),
    "glDispatchCompute": (c_uint, c_uint, c_uint),
    "glGetBufferSubData": (c_uint, c_ssize_t, c_ssize_t, c_void_p),
    "glGetInteger64v": (c_uint, c_void_p),
    "glMemoryBarrier": (c_uint,),
}

Uniform = int | float | tuple[int, ...] | tuple[float, ...]


@cache
def _function(name: str) -> Any:
    return gl2._get_gl_func(name, None, _ARGUMENTS[name])


class Buffer:
    """An OpenGL buffer object of `size` bytes with the hint `usage`, filled with `data` if given.
    It must be deleted explicitly.
    """

    def __init__(self, size: int, usage: int, data: np.ndarray | None = None) -> None:
        self.size = size
        self._handle = gl.glCreateBuffer()
        gl.glBindBuffer(_COPY_WRITE, self._handle)
        _function("glBufferData")(_COPY_WRITE, size, None if data is None else data.ctypes, usage)
        gl.check_error("making a buffer")

    def bind(self, binding: int) -> None:
        """Bind the buffer as the shader storage block with the index `binding`."""
        _function("glBindBufferBase")(_STORAGE_BUFFER, binding, self._handle)

    def read(self, length: int) -> np.ndarray:
        """Return the buffer's first `length` values as uint32.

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
        """Delete the OpenGL buffer, freeing its GPU memory."""
        gl.glDeleteBuffer(self._handle)


class Program:
    """The compute shader `shaders/NAME.comp`, compiled and linked."""

    def __init__(self, name: str) -> None:
        self._handle = gl.glCreateProgram()
        self._locations: dict[str, int] = {}
        shader = gl.glCreateShader(_COMPUTE_SHADER)
        gl.glShaderSource(shader, source(f"{name}.comp"))
        gl.glCompileShader(shader)
        gl.glAttachShader(self._handle, shader)
        gl.glLinkProgram(self._handle)
        log = gl.glGetShaderInfoLog(shader)
        gl.glDeleteShader(shader)
        if not gl.glGetProgramParameter(self._handle, gl.GL_LINK_STATUS):
            raise RuntimeError(f"{name}.comp: {log} {gl.glGetProgramInfoLog(self._handle)}")

    def set(self, **uniforms: Uniform) -> None:
        """Set uniforms, each named without its "u_" prefix."""
        gl.glUseProgram(self._handle)
        for name, value in uniforms.items():
            if name not in self._locations:
                self._locations[name] = gl.glGetUniformLocation(self._handle, f"u_{name}")
            values = value if isinstance(value, tuple) else (value,)
            kind = "i" if isinstance(values[0], int) else "f"
            getattr(gl, f"glUniform{len(values)}{kind}")(self._locations[name], *values)

    def run(self, groups: int) -> None:
        """Dispatch the compute shader on `groups` work groups, without waiting for it to finish."""
        gl.glUseProgram(self._handle)
        _function("glDispatchCompute")(groups, 1, 1)

    def delete(self) -> None:
        """Delete the OpenGL program."""
        gl.glDeleteProgram(self._handle)


def largest_storage_block() -> int:
    """Return the size in bytes of the largest buffer that this driver lets a shader use."""
    size = c_int64()
    _function("glGetInteger64v")(_MAX_STORAGE_BLOCK_SIZE, byref(size))
    return size.value


def bind_image(texture: int) -> None:
    """Bind the RGBA32F texture with the OpenGL name `texture` to image unit 0, for shaders to
    write.
    """
    _function("glBindImageTexture")(0, texture, 0, 0, 0, _WRITE_ONLY, _RGBA32F)


def barrier() -> None:
    """Issue a full memory barrier, so that later GL commands see what compute shaders have written.
    Raise RuntimeError if OpenGL has reported an error.
    """
    _function("glMemoryBarrier")(_ALL_BARRIERS)
    gl.check_error("in a compute shader")
