import pytest
from differential import compare, every_shortcut


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_random_cases_equal_scikit_learn(first):
    with every_shortcut():
        found = {seed: compare(seed) for seed in range(first, first + 20)}
    assert {seed: fault for seed, (_, fault) in found.items() if fault} == {}
    assert any("trees" in evaluator for evaluator, _ in found.values())
