"""Asking a finished run's model again, and what files and pickles keep of its answers."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.tree import DecisionTreeRegressor

import permgl
from permgl.result import evaluation_of
from permgl.support.progress import Cancelled


@pytest.fixture
def fitted():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 4)), columns=list("abcd"))
    y = 3 * X.a * (X.b > 0) + X.c
    return DecisionTreeRegressor(max_depth=6, random_state=0).fit(X, y), X, y


QUESTIONS = [lambda r: r.pairs(), lambda r: r.why(3), lambda r: r.effect("a", "b")]


@pytest.mark.parametrize("ask", QUESTIONS)
def test_a_later_answer_equals_one_asked_up_front_and_survives_saving(fitted, ask, tmp_path):
    later = permgl.explain(*fitted)
    later.save(tmp_path / "study.permgl", why=3)
    up_front = permgl.explain(*fitted, pairs=True, why=3, n_jobs=1)
    for other in (
        up_front,
        pickle.loads(pickle.dumps(up_front)),
        permgl.load(tmp_path / "study.permgl"),
    ):
        assert_frame_equal(ask(other), ask(later))
        assert ask(other).attrs == ask(later).attrs


def test_what_is_saved_does_not_depend_on_earlier_calls(fitted, tmp_path):
    result = permgl.explain(*fitted)
    before = result.to_json(), pickle.dumps(result)
    result.why(3)
    result.effect("c", "d")
    result.pairs()
    assert (result.to_json(), pickle.dumps(result)) == before
    result.save(tmp_path / "study.permgl", surfaces=[("d", "a")])
    saved = permgl.load(tmp_path / "study.permgl")
    assert_frame_equal(saved.effect("a", "d"), result.effect("a", "d"))
    assert_frame_equal(saved.mistakes(), result.mistakes())
    with pytest.raises(permgl.PermglError, match=r"why=3 \(--why 3\)"):
        saved.why(3)
    with pytest.raises(permgl.PermglError, match=r"surfaces=\[\('c', 'd'\)\]"):
        saved.effect("c", "d")
    with pytest.raises(permgl.PermglError, match="pairs=True"):
        pickle.loads(before[1]).pairs()


@pytest.mark.parametrize("ask", QUESTIONS)
@pytest.mark.parametrize("columns", ["abcd", "ab"])
def test_a_refitted_model_is_noticed(fitted, ask, columns, tmp_path):
    model, X, y = fitted
    result = permgl.explain(model, X, y)
    up_front = permgl.explain(model, X, y, pairs=True, why=3)
    expected = ask(result)
    model.fit(X[list(columns)][:400], y[:400])
    with pytest.raises(permgl.PermglError, match="no longer gives"):
        ask(result)
    assert_frame_equal(ask(up_front), expected)
    result.save(tmp_path / "study.permgl")
    assert evaluation_of(permgl.load(tmp_path / "study.permgl")).known_pairs() is None


def test_later_edits_of_the_table_change_no_answer(fitted):
    model, X, y = fitted
    expected = permgl.explain(model, X, y).why(3)
    result = permgl.explain(model, X, y)
    X.iloc[:, :] = 0.0
    assert_frame_equal(result.why(3), expected)


def test_a_model_that_looks_at_its_batch_is_refused(fitted):
    result = permgl.explain(lambda X: X.a.rank(), fitted[1])
    with pytest.raises(permgl.PermglError, match="other rows in a batch"):
        result.why(0)


@pytest.mark.parametrize(
    ("method", "arguments"), [("pairs", ()), ("why", (0, None)), ("surface", (0, 1))]
)
def test_progress_rises_and_can_cancel(fitted, method, arguments):
    ask = getattr(evaluation_of(permgl.explain(*fitted)), method)

    def cancel(stage, done):
        if done > 0.2:
            raise Cancelled

    with pytest.raises(Cancelled):
        ask(*arguments, cancel)
    shares = []
    ask(*arguments, lambda stage, done: shares.append(done))
    assert shares == sorted(shares) and 0.9 < shares[-1] <= 1


def test_json_holds_the_answers_that_were_asked_for(fitted, tmp_path):
    assert not {"pairs", "why"} & json.loads(permgl.explain(*fitted).to_json()).keys()
    result = permgl.explain(*fitted, pairs=True, why=[3, 9])
    (tmp_path / "result.json").write_text(result.to_json())
    loaded = permgl.load(tmp_path / "result.json")
    assert_frame_equal(loaded.pairs(), result.pairs())
    assert_frame_equal(loaded.why(9), result.why(9))
