import numpy as np
import pytest

from permgl.engine.permutations import plain as shuffles


def test_seed_zero_gives_scikit_learns_permutations():
    donors = shuffles.Permutations(shuffles.stream(0), 6, 3).wait()
    assert donors.tolist() == [[1, 5, 0, 2, 3, 4], [5, 3, 2, 0, 4, 1], [3, 0, 2, 1, 5, 4]]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("rows", [8192, 8193, 100_000])
def test_every_way_of_shuffling_continues_numpys_legacy_stream(monkeypatch, rows, workers):
    rng = shuffles.stream(7)
    shuffles.draw_rows(rng, 1000, 13)
    order, column, expected = np.arange(rows), np.arange(rows), []
    for _ in range(4):
        rng.shuffle(order)
        column = column[order]
        expected.append(column)
    for cost in (np.inf, 0):
        rng = shuffles.stream(7)
        shuffles.draw_rows(rng, 1000, 13)
        np.testing.assert_array_equal(
            shuffles.Permutations(rng, rows, 4, workers, compiled=not cost).wait(), expected
        )
