"""The compute shader, the numba kernel and numpy must agree in every cell."""

import gc
from dataclasses import replace

import numpy as np
import pytest
from vispy import gloo

from permgl.playback import cells
from permgl.playback.points import HOME, Moment, Points, View
from permgl.playback.replay import Trial
from permgl.playback.timeline import Frame
from permgl.scene import counting, gl43
from permgl.scene.counting import Counter

ROWS = 300_001  # fills neither the last word of states, nor a work group, nor a block
DEEP = View(0.5, 0.5001, 0.3, 0.7)


@pytest.fixture
def counter(screen, monkeypatch):
    """Counts on the card, in several parts."""
    monkeypatch.setenv("PERMGL_COUNTING", "shader")
    monkeypatch.setattr(counting, "PART", 1 << 17)
    monkeypatch.setattr(counting, "SAMPLE_ROWS", 1 << 17)
    screen.scene.set_current()
    screen.scene.context.flush_commands()
    screen.scene.counter.__init__(screen.scene.context)
    return screen.scene.counter


def random_points(classes, rows=ROWS):
    """Both axes move. A tenth of the rows lie on the very edges of cells, and some far away."""
    rng = np.random.default_rng(classes)
    places = rng.normal(0.5, 0.2, (4, rows)).astype(np.float32)
    places[:, ::10] = np.round(places[:, ::10] * 64) / 64
    places[:, :4] = np.diag([1e30, -1e30, np.nan, 1e9])
    return Points(*places, rng.integers(0, 4 * classes, rows, np.uint8), classes)


def by_numpy(function, monkeypatch, *arguments):
    with monkeypatch.context() as patch:
        patch.setattr(cells, "FEW", np.inf)
        return function(*arguments)


@pytest.mark.parametrize(
    ("classes", "blend", "view", "shape", "first"),
    [
        (1, 0, View(0, 1, 0, 1), (64, 64), ROWS),
        (2, 0.37, HOME, (217, 389), ROWS),
        (5, 1, View(0.4, 0.7, -2, 0.5), (33, 501), ROWS),
        (3, 0.81, DEEP, (50, 70), ROWS),
        (2, 0.5, HOME, (1, 130), 140_003),
        (2, 0.5, View(0.2, 0.8, 0, 1), (1, counting.TALLY_COUNTS // 8), ROWS),  # all shared memory
    ],
)
def test_all_three_agree_cell_by_cell(counter, monkeypatch, classes, blend, view, shape, first):
    moment = Moment.of(random_points(classes), blend, view)._replace(rows=first)
    expected = by_numpy(cells.count, monkeypatch, moment, shape)
    assert expected.shape == (classes, *shape, 4) and expected.sum() > 20
    assert np.array_equal(cells.count(moment, shape), expected)
    for _ in range(2):  # the second count starts from zero too
        assert np.array_equal(counter.count(moment, shape), expected)
    rows = by_numpy(cells.find, monkeypatch, moment)
    assert np.array_equal(cells.find(moment), rows)
    assert np.array_equal(counter.find(moment), rows)
    assert counter.card is not None


def test_the_counts_are_those_of_a_histogram_on_several_threads():
    points, view = random_points(2, 2_500_000), View(0.25, 0.75, 0.375, 0.625)
    x, y = points.places(0.5, slice(None))
    inside = (x < view.right) & (y < view.top)  # numpy's last bins hold their upper edges
    columns = [values[inside] for values in (points.state >> 2, y, x, points.state & 3)]
    expected, _ = np.histogramdd(columns, (2, 32, 64, 4), ((0, 2), view[2:], view[:2], (0, 4)))
    moment = Moment.of(points, 0.5, view)
    assert np.array_equal(cells.count(moment, (32, 64)), expected)
    assert np.array_equal(cells.find(moment), np.flatnonzero(inside & view.holds(x, y)))


def test_the_texture_gets_the_counts_whatever_its_size_was(counter):
    moment = Moment.of(random_points(2), 0.4, HOME)
    texture = gloo.Texture2D((1, 1, 4), internalformat="rgba32f")
    for shape in ((40, 75), (600, 700), (31, 9)):
        counter.count_into(texture, moment, shape)
        with gloo.FrameBuffer(texture):
            counts = gloo.read_pixels((0, 0, shape[1], 2 * shape[0]), out_type="float")[::-1]
        assert np.array_equal(counts.reshape(2, *shape, 4), cells.count(moment, shape))
    assert counter.card is not None


@pytest.mark.parametrize("view", [HOME, View(0.47, 0.53, 0.47, 0.53)])
def test_the_scene_has_the_same_pixels_either_way(screen, counter, demo_study, picture_of, view):
    picture, views = picture_of(demo_study(300_000)), (view, HOME)
    frames = (Frame(), Frame(Trial(0, 0), 0.4), Frame(Trial(1, 2), 0.9), Frame(Trial(2, 0), 1))

    def film():
        return [screen.draw(replace(picture, frame=frame), (640, 360), views) for frame in frames]

    by_shader = film()
    assert counter.card is not None
    counter.release()
    assert np.array_equal(by_shader, film())


def test_uploads_are_spread_over_calls_and_freed_with_their_arrays(counter, monkeypatch):
    counter.count(Moment.of(random_points(1), 0, HOME), (1, 1))
    arrays, calls = [np.zeros(ROWS, np.float32), np.zeros(ROWS, np.uint8)], 0
    while not counter.holds(arrays):
        counter.card.upload(arrays, counting.PART)
        calls += 1
    assert calls >= 5
    deleted = []
    monkeypatch.setattr(gl43.Buffer, "delete", lambda buffer: deleted.append(buffer.size))
    arrays.pop(0)
    gc.collect()
    counter.upload_some(arrays)
    assert sum(deleted) == 4 * ROWS


@pytest.mark.parametrize("fault", ["memory", "compiler", "count", "tally", "store", "find"])
def test_the_kernel_takes_over_from_a_card_that_fails(counter, monkeypatch, caplog, fault):
    if fault == "memory":
        monkeypatch.setattr(gl43, "STATIC_DRAW", 1)  # glBufferData fails, as on a full card
    elif fault == "compiler":
        monkeypatch.setattr(gl43, "source", lambda name: "#version 430\nnonsense")
    else:  # one shader runs with no error, and skips some of its work
        source = gl43.source
        skipping = "void work();\nvoid main() { if (gl_WorkGroupID.x != 3u) work(); }\nvoid work()"

        def faulty(name):
            text = source(name)
            return text.replace("void main()", skipping) if name == f"{fault}.comp" else text

        monkeypatch.setattr(gl43, "source", faulty)
    moment = Moment.of(random_points(2), 0.4, HOME)
    for _ in range(2):
        assert np.array_equal(counter.count(moment, (9, 9)), cells.count(moment, (9, 9)))
    assert counter.card is None and caplog.text.count("so the processor does") == 1


@pytest.mark.parametrize("slower", ["card", "kernel"])
def test_the_quicker_way_is_chosen(counter, monkeypatch, caplog, slower):
    def seconds(count, sample):
        return 2.0 if (count is cells.count) == (slower == "kernel") else 1.0

    monkeypatch.delenv("PERMGL_COUNTING")
    monkeypatch.setattr(counting, "shader_obstacle", lambda *driver: "")
    monkeypatch.setattr(counting, "_seconds", seconds)
    fresh = Counter(counter._context)
    assert fresh.count(Moment.of(random_points(1), 0, HOME), (1, 1)).any()
    assert (fresh.card is None) == (slower == "card") and not caplog.text
    assert fresh.choice.startswith("the numba kernel" if slower == "card" else "the compute shader")


def test_counts_too_large_for_the_driver_go_to_the_kernel(counter, monkeypatch):
    moment = Moment.of(random_points(5), 0.4, HOME)
    counter.count(moment, (1, 1))
    assert counter.card.largest_buffer >= 16 << 20
    counter.card.largest_buffer = 16 << 20
    monkeypatch.setattr(counter.card, "count", None)
    assert np.array_equal(counter.count(moment, (500, 500)), cells.count(moment, (500, 500)))
    assert counter.card is not None


@pytest.mark.parametrize(
    ("version", "renderer", "wanted", "obstacle"),
    [
        ("4.6.0 NVIDIA 550.54", "NVIDIA GeForce RTX 3060/PCIe/SSE2", "", ""),
        ("4.6 (Compatibility Profile) Mesa 24", "AMD (radeonsi, LLVM 17)", "", ""),
        ("4.6.0 NVIDIA 550.54", "NVIDIA GeForce RTX 3060/PCIe/SSE2", "kernel", "asks for it"),
        ("4.5 (Compatibility Profile) Mesa 22.3.6", "llvmpipe", "", "software renderer"),
        ("4.5 (Compatibility Profile) Mesa 22.3.6", "llvmpipe", "shader", ""),
        ("4.2 (Compatibility Profile) Mesa 22.3.6", "Intel HD 4000", "", "OpenGL 4.3"),
        ("2.1 Metal - 88", "Apple M2", "shader", "OpenGL 4.3"),
    ],
)
def test_some_drivers_are_not_even_tried(version, renderer, wanted, obstacle):
    found = counting.shader_obstacle(version, renderer, wanted)
    assert bool(found) == bool(obstacle) and found.endswith(obstacle)
