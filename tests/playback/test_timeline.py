from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from permgl.playback import timeline, words
from permgl.playback.replay import Trial
from permgl.playback.timeline import Player


def frames(line, count=3000):
    return [line.at(time) for time in np.linspace(0, line.duration, count).tolist()]


def landings(line):
    landed = (frame.trial for frame in frames(line) if frame.landed and not frame.concluded)
    return [trial for trial, _ in groupby(landed)]


def test_the_whole_test_lands_every_trial_in_order():
    line = timeline.whole_test((2, 0), 3, top=0)
    assert landings(line) == [Trial(feature, repeat) for feature in (2, 0) for repeat in range(3)]
    assert line.at(0) == timeline.Frame()
    assert line.at(1e9) == timeline.Frame(Trial(0, 0), 1, 6, concluded=True)


def test_a_bar_grows_only_while_its_trial_is_landed():
    shown = frames(timeline.whole_test((0, 1), 2, top=0))
    assert all(frame.landed for frame in shown if frame.done % 1)
    assert np.all(np.diff([frame.done for frame in shown]) >= 0)


@pytest.mark.parametrize(("features", "repeats"), [(1, 1), (3, 10), (500, 100)])
@pytest.mark.parametrize("seconds", [1, 8, 60])
def test_a_clip_fits_its_time_from_the_baseline_to_the_result(features, repeats, seconds):
    line = timeline.clip(range(features), repeats, 0, seconds)
    assert line.duration == pytest.approx(seconds)
    assert line.at(0.01).trial is None
    assert line.at(0.98 * seconds) == timeline.Frame(Trial(0, 0), 1, features * repeats, None, True)


def test_a_crowded_clip_plays_its_leading_trials_at_a_watchable_pace():
    played = landings(timeline.clip(range(500), 100, 0, 20))
    assert 2 <= len(played) <= 5
    assert [trial.feature for trial in played] == list(range(len(played)))


@pytest.mark.parametrize("seconds", [10, 15, 22, 30, None])
def test_a_clip_of_ten_seconds_shuffles_three_features(seconds):
    played = landings(timeline.clip(range(3), 10, 0, seconds))
    assert {trial.feature for trial in played} == {0, 1, 2}


def test_the_demo_asks_its_question_first_and_answers_it_last(demo_study, picture_of):
    line = timeline.whole_test((0, 1, 2), 3, top=0)
    first, last = (picture_of(demo_study(), frame=line.at(time)) for time in (0, 1e9))
    assert words.headline(first).endswith("?")
    assert "x₁" not in words.explanation(first) + first.chart.fitted(first.frame, 400, 700).footer
    assert "x₁" in words.headline(last) and words.explanation(last) == demo_study().lesson


def test_stepping_stops_at_each_landing():
    player = Player(timeline.whole_test((0, 1), 2, top=0))
    for done in (1, 2, 3):
        player.step_forward()
        player.advance(100)
        assert (player.frame.done, player.frame.landed, player.playing) == (done, True, False)
    player.step_back()
    assert player.frame == timeline.Frame(Trial(0, 1), 1, 2)


def seconds_of(line, key):
    """Each value of `key` in turn, with how long it lasts."""
    runs = groupby(frames(line), key)
    return [(value, len(list(run)) * line.duration / 3000) for value, run in runs]


def test_a_features_first_shuffle_is_slow_and_followed_and_its_repeats_speed_up():
    line = timeline.whole_test((0, 1), 6, top=0)
    slides = seconds_of(
        line, lambda f: f.sliding and not (f.scored or f.concluded) and (f.trial, f.followed)
    )
    for feature in range(2):
        own = [(key[1], time) for key, time in slides if key and key[0].feature == feature]
        followed, times = zip(*own, strict=True)
        assert followed == (True, *[False] * 5)
        assert times[0] > 1.9 and times[1] < 0.7 and np.all(np.diff(times) < 0)


@pytest.mark.parametrize("repeats", [1, 2, 10])
@pytest.mark.parametrize("filmed", [False, True])
def test_every_caption_stays_long_enough_to_read(demo_study, picture_of, repeats, filmed):
    study = demo_study(200, repeats)
    line = timeline.whole_test(study.order, repeats, 0)
    line = timeline.clip(study.order, repeats, 0, None) if filmed else line

    picture = picture_of(study)

    def sentence(frame):
        return words.explanation(replace(picture, frame=frame))

    times = [time for _, time in seconds_of(line, sentence)]
    times = times if filmed else times[1:-1]  # a window rests on its first and last frames
    assert min(times) > 2 and min(times[:2]) > 3


def test_a_paused_repeat_tells_its_own_result(demo_study, picture_of):
    player = Player(timeline.whole_test((0, 1, 2), 3, top=0))
    player.play()
    player.advance(player.timeline.stops[2])
    assert "broke" not in words.explanation(picture_of(demo_study(), frame=player.frame))
    player.seek(player.time)
    assert "broke" in words.explanation(picture_of(demo_study(), frame=player.frame))
