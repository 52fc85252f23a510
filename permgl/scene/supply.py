"""Computes the next shuffle's point coordinates in the background, so that no frame waits for
them.
"""

from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from permgl.playback import cells
from permgl.playback.cache import BackgroundCache, LruCache
from permgl.playback.cloud import Cloud
from permgl.playback.mean_prediction import EffectLine
from permgl.playback.picture import Picture, default_axes
from permgl.playback.points import Points
from permgl.playback.timeline import Frame
from permgl.scene.counting import Counter
from permgl.support.limits import require_memory
from permgl.support.progress import Progress

BYTES_PER_ROW = 40  # three axes in two orders, and the places and states of three trials


class Plotted(NamedTuple):
    """The points of the scatter and of the histogram below it, and any mean-prediction curve."""

    scatter: Points
    rail: Points  # with the rail's column on both axes
    effect: EffectLine | None


class Supply:
    """Provides the points that each frame plots. For a large table it computes them ahead of time
    on another thread, and uploads them to the GPU a part at a time.
    """

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._ahead = BackgroundCache(2)
        self.forget()

    def forget(self, keep: Picture | None = None) -> None:
        """Drop all cached and pending points, which would keep the last run's arrays in memory,
        except any that were prepared for the picture `keep`.
        """
        ahead = BackgroundCache(2)
        if keep is not None and _key(keep) in self._ahead:
            ahead.get(_key(keep), partial(self._start, keep))
        self._ahead = ahead
        self._shown = LruCache(1)
        self._effects = BackgroundCache(1)
        self._next: Future[Plotted] | None = None  # the points to upload

    def points(self, picture: Picture) -> Plotted:
        """Return the points of `picture`'s scatter and histogram, and any mean-prediction curve,
        waiting for the background thread to compute them if need be.
        """
        return self._shown.get(_key(picture), lambda: self._start(picture).result())

    def ready(self, picture: Picture) -> bool:
        """Tell whether the points that `picture` plots can be had with no noticeable wait. If not,
        start computing them in the background.
        """
        if _is_quick(picture) or _key(picture) in self._shown:
            return True
        self._next = self._start(picture)
        return self._next.done() and not self.uploading

    @property
    def uploading(self) -> bool:
        """Whether points computed in the background are not yet wholly on the GPU. Each drawing
        uploads a part, so the window must keep drawing until this is False.
        """
        return not self._counter.holds(self._gathered())

    def look_ahead(self, picture: Picture) -> None:
        """Prepare for the shuffle that follows the frame `picture`: start computing its points in
        the background, and upload to the GPU a part of any that are already computed. Call this at
        the end of each drawing.
        """
        frame = picture.frame
        self._counter.upload_some(self._gathered())
        if not frame.upcoming:
            return
        idle = self._next is None or (self._next.done() and not self.uploading)
        # Gathering would compete with counting for the processor, so it begins at rest.
        if idle and not frame.sliding and not _is_quick(picture):
            self._next = self._start(replace(picture, frame=Frame(frame.upcoming)))
        # An effect takes longer than a quick trial, so it is made during the slow one before.
        if frame.trial and frame.followed:
            key = (frame.trial.feature, picture.look.prediction)
            self._effects.start(key, partial(_prepare_next_effect, picture.cloud, *key))

    def _start(self, picture: Picture) -> Future[Plotted]:
        return self._ahead.start(_key(picture), partial(_gather, picture))

    def _gathered(self) -> list[np.ndarray]:
        """Return the coordinate and colour arrays that the background thread has prepared for the
        next scatter and histogram, or [] if it has none ready.
        """
        if self._next is None or not self._next.done() or self._next.cancelled():
            return []
        plotted = self._next.result()
        return [*plotted.scatter.arrays, *plotted.rail.arrays]


def warm_up(cloud: Cloud, progress: Progress) -> None:
    """Compute the default axes' coordinates and the unshuffled outcomes of the rows in `cloud`, and
    load the counting kernels, so that the first frames need not wait. Raises an error if the rows
    would not fit in memory.
    """
    require_memory(BYTES_PER_ROW * cloud.size, f"Drawing {cloud.size:,} rows")
    for step, column in enumerate(default_axes(cloud)):
        progress("Placing the points", step / 3)
        cloud.places(column)
    cloud.outcomes(None)
    _ = cloud.replay.across
    cells.warm_up(cloud.size)


def _prepare_next_effect(cloud: Cloud, feature: int, plotted: bool) -> None:
    """Compute and cache the mean-prediction curve of the feature that plays after `feature`, if it
    will be needed: when curves are `plotted`, or to order the levels of a categorical column.
    """
    replay = cloud.replay
    position = replay.order.index(feature) + 1
    if position == len(replay.order):
        return
    later = replay.order[position]
    if plotted or replay.is_category(replay.trace.columns[later][0]):
        replay.result.effect_of(later)


def _key(picture: Picture) -> tuple:
    """Return a cache key for the points that `picture` plots. It holds the run's scatter data as
    well as the columns, shuffle and colouring, so that two runs never share a key.
    """
    return picture.cloud, picture.points_key


def _is_quick(picture: Picture) -> bool:
    """Tell whether the coordinates that `picture` plots are so quick to compute that a frame can
    wait for them: the table is small, and no predictions are plotted.
    """
    return picture.cloud.size <= cells.FEW and not picture.look.prediction


def _gather(picture: Picture) -> Plotted:
    scatter = picture.points(picture.columns)
    rail = picture.points((picture.rail, picture.rail))
    picture.shown.counts(picture.frame.trial)  # the key will ask for these
    return Plotted(scatter, rail, picture.cloud.effect_line(picture.columns))
