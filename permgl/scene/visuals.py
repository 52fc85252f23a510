"""The VisPy visuals. Each draws into the current viewport; their GLSL is in `shaders/`."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from vispy import gloo
from vispy.visuals import Visual

from permgl import theme
from permgl.playback.sample import Points

# Blending leaves the picture's own opacity alone, or the desktop would show through.
OVER = ("src_alpha", "one_minus_src_alpha", "one", "one_minus_src_alpha")
PREMULTIPLIED = ("one", "one_minus_src_alpha")
ADD = ("one", "one")
REPLACE = ("one", "zero")


def palette(colours: Sequence[str]) -> np.ndarray:
    """Four colours as the columns of a GLSL mat4."""
    return np.array([(*theme.rgb(colour), 1) for colour in colours], np.float32)


OUTCOME_PALETTE = palette(theme.OUTCOMES)


@cache
def _source(name: str) -> str:
    return files("permgl_shaders").joinpath(name).read_text(encoding="utf-8")


class _Shaded(Visual):
    def __init__(self, vertex: str, fragment: str, mode: str, blending: tuple[str, ...]) -> None:
        super().__init__(_source(f"{vertex}.vert"), _source(f"{fragment}.frag"))
        self._draw_mode = mode
        self.set_gl_state(depth_test=False, blend=True, blend_func=blending)

    def set(self, **uniforms: Any) -> None:
        for name, value in uniforms.items():
            self.shared_program[f"u_{name}"] = value

    def _prepare_transforms(self, view: Visual) -> None:
        """The shaders take the camera's rectangle as a uniform instead."""


class PointsVisual(_Shaded):
    """Rows on their way between two places, as "dot", "shape" or "count" points."""

    def __init__(self, style: str) -> None:
        counting = style == "count"
        super().__init__("points", style, "points", ADD if counting else OVER)
        self._buffers: dict[str, gloo.VertexBuffer] = {}
        self._uploaded: dict[str, np.ndarray] = {}
        self._count = 0
        self.set(palette=np.eye(4) if counting else OUTCOME_PALETTE)
        if style == "shape":
            self.set(rim=theme.rgb(theme.PANEL))

    def paint(self, points: Points, count: int, **uniforms: Any) -> None:
        """Draw the first `count` points. Only arrays that are new get uploaded."""
        count = min(count, len(points))
        if not count:
            return
        for name, values in vars(points).items():
            fresh = self._uploaded.get(name) is not values
            if fresh:
                self._uploaded[name] = values
                if name not in self._buffers:
                    self._buffers[name] = gloo.VertexBuffer()
                self._buffers[name].set_data(values)
            if fresh or count != self._count:
                self.shared_program[f"a_{name}"] = self._buffers[name][:count]
        self._count = count
        self.set(**uniforms)
        self.draw()


class QuadVisual(_Shaded):
    """A fragment shader run over the whole viewport."""

    def __init__(self, fragment: str, blending: tuple[str, ...] = PREMULTIPLIED) -> None:
        super().__init__("quad", fragment, "triangle_strip", blending)
        self.shared_program["a_corner"] = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], np.float32)

    def paint(self, **uniforms: Any) -> None:
        self.set(**uniforms)
        self.draw()


class Segment(NamedTuple):
    """A line between two pixels, counted from the viewport's bottom left."""

    x1: float
    y1: float
    x2: float
    y2: float
    width: float
    colour: str
    opacity: float = 1.0


class LinesVisual(_Shaded):
    """Smooth straight lines."""

    def __init__(self) -> None:
        super().__init__("lines", "lines", "triangles", OVER)
        self._segments: Sequence[Segment] = ()

    def paint(self, segments: Sequence[Segment], viewport: tuple[int, int]) -> None:
        if not segments:
            return
        if segments != self._segments:
            self._segments = segments
            self._upload(segments)
        self.set(viewport=viewport)
        self.draw()

    def _upload(self, segments: Sequence[Segment]) -> None:
        numbers = np.array([segment[:5] for segment in segments])[:, None]
        start, along, half = (
            numbers[..., :2],
            numbers[..., 2:4] - numbers[..., :2],
            numbers[..., 4:] / 2,
        )
        normal = along[..., ::-1] * (-1, 1) / (np.linalg.norm(along, axis=2, keepdims=True) + 1e-9)
        # The six corners of two triangles: how far along the line, and on which side.
        far, side = np.array([(0, 0, 1, 1, 0, 1), (-1, 1, -1, -1, 1, 1)])[..., None]
        offset = side * (half + 0.5)
        colours = [(*theme.rgb(segment.colour), segment.opacity) for segment in segments]
        attributes = {
            "a_pixel": (start + far * along + offset * normal).reshape(-1, 2),
            "a_edge": np.dstack(np.broadcast_arrays(offset, half)).reshape(-1, 2),
            "a_color": np.repeat(colours, 6, axis=0),
        }
        for name, values in attributes.items():
            self.shared_program[name] = values.astype(np.float32)
