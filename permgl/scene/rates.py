"""Where both axes have lanes, the share of each cell's rows that are broken, or wrong."""

import numpy as np

from permgl.analysis.collectors.outcomes import BROKEN, FIXED, STILL_WRONG
from permgl.playback.axis import FILLED
from permgl.playback.bars import Bars
from permgl.playback.points import Points, Snapshot
from permgl.playback.replay import Output
from permgl.playback.view import View
from permgl.report.chart import svg
from permgl.scene.counting import Counter
from permgl.scene.picture import Picture
from permgl.support import theme

FEWEST_ROWS = 10  # of a cell; fewer would give a rate that is mostly luck
LABEL = (33, 15)  # units across and up
FINE = 3  # units to a side of the cells that are counted


def wanted(picture: Picture) -> bool:
    """Whether the rows rest in cells, for long enough to read. Without a target none is wrong."""
    frame, cloud = picture.frame, picture.cloud
    plain = picture.change is None and not isinstance(picture.columns[1], Output)
    telling = frame.landed or (frame.trial is None and cloud.replay.problem.labelled)
    still = not (frame.quick or picture.camera_moving)
    return plain and telling and still and all(cloud.axis(c).spread for c in picture.columns)


def cells(
    counter: Counter, points: Points, picture: Picture, view: View, size: tuple[float, float]
) -> list[tuple[float, float, float]]:
    """Each cell's middle, in units from the panel's top left, and its rate; none if too small."""
    shape = (max(1, round(size[1] / FINE)), max(1, round(size[0] / FINE)))
    x, y = map(picture.cloud.axis, picture.columns)
    pitches = np.array([x.spread / view.width, y.spread / view.height]) / FILLED * size
    if (pitches < LABEL).any():
        return []
    across, up = Bars.of(x, view[:2], shape[1], 1), Bars.of(y, view[2:], shape[0], 1)
    counts = counter.count(Snapshot.of(points, picture.frame.blend, view), shape).sum(axis=0)
    counts = across.sums(up.sums(counts), axis=1)
    marked = counts[..., [BROKEN] if picture.frame.landed else [FIXED, STILL_WRONG]].sum(axis=2)
    rows = counts.sum(axis=2)
    # A lane that the view's edge cuts has rows that were not counted.
    whole = [
        bars.is_lane & (abs(bars.middles - n / 2) + bars.widths / 2 < n / 2 - 1e-6)
        for bars, n in ((up, shape[0]), (across, shape[1]))
    ]
    return [
        (
            across.middles[j] / shape[1] * size[0],
            (1 - up.middles[i] / shape[0]) * size[1],
            marked[i, j] / rows[i, j],
        )
        for i, j in np.argwhere((rows >= FEWEST_ROWS) & np.outer(*whole))
    ]


def drawing(found: list[tuple[float, float, float]], size: tuple[float, float]) -> str:
    """The rates of `cells`, over the whole panel; empty if there are none."""
    parts = [svg.moved(x, y, label(rate)) for x, y, rate in found]
    return svg.document(*size, parts) if parts else ""


def label(rate: float) -> str:
    """A rate on a dark plate, centred on the origin."""
    words = "<1%" if 0 < rate < 0.005 else ">99%" if 0.995 <= rate < 1 else f"{rate:.0%}"
    width = svg.text_width(words, 11) + 5
    plate = svg.rect(-width / 2, -7, width, 14, theme.BACKGROUND, rx=3, fill_opacity=0.95)
    return plate + svg.text(0, 3.8, words, 10.5, anchor="middle", bold=True)
