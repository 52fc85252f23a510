from itertools import groupby

import numpy as np
import pytest

from permgl.playback import timeline
from permgl.playback.player import Player
from permgl.playback.study import Trial


def frames(line, count=3000):
    return [line.at(time) for time in np.linspace(0, line.duration, count)]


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
    assert line.at(0.1).trial is None
    assert line.at(0.98 * seconds) == timeline.Frame(Trial(0, 0), 1, features * repeats, None, True)


def test_a_crowded_clip_plays_its_leading_trials_at_a_watchable_pace():
    played = landings(timeline.clip(range(500), 100, 0, 20))
    assert 5 <= len(played) <= 20
    assert [trial.feature for trial in played] == list(range(len(played)))


def test_stepping_stops_at_each_landing():
    player = Player(timeline.whole_test((0, 1), 2, top=0))
    for done in (1, 2, 3):
        player.step_forward()
        player.advance(100)
        assert (player.frame.done, player.frame.landed, player.playing) == (done, True, False)
    player.step_back()
    assert player.frame == timeline.Frame(Trial(0, 1), 1, 2)
