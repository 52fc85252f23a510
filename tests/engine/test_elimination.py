"""The search for the fewest features, on rounds whose scores are known."""

import numpy as np
import pytest

from permgl.engine.elimination import Round, _narrowed, eliminate


def rounds_of(importance, tried):
    """Return a `run` that scores half the sum of the features' importances."""

    def run(features):
        tried.append(len(features))
        own = importance[list(features)]
        return Round(features, own.mean(axis=1).sum() / 2, own, own, np.ones(len(own)))

    return run


@pytest.mark.parametrize("needed", [1, 5, 13, 100])
def test_it_finds_the_needed_features_in_few_rounds(needed):
    importance = np.zeros((100, 4))
    importance[-needed:] = 0.02
    tried = []
    run = rounds_of(importance, tried)
    found = eliminate(run(tuple(range(100))), run, 0.005)
    assert set(range(100 - needed, 100)) <= set(found.features)
    assert len(found.features) <= 1.15 * needed
    assert len(tried) <= 10


def test_what_noise_gains_by_being_chosen_is_taken_off():
    importance = np.random.default_rng(0).normal(scale=0.01, size=(4000, 4))
    run = rounds_of(importance, [])
    first = run(tuple(range(4000)))
    half = _narrowed(first, 2000, run)
    gain = half.measured - first.measured
    assert gain > 3
    assert abs(half.score - first.score) < 0.1 * gain


@pytest.mark.parametrize(("lost", "kept"), [(0.001, (0, 2)), (0.1, (0, 1, 2))])
def test_a_twin_that_outranks_a_needed_feature_goes_unless_it_is_needed_too(lost, kept):
    worth = np.array([0.5, lost, 0.02])
    strength = np.array([[0.5], [0.1], [0.02]])
    shares = np.array([1, 0.01, 1])

    def run(features):
        own = list(features)
        return Round(features, worth[own].sum(), strength[own], strength[own], shares[own])

    assert eliminate(run((0, 1, 2)), run, 0.005).features == kept
