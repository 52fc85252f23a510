"""Draws the scatter's rows: as single points when few are in view, and otherwise as a density image
(a coloured 2D histogram).
"""

from dataclasses import dataclass

import numpy as np
from vispy import gloo

from permgl.analysis.collectors.outcomes import BROKEN, STILL_WRONG
from permgl.playback import cells
from permgl.playback.cache import LruCache
from permgl.playback.cloud import MOST_CLASSES
from permgl.playback.picture import Picture
from permgl.playback.points import Moment, Points, View
from permgl.playback.row_predictions import UNCHANGED
from permgl.scene.counting import Counter
from permgl.scene.layout import Layout, confine
from permgl.scene.visuals import REPLACE, PointsVisual, QuadVisual

# Between these numbers of rows in view, single points fade into the density. Even a software
# renderer draws that many in time, so single points are never a sample.
MOST_SINGLE = 50_000
FEWEST_DENSE = 75_000

SHAPED = 6.0  # the least size of a point, in units, at which its shape can be made out
LARGEST = 60  # pixels; some drivers draw no larger point
RARE = 0.02  # wrong, broken or changed rows up to this share are drawn again on top

FLOOR = 0.45  # the opacity of a cell with one row
GRAIN = 0.8  # how far a cell's colour goes from the mean of its rows to that of one of them
FLOOD = 1.5  # a shuffle that makes a view this much more crowded rescales its brightness
QUICK_PROBE = 4096  # rows that suffice to see that a view is far too crowded for single points


@dataclass(frozen=True)
class Drawn:
    """Facts about how the last frame's scatter was rendered, such as the size of its points and the
    fraction of rows that were counted. They decide what the legend says, and how many rows the next
    frame may count.
    """

    share: float = 1.0  # the fraction of the rows in view that were counted
    size: float = 0.0  # of single points, in units; 0 if there are none
    peak: float = 0.0  # the rows in a cell at full opacity; 0 if there is no density
    moving: bool = False  # whether rows were counted afresh because they or the camera move
    boundary: bool = False  # whether a demo's dashed line crosses the view
    rates: bool = False  # whether cells are labelled with their rates


def point_size(count: float) -> float:
    """Return the diameter of a scatter point, in layout units, when `count` points are in view: 11
    for 100, and 2.8 for 20,000.
    """
    return min(13.0, 37 * max(count, 1) ** -0.26)


def _is_moving(points: Points, picture: Picture) -> bool:
    """Tell whether the camera is moving, or `points` are on their way to or from their shuffled
    positions. Only such a frame may be drawn from a sample.
    """
    return picture.camera_moving or (picture.frame.sliding and points.moves)


class Glyphs:
    """Draws each row as a GL point: a plain dot or, if it is large enough, a shape with a rim."""

    def __init__(self) -> None:
        styles = ("dot", "shape")
        self._all = {style: PointsVisual(style) for style in styles}
        self._on_top = {style: PointsVisual(style) for style in styles}
        self._rare = LruCache(1)

    def paint(
        self,
        points: Points,
        picture: Picture,
        view: View,
        size: float,
        scale: float,
        opacity: float = 1,
    ) -> None:
        """Draw `points` into the current viewport, which shows the rectangle `view`, in the colours
        and at the stage of the shuffle that `picture` gives. Each is `size` × `scale` pixels
        across. If only a few rows are wrong, or were changed by the shuffle, they are drawn again
        on top.
        """
        style = "dot"
        pixels = size * scale
        if size >= SHAPED:
            style = "shape"
            pixels *= 1.3  # an outline fills less of its square than a dot does
        uniforms = {
            "view": view,
            "blend": picture.frame.blend,
            "opacity": opacity,
            "size": min(LARGEST, max(1.0, pixels)),
        }
        self._all[style].paint(points, picture.palette, **uniforms)
        if picture.frame.scored or picture.frame.trial is None:
            outcome = BROKEN if picture.frame.scored else STILL_WRONG
            rare = self._rare.get((points, outcome), lambda: _rare(points, outcome))
            self._on_top[style].paint(rare, picture.palette, **uniforms)


def _rare(points: Points, outcome: int) -> Points:
    """Return the few `points` that deserve to be drawn again on top of the rest, or no points if
    they would be more than the fraction `RARE` of all.

    They are those with the code `outcome`, such as "made wrong by the shuffle". If the points are
    coloured by change in prediction, they are those whose prediction changed.
    """
    if points.signed:
        rows = np.flatnonzero(points.state != UNCHANGED)
    else:
        rows = np.flatnonzero(points.state & 3 == outcome)
    if len(rows) > RARE * len(points):
        rows = rows[:0]
    return points.take(rows)


class Density:
    """Draws many points as an image: it counts them per grid cell, colours each cell by its rows'
    number and outcomes, and stretches the result over the viewport.
    """

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._colourers = LruCache(MOST_CLASSES)
        self._enlarger = QuadVisual("image")
        self._counts = gloo.Texture2D((1, 1, 4), internalformat="rgba32f")
        self._cells = gloo.FrameBuffer(gloo.Texture2D((1, 1, 4)))
        self.forget()

    def forget(self) -> None:
        """Drop the reference to the last points counted, so that their memory can be freed."""
        self._counted: tuple = ()
        self._coloured: tuple = ()

    def update(
        self,
        moment: Moment,
        shape: tuple[int, int],
        palette: tuple[str, ...],
        scored: bool,
        peak: float,
    ) -> None:
        """Redraw the off-screen density image: count the points of the animation snapshot `moment`
        on a grid of `shape` (height, width), and colour the cells with `palette`. Either step is
        skipped if its inputs have not changed.

        `scored` is true while a shuffle's result is on show; even a single row that it made wrong
        is then made visible. A cell with `peak` rows is fully opaque.
        """
        if self._counted != (moment, shape):
            self._counted = (moment, shape)
            self._coloured = ()
            self._counter.count_into(self._counts, moment, shape)
        if self._coloured == (palette, scored, peak):
            return
        self._coloured = (palette, scored, peak)
        if self._cells.shape != shape:
            self._cells.color_buffer.resize((*shape, 4))
        points = moment.points
        colourer = self._colourers.get(
            points.classes, lambda: QuadVisual("density", REPLACE, CLASSES=points.classes)
        )
        colourer.set_palette(palette)
        confine(0, 0, shape[1], shape[0])
        with self._cells:
            colourer.paint(
                counts=self._counts,
                cells=shape[::-1],
                weight=len(points) / moment.rows,
                peak=peak,
                floor=FLOOR,
                grain=0.0 if points.signed else GRAIN,  # steps of change do mix well
                lone=float(scored and not points.signed),
            )

    def paint(self, opacity: float) -> None:
        """Stretch the density image that `update` made over the viewport, at `opacity`."""
        self._enlarger.paint(image=self._cells.color_buffer, opacity=opacity)


class Scatter:
    """Draws the scatter's rows as single points, as a density image, or as a blend of both,
    according to how many are in view. It repeats no counting for a frame that has not changed.
    """

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._glyphs = Glyphs()
        self._density = Density(counter)
        self.forget()

    def forget(self) -> None:
        """Drop the cached points and counts, which would keep the last run's arrays in memory."""
        self._singles = LruCache(1)
        self._crowdings = LruCache(1)
        self._density.forget()

    def paint(self, points: Points, picture: Picture, view: View, layout: Layout) -> Drawn:
        """Draw the `points` in the visible rectangle `view` into the scatter's box, as far along
        their shuffle as `picture` says. Return how they were rendered, for the legend.
        """
        moment = Moment.of(points, picture.frame.blend, view)
        singles = self._singles.get(moment, lambda: self._few_in_view(moment))
        in_view = FEWEST_DENSE if singles is None else len(singles)
        dense = 0.0  # the density's opacity; a table too small to reach 1 never fades
        if len(points) >= FEWEST_DENSE:
            dense = max(0.0, (in_view - MOST_SINGLE) / (FEWEST_DENSE - MOST_SINGLE))

        share = 1.0
        peak = 0.0
        if dense:
            share, peak = self._update_density(moment, picture, layout)
        layout.enter(layout.scatter)
        if dense:
            self._density.paint(dense)
        size = 0.0
        if singles is not None:
            size = point_size(in_view)
            self._glyphs.paint(singles, picture, view, size, layout.scale, 1 - dense)
        if dense < 0.5:
            peak = 0.0
        return Drawn(share, size, peak, moving=peak > 0 and _is_moving(points, picture))

    def _update_density(
        self, moment: Moment, picture: Picture, layout: Layout
    ) -> tuple[float, float]:
        """Bring the off-screen density image of `moment`'s points up to date. Return the fraction
        of the rows that were counted, and the number of rows at which a cell is fully opaque.
        """
        at_home, before, after = self._crowding(moment)
        share = 1.0
        if picture.limit and _is_moving(moment.points, picture):
            share = min(1.0, picture.limit / max(at_home, 1))
        shape = (layout.scatter.height // layout.cell, layout.scatter.width // layout.cell)
        thickest = before + picture.frame.blend * (after - before)
        peak = max(3.0, thickest / (shape[0] * shape[1]))
        counted = moment._replace(rows=round(share * moment.rows))
        self._density.update(counted, shape, picture.palette, picture.frame.scored, peak)
        return share, peak

    def _few_in_view(self, moment: Moment) -> Points | None:
        """Return the points that are visible in the animation snapshot `moment`, if they are few
        enough to draw one by one. Return None if there seem to be `FEWEST_DENSE` or more.
        """
        many = 2 * FEWEST_DENSE  # the margin is for the estimates' error
        if moment.rows > many:
            if cells.estimate_in_view(moment, QUICK_PROBE) > max(many, moment.rows / 10):
                return None
            if cells.estimate_in_view(moment) > many:
                return None
        rows = self._counter.find(moment)
        if len(rows) >= FEWEST_DENSE:
            return None
        return moment.points.only(rows)

    def _crowding(self, moment: Moment) -> tuple[float, float, float]:
        """Return estimates of (rows, before, after) for the visible area of the snapshot `moment`,
        which set the brightness of the density image.

        `rows` is the number of unshuffled points in view. `before` is how many there would be if
        the whole view were as crowded as its fullest patch. `after` is the same for the shuffled
        points if the shuffle brings far more of them into view, and otherwise equals `before`.
        """
        home = Moment.of(moment.points, 0, moment.view)
        landed = Moment.of(moment.points, 1, moment.view)

        def estimate() -> tuple[float, float, float]:
            rows = cells.estimate_in_view(home)
            before = cells.thickest(home)
            if cells.estimate_in_view(landed) > FLOOD * rows:
                return rows, before, cells.thickest(landed)
            return rows, before, before

        return self._crowdings.get(home, estimate)
