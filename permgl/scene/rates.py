"""Labels each pair of discrete x and y values on the scatter with the percentage of its rows that
are predicted wrongly, or that a shuffle made wrong.

The jittered points of such a pair overlap, so their colours alone would not tell that share.
"""

from typing import NamedTuple

import numpy as np

from permgl.analysis.collectors.outcomes import BROKEN, FIXED, STILL_WRONG
from permgl.playback.axis import FILLED
from permgl.playback.cells import CellBins
from permgl.playback.picture import Picture
from permgl.playback.points import Moment, Points, View
from permgl.playback.replay import Output
from permgl.report.chart import svg
from permgl.scene.counting import Counter
from permgl.support import theme

FEWEST_ROWS = 10  # of a cell; fewer would give a rate that is mostly luck
LABEL = (33, 15)  # the room that a label needs, in units across and up
FINE = 3  # units to a side of the small cells that are counted


class Rate(NamedTuple):
    """A percentage to write on the scatter for one pair of discrete x and y values. `share` is the
    fraction of that pair's rows that are predicted wrongly, or that the shuffle made wrong. `x` and
    `y` place the label, in layout units from the panel's top left.
    """

    x: float
    y: float
    share: float


def wanted(picture: Picture) -> bool:
    """Decide whether to write error percentages on the scatter, which needs discrete values on both
    axes and points that stand still for long enough to read them.
    """
    frame = picture.frame
    if picture.change is not None or isinstance(picture.columns[1], Output):
        return False
    if frame.quick or picture.camera_moving:
        return False
    # Without a target, no row is wrong before a shuffle.
    at_baseline = frame.trial is None and picture.cloud.replay.problem.labelled
    if not (frame.landed or at_baseline):
        return False
    return all(picture.cloud.axis(column).spread for column in picture.columns)


def find(
    counter: Counter, points: Points, picture: Picture, view: View, size: tuple[float, float]
) -> list[Rate]:
    """Return a label for each pair of discrete x and y values in the visible rectangle `view`, with
    the share of its `points` that the shuffle made wrong or, before a shuffle, that are wrong.

    Pairs with few rows are left out. The list is empty if a scatter of `size` layout units leaves
    no room for the labels.
    """
    width, height = size
    x_axis, y_axis = map(picture.cloud.axis, picture.columns)
    cell_width = x_axis.spread / FILLED / view.width * width
    cell_height = y_axis.spread / FILLED / view.height * height
    if cell_width < LABEL[0] or cell_height < LABEL[1]:
        return []

    shape = (max(1, round(height / FINE)), max(1, round(width / FINE)))
    across = CellBins.of(x_axis, view[:2], shape[1], 1)
    up = CellBins.of(y_axis, view[2:], shape[0], 1)
    counts = counter.count(Moment.of(points, picture.frame.blend, view), shape).sum(axis=0)
    counts = across.sums(up.sums(counts), axis=1)
    outcomes = [BROKEN] if picture.frame.landed else [FIXED, STILL_WRONG]
    marked = counts[..., outcomes].sum(axis=2)
    rows = counts.sum(axis=2)
    labelled = (rows >= FEWEST_ROWS) & np.outer(_whole_lanes(up), _whole_lanes(across))
    found = []
    for i, j in np.argwhere(labelled):
        x = across.middles[j] / shape[1] * width
        y = (1 - up.middles[i] / shape[0]) * height
        found.append(Rate(x, y, marked[i, j] / rows[i, j]))
    return found


def drawing(found: list[Rate], size: tuple[float, float]) -> str:
    """Return one SVG image of `size` with each percentage label of `found` at its position, or ""
    if there are none.
    """
    if not found:
        return ""
    return svg.document(*size, [svg.moved(x, y, label(share)) for x, y, share in found])


def label(share: float) -> str:
    """Return the fraction `share` as SVG text, such as "25%", on a dark box centred on the
    origin.
    """
    words = f"{share:.0%}"
    if 0 < share < 0.005:
        words = "<1%"
    elif 0.995 <= share < 1:
        words = ">99%"
    width = svg.text_width(words, 11) + 5
    plate = svg.rect(-width / 2, -7, width, 14, theme.BACKGROUND, rx=3, fill_opacity=0.95)
    return plate + svg.text(0, 3.8, words, 10.5, anchor="middle", bold=True)


def _whole_lanes(bins: CellBins) -> np.ndarray:
    """Tell for each of a histogram's `bins` whether it holds the rows of one discrete value and
    lies wholly in view.
    """
    half = len(bins.covering) / 2
    return bins.is_lane & (abs(bins.middles - half) + bins.widths / 2 < half - 1e-6)
