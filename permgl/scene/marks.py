"""Draws the lines on the plots: grids, decision boundaries, the mean-prediction curve, the selected
rectangle, and the trails that show how a few rows move in a shuffle.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from permgl.playback import picking
from permgl.playback.axis import Axis
from permgl.playback.cache import LruCache
from permgl.playback.mean_prediction import EffectLine, Shading
from permgl.playback.picking import Rectangle
from permgl.playback.picture import Picture
from permgl.playback.points import Points, View
from permgl.playback.replay import Output
from permgl.scene.axes import Label
from permgl.scene.layout import Panel
from permgl.scene.rail import on_strip, strip_view
from permgl.scene.scatter import LARGEST
from permgl.scene.visuals import BandVisual, LinesVisual, PointsVisual, Segment
from permgl.support import theme

Pixel = tuple[float, float]

# A followed row is three dots on top of each other: two rings, then its own colour. Sizes in units.
RINGS = ((20, theme.BACKGROUND), (17, theme.TEXT))
DOT = 12


def outlined(lines: Iterable[Segment], scale: float) -> list[Segment]:
    """Return line segments that draw `lines` over wider dark copies, which keep them visible on
    light points. `scale` is the pixels per layout unit.
    """
    cores = list(lines)
    edges = [
        Segment(*line[:4], line.width + 2.4 * scale, theme.BACKGROUND, 0.9 * line.opacity)
        for line in cores
    ]
    return edges + cores


def grid(
    panel: Panel, axis: Axis, labels: list[Label], scale: float, upright: bool
) -> list[Segment]:
    """Return grid lines across `panel`: a faint one at each of the tick `labels` unless `axis` has
    categories, and a stronger one where outliers or missing values begin. They are horizontal if
    the axis is `upright`, and `scale` is the pixels per layout unit.
    """
    lines = []
    if not axis.levels:
        lines += [(label.at * scale, theme.LINE) for label in labels]
    for place in axis.breaks:
        across, up = panel.pixel_at(place, place)
        lines.append((up if upright else across, theme.FAINT))
    thickness = max(1, round(scale))
    segments = []
    for pixel, colour in lines:
        at = round(pixel) + thickness % 2 / 2  # so that it covers whole pixels
        if upright:
            segments.append(Segment(0, at, panel.box.width, at, thickness, colour, 0.6))
        else:
            segments.append(Segment(at, 0, at, panel.box.height, thickness, colour, 0.6))
    return segments


def boundary(panel: Panel, picture: Picture, scale: float) -> list[Segment]:
    """Return the dashed line segments of a built-in example's linear decision boundary on the
    scatter `panel`, with the unplotted columns held at 0. The list is empty for other models, or if
    the line is out of view. `scale` is the pixels per layout unit.
    """
    replay = picture.cloud.replay
    x, y = picture.columns
    if replay.boundary is None or not (isinstance(x, int) and isinstance(y, int)):
        return []
    if x == y or replay.target_column in (x, y):
        return []
    weights, intercept = replay.boundary
    across = picture.cloud.axis(x)
    up = picture.cloud.axis(y)

    def margin(corner: tuple[float, float]) -> float:
        score = weights[x] * across.value(corner[0]) + weights[y] * up.value(corner[1])
        return score + intercept - replay.trace.outcomes.margin

    # The margin is linear, so the line crosses the view's edges where its sign changes.
    left, right, bottom, top = panel.view
    corners = [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
    ends = []
    for start, end in pairwise(corners):
        before = margin(start)
        after = margin(end)
        if (before < 0) != (after < 0):
            crossing = np.add(start, np.subtract(end, start) * before / (before - after))
            ends.append(panel.pixel_at(*crossing))
    if len(ends) != 2:
        return []
    # Dashes let a thin band of broken rows along the line show through.
    dashes = 1 + int(math.dist(*ends) / (16 * scale))
    stops = np.linspace(ends[0], ends[1], 2 * dashes).reshape(-1, 4).tolist()
    return outlined(
        (Segment(x1, y1, x2, y2, 1.4 * scale, theme.TEXT) for x1, y1, x2, y2 in stops), scale
    )


def contour(panel: Panel, shading: Shading, scale: float) -> list[Segment]:
    """Return the line segments, in `panel`'s pixels, along which the background `shading` has a
    mean predicted probability of 50%. They fade where no rows are near. `scale` is the pixels per
    layout unit.
    """
    x1, y1, x2, y2, opacities = shading.contour.T
    starts = panel.pixel_at(x1, y1)
    ends = panel.pixel_at(x2, y2)
    pieces = np.column_stack([*starts, *ends, opacities]).tolist()
    lines = [
        Segment(x1, y1, x2, y2, 1.4 * scale, theme.TEXT, opacity)
        for x1, y1, x2, y2, opacity in pieces
    ]
    return outlined(lines, scale)


def selection(panel: Panel, chosen: Rectangle, scale: float) -> list[Segment]:
    """Return line segments that draw the user's selection `chosen` on `panel`: one wide faint line
    that fills the rectangle, and its four edges. `scale` is the pixels per layout unit.
    """
    left, bottom = panel.pixel_at(chosen.area.left, chosen.area.bottom)
    right, top = panel.pixel_at(chosen.area.right, chosen.area.top)
    if len(chosen.columns) == 1:
        bottom = scale
        top = panel.box.height - scale
    middle = (bottom + top) / 2
    lines = [Segment(left, middle, right, middle, top - bottom, theme.HIGHLIGHT, 0.12)]
    corners = [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
    for start, end in pairwise(corners):
        lines.append(Segment(*start, *end, 1.5 * scale, theme.HIGHLIGHT))
    return lines


def points_of(picture: Picture, rows: np.ndarray, on_rail: bool) -> Points:
    """Return the coordinates, before and after the present shuffle, and colour codes of the drawn
    `rows`: on the scatter or, if `on_rail`, on the strip of points under the histogram.
    """
    if not on_rail:
        return picture.points(picture.columns, rows)
    return on_strip(picture.shown, picture.points((picture.rail, picture.rail), rows), rows)


def paths(panel: Panel, points: Points, blend: float, view: View) -> list[tuple[Pixel, Pixel]]:
    """Return for each point its pixel before the shuffle and its pixel a share `blend` of the way
    to its shuffled position, from the bottom left of `panel` when it shows `view`.
    """
    home = np.column_stack(panel.pixel_at(*points.places(0), view)).tolist()
    now = np.column_stack(panel.pixel_at(*points.places(blend), view)).tolist()
    return list(zip(home, now, strict=True))


def path(panel: Panel, picture: Picture, row: int, on_rail: bool) -> tuple[Pixel, Pixel]:
    """Return the pixel of the drawn `row` before the shuffle and its pixel in this frame, from the
    bottom left of `panel`, which is the histogram's if `on_rail` and otherwise the scatter's.
    """
    view = strip_view(panel.view) if on_rail else panel.view
    points = points_of(picture, np.array([row]), on_rail)
    return paths(panel, points, picture.frame.blend, view)[0]


def trail(home: Pixel, now: Pixel, scale: float, colour: str = theme.HIGHLIGHT) -> list[Segment]:
    """Return dark-edged segments for a line from the pixel `home` to the pixel `now`, with a short
    bar across `home`. Their thickness is multiplied by `scale`.
    """
    x, y = home
    across, up = np.subtract(now, home) * 4 * scale / max(math.dist(home, now), 1e-9)
    line = Segment(x, y, now[0], now[1], 1.5 * scale, colour)
    bar = Segment(x - up, y + across, x + up, y - across, 1.5 * scale, colour)
    return outlined((line, bar), scale)


class Trails:
    """Draws a few example rows as ringed dots, each with a line from its original position, during
    a feature's first shuffle. They are on the histogram's panel if `on_rail`, else on the scatter.
    """

    def __init__(self, on_rail: bool) -> None:
        self._on_rail = on_rail
        self._lines = LinesVisual()
        self._rings = [PointsVisual("dot") for _ in RINGS]
        self._dots = PointsVisual("dot")
        self.forget()

    def forget(self) -> None:
        """Drop the cached example rows, which belong to the last run."""
        self._chosen = LruCache(1)

    def paint(self, picture: Picture, panel: Panel, scale: float) -> None:
        """Draw the example rows and the lines from their original positions, if this frame is of a
        feature's first shuffle and that moves them on `panel`. `scale` is the pixels per layout
        unit.
        """
        frame = picture.frame
        if not frame.followed:
            return
        points = self._chosen.get(picture.points_key, lambda: self._choose(picture))
        if not len(points):
            return
        view = strip_view(panel.view) if self._on_rail else panel.view
        # The effect curve is white, so trails beside one are grey.
        colour = theme.MUTED if picture.cloud.effect_line(picture.columns) else theme.TEXT
        lines = []
        for home, now in paths(panel, points, frame.blend, view):
            lines += trail(home, now, scale, colour)
        self._lines.paint(lines, panel.box.size)

        uniforms = {"view": view, "blend": frame.blend, "opacity": 1}
        unit = min(scale, LARGEST / RINGS[0][0])
        for (size, ring_colour), ring in zip(RINGS, self._rings, strict=True):
            ring.paint(points, (ring_colour,), size=size * unit, **uniforms)
        self._dots.paint(points, picture.palette, size=DOT * unit, **uniforms)

    def _choose(self, picture: Picture) -> Points:
        rows = np.arange(min(picture.shown.size, picking.CANDIDATES))
        points = points_of(picture, rows, self._on_rail)
        outcomes = replace(points, state=picture.shown.outcomes(picture.frame.trial, rows))
        if self._on_rail:
            chosen = picking.rows_to_follow(outcomes, most=2, gap=0.55)
        elif isinstance(picture.columns[1], Output):  # slanting paths cross
            chosen = picking.rows_to_follow(outcomes, most=3, gap=0.15)
        else:
            chosen = picking.rows_to_follow(outcomes, most=5, gap=0.06)
        return points.take(chosen)


class EffectPainter:
    """Draws the curve of mean prediction against a feature, over its uncertainty band."""

    def __init__(self) -> None:
        self._band = BandVisual(theme.TEXT, 0.3)
        self._lines = LinesVisual()
        self._shown: tuple = ()
        self._segments: list[Segment] = []

    def paint(self, effect: EffectLine, panel: Panel, scale: float) -> None:
        """Draw the mean-prediction curve `effect` and its band into the current viewport, as
        `panel`'s camera sees them. `scale` is the pixels per layout unit.
        """
        shown = (effect, panel.view, panel.box, scale)
        if shown != self._shown:
            self._shown = shown
            self._upload(effect, panel, scale)
        self._band.paint(panel.box.size)
        self._lines.paint(self._segments, panel.box.size)

    def _upload(self, effect: EffectLine, panel: Panel, scale: float) -> None:
        pairs: list[tuple[np.ndarray, np.ndarray]] = []
        for piece in effect.pieces:
            pixels = np.vstack(panel.pixel_at(piece[0], piece[1:])).T
            pairs += pairwise(pixels)
        steps = np.array(pairs)  # (steps, 2 ends, 4): across, the curve, and the band's two edges
        self._band.upload(steps[..., [0, 2, 3]])
        ends = steps[..., :2].reshape(-1, 4).tolist()
        lines = [Segment(x1, y1, x2, y2, 3.2 * scale, theme.TEXT) for x1, y1, x2, y2 in ends]
        self._segments = outlined(lines, scale)
