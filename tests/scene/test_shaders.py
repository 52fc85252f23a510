import numpy as np
import pytest
from vispy import gloo

from permgl import theme
from permgl.playback.sample import Points
from permgl.playback.timeline import Frame
from permgl.playback.view import View
from permgl.scene.density import Density
from permgl.scene.visuals import PointsVisual

UNIT = View(0, 1, 0, 1)


def points(*rows):
    return Points(*np.array(rows, np.float32).T.copy())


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
        lambda: visual.paint(point, 1, view=UNIT, blend=blend, tint=tint, size=6, opacity=1)
    )
    assert near(image, colour, 2)[row, column]
    assert np.argwhere(image[..., :3].any(axis=2)).mean(axis=0) + 0.5 == pytest.approx(
        (row, column)
    )


@pytest.mark.parametrize(("tint", "colours"), [(0, (0, 0, 3, 3)), (1, (0, 1, 2, 3))])
def test_each_outcome_has_its_colour(pixels, near, tint, colours):
    row = points(*((x / 5, 0.5, x / 5, 0.5, x - 1) for x in range(1, 5)))
    visual = PointsVisual("dot")
    image = pixels(lambda: visual.paint(row, 4, view=UNIT, blend=1, tint=tint, size=6, opacity=1))
    assert all(near(image, theme.OUTCOMES[c], 2)[50, 20 * (i + 1)] for i, c in enumerate(colours))


def test_each_class_has_its_own_outline(pixels, near):
    visual, uniforms = (
        PointsVisual("shape"),
        {"view": UNIT, "blend": 0, "tint": 0, "size": 40, "opacity": 1},
    )
    images = [
        pixels(lambda shape=shape: visual.paint(points((0.5,) * 4 + (4 * shape,)), 1, **uniforms))
        for shape in range(5)
    ]
    masks = [near(image, theme.TEAL) for image in images]
    assert all((one ^ other).sum() > 60 for i, one in enumerate(masks) for other in masks[:i])
    assert masks[1][40].sum() < masks[1][60].sum()  # the triangle points up, as in the key


def toned(pixels, fill):
    density = Density()

    def paint():
        fill(density)
        gloo.set_viewport(0, 0, 100, 100)
        density.paint((100, 100), 1)

    return pixels(paint)


def test_the_gpu_and_the_cpu_count_alike(pixels):
    rng = np.random.default_rng(0)
    cells, state = rng.integers(0, 100, (2, 40_000)), rng.integers(0, 4, 40_000)
    x, y = (cells + 0.5) / 100
    counts = np.zeros((100, 100, 4), np.float32)
    np.add.at(counts, (cells[1], cells[0], state), 1)
    cloud, frame = points(*zip(y, x, x, y, state, strict=True)), Frame(blend=1)
    drawn = toned(pixels, lambda d: d.from_sample(cloud, len(x), 1, UNIT, frame, (100, 100), 9))
    assert drawn[..., :3].any() and np.array_equal(
        drawn, toned(pixels, lambda d: d.from_counts(counts, 9))
    )


def test_no_share_of_red_mixes_to_grey(pixels, near):
    counts = np.zeros((100, 100, 4), np.float32)
    counts[..., 1] = np.linspace(0, 1000, 100).round()
    counts[..., 0] = 1000 - counts[..., 1]
    image = toned(pixels, lambda density: density.from_counts(counts, 1000))
    assert np.ptp(image[..., :3].astype(int), axis=2).min() > 80
    assert near(image, theme.TEAL)[50, 0] and near(image, theme.RED)[50, -1]


def test_wrong_and_fixed_rows_get_their_share_of_a_dense_area(pixels, near):
    counts = np.full((100, 100, 4), (600, 0, 100, 300), np.float32)
    image = toned(pixels, lambda density: density.from_counts(counts, 1000))
    shares = [near(image, colour, 3).mean() for colour in theme.OUTCOMES]
    assert shares == pytest.approx([0.6, 0, 0.1, 0.3], abs=0.01)


def test_one_broken_row_among_millions_is_red(pixels, near):
    counts = np.zeros((100, 100, 4), np.float32)
    counts[..., 0], counts[30, 70, 1] = 1000, 1
    image = toned(pixels, lambda density: density.from_counts(counts, 1000))
    assert np.argwhere(near(image, theme.RED)).tolist() == [[69, 70]]
