"""The search for the fewest features, on rounds whose scores are known."""

import numpy as np
import pytest

from permgl.engine.elimination import Round, eliminate


def rounds_of(gains, tried):
    """Return a `run` that scores the sum of the features' `gains`, (features, folds)."""

    def run(features):
        tried.append(len(features))
        own = gains[list(features)]
        importance = 2 * own.mean(axis=1)
        return Round(features, own.sum(axis=0), importance, importance, np.ones(len(own)))

    return run


@pytest.mark.parametrize("needed", [1, 5, 13, 100])
def test_it_finds_the_needed_features_in_few_rounds(needed):
    gains = np.zeros((100, 4))
    gains[-needed:] = 0.01
    tried = []
    run = rounds_of(gains, tried)
    found = eliminate(run(tuple(range(100))), run, 0.005)
    assert set(range(100 - needed, 100)) <= set(found.features)
    assert len(found.features) <= 1.15 * needed
    assert len(tried) <= 10


@pytest.mark.parametrize(("wobble", "kept"), [(0.0005, (0,)), (0.02, (0, 1))])
def test_a_smaller_set_must_be_within_the_tolerance_beyond_the_noise_of_the_folds(wobble, kept):
    gains = np.array([[0.5] * 4, 0.002 + wobble * np.array([1, -1, 1, -1])])
    run = rounds_of(gains, [])
    assert eliminate(run((0, 1)), run, 0.005).features == kept


@pytest.mark.parametrize(("lost", "kept"), [(0.002, (0,)), (0.003, (0, 1))])
def test_half_the_tolerance_is_left_for_new_rows(lost, kept):
    run = rounds_of(np.array([[0.5] * 4, [lost] * 4]), [])
    assert eliminate(run((0, 1)), run, 0.005).features == kept


def test_a_small_set_is_not_kept_for_one_lucky_fold():
    gains = np.array([[0.5] * 4, [0.02, 0.02, 0.02, -0.07]])

    def run(features):
        ranks = np.array([2.0, 1.0])[list(features)]
        return Round(features, gains[list(features)].sum(axis=0), ranks, ranks, ranks)

    assert run((0,)).score > run((0, 1)).score
    assert eliminate(run((0, 1)), run, 0.005).features == (0, 1)


@pytest.mark.parametrize(("lost", "kept"), [(0.001, (0, 2)), (0.1, (0, 1, 2))])
def test_a_twin_that_outranks_a_needed_feature_goes_unless_it_is_needed_too(lost, kept):
    worth = np.array([0.5, lost, 0.02])
    strength = np.array([0.5, 0.1, 0.02])
    shares = np.array([1, 0.01, 1])

    def run(features):
        own = list(features)
        scores = np.full(4, worth[own].sum())
        return Round(features, scores, strength[own], strength[own], shares[own])

    assert eliminate(run((0, 1, 2)), run, 0.005).features == kept
