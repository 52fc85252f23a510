"""The rail: a stacked histogram of every row, over a strip of single points."""

from dataclasses import replace
from functools import partial

import numpy as np
from vispy import gloo

from permgl.analysis.trace import BROKEN, FIXED, RIGHT, STILL_WRONG
from permgl.playback import sample
from permgl.playback.histogram import histogram
from permgl.playback.recent import Ahead, Recent
from permgl.playback.study import Trial
from permgl.playback.timeline import Frame
from permgl.playback.view import EVERYWHERE, HOME, View
from permgl.scene import glyphs
from permgl.scene.layout import Box, Layout
from permgl.scene.panel import enter
from permgl.scene.picture import Picture
from permgl.scene.visuals import OUTCOME_PALETTE, QuadVisual

STRIP = 0.42  # the share of the rail's height that the points take
MOST_POINTS = 2_000  # more would merge into a band
QUICK = 1 << 17  # the most rows that are counted between two frames
BIN = 6  # units


def strip_view(view: View) -> View:
    """The view in which jitters from −½ to ½ fall on the strip."""
    return View(view.left, view.right, -0.7, -0.7 + 1.4 / STRIP)


class Rail:
    def __init__(self) -> None:
        self._glyphs = glyphs.Glyphs()
        self._bars = QuadVisual("histogram")
        self._bars.set(palette=OUTCOME_PALETTE)
        self._tops = gloo.Texture2D((2, 1, 4), internalformat="rgba32f")
        self._stacked: list[np.ndarray] = []
        self.forget()

    def forget(self) -> None:
        """Let go of the last study's arrays."""
        self._batches, self._quick, self._counts = Recent(2), Recent(3), Ahead(4)
        self._columns = Ahead(1)

    def batch(self, picture: Picture, view: View) -> sample.Batch:
        """The points on the strip."""
        column, frame = picture.rail, picture.frame
        everywhere = view.covers(HOME) or picture.cloud.size <= MOST_POINTS
        # Chosen by where they start or land, not by the frame, so that none pops up on landing.
        key = ((column, None), frame.trial, EVERYWHERE if everywhere else view, True, MOST_POINTS)
        return self._batches.get(key, lambda: sample.batch(picture.cloud, *key))

    def paint(self, picture: Picture, view: View, layout: Layout) -> bool:
        """Returns whether the count of every row is still to come."""
        box, frame = layout.rail, picture.frame
        bins = max(8, round(min(layout.units(box)[0] / BIN, 3 * picture.cloud.size**0.5)))
        answers = [self._histogram(picture, trial, view, bins) for trial in (None, frame.trial)]
        if picture.cloud.size > QUICK and frame.upcoming:
            # Placing a new column's values takes long enough to stall a change of trial.
            column = replace(picture, frame=Frame(frame.upcoming)).rail
            self._columns.start(column, partial(picture.cloud.places, column))
        margin = round(4 * layout.scale)
        height = max(1, round(box.height * (1 - STRIP)) - margin)
        self._upload([counts for counts, _ in answers], height)
        enter(Box(box.x, box.y + margin, box.width, height), layout.whole)
        self._bars.paint(tops=self._tops, tint=frame.tint)

        points = self.batch(picture, view).points
        size = glyphs.size_for(12 * len(points))
        enter(box, layout.whole)
        self._glyphs.paint(points, len(points), strip_view(view), frame, size, layout.scale)
        return not picture.camera_moving and not all(exact for _, exact in answers)

    def _histogram(
        self, picture: Picture, trial: Trial | None, view: View, bins: int
    ) -> tuple[np.ndarray, bool]:
        """The counts, and whether they are of every row."""
        key = (picture.rail, trial, view[:2], bins)
        make = partial(histogram, picture.cloud, *key)
        if picture.cloud.size > QUICK and not picture.camera_moving:
            counts = self._counts.fetch(key, make, picture.patience)
            if counts is not None:
                return counts, True
        return self._quick.get(key, partial(make, QUICK)), picture.cloud.size <= QUICK

    def _upload(self, counts: list[np.ndarray], height: int) -> None:
        if list(map(id, counts)) == list(map(id, self._stacked)):
            return
        self._stacked = counts
        layers = np.stack(counts)[..., [BROKEN, FIXED, STILL_WRONG, RIGHT]]
        tops = layers.cumsum(axis=2) / max(1.0, layers.sum(axis=2).max())
        # A bin with any row, or any broken row, shows at least a pixel of it.
        tops[..., 0] = np.maximum(tops[..., 0], (layers[..., 0] > 0) / height)
        tops[..., 3] = np.maximum(tops[..., 3], (tops[..., 3] > 0) / height)
        self._tops.resize(tops.shape, internalformat="rgba32f")
        self._tops.set_data(np.maximum.accumulate(tops, axis=2).astype(np.float32))
