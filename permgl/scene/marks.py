"""Lines on the panels, and where single rows are."""

import math
from itertools import pairwise

import numpy as np

from permgl.playback.axis import Axis
from permgl.playback.picking import Selection
from permgl.playback.points import Points
from permgl.playback.view import View
from permgl.scene.axes import Label
from permgl.scene.panel import Panel
from permgl.scene.picture import Picture
from permgl.scene.rail import on_strip, strip_view
from permgl.scene.visuals import Segment
from permgl.support import theme

Pixel = tuple[float, float]


def grid(
    panel: Panel, axis: Axis, ticks: list[Label], scale: float, upright: bool
) -> list[Segment]:
    """A faint line at each tick of a scale, and a stronger one where the axis leaves it."""
    width, height = panel.box.width, panel.box.height
    lines = [(at * scale, 0.4) for at, _ in ticks if not axis.levels]
    lines += [(panel.pixel_at(place, place)[upright], 1.0) for place in axis.breaks]
    thickness = max(1, round(scale))
    segments = []
    for pixel, strength in lines:
        at = round(pixel) + thickness % 2 / 2
        x1, y1, x2, y2 = (0, at, width, at) if upright else (at, 0, at, height)
        colour = theme.FAINT if strength == 1 else theme.LINE
        segments.append(Segment(x1, y1, x2, y2, thickness, colour, 0.6))
    return segments


def boundary(panel: Panel, picture: Picture, scale: float) -> list[Segment]:
    """Where a demo's rows turn from right to wrong, with the columns off the scatter held at 0."""
    rule, (x, y) = picture.cloud.replay.boundary, picture.columns
    if rule is None or not (isinstance(x, int) and isinstance(y, int)):
        return []
    if x == y or picture.cloud.replay.target_column in (x, y):
        return []
    across, up, view = picture.cloud.axis(x), picture.cloud.axis(y), panel.view

    def margin(left: float, bottom: float) -> float:
        score = rule[0][x] * across.value(left) + rule[0][y] * up.value(bottom) + rule[1]
        return score - picture.cloud.trace.outcomes.margin

    # The margin is linear, so the line crosses the view's edges where its sign changes.
    corners = [(view[a], view[b]) for a, b in ((0, 2), (1, 2), (1, 3), (0, 3), (0, 2))]
    ends = []
    for start, end in pairwise(corners):
        before, after = margin(*start), margin(*end)
        if (before < 0) != (after < 0):
            crossing = np.add(start, np.subtract(end, start) * before / (before - after))
            ends.append(panel.pixel_at(*crossing))
    if len(ends) != 2:
        return []
    # Dashes let a thin band of broken rows along the line show through.
    stops = np.linspace(ends[0], ends[1], 2 + 2 * int(math.dist(*ends) / (16 * scale))).tolist()
    pairs = zip(stops[::2], stops[1::2], strict=True)
    dashes = (Segment(x1, y1, x2, y2, 1.4 * scale, theme.TEXT) for (x1, y1), (x2, y2) in pairs)
    return [part for dash in dashes for part in outlined(dash, scale)]


def selection(panel: Panel, chosen: Selection, scale: float) -> list[Segment]:
    left, bottom = panel.pixel_at(chosen.area.left, chosen.area.bottom)
    right, top = panel.pixel_at(chosen.area.right, chosen.area.top)
    if len(chosen.columns) == 1:
        bottom, top = scale, panel.box.height - scale
    middle = (bottom + top) / 2
    corners = [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
    edges = [
        Segment(*start, *end, 1.5 * scale, theme.HIGHLIGHT) for start, end in pairwise(corners)
    ]
    return [Segment(left, middle, right, middle, top - bottom, theme.HIGHLIGHT, 0.12), *edges]


def points_of(picture: Picture, rows: np.ndarray, on_rail: bool) -> Points:
    """Some shown rows, as they lie on the scatter or on the rail's strip."""
    cloud, columns = picture.shown, (picture.rail, picture.rail) if on_rail else picture.columns
    points = cloud.points(columns, picture.frame.trial, rows, picture.change)
    return on_strip(cloud, points, rows) if on_rail else points


def paths(panel: Panel, points: Points, blend: float, view: View) -> list[tuple[Pixel, Pixel]]:
    """Each point's original pixel and its present one, from the panel's bottom left."""
    home, now = (np.c_[points.places(share, slice(None))].tolist() for share in (0, blend))
    return [
        (panel.pixel_at(x, y, view), panel.pixel_at(to_x, to_y, view))
        for (x, y), (to_x, to_y) in zip(home, now, strict=True)
    ]


def path(panel: Panel, picture: Picture, row: int, on_rail: bool) -> tuple[Pixel, Pixel]:
    """The same for one shown row."""
    view = strip_view(panel.view) if on_rail else panel.view
    return paths(panel, points_of(picture, np.array([row]), on_rail), picture.frame.blend, view)[0]


def trail(home: Pixel, now: Pixel, scale: float, colour: str = theme.HIGHLIGHT) -> list[Segment]:
    """A line along a row's path, from a short bar across its start."""
    along = np.subtract(now, home) * 4 * scale / max(math.dist(home, now), 1e-9)
    ends = (home[0] - along[1], home[1] + along[0], home[0] + along[1], home[1] - along[0])
    lines = (Segment(*home, *now, 1.5 * scale, colour), Segment(*ends, 1.5 * scale, colour))
    edges, cores = zip(*(outlined(line, scale) for line in lines), strict=True)
    return [*edges, *cores]


def outlined(line: Segment, scale: float) -> list[Segment]:
    """A dark edge keeps a light line visible on light points."""
    return [
        line._replace(width=line.width + 2.4 * scale, colour=theme.BACKGROUND, opacity=0.9),
        line,
    ]
