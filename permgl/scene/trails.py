"""The few rows that a slow shuffle follows: each a large point, with a trail back to its start."""

import weakref
from dataclasses import replace

import numpy as np

from permgl.playback import following
from permgl.playback.points import Points
from permgl.playback.recent import Recent
from permgl.playback.replay import Output
from permgl.scene import marks
from permgl.scene.glyphs import LARGEST
from permgl.scene.panel import Panel
from permgl.scene.picture import Picture
from permgl.scene.rail import strip_view
from permgl.scene.visuals import LinesVisual, PointsVisual
from permgl.support import theme

# A followed row is three dots on top of each other: two rings, then its own colour. Sizes in units.
DOTS = ((20, theme.BACKGROUND), (17, theme.TEXT), (12, None))


class Trails:
    """Those of one panel. They show only where the trial moves the panel's rows."""

    def __init__(self, on_rail: bool) -> None:
        self._on_rail = on_rail
        self._lines = LinesVisual()
        self._dots = [(size, PointsVisual("dot", colour)) for size, colour in DOTS]
        self._chosen = Recent(1)

    def paint(self, picture: Picture, panel: Panel, scale: float) -> None:
        """Draw into the panel's viewport."""
        frame = picture.frame
        if not frame.followed:
            return
        key = (
            weakref.ref(picture.cloud),
            picture.columns,
            picture.rail,
            picture.change,
            frame.trial,
        )
        points = self._chosen.get(key, lambda: self._choose(picture))
        view = strip_view(panel.view) if self._on_rail else panel.view
        paths = marks.paths(panel, points, frame.blend, view)
        # A curve is white, so trails beside one are grey.
        colour = theme.MUTED if picture.cloud.curve(picture.columns) else theme.TEXT
        trails = [line for path in paths for line in marks.trail(*path, scale, colour)]
        self._lines.paint(trails, panel.box[2:])
        uniforms = {"view": view, "blend": frame.blend, "tint": frame.tint, "opacity": 1}
        unit = min(scale, LARGEST / DOTS[0][0])
        for size, dot in self._dots:
            dot.paint(points, size=size * unit, **uniforms)

    def _choose(self, picture: Picture) -> Points:
        rows = np.arange(min(picture.shown.size, following.CANDIDATES))
        points = marks.points_of(picture, rows, self._on_rail)
        most, gap = (2, 0.55) if self._on_rail else (5, 0.06)
        if not self._on_rail and isinstance(picture.columns[1], Output):
            most, gap = 3, 0.15  # slanting paths cross
        outcomes = replace(points, state=picture.shown.states(picture.frame.trial, rows))
        return points.take(following.choose(outcomes, most, gap))
