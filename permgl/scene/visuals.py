"""The VisPy visuals: points, lines, bands and full-viewport shaders.

Each draws into the current viewport, and uploads only what changed since its last drawing. Their
GLSL is in `shaders/`.
"""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from vispy import gloo
from vispy.visuals import Visual

from permgl.playback.points import Points
from permgl.support import theme

# Blending leaves the picture's own opacity alone, or the desktop would show through.
OVER = ("src_alpha", "one_minus_src_alpha", "one", "one_minus_src_alpha")
PREMULTIPLIED = ("one", "one_minus_src_alpha", "one", "one_minus_src_alpha")
REPLACE = ()

STATES = 20  # the length of the shaders' u_colors

# The six corners of a line's two triangles: at which end each lies, and on which side.
_ENDS = np.array([0, 0, 1, 1, 0, 1])
_SIDES = np.array([-1, 1, -1, -1, 1, 1])

_rgb = cache(theme.rgb)


@cache
def source(name: str) -> str:
    """Return the GLSL text of the file `name` in `shaders/`, with its `#include` lines expanded."""
    text = files("permgl_shaders").joinpath(name).read_text(encoding="utf-8")
    return re.sub(r'#include "(.+)"', lambda match: source(match[1]), text)


class ShaderVisual(Visual):
    """A VisPy visual that draws GL primitives of `mode` with the shader files named `vertex` and
    `fragment`, and the blend factors `blending`. `constants` become `#define`s of the fragment
    shader.
    """

    def __init__(
        self, vertex: str, fragment: str, mode: str, blending: tuple[str, ...], **constants: int
    ) -> None:
        self._blending = blending
        self._uniforms: dict[str, Any] = {}
        self._palette: tuple[str, ...] = ()
        version, rest = source(f"{fragment}.frag").split("\n", 1)
        defines = [f"#define {name} {value}" for name, value in constants.items()]
        super().__init__(source(f"{vertex}.vert"), "\n".join([version, *defines, rest]))
        self._draw_mode = mode

    def set(self, **uniforms: Any) -> None:
        """Set uniforms, each named without its "u_" prefix, to numbers, tuples or textures."""
        for name, value in uniforms.items():
            if self._uniforms.get(name) != value:
                self._uniforms[name] = value
                self.shared_program[f"u_{name}"] = value

    def set_palette(self, palette: tuple[str, ...]) -> None:
        """Set the shader's array `u_colors`, which a point's colour code indexes, from "#rrggbb"
        colours. A short `palette` is repeated to fill it.
        """
        if palette == self._palette:
            return
        self._palette = palette
        # Given a whole array for a second time, VisPy would set only its first element.
        for state in range(STATES):
            self.set(**{f"colors[{state}]": _rgb(palette[state % len(palette)])})

    def _set_attributes(self, **attributes: np.ndarray) -> None:
        for name, values in attributes.items():
            self.shared_program[f"a_{name}"] = values.astype(np.float32, copy=False)

    def _configure_gl_state(self) -> None:
        """Queue the GL commands that set this visual's blending. VisPy's own version of this method
        handles every kind of GL state, and takes as long as the drawing itself.
        """
        queue = gloo.get_current_canvas().context.glir
        if self._blending:
            queue.command("FUNC", "glEnable", "blend")
            queue.command("FUNC", "glBlendFuncSeparate", *self._blending)
        else:
            queue.command("FUNC", "glDisable", "blend")

    def _prepare_transforms(self, view: Visual) -> None:
        """Do nothing. VisPy requires this method, but the shaders take the camera as a uniform."""


class PointsVisual(ShaderVisual):
    """Draws points between their original and shuffled positions, in the style "dot" or "shape"."""

    def __init__(self, style: str) -> None:
        super().__init__("points", style, "points", OVER)
        self._uploaded: Points | None = None
        if style == "shape":
            self.set(rim=_rgb(theme.PANEL))

    def paint(self, points: Points, palette: tuple[str, ...], **uniforms: Any) -> None:
        """Draw `points`, each in the colour of `palette` that its `state` code indexes.

        `uniforms` go to the shaders: the visible rectangle `view`, the fraction `blend` of the way
        to the shuffled positions, the points' `size` in pixels, and their `opacity`.
        """
        if not len(points):
            return
        if points is not self._uploaded:
            self._uploaded = points
            names = ("from_x", "from_y", "to_x", "to_y", "state")
            self._set_attributes(**dict(zip(names, points.arrays, strict=True)))
        self.set_palette(palette)
        self.set(shaped=float(not points.signed), **uniforms)
        self.draw()


class QuadVisual(ShaderVisual):
    """A rectangle that covers the viewport, coloured by the shader `shaders/FRAGMENT.frag`."""

    def __init__(
        self, fragment: str, blending: tuple[str, ...] = PREMULTIPLIED, **constants: int
    ) -> None:
        super().__init__("quad", fragment, "triangle_strip", blending, **constants)
        self._set_attributes(corner=np.array([(0, 0), (1, 0), (0, 1), (1, 1)]))

    def paint(self, **uniforms: Any) -> None:
        """Set the shader's `uniforms`, named without their "u_" prefix, and fill the viewport."""
        self.set(**uniforms)
        self.draw()


class Segment(NamedTuple):
    """A straight line between two pixels, which are counted from the viewport's bottom left."""

    x1: float
    y1: float
    x2: float
    y2: float
    width: float
    colour: str
    opacity: float = 1.0


class LinesVisual(ShaderVisual):
    """Draws straight line segments of any width and colour, with antialiased edges."""

    def __init__(self) -> None:
        super().__init__("lines", "lines", "triangles", OVER)
        self._segments: Sequence[Segment] = ()

    def paint(self, segments: Sequence[Segment], viewport: tuple[int, int]) -> None:
        """Draw the segments in order, into a viewport of the given width and height."""
        if not segments:
            return
        if segments != self._segments:
            self._segments = segments
            self._upload(segments)
        self.set(viewport=viewport)
        self.draw()

    def _upload(self, segments: Sequence[Segment]) -> None:
        """Turn each segment into two triangles, half a pixel wider on each side than the line."""
        numbers = np.array([segment[:5] for segment in segments])[:, None]
        start = numbers[..., :2]
        along = numbers[..., 2:4] - start
        half_width = numbers[..., 4:] / 2
        length = np.linalg.norm(along, axis=2, keepdims=True) + 1e-9
        normal = along[..., ::-1] * (-1, 1) / length
        offset = _SIDES[:, None] * (half_width + 0.5)
        colours = [(*_rgb(segment.colour), segment.opacity) for segment in segments]
        self._set_attributes(
            pixel=(start + _ENDS[:, None] * along + offset * normal).reshape(-1, 2),
            edge=np.dstack(np.broadcast_arrays(offset, half_width)).reshape(-1, 2),
            color=np.repeat(colours, 6, axis=0),
        )


class BandVisual(ShaderVisual):
    """Draws a translucent area between a lower and an upper line, such as a confidence band."""

    def __init__(self, colour: str, opacity: float) -> None:
        super().__init__("lines", "lines", "triangles", OVER)
        self._colour = (*_rgb(colour), opacity)

    def upload(self, steps: np.ndarray) -> None:
        """Set the band's shape from `steps`, an array of (segments, 2 ends, 3) that holds the x,
        the lower y and the upper y of each end, in pixels.
        """
        across, bottom, top = np.moveaxis(steps[:, _ENDS], -1, 0)
        half_height = (top - bottom) / 2
        offset = _SIDES * (half_height + 0.5)
        self._set_attributes(
            pixel=np.dstack([across, bottom + half_height + offset]).reshape(-1, 2),
            edge=np.dstack([offset, half_height]).reshape(-1, 2),
            color=np.tile(self._colour, (offset.size, 1)),
        )

    def paint(self, viewport: tuple[int, int]) -> None:
        """Draw the band that was last uploaded, into a `viewport` of this width and height."""
        self.set(viewport=viewport)
        self.draw()
