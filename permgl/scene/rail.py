"""The rail: a stacked histogram of every row, over a strip of single points."""

from dataclasses import replace

import numpy as np
from vispy import gloo

from permgl.analysis.collectors.outcomes import BROKEN, FIXED, RIGHT, STILL_WRONG
from permgl.playback.bars import Bars
from permgl.playback.cloud import Cloud
from permgl.playback.outputs import UNCHANGED
from permgl.playback.points import Points, Snapshot
from permgl.playback.view import View
from permgl.scene import glyphs
from permgl.scene.counting import Counter
from permgl.scene.layout import Box, Layout
from permgl.scene.panel import enter
from permgl.scene.picture import Picture
from permgl.scene.visuals import QuadVisual
from permgl.support import theme

STRIP = 0.42  # the share of the rail's height that the points take
MOST_POINTS = 2_000  # more would merge into a band
BIN = 6  # units
LAYERS = 8  # of histogram.frag


def strip_view(view: View) -> View:
    """The view in which jitters from −½ to ½ fall on the strip."""
    return View(view.left, view.right, -0.7, -0.7 + 1.4 / STRIP)


def on_strip(cloud: Cloud, points: Points, rows: np.ndarray) -> Points:
    """The `points` of some shown rows, scattered up the strip."""
    jitter = cloud.jitter(0, rows)
    return replace(points, from_y=jitter, to_y=jitter)


class Rail:
    """Its histogram is counted afresh as the rows slide, like the scatter's density."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._glyphs = glyphs.Glyphs()
        self._bars = QuadVisual("histogram")
        self._tops = gloo.Texture2D((2, 1, 4), internalformat="rgba32f")
        self.forget()

    def forget(self) -> None:
        """Let go of the last replay's arrays."""
        self._counted: tuple = ()
        self.rows = np.empty(0, int)  # the shown rows that were last on the strip
        self._strip: Points | None = None
        self._before = self._after = np.empty(0)

    def paint(self, points: Points, picture: Picture, view: View, layout: Layout) -> None:
        """`points` have the rail's column on both axes."""
        box, frame = layout.rail, picture.frame
        margin = round(4 * layout.scale)
        height = max(1, round(box.height * (1 - STRIP)) - margin)
        snapshot = Snapshot.of(points, frame.blend, View(*view[:2], *view[:2]))
        if self._strip is None or self._counted != (snapshot, layout):
            self._counted = (snapshot, layout)
            most = 3 * len(points) ** 0.5 or 1  # bars
            usual = round(max(BIN * layout.scale, box.width / most, 1))
            bars = Bars.of(picture.cloud.axis(picture.rail), view[:2], box.width, usual)
            counts = self._counter.count(snapshot, (1, box.width))[:, 0]
            self._before, self._after = _tops(_layers(counts, points.signed), bars, height)
            self._strip = self._sample(picture.cloud, snapshot, int(counts.sum()))
        tops = self._before + np.float32(frame.tint) * (self._after - self._before)
        self._tops.set_data(np.stack([tops[:, :4], tops[:, 4:]]))
        enter(Box(box.x, box.y + margin, box.width, height), layout.whole)
        self._bars.paint(tops=self._tops, **_palette(points.signed))
        enter(box, layout.whole)
        size = glyphs.size_for(12 * len(self._strip))
        self._glyphs.paint(self._strip, strip_view(view), frame, size, layout.scale)

    def _sample(self, cloud: Cloud, snapshot: Snapshot, in_view: int) -> Points:
        """The points in view among as many first rows as put about MOST_POINTS there."""
        first = snapshot.rows * MOST_POINTS // max(MOST_POINTS, in_view)
        self.rows = self._counter.find(snapshot._replace(rows=first))
        return on_strip(cloud, snapshot.points.take(self.rows), self.rows)


def _layers(counts: np.ndarray, signed: bool) -> np.ndarray:
    """From (classes, cells, 4) to (2, cells, LAYERS), before the trial and after it.

    Broken rows lie at the bottom, so that their share is read against a common baseline.
    """
    layers = np.zeros((2, counts.shape[1], LAYERS))
    if signed:
        layers[1] = np.hstack(list(counts))
        layers[0, :, UNCHANGED] = layers[1].sum(axis=1)
    else:
        right, broken, fixed, wrong = counts.sum(axis=0)[:, [RIGHT, BROKEN, FIXED, STILL_WRONG]].T
        layers[0, :, 2:4] = np.c_[fixed + wrong, right + broken]
        layers[1, :, :4] = np.c_[broken, fixed, wrong, right]
    return layers


def _tops(layers: np.ndarray, bars: Bars, height: int) -> np.ndarray:
    """Each layer's top in each cell, from 0 to 1. A bar's area tells its rows."""
    tops = bars.sums(layers, axis=1).cumsum(axis=2) / bars.widths[:, None]
    tops /= tops.max() or 1
    # The first layer shows at least a pixel if it has any row, and so do the others together.
    first, total = tops[..., :1], tops[..., -1:]
    least = (first > 0) / height + ((tops == total) & (total > first)) / height
    tops = np.maximum(tops, least)
    return (tops[:, bars.covering] * (bars.covering >= 0)[:, None]).astype(np.float32)


def _palette(signed: bool) -> dict[str, np.ndarray]:
    """The layers' premultiplied colours."""
    colours = theme.CHANGES if signed else (theme.RED, theme.VIOLET, theme.GREY, theme.TEAL)
    palette = np.zeros((LAYERS, 4), np.float32)
    palette[: len(colours)] = [(*theme.rgb(colour), 1) for colour in colours]
    palette[3] *= 0.8  # the rows to which nothing happens stand back
    return {"lower": palette[:4], "upper": palette[4:]}
