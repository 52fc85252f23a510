import numpy as np
import pytest
from scipy.spatial.distance import pdist
from vispy import gloo

from permgl.playback.points import Moment, Points, View
from permgl.scene.scatter import Density
from permgl.scene.visuals import PointsVisual
from permgl.support import theme

UNIT = View(0, 1, 0, 1)
SHADES = tuple(colour for pair in theme.CLASS_SHADES for colour in (*pair, *theme.OUTCOMES[2:]))


def points(*rows, classes=1):
    *places, state = np.array(rows, np.float32).T.copy()
    return Points(*places, state.astype(np.uint8), classes)


@pytest.fixture
def pixels(screen):
    """Runs a drawing in a black 100 × 100 buffer."""

    def read(paint):
        screen.scene.set_current()
        screen.scene.context.flush_commands()
        buffer = gloo.FrameBuffer(gloo.RenderBuffer((100, 100)))
        with buffer:
            gloo.set_viewport(0, 0, 100, 100)
            gloo.clear("black")
            paint()
            return buffer.read()

    return read


def painted(pixels, style, some, palette, blend=1, size=6):
    visual = PointsVisual(style)
    return pixels(lambda: visual.paint(some, palette, view=UNIT, blend=blend, size=size, opacity=1))


@pytest.mark.parametrize(("blend", "column", "row"), [(0, 10, 80), (0.5, 50, 60), (1, 90, 40)])
def test_a_point_slides(pixels, near, blend, column, row):
    image = painted(pixels, "dot", points((0.1, 0.2, 0.9, 0.6, 1)), theme.OUTCOMES, blend)
    assert near(image, theme.RED, 2)[row, column]
    middle = np.argwhere(image[..., :3].any(axis=2)).mean(axis=0) + 0.5
    assert middle == pytest.approx((row, column))


def test_even_a_small_dot_has_its_states_colour(pixels, near):
    row = points(*(((0.5 + 5 * state) / 100, 0.505) * 2 + (state,) for state in range(20)))
    image = painted(pixels, "dot", row, SHADES, size=1)
    assert all(near(image, colour, 2)[49, 5 * state] for state, colour in enumerate(SHADES))


def test_each_class_has_its_own_outline(pixels, near):
    each = [points((0.5, 0.5, 0.5, 0.5, 4 * shape)) for shape in range(5)]
    masks = [
        near(painted(pixels, "shape", one, (theme.TEAL,), size=40), theme.TEAL) for one in each
    ]
    assert all((one ^ other).sum() > 60 for i, one in enumerate(masks) for other in masks[:i])
    assert masks[1][40].sum() < masks[1][60].sum()  # the triangle points up, as in the key


def test_the_shades_differ_but_stay_teal_and_red():
    teals, reds = (np.array([theme.rgb(pair[i]) for pair in theme.CLASS_SHADES]) for i in (0, 1))
    assert np.all(teals[:, 0] < teals[:, 1:].min(axis=1)) and np.all(reds.argmax(axis=1) == 0)
    assert pdist(teals).min() > 0.18 and pdist(reds).min() > 0.18


class Given:
    """Stands in for the counter."""

    def __init__(self, counts):
        self.counts = counts

    def count_into(self, texture, moment, shape):
        texture.resize(self.counts.shape, internalformat="rgba32f")
        texture.set_data(self.counts)


def toned(pixels, counts, palette=theme.OUTCOMES):
    density = Density(Given(counts))
    moment = Moment.of(points((0,) * 5, classes=len(counts) // 100), 0, UNIT)

    def paint():
        density.update(moment, (100, 100), palette, True, 1000)
        density.paint(1)

    return pixels(paint)


@pytest.mark.parametrize("outcome", [0, 1])
def test_a_dense_area_has_its_classes_shade(pixels, near, outcome):
    counts = np.zeros((3, 100, 100, 4), np.float32)
    for label in range(3):
        counts[label, :, 30 * label : 30 * label + 30, outcome] = 1000
    image = toned(pixels, counts.reshape(300, 100, 4), SHADES)
    for label in range(3):
        assert near(image, theme.CLASS_SHADES[label][outcome], 2)[:, 30 * label + 15].all()


@pytest.mark.parametrize("shares", [(0.5, 0.5, 0, 0), (0.6, 0.05, 0.1, 0.25)])
def test_each_outcome_gets_its_share_of_a_dense_area_and_none_mixes_away(pixels, near, shares):
    image = toned(pixels, np.full((100, 100, 4), np.multiply(shares, 1000), np.float32))
    found = [near(image, colour, 35).mean() for colour in theme.OUTCOMES]
    assert found == pytest.approx(shares, abs=0.02)


def test_one_broken_row_among_millions_is_red(pixels, near):
    counts = np.zeros((100, 100, 4), np.float32)
    counts[..., 0], counts[30, 70, 1] = 1000, 1
    assert np.argwhere(near(toned(pixels, counts), theme.RED)).tolist() == [[69, 70]]
