"""Builds the built-in demos: synthetic two-class data with a logistic regression, and
scikit-learn's breast cancer data with a random forest.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

from permgl.data.problem import Example, Problem
from permgl.models import Adapter
from permgl.presets import PRESETS
from permgl.sources import Demo
from permgl.support.limits import require_memory
from permgl.support.progress import Progress, silent
from permgl.tables import Table

WEIGHTS = np.array([2.6, 2.2, 0.15])
TRAINING_ROWS = 50_000  # enough for the fitted boundary to lie on the true one

_CHUNK_ROWS = 100_000
_TWIN_WEIGHTS = np.array([1.3, 1.3, 1.0])
_TWIN_CORRELATION = 0.98
_RARE_SHARE = 0.05
_RARE_CUT = 1.6449  # a standard normal exceeds this with probability _RARE_SHARE


def demo_problem(demo: Demo, progress: Progress) -> Problem:
    """Return the chosen demo's features and targets, with a model trained on other rows."""
    if PRESETS[demo.preset].generated:
        return _generated(demo.preset, demo.rows, demo.noise, demo.sample, progress)
    return _breast_cancer(demo.sample, progress)


def _generated(preset: str, rows: int, noise: float, sample: int, progress: Progress) -> Problem:
    """Return the synthetic demo named `preset`: `rows` test rows of three features, and a logistic
    regression trained on other rows. `noise` is the share of flipped labels, and `sample` the seed.
    """
    require_memory(25 * rows, f"A demo of {rows:,} rows")
    training, shown = np.random.default_rng(sample).spawn(2)
    progress("Training the model", 0.0)
    model = _fit(*_draw(preset, TRAINING_ROWS, noise, rows, training, silent))
    X, y = _draw(preset, rows, noise, rows, shown, progress)
    while y.min() == y.max():  # a small sample can miss a rare class
        X, y = _draw(preset, rows, noise, rows, shown, progress)
    return Problem(
        model=Adapter.of(model),
        table=Table.of(X, ("x1", "x2", "id" if preset == "leak" else "x3")),
        y=y,
        task="classification",
        target="label",
        positive=1,
        metric=PRESETS[preset].metric,
        title=PRESETS[preset].title,
        notes=(f"A logistic regression was trained on {TRAINING_ROWS:,} other rows.",),
        example=Example(preset, (model.coef_[0], float(model.intercept_[0]))),
    )


def _breast_cancer(sample: int, progress: Progress) -> Problem:
    """Return the demo of a random forest that is trained on three quarters of scikit-learn's breast
    cancer data and scored on the rest. `sample` changes the seed of the split and the forest.
    """
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    progress("Training the model", 0.0)
    data = load_breast_cancer()
    seed = 42 + sample  # the first sample is the split and forest of scikit-learn's own example
    X_fit, X, y_fit, y = train_test_split(
        data.data, data.target_names[data.target], random_state=seed
    )
    preset = PRESETS["breast-cancer"]
    return Problem(
        model=Adapter.of(RandomForestClassifier(random_state=seed).fit(X_fit, y_fit)),
        table=Table.of(X, tuple(data.feature_names.tolist())),
        y=y,
        task="classification",
        target="diagnosis",
        positive="malignant",
        metric=preset.metric,
        title=preset.title,
        example=Example("breast-cancer"),
        notes=(f"A random forest was trained on {len(y_fit)} other rows.",),
    )


def _draw(
    preset: str, rows: int, noise: float, ids: int, rng: np.random.Generator, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Return random features X, (rows, 3), and 0/1 labels y for the demo named `preset`, with a
    share `noise` of flipped labels. In the "leak" demo the third column is an ID, from 1 to `ids`
    for class 0 and from there to twice that for class 1.
    """
    # With a stream each, a change of noise or size leaves the points already seen in place.
    points, flips = rng.spawn(2)
    weights = _TWIN_WEIGHTS if preset == "twin" else WEIGHTS
    share = _RARE_SHARE if preset == "imbalanced" else 0.5
    cut = _RARE_CUT if preset == "imbalanced" else 0.0
    X = np.empty((rows, 3))
    y = np.empty(rows, np.int8)
    for start in range(0, rows, _CHUNK_ROWS):
        progress("Generating rows", start / rows)
        x = points.standard_normal(out=X[start : start + _CHUNK_ROWS])
        if preset == "twin":
            x[:, 1] = _TWIN_CORRELATION * x[:, 0] + np.sqrt(1 - _TWIN_CORRELATION**2) * x[:, 1]
        # Redrawing a share 2p of the labels flips p of even classes, and keeps a rare class rare.
        luck = flips.random(len(x))
        rule = x @ weights > cut * np.linalg.norm(weights)
        label = np.where(luck < 2 * noise, luck < 2 * noise * share, rule)
        y[start : start + len(x)] = label
        if preset == "leak":
            x[:, 2] = label * ids + np.arange(start, start + len(x)) * ids // rows + 1
    return X, y


def _fit(X: np.ndarray, y: np.ndarray) -> LogisticRegression:
    """Return a logistic regression of y on X. It is fitted on standardised columns, since an ID is
    huge, and its coefficients are then converted back to apply to X itself.
    """
    centre = X.mean(axis=0)
    scale = X.std(axis=0)
    model = LogisticRegression(solver="newton-cholesky").fit((X - centre) / scale, y)
    model.coef_ /= scale
    model.intercept_ -= model.coef_ @ centre
    return model
