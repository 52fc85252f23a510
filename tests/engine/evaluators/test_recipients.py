"""Every evaluator can answer for one fold's rows, with donors from the whole table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from permgl.engine.evaluators.base import Job, Swap
from permgl.engine.evaluators.choose import choose
from permgl.engine.evaluators.whole_table import WholeTableEvaluator
from permgl.models import Adapter
from permgl.models.responses import with_labels
from permgl.tables import Table

RNG = np.random.default_rng(0)
X = np.c_[RNG.normal(size=(150, 2)), RNG.integers(0, 3, 150)]
Y = (X.sum(axis=1) + RNG.normal(size=150) > 1) * 1
FOLD = slice(40, 100)


class Own(LogisticRegression):
    def predict(self, X):
        return super().predict(X)


def catboost():
    module = pytest.importorskip("catboost")
    return module.CatBoostClassifier(10, verbose=0, allow_writing_files=False, thread_count=1)


def voting():
    return VotingClassifier(
        [("line", LogisticRegression()), ("curve", QuadraticDiscriminantAnalysis())]
    )


def with_own_step():
    return make_pipeline(FunctionTransformer(lambda X: X * X[:, :1]), LogisticRegression())


def check(model, form, pick, name):
    model.fit(form(X), Y)
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    methods = tuple({method, "predict"})
    job = Job(methods, 150, 3, 4, fold=FOLD)
    evaluator = pick(Adapter.of(model), Table.of(form(X)), job)
    assert name in evaluator.name
    donors = np.random.default_rng(1).integers(150, size=(4, 60), dtype=np.int32)
    shuffles = [Swap(columns, donors) for columns in ((0,), (2,), (1, 2))]
    answers = [evaluator.baseline, *evaluator.respond(shuffles, methods)]
    for shuffle, answer in zip([Swap.none(FOLD), *shuffles], answers, strict=True):
        answer = with_labels(answer, model.classes_)
        for trial, given in enumerate(shuffle.donors):
            swapped = X[FOLD].copy()
            swapped[:, shuffle.columns] = X[given][:, shuffle.columns]
            for each in methods:
                assert_allclose(answer[each][trial], getattr(model, each)(form(swapped)), atol=1e-9)
    evaluator.check()


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (LogisticRegression, "linear"),
        (lambda: HistGradientBoostingClassifier(max_iter=5), "trees"),
        (catboost, "trees"),
        (SVC, "rbf"),
        (QuadraticDiscriminantAnalysis, "generic"),
        (Own, "generic"),
        (voting, "linear, generic"),
        (lambda: make_pipeline(StandardScaler(), LogisticRegression()), "pipeline"),
        (with_own_step, "pipeline"),
    ],
)
def test_shortcuts_answer_for_a_fold(make, name, any_size):
    check(make(), np.asarray, choose, name)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix])
def test_the_model_itself_answers_for_a_fold(form):
    check(LogisticRegression(), form, WholeTableEvaluator, "generic")
