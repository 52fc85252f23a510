"""The VisPy visuals. Each draws into the current viewport; their GLSL is in `shaders/`."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from vispy.visuals import Visual

from permgl.playback.cloud import MOST_CLASSES
from permgl.playback.outputs import UNCHANGED
from permgl.playback.points import Points
from permgl.support import theme

# Blending leaves the picture's own opacity alone, or the desktop would show through.
OVER = ("src_alpha", "one_minus_src_alpha", "one", "one_minus_src_alpha")
PREMULTIPLIED = ("one", "one_minus_src_alpha")
REPLACE = ("one", "zero")


STATES = 4 * MOST_CLASSES  # the length of the shaders' u_colors


@cache
def state_colours(classes: int, signed: bool = False) -> np.ndarray:
    """(STATES, RGB): the colour of each state of some `Points`."""
    if signed:
        return np.resize([theme.rgb(colour) for colour in theme.CHANGES], (STATES, 3))
    shades = theme.CLASS_SHADES if classes > 1 else [theme.OUTCOMES[:2]] * MOST_CLASSES
    return np.array([theme.rgb(c) for pair in shades for c in (*pair, *theme.OUTCOMES[2:])])


@cache
def source(name: str) -> str:
    """A file of `shaders/`, with those that it names in `#include` lines put in."""
    text = files("permgl_shaders").joinpath(name).read_text(encoding="utf-8")
    return re.sub(r'#include "(.+)"', lambda match: source(match[1]), text)


class _Shaded(Visual):
    def __init__(
        self, vertex: str, fragment: str, mode: str, blending: tuple[str, ...], **constants: int
    ) -> None:
        version, rest = source(f"{fragment}.frag").split("\n", 1)
        defines = [f"#define {name} {value}" for name, value in constants.items()]
        super().__init__(source(f"{vertex}.vert"), "\n".join([version, *defines, rest]))
        self._draw_mode = mode
        self.set_gl_state(depth_test=False, blend=True, blend_func=blending)

    def set(self, **uniforms: Any) -> None:
        for name, value in uniforms.items():
            self.shared_program[f"u_{name}"] = value

    def _prepare_transforms(self, view: Visual) -> None:
        """The shaders take the camera's rectangle as a uniform instead."""


class PointsVisual(_Shaded):
    """Rows on their way between two places, as "dot" or "shape" points.

    Their colours tell their states, unless all are to have one `colour`.
    """

    def __init__(self, style: str, colour: str | None = None) -> None:
        super().__init__("points", style, "points", OVER)
        self._uploaded: Points | None = None
        self._colours: np.ndarray | None = None
        self._plain = None if colour is None else np.tile(theme.rgb(colour), (STATES, 1))
        if style == "shape":
            self.set(rim=theme.rgb(theme.PANEL))

    def paint(self, points: Points, **uniforms: Any) -> None:
        """Draw the points, which are uploaded only if they are not those of the last call."""
        if not len(points):
            return
        if points is not self._uploaded:
            self._uploaded = points
            names = ("a_from_x", "a_from_y", "a_to_x", "a_to_y", "a_state")
            for name, values in zip(names, points.arrays, strict=True):
                self.shared_program[name] = values.astype(np.float32, copy=False)
        colours = (
            state_colours(points.classes, points.signed) if self._plain is None else self._plain
        )
        if colours is not self._colours:
            self._colours = colours
            # One by one: given a whole array for a second time, VisPy sets only its first.
            self.set(**{f"colors[{index}]": colour for index, colour in enumerate(colours)})
        self.set(unchanged=UNCHANGED if points.signed else -1, **uniforms)
        self.draw()


class QuadVisual(_Shaded):
    """A fragment shader run over the whole viewport."""

    def __init__(
        self, fragment: str, blending: tuple[str, ...] = PREMULTIPLIED, **constants: int
    ) -> None:
        super().__init__("quad", fragment, "triangle_strip", blending, **constants)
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


class BandVisual(_Shaded):
    """A see-through area between two lines."""

    def __init__(self, colour: str, opacity: float) -> None:
        super().__init__("lines", "lines", "triangles", OVER)
        self._colour = (*theme.rgb(colour), opacity)

    def upload(self, steps: np.ndarray) -> None:
        """`steps` is (steps, 2 ends, 3): the pixel across, and those of the bottom and the top."""
        far, side = np.array([(0, 0, 1, 1, 0, 1), (-1, 1, -1, -1, 1, 1)])
        across, bottom, top = np.moveaxis(steps[:, far], -1, 0)
        half = (top - bottom) / 2
        offset = side * (half + 0.5)
        attributes = {
            "a_pixel": np.dstack([across, bottom + half + offset]).reshape(-1, 2),
            "a_edge": np.dstack([offset, half]).reshape(-1, 2),
            "a_color": np.tile(self._colour, (offset.size, 1)),
        }
        for name, values in attributes.items():
            self.shared_program[name] = values.astype(np.float32)

    def paint(self, viewport: tuple[int, int]) -> None:
        """Draw what was last uploaded."""
        self.set(viewport=viewport)
        self.draw()
