import pytest

from permgl.frontends.live import Budget

ROWS = 100_000_000


def settled(seconds_for, budget=None):
    budget = budget or Budget()
    for _ in range(100):
        rows = min(ROWS, budget.rows or ROWS)
        budget.spent(seconds_for(rows), ROWS)
    return budget


def test_a_quick_machine_is_never_limited():
    assert settled(lambda rows: 0.008).rows is None


def test_a_slow_machine_settles_on_what_it_draws_in_time_and_recovers():
    budget = settled(lambda rows: 0.01 + rows * 1e-9)
    assert 0.01 + budget.rows * 1e-9 == pytest.approx(Budget.SECONDS, rel=0.2)
    assert settled(lambda rows: 0.008, budget).rows >= ROWS


def test_frames_that_are_slow_for_another_reason_keep_ten_million_rows():
    assert settled(lambda rows: 1.0).rows == Budget.FEWEST
