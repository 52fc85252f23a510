"""The rail: a stacked histogram of every row, over a strip of single points."""

from dataclasses import replace

import numpy as np
from vispy import gloo

from permgl.analysis.trace import BROKEN, FIXED, RIGHT, STILL_WRONG
from permgl.playback.cloud import Cloud
from permgl.playback.points import Points, Snapshot
from permgl.playback.view import View
from permgl.scene import glyphs
from permgl.scene.counter import Counter
from permgl.scene.layout import Box, Layout
from permgl.scene.panel import enter
from permgl.scene.picture import Picture
from permgl.scene.visuals import OUTCOME_PALETTE, QuadVisual

STRIP = 0.42  # the share of the rail's height that the points take
MOST_POINTS = 2_000  # more would merge into a band
BIN = 6  # units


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
        self._bars.set(palette=OUTCOME_PALETTE)
        self._tops = gloo.Texture2D((2, 1, 4), internalformat="rgba32f")
        self.forget()

    def forget(self) -> None:
        """Let go of the last study's arrays."""
        self._counted: tuple = ()
        self.rows = np.empty(0, int)  # the shown rows that were last on the strip
        self._strip: Points | None = None

    def paint(self, points: Points, picture: Picture, view: View, layout: Layout) -> None:
        """`points` have the rail's column on both axes."""
        box, frame = layout.rail, picture.frame
        bins = max(8, round(min(layout.units(box)[0] / BIN, 3 * len(points) ** 0.5)))
        margin = round(4 * layout.scale)
        height = max(1, round(box.height * (1 - STRIP)) - margin)
        snapshot = Snapshot.of(points, frame.blend, View(*view[:2], *view[:2]))
        if self._strip is None or self._counted != (snapshot, bins, height):
            self._counted = (snapshot, bins, height)
            counts = self._counter.count(snapshot, (1, bins)).sum(axis=(0, 1))
            self._tops.set_data(_tops(counts, height))
            self._strip = self._sample(picture.cloud, snapshot, int(counts.sum()))
        enter(Box(box.x, box.y + margin, box.width, height), layout.whole)
        self._bars.paint(tops=self._tops, tint=frame.tint)
        enter(box, layout.whole)
        size = glyphs.size_for(12 * len(self._strip))
        self._glyphs.paint(self._strip, strip_view(view), frame, size, layout.scale)

    def _sample(self, cloud: Cloud, snapshot: Snapshot, in_view: int) -> Points:
        """The points in view among as many first rows as put about MOST_POINTS there."""
        first = snapshot.rows * MOST_POINTS // max(MOST_POINTS, in_view)
        self.rows = self._counter.find(snapshot._replace(rows=first))
        return on_strip(cloud, snapshot.points.take(self.rows), self.rows)


def _tops(counts: np.ndarray, height: int) -> np.ndarray:
    """From (bins, 4 outcomes) to the (2, bins, 4 layers) that histogram.frag reads."""
    before = np.zeros_like(counts)
    before[:, [RIGHT, STILL_WRONG]] = counts[:, [RIGHT, FIXED]] + counts[:, [BROKEN, STILL_WRONG]]
    layers = np.stack([before, counts])[..., [BROKEN, FIXED, STILL_WRONG, RIGHT]]
    tops = layers.cumsum(axis=2) / max(1.0, layers.sum(axis=2).max())
    # A bin with any row, or any broken row, shows at least a pixel of it.
    tops[..., 0] = np.maximum(tops[..., 0], (layers[..., 0] > 0) / height)
    tops[..., 3] = np.maximum(tops[..., 3], (tops[..., 3] > 0) / height)
    return np.maximum.accumulate(tops, axis=2).astype(np.float32)
