import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance as reference

from permgl.data.problem import Problem
from permgl.engine.dropin import permutation_importance
from permgl.engine.run import run
from permgl.models import Adapter
from permgl.options import Options
from permgl.tables import Table


@pytest.fixture(scope="session")
def explain():
    """Run the engine on a model as it is. The task follows from the model unless it is given."""

    def explain(model, X, y, *, task=None, traced=False, problem=None, **options):
        task = task or ("classification" if hasattr(model, "classes_") else "regression")
        weight = options.pop("sample_weight", None)
        more = {"weight": None if weight is None else np.asarray(weight, float), **(problem or {})}
        given = Problem(Adapter.of(model), Table.of(X), np.asarray(y), task, **more)
        result = run(given, Options(**options), trace=traced)
        return (result, result.study.trace) if traced else result

    return explain


@pytest.fixture(scope="session")
def equals_sklearn():
    """Assert that the drop-in gives scikit-learn's numbers, which may be for another form of X."""

    def check(model, X, y, *, like=None, atol=1e-10, **arguments):
        arguments = {"n_repeats": 3, "random_state": 0, **arguments}
        found = permutation_importance(model, X, y, **arguments)
        expected = reference(model, X if like is None else like, y, **{**arguments, "n_jobs": 1})
        if "importances" in expected:
            found, expected = {"": found}, {"": expected}
        assert list(found) == list(expected)
        for name, bunch in expected.items():
            assert found[name].keys() == bunch.keys()
            for key, values in bunch.items():
                np.testing.assert_allclose(found[name][key], values, 0, atol, err_msg=name)

    return check


@pytest.fixture(scope="session")
def numeric():
    """Four columns, of which the last is unused, and targets of every kind."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 4))
    signal = X @ [2.0, 1.0, 0.3, 0.0] + rng.standard_normal(200)
    targets = {
        "binary": (signal > 0.5).astype(int),
        "multiclass": np.digitize(signal, [-1, 1]),
        "number": signal,
        "positive": np.exp(signal / 3),
        "outputs": np.column_stack([signal, X[:, 2] + rng.standard_normal(200)]),
        "labels": np.column_stack([signal > 0, X[:, 2] > 0]).astype(int),
    }
    return X, targets


@pytest.fixture(scope="session")
def mixed():
    """A frame with gaps, categories, text and an index that is neither sorted nor unique."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "age": np.where(rng.random(150) < 0.1, np.nan, rng.normal(40, 10, 150)),
            "visits": rng.poisson(2, 150),
            "city": pd.Categorical(rng.choice(["Oslo", "Lima", "Pune"], 150)),
            "plan": rng.choice(["free", "paid"], 150),
            "note": rng.choice(["late fee", "no fee", "paid late twice", "new"], 150),
            "unused": rng.random(150),
        },
        index=rng.integers(50, size=150),
    )
    signal = frame.age.fillna(40) / 10 + frame.visits / 2 + 2 * (frame.city == "Oslo")
    signal += frame.note.str.contains("late") + rng.normal(0, 0.5, 150)
    return frame, np.where(signal > signal.median(), "stay", "leave")
