"""The scatter's rows: single points when few are in view, a density when many are."""

from dataclasses import dataclass

import numpy as np

from permgl.playback import crowding
from permgl.playback.points import Points, Snapshot
from permgl.playback.recent import Recent
from permgl.playback.view import View
from permgl.scene import glyphs
from permgl.scene.counting import Counter
from permgl.scene.density import Density
from permgl.scene.layout import Layout
from permgl.scene.panel import enter
from permgl.scene.picture import Picture

# Between these numbers of rows in view, single points fade into the density. Even a software
# renderer draws that many in time, so single points are never a sample.
MOST_SINGLE, FEWEST_DENSE = 50_000, 75_000
FLOOD = 1.5  # a shuffle that makes a view this much more crowded rescales its brightness


@dataclass(frozen=True)
class Drawn:
    """How the scatter was last drawn."""

    share: float = 1.0  # of the rows in view
    size: float = 0.0  # of single points, in units; 0 if there are none
    peak: float = 0.0  # the rows in a cell at full opacity; 0 if there is no density
    moving: bool = False  # whether the rows or the camera were in motion
    boundary: bool = False  # whether a demo's dashed line crosses the view
    rates: bool = False  # whether cells are labelled with their rates


class Scatter:
    """Draws any points, and does no work twice for a picture that stands still."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._glyphs, self._density = glyphs.Glyphs(), Density(counter)
        self.forget()

    def forget(self) -> None:
        """Let go of the last replay's arrays."""
        self._singles, self._crowdings = Recent(1), Recent(1)
        self._density.forget()

    def paint(self, points: Points, picture: Picture, view: View, layout: Layout) -> Drawn:
        """Of the picture, only its frame and its limit matter."""
        frame, every = picture.frame, Snapshot.of(points, picture.frame.blend, view)
        moving = picture.camera_moving or (frame.sliding and points.moves)
        singles = self._singles.get(every, lambda: self._few_in_view(every))
        in_view = FEWEST_DENSE if singles is None else len(singles)
        fading = float(np.interp(in_view, (MOST_SINGLE, FEWEST_DENSE), (0, 1)))
        dense = fading if len(points) >= FEWEST_DENSE else 0.0  # no table opens half faded
        share, size, peak = 1.0, 0.0, 0.0
        if dense:
            at_home, before, after = self._crowding(every)
            if moving and picture.limit:  # a thinner sample of the view would look dimmer
                share = min(1.0, picture.limit / max(at_home, 1))
            shape = (layout.scatter.height // layout.cell, layout.scatter.width // layout.cell)
            peak = max(3.0, (before + frame.blend * (after - before)) / (shape[0] * shape[1]))
            counted = every._replace(rows=round(share * len(points)))
            self._density.update(counted, shape, frame.tint, peak)
        enter(layout.scatter, layout.whole)
        if dense:
            self._density.paint(dense)
        if singles is not None:
            size = glyphs.size_for(in_view)
            self._glyphs.paint(singles, view, frame, size, layout.scale, 1 - dense)
        return Drawn(share, size, peak if dense >= 0.5 else 0.0, moving)

    def _few_in_view(self, snapshot: Snapshot) -> Points | None:
        """The points in view, unless there are too many to draw singly."""
        many = 2 * FEWEST_DENSE  # the margin is for the estimate's error
        if snapshot.rows > many and crowding.in_view(snapshot) > many:
            return None
        rows = self._counter.find(snapshot)
        return snapshot.points.only(rows) if len(rows) < FEWEST_DENSE else None

    def _crowding(self, snapshot: Snapshot) -> tuple[float, float, float]:
        """The rows in view at baseline, and `crowding.thickest` at the start and the end.

        The baseline's sets the brightness throughout, unless the shuffle floods the view.
        """
        home, landed = (Snapshot.of(snapshot.points, blend, snapshot.view) for blend in (0, 1))

        def estimate() -> tuple[float, float, float]:
            rows, thickest = crowding.in_view(home), crowding.thickest(home)
            floods = crowding.in_view(landed) > FLOOD * rows
            return rows, thickest, crowding.thickest(landed) if floods else thickest

        return self._crowdings.get(home, estimate)
