"""`PermutationSelector` follows scikit-learn's conventions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_set_output_transform_pandas,
    parametrize_with_checks,
)

from permgl import PermutationSelector

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 5)), columns=list("abcde"), index=np.arange(200) + 7)
y = X.b + X.d


@parametrize_with_checks(
    [PermutationSelector(model, cv=3, n_jobs=1) for model in (Ridge(), LogisticRegression())]
)
def test_the_estimator_checks(estimator, check):
    check(estimator)


def test_the_checks_of_frames():
    selector = PermutationSelector(Ridge(), cv=3, n_jobs=1)
    check_dataframe_column_names_consistency("PermutationSelector", selector)
    check_set_output_transform_pandas("PermutationSelector", selector)


def test_frames_keep_their_names_in_a_pipeline():
    pipeline = make_pipeline(PermutationSelector(Ridge(), cv=3), Ridge()).fit(X, y)
    assert pipeline[-1].feature_names_in_.tolist() == ["b", "d"]
    pd.testing.assert_frame_equal(pipeline[0].transform(X), X[["b", "d"]])
    assert pipeline[0].selection_.score > 0.99

    table = pl.DataFrame(X.to_dict("list"))
    assert PermutationSelector(Ridge(), cv=3).fit_transform(table, y.to_numpy()).columns == [*"bd"]


def test_fit_passes_weights_on():
    counts = np.arange(200) % 2
    selector = PermutationSelector(Ridge(), cv=3)
    selector.fit(X, np.where(counts, X.a, 5 * X.b), sample_weight=counts)
    assert selector.get_feature_names_out().tolist() == ["a"]


def test_a_frame_with_numbered_columns_stays_a_frame():
    numbered = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)))
    selector = PermutationSelector(Ridge()).fit(numbered, numbered[2])
    pd.testing.assert_frame_equal(selector.transform(numbered), numbered[[2]])


@pytest.mark.parametrize("random_state", [None, np.random.RandomState(0)])
def test_random_state_is_as_in_scikit_learn(random_state):
    selector = PermutationSelector(Ridge(), random_state=random_state).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["b", "d"]
