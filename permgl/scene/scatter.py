"""The scatter's rows: single points when few are in view, a density when many are."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from permgl.playback import sample
from permgl.playback.cloud import Cloud
from permgl.playback.recent import Ahead, Recent
from permgl.playback.study import Trial
from permgl.playback.view import EVERYWHERE, HOME, View
from permgl.scene import glyphs
from permgl.scene.density import Density
from permgl.scene.layout import Layout
from permgl.scene.panel import enter
from permgl.scene.picture import Picture

# Between these numbers of rows in view, single points fade into the density.
MOST_SINGLE, FEWEST_DENSE = 100_000, 150_000
QUICK = 1 << 18  # the largest batch that is gathered between two frames


@dataclass(frozen=True)
class Drawn:
    """How the rows were last drawn."""

    share: float = 1.0  # of the rows in view
    size: float = 0.0  # of single points, in units; 0 if there are none
    peak: float = 0.0  # the rows in a cell at full opacity; 0 if there is no density
    moving: bool = False
    pending: bool = False  # whether the count of every row is still to come


class Scatter:
    def __init__(self) -> None:
        self._glyphs, self._density = glyphs.Glyphs(), Density()
        self._region = HOME
        self.forget()

    def forget(self) -> None:
        """Let go of the last study's arrays."""
        self._small, self._large, self._counts = Recent(2), Ahead(3), Ahead(4)
        self._crowding = Recent(1)

    def paint(self, picture: Picture, view: View, layout: Layout) -> Drawn:
        cloud, frame = picture.cloud, picture.frame
        in_view, thickest = self._crowding.get(
            (picture.columns, frame.trial, view), lambda: _crowding(picture, view)
        )
        dense = min(1.0, max(0.0, (in_view - MOST_SINGLE) / (FEWEST_DENSE - MOST_SINGLE)))
        sliding = frame.sliding and any(cloud.moves(c, frame.trial) for c in picture.columns)
        moving = sliding or picture.camera_moving
        shape = (layout.scatter.height // layout.cell, layout.scatter.width // layout.cell)
        peak = max(3.0, thickest * in_view / (shape[0] * shape[1]))

        counts = self._every_row(picture, view, shape, sliding) if dense else None
        weight = 1.0
        if counts is None or dense < 1:
            limit = picture.limit if moving or dense == 1 else cloud.size
            batch = self._batch(picture, view, in_view, sliding, limit)
            weight = batch.weight(limit)
        if counts is not None:
            self._density.from_counts(counts, peak)
        elif dense:
            self._density.from_sample(batch.points, limit, weight, view, frame, shape, peak)

        enter(layout.scatter, layout.whole)
        size = 0.0
        if dense:
            self._density.paint(shape, dense)
        if dense < 1:
            # Fewer points are drawn larger, so that they cover as much as all of them would.
            size = glyphs.size_for(in_view) * min(weight**0.5, 1.5)
            self._glyphs.paint(batch.points, limit, view, frame, size, layout.scale, 1 - dense)
        pending = bool(dense) and counts is None and not moving
        return Drawn(1 / weight, size, peak if dense >= 0.5 else 0.0, moving, pending)

    def _every_row(
        self, picture: Picture, view: View, shape: tuple[int, int], sliding: bool
    ) -> np.ndarray | None:
        """The counts of all rows if they are at rest and counted; the next are begun meanwhile."""
        if picture.camera_moving:
            return None
        frame = picture.frame

        def job(trial: Trial | None) -> tuple[tuple, partial[np.ndarray]]:
            key = (picture.columns, trial, view, shape)
            return key, partial(count, picture.cloud, *key)

        counts = None
        if not sliding:
            trial = frame.trial if frame.tint >= 0.5 else None
            counts = self._counts.fetch(*job(trial), picture.patience)
        if following := frame.trial if frame.sliding else frame.upcoming:
            self._counts.start(*job(following))
        return counts

    def _batch(
        self, picture: Picture, view: View, in_view: float, sliding: bool, limit: int
    ) -> sample.Batch:
        cloud, frame = picture.cloud, picture.frame
        all_fit = limit >= cloud.size and in_view >= FEWEST_DENSE
        small = cloud.size <= sample.MOST_SHAPED
        if small or in_view > cloud.size / 2 or all_fit:
            region, sliding = EVERYWHERE, False
        else:
            region = self._region_for(view, picture.camera_moving)

        def job(trial: Trial | None, most: int) -> tuple[tuple, partial[sample.Batch]]:
            key = (picture.columns, trial, region, sliding, most)
            return key, partial(sample.batch, cloud, *key)

        # Rounding up lets the limit follow the frame time without a new upload.
        most = cloud.size if small else min(cloud.size, 1 << (limit - 1).bit_length())
        if most > QUICK and (frame.sliding or picture.camera_moving or in_view >= FEWEST_DENSE):
            large = self._large.fetch(*job(frame.trial, most), picture.patience)
            if region == EVERYWHERE and frame.upcoming:
                self._large.start(*job(frame.upcoming, most))
            if large is not None:
                return large
            most = QUICK
        return self._small.get(*job(frame.trial, most))

    def _region_for(self, view: View, camera_moving: bool) -> View:
        """While the camera moves, one gathering with a margin serves many frames."""
        if not camera_moving:
            self._region = view.padded(0.02)
        elif not self._region.covers(view) or self._region.width > 2 * view.width:
            self._region = view.padded(0.2)
        return self._region


def _crowding(picture: Picture, view: View) -> tuple[float, float]:
    """The baseline sets the look, unless a shuffle of related columns floods an empty view."""
    cloud, columns, trial = picture.cloud, picture.columns, picture.frame.trial
    before = after = sample.crowding(cloud, columns, None, view)
    if 1.5 * before[0] < cloud.size and any(cloud.moves(column, trial) for column in columns):
        after = sample.crowding(cloud, columns, trial, view)
    return after if after[0] > 1.5 * before[0] else before


def count(
    cloud: Cloud, columns: tuple[int, int], trial: Trial | None, view: View, shape: tuple[int, int]
) -> np.ndarray:
    from permgl.playback import binning

    x, y = (cloud.places(column, trial) for column in columns)
    return binning.count(x, y, cloud.outcomes(trial), view, shape)
