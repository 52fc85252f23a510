import numpy as np
import pytest

from permgl.engine import shuffles
from permgl.engine.workers import Outlay


def test_seed_zero_gives_scikit_learns_permutations():
    donors = shuffles.draw_shuffles(shuffles.stream(0), 6, 3)
    assert donors.tolist() == [[1, 5, 0, 2, 3, 4], [5, 3, 2, 0, 4, 1], [3, 0, 2, 1, 5, 4]]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("rows", [1, 2, 3, 64, 65, 1000, 300_000])
def test_the_compiled_shuffle_continues_numpys_stream(monkeypatch, rows, workers):
    drawn = []
    for cost in (np.inf, 0):
        monkeypatch.setattr(shuffles, "NUMBA", Outlay(cost))
        rng = shuffles.stream(7)
        shuffles.draw_rows(rng, 1000, 13)
        drawn.append(shuffles.draw_shuffles(rng, rows, 4, workers))
    np.testing.assert_array_equal(*drawn)
