"""Places the model's mean prediction on the scatter: a line for one column, a shading for two."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.analysis.curves import Effect
from permgl.analysis.surfaces import Surface
from permgl.playback import cells
from permgl.playback.axis import FILLED, Axis
from permgl.playback.points import Moment, Points, View
from permgl.support.text.numbers import short

LONE_BAR = 0.02  # the width, in places, of the bar for a value that has no lane

AREA = View(-0.1, 1.1, -0.1, 1.1)  # the places that a shading covers
SIDE = 160  # its texels across and up
NEARBY = 0.045  # how far, in places, each of 1,000 rows keeps the shading visible
FAINTEST = 0.15  # the least opacity at which a piece of the contour is drawn
FADING_ROWS = 50_000  # the first rows, which decide where the shading fades


@dataclass(frozen=True, eq=False)
class EffectLine:
    """The curve of mean prediction against one feature, with its band, in plot coordinates.

    It is one line over continuous values, and a level bar for each category or missing value.
    """

    pieces: list[np.ndarray]  # each (4, points): across, the curve, the band's low and high edges

    @classmethod
    def of(cls, effect: Effect, output: int, across: Axis, up: Axis) -> "EffectLine | None":
        """Convert the mean-prediction curve `effect`, for the model output with index `output`, to
        coordinates on the x axis `across` and the y axis `up`. Returns None if none of its values
        lies on `across`.
        """
        places, along, merging = _knots(across, effect.values, effect.rows)
        middle = merging @ effect.prediction[:, output]
        margin = merging @ np.nan_to_num(effect.margin[:, output])
        heights = [up.locate(values) for values in (middle, middle - margin, middle + margin)]
        points = np.array([places, *heights])
        pieces = []
        if np.count_nonzero(along) > 1:
            pieces.append(points[:, along])
        else:
            along[:] = False
        for index in np.flatnonzero(~along):
            is_missing = places[index] < across.missing
            width = FILLED * across.missing if is_missing else across.spread
            bar = points[:, [index, index]]
            bar[0] += np.array([-0.5, 0.5]) * (width or LONE_BAR)
            pieces.append(bar)
        return cls(pieces) if pieces else None


@dataclass(frozen=True, eq=False)
class Shading:
    """The scatter's background image, which shows the model's mean prediction over the two plotted
    features. It holds the image's pixels, any contour at a probability of 50%, and the legend's
    labels.
    """

    texels: np.ndarray  # uint8 (SIDE, SIDE, 4), bottom row first; see shaders/surface.frag
    contour: np.ndarray  # (pieces, 5): the places x1, y1, x2 and y2, and the opacity
    name: str  # of the prediction
    low: str  # the predictions that the two ends of the colours stand for
    high: str
    cut: str  # the prediction along the contour

    @classmethod
    def of(
        cls,
        surface: Surface,
        axes: tuple[Axis, Axis],
        real: Points,
        output: int,
        name: str,
        is_share: bool,
    ) -> "Shading":
        """Return the scatter's background image from `surface`, a grid of mean predictions over the
        two features whose x and y axes are `axes`.

        It shows the model output with index `output`, which the legend calls `name`, and fades out
        far from the unshuffled points `real`. `is_share` says that the output is a probability or a
        share of rows, which gets a contour at 50%.
        """
        across = _resampling(axes[0], surface.sides[0].values, surface.rows.sum(axis=1))
        up = _resampling(axes[1], surface.sides[1].values, surface.rows.sum(axis=0))
        field = up @ np.nan_to_num(surface.prediction[..., output]).T @ across.T
        known = np.outer(up.any(axis=1), across.any(axis=1))
        strength = _nearness(real) * known

        seen = field[strength > 0.5] if (strength > 0.5).any() else field
        low = float(seen.min())
        high = float(seen.max())
        texels = np.zeros((SIDE, SIDE, 4), np.uint8)
        texels[..., 0] = np.round(255 * np.interp(field, (low, high), (0, 1)))
        texels[..., 1] = np.round(255 * strength)
        if not is_share:
            like = max(abs(low), abs(high))
            return cls(texels, np.empty((0, 5)), name, short(low, like), short(high, like), "")
        decimals = 1 if high - low < 0.1 else 0
        ends = (f"{low:.{decimals}%}", f"{high:.{decimals}%}")
        contour = _contour(np.where(known, field, np.nan) - 0.5, strength)
        return cls(texels, contour, name, *ends, "50%")


def _knots(
    axis: Axis, values: tuple[Any, ...], rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Place the x `values` of a mean-prediction curve on `axis`, and merge those that land on one
    coordinate, as the rare levels of a category do. `rows` counts the table's rows at each value.

    Return (coordinates, continuous, weights): the K distinct coordinates in rising order; a mask
    (K,) of those that are numbers or dates and not categories; and a matrix (K, len(values)) that
    turns predictions at `values` into their row-weighted mean at each coordinate.
    """
    places, along = axis.locate_labels(values)
    distinct = np.unique(places[~np.isnan(places)])
    belongs = distinct[:, None] == places
    weights = belongs * np.maximum(rows, 1e-9)
    return distinct, (belongs & along).any(axis=1), weights / weights.sum(axis=1, keepdims=True)


def _resampling(axis: Axis, values: tuple[Any, ...], rows: np.ndarray) -> np.ndarray:
    """Return a matrix (SIDE, len(values)) that turns predictions at some `values` of a column into
    a prediction for each of the SIDE pixels of the background image along `axis`.

    It interpolates between numbers, and is constant across a discrete value's band. Pixels that no
    value covers get zero weights. Values that share a coordinate are averaged, weighted by `rows`,
    the number of the table's rows at each value.
    """
    places, along, merging = _knots(axis, values, rows)
    centres = AREA.left + (np.arange(SIDE) + 0.5) * AREA.width / SIDE
    lanes = axis.lanes.mean(axis=1)
    if axis.spread and len(lanes):  # every texel counts as the middle of the nearest lane
        centres = lanes[abs(centres[:, None] - lanes).argmin(axis=1)]
    elif axis.missing:
        centres[centres < axis.missing] = axis.missing / 2

    weights = np.zeros((SIDE, len(places)))
    on_scale = centres >= axis.missing if axis.missing else np.ones(SIDE, bool)
    for knot in range(len(places)):
        if along[knot]:
            peak = (np.arange(len(places)) == knot)[along]
            weights[on_scale, knot] = np.interp(centres[on_scale], places[along], peak)
        else:
            weights[:, knot] = abs(centres - places[knot]) < 1e-5
    return weights @ merging


def _nearness(real: Points) -> np.ndarray:
    """Return a (SIDE, SIDE) image over the plot area that goes from 0 far from any of the
    unshuffled points `real` to 1 among several of them.
    """
    from scipy.ndimage import gaussian_filter

    moment = Moment(real, 0.0, AREA, min(len(real), FADING_ROWS))
    # Many rows outline their region sharply, and a crowd must not light up empty space beside it.
    counts = cells.count(moment, (SIDE, SIDE)).sum(axis=(0, 3)).clip(0, 1).astype(float)
    reach = NEARBY * (1000 / max(1000, moment.rows)) ** 0.15
    sigma = reach * SIDE / AREA.width
    rows_nearby = gaussian_filter(counts, sigma, mode="constant") * 2 * np.pi * sigma**2
    return 1 - np.exp(-rows_nearby / 1.5)


def _contour(field: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Trace the zero contour of the image `field`, (SIDE, SIDE), by marching squares. Return an
    array (segments, 5) of x1, y1, x2, y2 in plot coordinates, and opacity.

    The opacity is read from the image `strength`, and segments that would be too faint to see are
    left out.
    """
    corners = [(0, 0), (0, 1), (1, 1), (1, 0)]  # up and across, going round a square
    shifted = [field[up : SIDE - 1 + up, across : SIDE - 1 + across] for up, across in corners]
    start = np.stack(shifted, axis=-1)
    end = np.roll(start, -1, axis=-1)
    visible = (strength[:-1, :-1] > FAINTEST) & ~np.isnan(start).any(axis=-1)
    crossed = ((start < 0) != (end < 0)) & visible[..., None]
    up, across, edge = np.nonzero(crossed)  # two or four for each square, one after the other

    share = start[crossed] / (start[crossed] - end[crossed])
    first = np.array(corners)[edge]
    second = np.array(corners)[(edge + 1) % 4]
    offsets = first + share[:, None] * (second - first)
    x = AREA.left + (across + offsets[:, 1] + 0.5) * AREA.width / SIDE
    y = AREA.bottom + (up + offsets[:, 0] + 0.5) * AREA.height / SIDE
    opacity = strength[up, across][::2]
    return np.column_stack([x[::2], y[::2], x[1::2], y[1::2], opacity])
