"""Makes each trial's points ahead of time, so that a change of trial holds up no frame."""

from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from permgl.playback import binning
from permgl.playback.cloud import Cloud
from permgl.playback.curve import Curve
from permgl.playback.points import Points
from permgl.playback.recent import Ahead, Recent
from permgl.playback.timeline import Frame
from permgl.scene.counting import Counter
from permgl.scene.picture import Picture, default_axes
from permgl.support.limits import require_memory
from permgl.support.progress import Progress

BYTES_PER_ROW = 40  # three axes in two orders, and the places and states of three trials


class Plotted(NamedTuple):
    """Every shown row, on the scatter's two columns and with the rail's one on both axes."""

    scatter: Points
    rail: Points
    curve: Curve | None  # of the prediction view


class Supply:
    """A large table's points are gathered on another thread, then uploaded a part each frame."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self.forget()

    def forget(self) -> None:
        """Let go of the last replay's arrays."""
        self._shown, self._ahead, self._effects = Recent(1), Ahead(2), Ahead(1)
        self._next: Future[Plotted] | None = None  # the points to upload

    def points(self, picture: Picture) -> Plotted:
        """The picture's points, however long they take."""
        return self._shown.get(_key(picture), lambda: self._start(picture).result())

    def ready(self, picture: Picture) -> bool:
        """Whether the picture can be drawn with no wait. If not, its points are begun."""
        if _quick(picture) or _key(picture) in self._shown:
            return True
        self._next = self._start(picture)
        return self._next.done() and not self.uploading

    @property
    def uploading(self) -> bool:
        """Whether points wait for `look_ahead`, and so for another drawing."""
        return not self._counter.holds(self._gathered())

    def look_ahead(self, picture: Picture) -> None:
        """Work towards the next picture's points. Call this at the end of each drawing."""
        frame = picture.frame
        self._counter.upload_some(self._gathered())
        idle = self._next is None or (self._next.done() and not self.uploading)
        # Gathering would compete with counting for the processor, so it begins at rest.
        if idle and frame.upcoming and not frame.sliding and not _quick(picture):
            self._next = self._start(replace(picture, frame=Frame(frame.upcoming)))
        # An effect takes longer than a quick trial, so it is made during the slow one before.
        if frame.trial and frame.followed and frame.upcoming:
            key = frame.trial.feature, picture.look.prediction
            self._effects.start(key, partial(_next_effect, picture.cloud, *key))

    def _start(self, picture: Picture) -> Future[Plotted]:
        return self._ahead.start(_key(picture), lambda: _plotted(picture))

    def _gathered(self) -> list[np.ndarray]:
        if self._next is None or not self._next.done() or self._next.cancelled():
            return []
        return [array for points in self._next.result()[:2] for array in points.arrays]


def warm_up(cloud: Cloud, progress: Progress) -> None:
    """Make what the first frames of a replay would otherwise wait for."""
    require_memory(BYTES_PER_ROW * cloud.size, f"Drawing {cloud.size:,} rows")
    for step, column in enumerate(default_axes(cloud)):
        progress("Placing the points", step / 3)
        cloud.places(column)
    cloud.states(None)
    _ = cloud.replay.across
    binning.warm_up(cloud.size)


def _next_effect(cloud: Cloud, feature: int, plotted: bool) -> None:
    """Work out the effect of the next feature, if it is to be plotted or may order some lanes."""
    replay = cloud.replay
    for later in replay.order[replay.order.index(feature) + 1 :][:1]:
        if plotted or replay.is_category(replay.trace.columns[later][0]):
            replay.result.effect_of(later)


def _quick(picture: Picture) -> bool:
    """Whether a frame can wait for its points. A curve takes longer."""
    return picture.cloud.size <= binning.FEW and not picture.look.prediction


def _key(picture: Picture) -> tuple:
    return picture.columns, picture.rail, picture.frame.trial, picture.change


def _plotted(picture: Picture) -> Plotted:
    columns, rail, trial, change = _key(picture)
    points = partial(picture.shown.points, trial=trial, change=change)
    return Plotted(points(columns), points((rail, rail)), picture.cloud.curve(columns))
