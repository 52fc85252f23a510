"""What the adapters of heavy libraries rely on, tested on small models that act like theirs."""

import numpy as np
import pandas as pd
import pytest

import permgl
from permgl.models import Adapter, links
from permgl.models.structures import Head, SymmetricTrees


class Oblivious:
    """Random symmetric trees, which often split on one column twice, even at one threshold."""

    def __init__(self, rng, channels):
        depths = rng.integers(0, 7, 30)
        self.trees = SymmetricTrees(
            depths,
            rng.integers(0, 4, depths.sum()),
            rng.normal(size=depths.sum()).round(1).astype(np.float32).astype(float),
            np.array([False, True, False, False, False]),
            rng.normal(size=(channels, (2**depths).sum())),
            0.5,
            rng.normal(size=channels),
            Head({"predict": links.identity}),
        )

    def predict(self, X):
        trees, X = self.trees, np.asarray(X, np.float32)
        right = np.where(np.isnan(X), np.where(trees.missing_right, np.inf, -np.inf), X)
        bits = np.split(right[:, trees.column] > trees.threshold, np.cumsum(trees.depths)[:-1], 1)
        leaves = np.split(trees.leaves, np.cumsum(2**trees.depths)[:-1], 1)
        pairs = zip(bits, leaves, strict=True)
        sums = sum(own[:, set_ @ 2 ** np.arange(set_.shape[1])] for set_, own in pairs)
        return (trees.scale * sums.T + trees.bias).squeeze()


class Hashing:
    """Takes its one column as text, and does not tell which levels it knows."""

    def __init__(self, levels):
        self.effects = {level: effect + 1.5 for effect, level in enumerate(levels)}

    def predict(self, X):
        assert all(isinstance(value, str | int) for value in X.shop.tolist())
        return np.array([self.effects.get(str(value), 0.5) for value in X.shop])


class StandInAdapter(Adapter):
    @classmethod
    def supports(cls, model):
        return isinstance(model, Oblivious | Hashing)

    def structure(self, table):
        return self.model.trees if isinstance(self.model, Oblivious) else super().structure(table)

    def columns(self):
        return (("shop",), 1) if isinstance(self.model, Hashing) else (None, None)

    def follow(self, origins, schema, imputed):
        schema.unlisted.add(0)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("options", [{}, {"groups": {"g": [1, 3]}}, {"conditional": True}])
def test_symmetric_trees_give_the_models_numbers(channels, options, rng):
    model, X = Oblivious(rng, channels), rng.normal(size=(600, 5)).round(1)
    X[rng.random(X.shape) < 0.1] = np.nan
    y = model.predict(X) + rng.normal(size=(600, channels)).squeeze()
    quick = permgl.explain(model, X, y, repeats=3, **options)
    slow = permgl.explain(model, X, y, repeats=3, evaluator="model", **options)
    assert quick.evaluator == "trees" and not quick.drops[-1].any()
    np.testing.assert_allclose(quick.drops, slow.drops, atol=1e-12)


@pytest.mark.parametrize(
    ("known", "given"),
    [
        (["001", "002", "100"], [1, 2, 100]),
        (["1", "2", "nan"], [1, 2, np.nan]),
        (["1.0", "2.0", "missing"], ["1", "2", None]),
        (["0", "1"], [False, True]),
        (["False", "True"], [False, True]),
        (["NA", "EU", "1"], ["NA", "EU", "1"]),
    ],
)
def test_unlisted_levels_are_spelled_as_the_model_knew_them(known, given):
    model = Hashing(known)
    y = model.predict(pd.DataFrame({"shop": known * 20}))
    result = permgl.explain(model, pd.DataFrame({"shop": given * 20}), y, repeats=1)
    assert result.baseline == 1 and not result.warnings


def test_unlisted_levels_that_the_model_never_saw_are_named():
    model, y = Hashing(["north", "south"]), np.linspace(0, 1, 40)
    strange = permgl.explain(model, pd.DataFrame({"shop": ["N", "S"] * 20}), y)
    assert "fitted on other levels than 'N', 'S'" in strange.warnings[0]
    gaps = permgl.explain(model, pd.DataFrame({"shop": ["north", None] * 20}), y)
    assert "missing in 20 rows" in gaps.warnings[0]
