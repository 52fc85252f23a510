"""A session with no window: what input does to it, and how a sample gives way to all rows."""

import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import permgl
from permgl.frontends import cards, export, runs
from permgl.frontends.session import Session
from permgl.options import Options
from permgl.playback.picking import Rectangle
from permgl.playback.points import View
from permgl.playback.replay import Trial
from permgl.sources import Demo, Given
from permgl.store import study_file
from permgl.support.progress import silent

ROWS, SAMPLE = 3000, 500


def model(X):
    return 3 * X.rate * (X.term == "long") + X.income + 0.99 * X.age


def until(session, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
        session.advance(0)


def settle(session):
    until(session, lambda: not session.busy)
    return session


def started(source, **options):
    session = Session(source, Options(**{"repeats": 2, **options}))
    session.request()
    return session


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["rate", "income", "age"])
    X["term"] = pd.Categorical(rng.choice(["long", "short"], ROWS))
    return Given(model, X, model(X) + rng.normal(size=ROWS) / 2)


@pytest.fixture
def sampled(loans, monkeypatch):
    """A session on a sample, whose run on all rows waits for `finish`."""
    go_on, run = threading.Event(), runs.run
    monkeypatch.setattr(runs, "quick_rows", lambda problem, options: SAMPLE)

    def held_back(problem, options, progress, **named):
        while not (options.max_rows or go_on.wait(0.002)):
            progress("Scoring shuffles", 0.5)
        return run(problem, options, progress, **named)

    monkeypatch.setattr(runs, "run", held_back)
    session = started(loans)
    until(session, lambda: session.run is not None)
    session.finish = lambda: go_on.set() or settle(session)
    yield session
    session.stop()


def test_a_session_needs_no_qt():
    code = "import sys, permgl.frontends.session; assert 'PyQt6' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_demo_waits_for_run_and_a_table_opens_on_its_real_rows(loans):
    assert settle(started(Demo(rows=200))).frame.done == 0
    session = settle(started(loans))
    assert (session.frame.trial, session.frame.done) == (None, 8)
    session.run_or_pause()
    session.advance(3)
    assert session.frame.trial == Trial(session.run.replay.order[0], 0)
    session.advance(1000)
    assert (session.frame.trial, session.frame.done, session.playing) == (None, 8, False)


def test_run_is_not_lost_if_the_job_under_way_brings_no_new_run():
    session = settle(started(Demo(rows=200)))
    session.request()
    session.run_or_pause()
    assert settle(session).playing and not session.play_when_ready


def test_an_observer_is_called_once_and_only_for_its_own_attributes():
    session, calls, wakes = settle(started(Demo(rows=200))), [], []
    session.observe(lambda: calls.append(session.speed), "speed", "selecting")
    session.wake_with(lambda: wakes.append(1))
    session.speed = 1.0
    session.advance(0)
    assert (calls, wakes) == ([1.0], [])
    session.step(forward=True)
    session.advance(1)
    assert calls == [1.0] and wakes
    session.speed, session.selecting = 2.0, True
    session.advance(0)
    assert calls == [1.0, 2.0]


def test_a_failed_request_leaves_the_run_and_its_options(loans):
    session = settle(started(loans))
    run = session.run
    session.set_options(groups={"both": ["rate", "absent"]})
    settle(session)
    assert "absent" in session.error and session.run is run and session.options.groups is None


def test_no_option_changes_while_another_table_loads(loans):
    session = settle(started(Demo(rows=200)))
    session.open(loans)
    session.set_options(metric=("roc_auc",))
    assert "Another table" in session.error
    assert settle(session).run.result.metric == "r2"


def test_columns_are_left_out_of_a_users_own_model_by_fitting_copies(loans):
    X = loans.X[["rate", "income", "age"]]
    fitted = LinearRegression().fit(X, loans.y)
    session = settle(started(Given(fitted, X, loans.y)))
    own = session.run.result.drops
    session.leave_out("age", "rate")
    result = settle(session).run.result
    wanted = permgl.explain(LinearRegression(), X[["income"]], loans.y, cv=5, repeats=2)
    assert result.features == ("income",) and result.baseline == pytest.approx(wanted.baseline)
    assert not session.chart.previous and len(fitted.coef_) == 3
    session.leave_out()
    np.testing.assert_array_equal(settle(session).run.result.drops, own)


@pytest.mark.parametrize(
    ("left_out", "members"), [("a", (("b", "c"), ("d",))), ("b", (("a",), ("c",), ("d",)))]
)
def test_a_group_of_positions_keeps_its_columns_when_one_is_left_out(left_out, members):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 4)), columns=list("abcd"))
    y = X.sum(axis=1)
    session = settle(started(Given(LinearRegression().fit(X, y), X, y), groups={"pair": [1, 2]}))
    session.leave_out(left_out)
    assert settle(session).run.result.members == members


def test_the_sample_is_that_of_max_rows_and_the_whole_is_that_of_explain(sampled, loans):
    given = loans.model, loans.X, loans.y
    assert sampled.refining and sampled.run.provisional
    wanted = permgl.explain(*given, repeats=2, max_rows=SAMPLE)
    np.testing.assert_array_equal(sampled.run.result.drops, wanted.drops)
    sampled.finish()
    assert not sampled.run.provisional and not sampled.status
    np.testing.assert_array_equal(sampled.run.result.drops, permgl.explain(*given, repeats=2).drops)
    assert all(bar.mark is None for bar in sampled.chart.at(sampled.frame, 0, 4).bars)


def test_a_sample_says_so_on_screen_and_in_every_file(sampled, tmp_path):
    words = "a random sample of 500 of 3,000 rows"
    assert words in sampled.chart.at(sampled.frame, 0, 1).facts.replace("\xa0", " ")
    sampled.select(Rectangle((0, 1), View(0, 0.5, 0, 1)))
    assert words in sampled.chart.at(sampled.frame, 0, 1).facts.replace("\xa0", " ")
    study_file.save(sampled.run.scored, tmp_path / "a.permgl", [])
    assert any("500 of 3,000 rows" in note for note in permgl.load(tmp_path / "a.permgl").notes)
    for name, save in (("a.json", export.save_numbers), ("a.html", export.save_report)):
        save(sampled.run.result, tmp_path / name)
        assert "500 of 3,000 rows" in (tmp_path / name).read_text("utf-8").replace("\xa0", " ")


def test_all_rows_take_over_the_playhead_even_in_another_order(sampled):
    sampled.run_or_pause()
    until(sampled, lambda: sampled.advance(0.05) or sampled.frame.done > 5.5)
    before, axes = sampled.frame, sampled.axes
    sampled.finish()
    assert sampled.running and sampled.axes == axes and sampled.frame.trial == before.trial
    assert sampled.frame.blend == pytest.approx(before.blend)


def test_all_rows_take_over_a_rectangle_by_its_values_and_a_pinned_row(sampled):
    column = sampled.axes[0]
    limit = sampled.run.cloud.axis(column).value(0.7)
    sampled.select(Rectangle((column,), View(0.7, 50, 0, 1)))
    sampled.pin(7)
    row = sampled.row
    sampled.finish()
    cloud = sampled.run.cloud
    values = np.asarray(cloud.replay.problem.table.column(column))
    assert sorted(sampled.selection.positions(cloud)) == np.flatnonzero(values > limit).tolist()
    assert cloud.trace.rows[sampled.pinned] == sampled.row == row


@pytest.mark.parametrize("column", ["term", "age"])
def test_all_rows_take_over_a_segment(sampled, loans, column):
    *_, card = list(cards.about_segments(sampled.run, 0, column, silent))[-1]
    first = card.targets[0]
    edge = np.asarray(sampled.run.replay.problem.column(column))[first.members].max()
    sampled.select(first)
    sampled.finish()
    wanted = np.flatnonzero(np.asarray(loans.X[column]) <= edge)
    assert sampled.selection.name == first.name
    assert sorted(sampled.picture().cloud.trace.rows) == wanted.tolist()


def test_a_stopped_run_keeps_its_sample_until_it_is_resumed(sampled):
    sampled.stop_or_resume()
    sampled.set_options(metric=("neg_mean_absolute_error",))
    sampled.finish()
    assert sampled.run.provisional and sampled.run.result.metric == "neg_mean_absolute_error"
    sampled.stop_or_resume()
    result = settle(sampled).run.result
    assert (result.rows, result.metric) == (ROWS, "neg_mean_absolute_error")


def test_stopping_completes_a_selection_and_takes_back_an_estimate(sampled, monkeypatch):
    monkeypatch.setattr("permgl.frontends.session.AT_ONCE", 400)
    sampled.select(Rectangle((0, 1), View(-1, 2, -1, 2)))
    sampled.set_options(metric=("neg_mean_absolute_error",))
    assert sampled.chart.scored.rough and sampled.chart.scored.result.metric != "r2"
    sampled.stop()
    shown = settle(sampled).chart.scored.result
    assert (shown.metric, shown.rows, sampled.options.metric) == ("r2", SAMPLE, ())


def test_all_rows_do_not_choose_the_pinned_row_anew(sampled):
    sampled.pin(7)
    sampled.advance(0)
    calls = []
    sampled.observe(lambda: calls.append(sampled.row), "row")  # the Rows page opens on this
    sampled.finish()
    assert len(calls) == 1


def test_a_sample_that_cannot_be_scored_is_passed_over(loans, monkeypatch):
    monkeypatch.setattr(runs, "quick_rows", lambda problem, options: 1)
    session = started(loans)
    until(session, lambda: session.run is not None or session.error)
    assert session.run.result.rows == ROWS
