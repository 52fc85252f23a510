"""Draws the panel under the scatter, which the code calls the *rail*: a stacked histogram of one
column, above a strip of single points.
"""

from dataclasses import replace

import numpy as np
from vispy import gloo

from permgl.analysis.collectors.outcomes import BROKEN, FIXED, RIGHT, STILL_WRONG
from permgl.playback import cells
from permgl.playback.cache import LruCache
from permgl.playback.cells import CellBins
from permgl.playback.cloud import Cloud
from permgl.playback.picture import Picture
from permgl.playback.points import Moment, Points, View
from permgl.scene.counting import Counter
from permgl.scene.layout import Box, Layout
from permgl.scene.scatter import Glyphs, point_size
from permgl.scene.visuals import QuadVisual
from permgl.support import theme

STRIP = 0.42  # the share of the rail's height that the points take
MOST_POINTS = 2_000  # more would merge into a band
BIN = 6  # the least width of a bar, in units
LAYERS = 8  # of histogram.frag
# Broken rows lie at the bottom, so that their share is read against a common baseline.
STACKED = [BROKEN, STILL_WRONG, FIXED, RIGHT]
DIMMED = 0.8  # the opacity of the teal layer, which would otherwise outshine the points


def strip_view(view: View) -> View:
    """Return the histogram panel's visible rectangle `view`, with its vertical range changed so
    that points with y from −½ to ½ fall on the strip below the bars.
    """
    return View(view.left, view.right, -0.7, -0.7 + 1.4 / STRIP)


def on_strip(cloud: Cloud, points: Points, rows: np.ndarray) -> Points:
    """Return `points`, which are those of the drawn `rows`, with each y replaced by a fixed random
    number from −½ to ½, to scatter them over the strip under the histogram.
    """
    jitter = cloud.jitter(0, rows)
    return replace(points, from_y=jitter, to_y=jitter)


class Rail:
    """Draws the panel under the scatter: one column's stacked histogram, over a strip of points.

    The histogram is counted afresh while a shuffle moves the rows.
    """

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._glyphs = Glyphs()
        self._bars = QuadVisual("histogram")
        self._tops = gloo.Texture2D((2, 1, 4), internalformat="rgba32f")
        self._palettes = LruCache(2)
        self.forget()

    def forget(self) -> None:
        """Drop the cached counts and points, which would keep the last run's arrays in memory."""
        self.rows = np.empty(0, int)  # the shown rows that are on the strip
        self.moving = False  # whether its rows slide or its own camera moves
        self._resting_view: View | None = None
        self._counted: tuple = ()
        self._bins = LruCache(1)
        self._strips = LruCache(1)

    def count(self, points: Points, picture: Picture, view: View, layout: Layout) -> float:
        """Compute the histogram's bars for the visible range `view`, and choose the rows to draw in
        the strip below them. Return the fraction of rows that were counted, which is under 1 if
        motion and `picture.limit` force a sample.

        `points` must have the histogram's column as both x and y. Call this early in a frame, since
        reading counts back from the GPU waits for all the work that it was given before.
        """
        square = View(view.left, view.right, view.left, view.right)
        moment = Moment.of(points, picture.frame.blend, square)
        if not picture.camera_moving:
            self._resting_view = view
        self.moving = view != self._resting_view or (picture.frame.sliding and points.moves)
        share = 1.0
        if picture.limit and self.moving:
            in_view = cells.estimate_in_view(Moment.of(points, 0, square))
            share = min(1.0, picture.limit / max(in_view, 1))
        moment = moment._replace(rows=round(share * moment.rows))
        scored = picture.frame.scored
        if self._counted == (moment, scored, layout):
            return share
        self._counted = (moment, scored, layout)

        width = layout.rail.width // layout.cell
        counts = self._counter.count(moment, (1, width))[:, 0]
        axis = picture.cloud.axis(picture.rail)
        most_bars = 3 * len(points) ** 0.5 or 1
        usual = round(max(BIN * layout.scale / layout.cell, width / most_bars, 1))
        bins = self._bins.get(
            (axis, view, width, usual), lambda: CellBins.of(axis, view[:2], width, usual)
        )
        tops = _tops(_layers(counts, points.signed, scored), bins, _bars_box(layout).height)
        self._tops.set_data(np.stack([tops[:, :4], tops[:, 4:]]))

        # The strip has those in view of as many first rows as put about MOST_POINTS there.
        first = moment.rows * MOST_POINTS // max(MOST_POINTS, int(counts.sum()))
        self.rows = self._counter.find(moment._replace(rows=first))
        return share

    def paint(self, points: Points, picture: Picture, view: View, layout: Layout) -> None:
        """Draw the histogram's bars and the strip of single points below them. Call `count` first,
        with the same arguments.
        """
        palette = picture.palette if points.signed else picture.outcome_colours
        lower, upper = self._palettes.get(palette, lambda: _layer_colours(palette, points.signed))
        layout.enter(_bars_box(layout))
        self._bars.paint(tops=self._tops, lower=lower, upper=upper)

        strip = self._strips.get(
            (points, self.rows.tobytes()),
            lambda: on_strip(picture.cloud, points.take(self.rows), self.rows),
        )
        layout.enter(layout.rail)
        size = point_size(12 * len(strip))
        self._glyphs.paint(strip, picture, strip_view(view), size, layout.scale)


def _bars_box(layout: Layout) -> Box:
    """Return the pixel box of the histogram's bars, which lies above the strip of points."""
    rail = layout.rail
    margin = round(4 * layout.scale)
    height = max(1, round(rail.height * (1 - STRIP)) - margin)
    return Box(rail.x, rail.y + margin, rail.width, height)


def _layers(counts: np.ndarray, signed: bool, scored: bool) -> np.ndarray:
    """Convert the histogram's `counts` of rows, (classes, cells, 4 outcomes), to an array (cells,
    LAYERS) of the rows in each layer of its stacked bars, bottom layer first.

    With `signed`, points are coloured by change in prediction, and each size of change is a layer.
    Otherwise each outcome is a layer, summed over the classes. Until the shuffle's result is on
    show (`scored`), the only outcomes are right and wrong before the shuffle.
    """
    layers = np.zeros((counts.shape[1], LAYERS))
    if signed:
        layers[:] = np.hstack(list(counts))
        return layers
    outcomes = counts.sum(axis=0)
    if scored:
        layers[:, :4] = outcomes[:, STACKED]
    else:
        layers[:, STACKED.index(RIGHT)] = outcomes[:, RIGHT] + outcomes[:, BROKEN]
        layers[:, STACKED.index(STILL_WRONG)] = outcomes[:, STILL_WRONG] + outcomes[:, FIXED]
    return layers


def _tops(layers: np.ndarray, bins: CellBins, height: int) -> np.ndarray:
    """Return an array (cells, LAYERS) of the heights, from 0 to 1, at which the layers of the
    stacked histogram end in each grid cell along its axis.

    `layers` has the same shape and counts the rows. `bins` joins the cells into bars, whose areas
    are proportional to their rows. `height` is the histogram's height in pixels, which is used to
    keep thin layers at least a pixel high.
    """
    tops = bins.sums(layers).cumsum(axis=1) / bins.widths[:, None]
    tops /= tops.max() or 1
    # The first layer shows at least a pixel if it has any row, and so do the others together.
    first = tops[:, :1]
    total = tops[:, -1:]
    least = np.where(first > 0, 1, 0) + np.where((tops == total) & (total > first), 1, 0)
    tops = np.maximum(tops, least / height)
    by_cell = tops[bins.covering].astype(np.float32)
    by_cell[bins.covering < 0] = 0
    return by_cell


def _layer_colours(palette: tuple[str, ...], signed: bool) -> tuple[tuple, tuple]:
    """Return the colours of the stacked histogram's eight layers as two tuples of 16 floats:
    premultiplied RGBA for the lower four layers, and for the upper four.

    With `signed` (points coloured by change in prediction), layer i has `palette[i]`. Otherwise
    `palette` has a colour for each of the four outcomes, and the upper layers are transparent.
    """
    layers = np.zeros((LAYERS, 4))
    for layer in range(LAYERS if signed else len(STACKED)):
        colour = palette[layer % len(palette)] if signed else palette[STACKED[layer]]
        layers[layer] = (*theme.rgb(colour), 1)
        if colour == theme.TEAL:
            layers[layer] *= DIMMED
    return tuple(layers[:4].ravel().tolist()), tuple(layers[4:].ravel().tolist())
