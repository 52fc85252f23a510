import numpy as np
import pytest
from scipy.spatial.distance import pdist
from vispy import gloo

from permgl.playback.points import Points, Snapshot
from permgl.playback.view import View
from permgl.scene.density import Density
from permgl.scene.visuals import PointsVisual
from permgl.support import theme

UNIT = View(0, 1, 0, 1)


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


@pytest.mark.parametrize(
    ("blend", "tint", "column", "row", "colour"),
    [(0, 0, 10, 80, theme.TEAL), (0.5, 0, 50, 60, theme.TEAL), (1, 1, 90, 40, theme.RED)],
)
def test_a_broken_point_slides_and_turns_red(pixels, near, blend, tint, column, row, colour):
    point, visual = points((0.1, 0.2, 0.9, 0.6, 1)), PointsVisual("dot")
    image = pixels(
        lambda: visual.paint(point, view=UNIT, blend=blend, tint=tint, size=6, opacity=1)
    )
    assert near(image, colour, 2)[row, column]
    assert np.argwhere(image[..., :3].any(axis=2)).mean(axis=0) + 0.5 == pytest.approx(
        (row, column)
    )


@pytest.mark.parametrize(("tint", "colours"), [(0, (0, 0, 3, 3)), (1, (0, 1, 2, 3))])
def test_each_outcome_has_its_colour(pixels, near, tint, colours):
    row = points(*((x / 5, 0.5, x / 5, 0.5, x - 1) for x in range(1, 5)))
    visual = PointsVisual("dot")
    image = pixels(lambda: visual.paint(row, view=UNIT, blend=1, tint=tint, size=6, opacity=1))
    assert all(near(image, theme.OUTCOMES[c], 2)[50, 20 * (i + 1)] for i, c in enumerate(colours))


def test_each_class_has_its_own_outline(pixels, near):
    visual, uniforms = (
        PointsVisual("shape"),
        {"view": UNIT, "blend": 0, "tint": 0, "size": 40, "opacity": 1},
    )
    images = [
        pixels(lambda shape=shape: visual.paint(points((0.5,) * 4 + (4 * shape,)), **uniforms))
        for shape in range(5)
    ]
    masks = [near(image, theme.TEAL) for image in images]
    assert all((one ^ other).sum() > 60 for i, one in enumerate(masks) for other in masks[:i])
    assert masks[1][40].sum() < masks[1][60].sum()  # the triangle points up, as in the key


@pytest.mark.parametrize("tint", [0, 1])
def test_even_a_small_dot_has_its_classes_shade(pixels, near, tint):
    row = points(*(((10.5 + 20 * c) / 100, 0.505) * 2 + (4 * c + 1,) for c in range(5)), classes=5)
    visual = PointsVisual("dot")
    image = pixels(lambda: visual.paint(row, view=UNIT, blend=1, tint=tint, size=1, opacity=1))
    assert all(near(image, theme.CLASS_SHADES[c][tint], 2)[49, 10 + 20 * c] for c in range(5))


def test_the_shades_differ_but_stay_teal_and_red():
    teals, reds = (np.array([theme.rgb(pair[i]) for pair in theme.CLASS_SHADES]) for i in (0, 1))
    assert np.all(teals[:, 0] < teals[:, 1:].min(axis=1)) and np.all(reds.argmax(axis=1) == 0)
    assert pdist(teals).min() > 0.18 and pdist(reds).min() > 0.18


class Given:
    """Stands in for the counter."""

    def __init__(self, counts):
        self.counts = counts

    def count_into(self, texture, snapshot, shape):
        texture.resize(self.counts.shape, internalformat="rgba32f")
        texture.set_data(self.counts)


def toned(pixels, counts, tint=1):
    density = Density(Given(counts))
    snapshot = Snapshot.of(points((0,) * 5, classes=len(counts) // 100), 0, UNIT)

    def paint():
        density.update(snapshot, (100, 100), tint, 1000)
        density.paint(1)

    return pixels(paint)


def test_no_share_of_red_mixes_to_grey(pixels, near):
    counts = np.zeros((100, 100, 4), np.float32)
    counts[..., 1] = np.linspace(0, 1000, 100).round()
    counts[..., 0] = 1000 - counts[..., 1]
    image = toned(pixels, counts)
    assert np.ptp(image[..., :3].astype(int), axis=2).min() > 80
    assert near(image, theme.TEAL)[50, 0] and near(image, theme.RED)[50, -1]
    assert near(toned(pixels, counts, tint=0), theme.TEAL, 2).all()


@pytest.mark.parametrize("outcome", [0, 1])
def test_a_dense_area_has_its_classes_shade(pixels, near, outcome):
    counts = np.zeros((3, 100, 100, 4), np.float32)
    for label in range(3):
        counts[label, :, 30 * label : 30 * label + 30, outcome] = 1000
    image = toned(pixels, counts.reshape(300, 100, 4))
    for label in range(3):
        assert near(image, theme.CLASS_SHADES[label][outcome], 2)[:, 30 * label + 15].all()


@pytest.mark.parametrize(("tint", "shares"), [(0, [0.6, 0, 0, 0.4]), (1, [0.6, 0, 0.1, 0.3])])
def test_wrong_and_fixed_rows_get_their_share_of_a_dense_area(pixels, near, tint, shares):
    image = toned(pixels, np.full((100, 100, 4), (600, 0, 100, 300), np.float32), tint)
    found = [near(image, colour, 3).mean() for colour in theme.OUTCOMES]
    assert found == pytest.approx(shares, abs=0.01)


def test_one_broken_row_among_millions_is_red(pixels, near):
    counts = np.zeros((100, 100, 4), np.float32)
    counts[..., 0], counts[30, 70, 1] = 1000, 1
    assert np.argwhere(near(toned(pixels, counts), theme.RED)).tolist() == [[69, 70]]
