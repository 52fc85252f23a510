"""The effect curve and its band, over the prediction view."""

from itertools import pairwise

import numpy as np

from permgl.playback.curve import Curve
from permgl.scene.marks import outlined
from permgl.scene.panel import Panel
from permgl.scene.visuals import BandVisual, LinesVisual, Segment
from permgl.support import theme


class CurvePainter:
    """Draws into the scatter's viewport, and uploads only when the curve or the camera changes."""

    def __init__(self) -> None:
        self._band, self._lines = BandVisual(theme.TEXT, 0.3), LinesVisual()
        self._shown: tuple = ()
        self._segments: list[Segment] = []

    def paint(self, curve: Curve, panel: Panel, scale: float) -> None:
        """The band first, then the line with its dark edge."""
        if self._shown != (shown := (curve, panel.view, panel.box, scale)):
            self._shown = shown
            view, (width, height) = panel.view, panel.box[2:]
            pixels = (
                (piece.T - [view.left, *[view.bottom] * 3])
                * [width / view.width, *[height / view.height] * 3]
                for piece in curve.pieces
            )
            steps = np.array([pair for piece in pixels for pair in pairwise(piece)])
            self._band.upload(steps[..., [0, 2, 3]])
            ends = steps[..., :2].tolist()
            lines = (
                Segment(x1, y1, x2, y2, 3.2 * scale, theme.TEXT) for (x1, y1), (x2, y2) in ends
            )
            edges, cores = zip(*(outlined(line, scale) for line in lines), strict=True)
            self._segments = [*edges, *cores]
        self._band.paint(panel.box[2:])
        self._lines.paint(self._segments, panel.box[2:])
