from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor
from vispy import gloo

from permgl.loading import load
from permgl.options import Options
from permgl.playback import words
from permgl.playback.cache import BackgroundCache
from permgl.playback.picking import Subset
from permgl.playback.picture import Look
from permgl.playback.points import HOME, View
from permgl.playback.replay import Replay, Trial
from permgl.playback.timeline import Frame
from permgl.scene import axes, captions, legend, marks
from permgl.scene.raster import rasterise
from permgl.scene.scatter import Scatter
from permgl.sources import Given
from permgl.support import theme

SIZE = (960, 540)
LANDED = Frame(Trial(0, 0), 1, 1)


def part(pixels, box):
    return pixels[box.y : box.y + box.height, box.x : box.x + box.width]


def padded(view, share):
    x, y = share * view.width, share * view.height
    return View(view.left - x, view.right + x, view.bottom - y, view.top + y)


def panels(screen, picture, views=(HOME, HOME)):
    pixels = screen.draw(picture, SIZE, views)
    return [part(pixels, panel.box) for panel in screen.scene.panels]


@pytest.mark.parametrize("rows", [100, 20_000, 80_000, 300_000])
def test_a_landed_trial_recolours_both_views(screen, demo_study, picture_of, near, rows):
    picture = picture_of(demo_study(rows))
    for before, after in zip(
        panels(screen, picture), panels(screen, replace(picture, frame=LANDED)), strict=True
    ):
        assert near(before, theme.TEAL, 70).sum() > 100 and not near(before, theme.RED).any()
        assert near(after, theme.RED, 70).sum() > 100


@pytest.mark.parametrize(("feature", "moving"), [(0, 0), (1, 0), (2, 1)])
def test_a_feature_slides_only_on_its_own_panel(screen, demo_study, picture_of, feature, moving):
    picture = picture_of(demo_study(), frame=Frame(Trial(feature, 0)))
    slid = panels(screen, replace(picture, frame=Frame(Trial(feature, 0), 0.5)))
    same = [np.array_equal(*pair) for pair in zip(panels(screen, picture), slid, strict=True)]
    assert same == [panel != moving for panel in range(2)]


def test_within_a_trial_no_vertex_is_uploaded(screen, demo_study, picture_of, monkeypatch):
    picture = picture_of(demo_study())
    screen.draw(replace(picture, frame=Frame(Trial(0, 0), 0.1)), SIZE)
    uploads = []
    monkeypatch.setattr(gloo.VertexBuffer, "set_data", lambda *call, **_: uploads.append(call))
    images = [screen.draw(replace(picture, frame=Frame(Trial(0, 0), b)), SIZE) for b in (0.5, 1)]
    assert not uploads and not np.array_equal(*images)


@pytest.mark.parametrize("size", [(854, 480), (1601, 777)])
def test_a_point_is_drawn_at_its_values_on_the_axes(screen, demo_study, picture_of, near, size):
    picture, view = picture_of(demo_study(100)), View(0.2, 1.1, -0.1, 0.9)
    image = part(screen.draw(picture, size, (view, HOME)), screen.scene.panels[0].box)
    height, width = image.shape[:2]

    def pixel(column, span, length, values):
        ticks = axes.labels(picture.cloud.axis(column), span, length)
        numbers = [float(label.replace("−", "-")) for _, label in ticks]
        return np.polyval(np.polyfit(numbers, [at for at, _ in ticks], 1), values).astype(int)

    X = picture.cloud.replay.problem.table.X
    x, y = pixel(0, view[:2], width, X[:, 0]), height - pixel(1, view[2:], height, X[:, 1])
    inside = (x > 2) & (x < width - 2) & (y > 2) & (y < height - 2)
    lit = near(image, theme.TEAL, 75) | near(image, theme.MAGENTA, 75)
    assert inside.sum() > 60 and lit[y[inside], x[inside]].mean() > 0.9  # a few lie under others


def test_the_boundary_is_where_the_model_changes_its_mind(screen, demo_study, picture_of):
    picture = picture_of(demo_study())
    screen.draw(picture, SIZE)
    panel, (weights, intercept) = screen.scene.panels[0], picture.cloud.replay.boundary
    dashes = marks.boundary(panel, picture, 1)
    for dash in (dashes[0], dashes[-1]):
        places = panel.place_at(panel.box.x + dash.x1, panel.box.y + panel.box.height - dash.y1)
        values = [picture.cloud.axis(column).value(place) for column, place in enumerate(places)]
        assert weights[:2] @ values + intercept == pytest.approx(0, abs=1e-6)
    assert "(at x₃ = 0)" in legend.footer(picture, screen.scene.drawn, 800)


@pytest.mark.parametrize(("zoom", "label"), [(0, "sample of 50%"), (-0.42, "")])
def test_only_a_crowded_view_is_sampled_and_it_says_so(screen, demo_study, picture_of, zoom, label):
    picture = picture_of(demo_study(1_000_000, 1), frame=LANDED, limit=500_000)
    views = (padded(HOME, zoom), HOME)
    still = panels(screen, picture, views)[0]
    assert words.sampling(picture, screen.scene.drawn.share) == ""
    moving = panels(screen, replace(picture, camera_moving=True), views)[0]
    assert words.sampling(picture, screen.scene.drawn.share) == label
    assert moving[..., :3].mean() == pytest.approx(still[..., :3].mean(), rel=0.05)


@pytest.mark.parametrize("rows", [80_000, 1_000_000])
@pytest.mark.parametrize("zoom", [0, -0.42, -0.48])
def test_motion_and_rest_look_alike(screen, demo_study, picture_of, rows, zoom):
    picture, view = picture_of(demo_study(rows, 1)), padded(HOME, zoom)
    views = (view, View(*view[:2], *HOME[2:]))
    for feature in (0, 2):
        trial = Trial(feature, 0)
        leaving = Frame(trial, 1e-7)
        returning = Frame(trial, 1 - 1e-7, returning=True)
        for rest, frame in ((Frame(trial), leaving), (Frame(trial, 1), returning)):
            still = panels(screen, replace(picture, frame=rest), views)
            moving = replace(picture, frame=frame, camera_moving=True)
            for one, other in zip(still, panels(screen, moving, views), strict=True):
                assert (abs(one.astype(int) - other).max(axis=2) > 8).mean() < 0.003
            assert screen.scene.drawn.share == 1


def test_the_rails_histogram_slides_too(screen, demo_study, picture_of, near):
    picture = picture_of(demo_study(300_000))
    widths = []
    for blend in (0, 0.5):
        rail = panels(screen, replace(picture, frame=Frame(Trial(2, 0), blend)))[1]
        widths.append(near(rail[len(rail) // 3], theme.TEAL, 50).sum())
    assert widths[1] == pytest.approx(widths[0] / 2**0.5, rel=0.1)  # the mean of two draws


@pytest.mark.parametrize("rows", [2000, 300_000])
def test_the_boundary_parts_two_shades(screen, demo_study, picture_of, rows):
    picture = picture_of(demo_study(rows), look=Look(detailed=True))
    image = panels(screen, picture)[0].astype(int)
    below, above = image[len(image) // 2 :, : image.shape[1] // 2], image[::-1, ::-1]
    above = above[len(image) // 2 :, : image.shape[1] // 2]
    assert np.percentile(above[..., 1], 99) > np.percentile(below[..., 1], 99) + 50
    key = legend.footer(picture, screen.scene.drawn, 800)
    assert all(shade in key for pair in theme.CLASS_SHADES[:2] for shade in pair)


@pytest.mark.parametrize(("feature", "trailed"), [(0, 0), (2, 1)])
def test_followed_rows_leave_trails_where_they_move(
    screen, demo_study, picture_of, feature, trailed
):
    picture = picture_of(demo_study(), frame=Frame(Trial(feature, 0), 0.7))
    followed = replace(picture, frame=replace(picture.frame, followed=True))
    pairs = zip(panels(screen, picture), panels(screen, followed), strict=True)
    changed = [(one != other).any(axis=2).sum() for one, other in pairs]
    assert changed[trailed] > 500 and changed[1 - trailed] == 0


@pytest.mark.parametrize("rows", [2000, 300_000])
def test_the_shades_follow_a_change_of_study(screen, demo_study, picture_of, rows):
    replay = demo_study(rows)
    unlabelled = replace(replay, problem=replace(replay.problem, task="regression"))
    choices = {"frame": LANDED, "look": Look(detailed=True)}
    first, other, again = (
        panels(screen, picture_of(shown, **choices))[0] for shown in (replay, unlabelled, replay)
    )
    assert np.array_equal(first, again)
    screen.scene.scatter = Scatter(screen.scene.counter)  # one that has drawn no classes
    assert np.array_equal(other, panels(screen, picture_of(unlabelled, **choices))[0])
    assert not np.array_equal(first, other)


def test_the_next_trial_is_gathered_while_the_points_rest(screen, demo_study, picture_of):
    picture, supply = picture_of(demo_study(300_000)), screen.scene.supply
    screen.draw(replace(picture, frame=replace(LANDED, upcoming=Trial(1, 0))), SIZE)
    BackgroundCache._thread.submit(int).result()  # all that was queued has run
    assert supply.ready(replace(picture, frame=Frame(Trial(1, 0), 0.1)))


def test_zooming_in_resolves_to_single_points_and_loses_none(screen, demo_study, picture_of, near):
    picture = picture_of(demo_study(1_000_000, 1), frame=LANDED, camera_moving=True)
    view = View(0.6, 0.605, 0.6, 0.605)
    image = panels(screen, picture, (view, HOME))[0]
    assert screen.scene.drawn.share == 1 and screen.scene.drawn.size > 6
    x, y = picture.cloud.places(0, LANDED.trial), picture.cloud.places(1)
    inside = padded(view, -0.01).holds(x, y)
    across, up = screen.scene.panels[0].pixel_at(x[inside], y[inside])
    under = near(image, theme.PANEL, 0)[len(image) - 1 - up.astype(int), across.astype(int)]
    assert inside.sum() > 20 and not under.any()


def test_a_shuffle_that_floods_an_empty_view_is_drawn_as_a_density(screen, demo_study, picture_of):
    picture = picture_of(demo_study(1_000_000, 1, preset="twin"))
    views = (View(0.54, 1, 0, 0.46), HOME)
    screen.draw(picture, SIZE, views)
    assert screen.scene.drawn.size > 6
    screen.draw(replace(picture, frame=LANDED), SIZE, views)
    assert screen.scene.drawn.peak and screen.scene.drawn.size < 2


def test_a_table_cut_to_the_budget_says_how_many_rows_it_shows(screen, demo_study, picture_of):
    replay = demo_study()
    picture = picture_of(replace(replay, result=replace(replay.result, rows=5_000_000)))
    assert words.sampling(picture, screen.scene.drawn.share) == "showing 2,000 of 5,000,000 rows"


def test_any_other_column_takes_the_rail_and_regression_states_its_misses(screen, picture_of, near):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 40))).add_prefix("<c>&")
    y = X.iloc[:, 30:34] @ [1, 2, 4, 8]
    replay = Replay.of(load(Given(DecisionTreeRegressor(max_depth=7).fit(X, y), X, y)), Options())
    picture = picture_of(replay, frame=Frame(Trial(30, 0), 1, 31))
    assert (picture.columns, picture.rail) == ((33, 32), 30)
    assert near(panels(screen, picture)[1], theme.TEAL).any()
    assert replay.trace.outcomes.rule.startswith("error above")
    assert replay.trace.outcomes.rule in legend.footer(picture, screen.scene.drawn, 900)


@pytest.mark.parametrize(
    "frame", [Frame(), Frame(LANDED.trial, 0.99), LANDED, Frame(LANDED.trial, 0.3, returning=True)]
)
@pytest.mark.parametrize("detailed", [False, True])
def test_the_key_counts_the_points_of_each_colour(demo_study, picture_of, frame, detailed):
    picture = picture_of(demo_study(), frame=frame, look=Look(detailed=detailed))
    some = Subset("", np.arange(700)).alone(picture.cloud)
    for shown in (picture, replace(picture, cloud=some)):
        colours = np.array(shown.outcome_colours)[shown.points((0, 1)).state & 3]
        listed = {shown.outcome_colours[outcome]: n for outcome, _, n in words.tally(shown)}
        assert listed == Counter(colours.tolist())
    assert len(listed) == 2 + frame.scored + (frame.scored and detailed)


def test_by_default_no_colour_competes_with_teal_and_red(screen, demo_study, picture_of, near):
    picture = picture_of(demo_study(), frame=LANDED)
    others = [theme.VIOLET, *theme.CLASS_SHADES[0][:1], theme.CLASS_SHADES[1][1]]
    plain = panels(screen, picture)[0]
    detailed = panels(screen, replace(picture, look=Look(detailed=True)))[0]
    assert all(
        near(plain, colour, 3).sum() < 5 < near(detailed, colour, 3).sum() for colour in others
    )


def test_wrong_rows_stand_out_until_a_shuffle_begins(screen, demo_study, picture_of, near):
    picture = picture_of(demo_study())
    shuffling = replace(picture, frame=Frame(Trial(0, 0), 0.1))
    for still, moving in zip(panels(screen, picture), panels(screen, shuffling), strict=True):
        assert near(still, theme.MAGENTA).sum() > 100 and not near(moving, theme.MAGENTA).any()


def test_the_histogram_has_a_title_and_only_a_selection_is_amber(
    screen, demo_study, picture_of, near
):
    picture = picture_of(demo_study(), frame=Frame(Trial(2, 0), 1, followed=True))
    assert not near(screen.draw(picture, SIZE), theme.HIGHLIGHT).any()
    assert "Histogram of x₃" in screen.scene._sheets._drawings["rail"][0]


def test_a_pinned_rows_card_leaves_its_point_in_sight(screen, demo_study, picture_of, near):
    picture = picture_of(demo_study(100))
    x, y = (float(picture.cloud.places(column)[0]) for column in (0, 1))
    for up in (0.5, 0.9):  # the card's usual place is the top left corner
        views = (View(x - 0.1, x + 0.9, y - up, y + 1 - up), HOME)
        image = panels(screen, replace(picture, pinned=0), views)[0]
        across, down = round(0.1 * image.shape[1]), round((1 - up) * len(image))
        assert near(image, picture.colour_of(0), 10)[down, across]


def test_no_caption_calls_a_sample_all_rows(demo_study, picture_of, monkeypatch):
    picture = picture_of(demo_study(), frame=replace(LANDED, concluded=True))
    monkeypatch.setattr(type(picture.chart), "selected", True)
    header = captions.header(picture, 900)
    assert "Overall: " in header and " overall" in header and "all rows" not in header.lower()


def test_the_budget_limits_the_rails_count_too(screen, demo_study, picture_of):
    picture = picture_of(demo_study(1_000_000, 1), frame=Frame(Trial(2, 0), 0.5))
    whole = panels(screen, picture)[1]
    sampled = panels(screen, replace(picture, limit=250_000))[1]
    assert screen.scene.drawn.moving and screen.scene.drawn.share == pytest.approx(0.25)
    assert (abs(whole.astype(int) - sampled).max(axis=2) > 8).mean() < 0.01


def test_text_grows_with_a_docked_canvas_and_never_shrinks(screen):
    screen.scene.standalone = False
    scales = []
    for size in ((680, 690), (1200, 1080)):
        screen.target(size)
        scales.append(screen.scene.arrange().scale)
    assert scales == [1, 1.5]


def test_a_hebrew_name_leaves_the_values_beside_it_in_order(qapp):
    def rightmost(text):
        image = rasterise(captions.card([text], size=20), 1)
        pixels = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
        bright = pixels.reshape(image.height(), -1, 4)[..., 0] > 150
        end = np.flatnonzero(bright.any(axis=0))[-1]
        return bright[:, end - 30 : end].sum()

    assert rightmost("גיל הלקוח: 1111 → 8888") == pytest.approx(
        rightmost("a: 1111 → 8888"), rel=0.2
    )
    assert rightmost("גיל הלקוח: 1111 → 8888") > 1.4 * rightmost("גיל הלקוח: 8888 → 1111")
