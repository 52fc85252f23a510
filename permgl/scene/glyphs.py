"""Rows drawn one by one."""

import numpy as np

from permgl.analysis.collectors.outcomes import BROKEN
from permgl.playback.outputs import UNCHANGED
from permgl.playback.points import Points
from permgl.playback.recent import Recent
from permgl.playback.timeline import Frame
from permgl.playback.view import View
from permgl.scene.visuals import PointsVisual

SHAPED = 6.0  # the least size, in units, at which a shape can be made out
RARE = 0.02  # broken or changed rows up to this share are drawn again on top, not left buried
LARGEST = 60  # pixels; some drivers draw no larger point


def size_for(count: float) -> float:
    """A point's size in units when `count` are in view: 11 for 100, 2.8 for 20,000."""
    return min(13.0, 37 * max(count, 1) ** -0.26)


class Glyphs:
    """Dots or, where they are large enough, a shape for each class."""

    def __init__(self) -> None:
        self._visuals = {
            (style, rare): PointsVisual(style)
            for style in ("dot", "shape")
            for rare in (False, True)
        }
        self._rare = Recent(1)

    def paint(
        self,
        points: Points,
        view: View,
        frame: Frame,
        size: float,
        scale: float,
        opacity: float = 1,
    ) -> None:
        """`size` is in units, and `scale` is the pixels to a unit."""
        # An outline fills less of its square than a dot does.
        style, pixels = ("shape", 1.3 * size * scale) if size >= SHAPED else ("dot", size * scale)
        uniforms = {"view": view, "blend": frame.blend, "tint": frame.tint, "opacity": opacity}
        uniforms["size"] = min(LARGEST, max(1.0, pixels))
        self._visuals[style, False].paint(points, **uniforms)
        if frame.tint:
            rare = self._rare.get(points, lambda: _rare(points))
            self._visuals[style, True].paint(rare, **uniforms)


def _rare(points: Points) -> Points:
    rows = np.flatnonzero(
        points.state != UNCHANGED if points.signed else points.state & 3 == BROKEN
    )
    return points.take(rows if len(rows) <= RARE * len(points) else rows[:0])
