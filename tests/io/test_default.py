"""The model that is fitted when none is given."""

import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import permutation_importance

from permgl import PermglError, loading
from permgl.data.dependence import Dependence
from permgl.data.problem import Problem
from permgl.data.splits import hold_out
from permgl.engine.run import run
from permgl.models import default
from permgl.options import Options
from permgl.sources import Files
from permgl.support.progress import Cancelled
from permgl.tables import Table


def test_it_is_judged_on_rows_that_it_was_not_fitted_on_and_says_so(loans, load):
    loans["status"] = np.random.default_rng(1).permutation(loans.status)
    problem = load(loans, cv="none")
    assert problem.model.model.score(problem.table.X, problem.y) < 0.7
    assert f"fitted on {160 - len(problem.y)} rows and is scored on the other" in problem.notes[0]
    assert_array_equal(problem.y, loans.status[problem.row_ids])
    assert_array_equal(problem.table.X.age, loans.age[problem.row_ids])


def test_it_learns_from_weekdays_and_many_levels_and_copes_with_the_rest(load):
    rng, rows = np.random.default_rng(0), 2400
    day = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 2000, rows), "D"))
    shop = rng.integers(0, 300, rows)
    frame = pd.DataFrame(
        {
            "day": day.mask(rng.random(rows) < 0.02),
            "shop": [f"s{n}" for n in shop],
            "noise": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
            "colour": rng.choice(["red", "", "blue"], rows),
            "comment": [f"remark number {n}" for n in range(rows)],
            "nothing": np.nan,
            "status": 2.0 * (day.dt.day_of_week >= 5) + rng.normal(size=300)[shop],
        }
    )
    problem = load(frame, time="none")
    assert problem.table.names == ("day", "shop", "noise", "colour")
    assert set(problem.aside) == {"comment", "nothing"}
    assert "own text: 'comment'" in problem.notes[1]
    result = run(problem, Options(repeats=1, n_jobs=1))
    assert result.baseline > 0.8
    assert result.mean[:2].min() > 0.5 > 10 * result.mean[2:].max()
    reference = permutation_importance(
        problem.model.model, problem.table.X, problem.y, n_repeats=1, random_state=0
    )
    assert_allclose(result.drops, reference.importances, atol=1e-9)


def test_it_learns_from_durations_and_leaves_them_durations(files, tmp_path):
    hours = np.random.default_rng(0).uniform(0, 100, 300)
    wait = pd.Series(pd.to_timedelta(hours, "h")).mask(hours < 5)
    pd.DataFrame({"wait": wait, "status": hours}).to_parquet(tmp_path / "t.parquet")
    problem = loading.load(files(tmp_path / "t.parquet", cv="none"))
    assert problem.column("wait").dtype.kind == "m"
    assert run(problem, Options(repeats=1, n_jobs=1)).baseline > 0.95


def test_a_tiny_table_with_a_lone_class_is_fitted(load):
    frame = pd.DataFrame({"a": range(11), "status": [*"aaaaabbbbb", "c"]})
    problem = load(frame)
    assert problem.model.model.classes_.tolist() == ["a", "b", "c"]
    assert sorted(problem.y) == [*"aaaaabbbbb"]
    assert "'c' has a single row" in problem.warnings[0]
    with pytest.raises(PermglError, match="fewer than two classes"):
        load(frame.replace("b", "a"))
    with pytest.raises(PermglError, match="at least 8"):
        load(frame[2:8])


def test_a_huge_table_is_fitted_on_a_bounded_share_of_each_class(remarks):
    y = (np.arange(1_000_000) % 100 == 0).astype(np.int8)
    problem = Problem(model=None, table=Table.of(y[:, None]), y=y, task="classification")
    fitted, judged = hold_out(problem, Dependence(), default.MAX_FITTED_ROWS, 0, remarks)
    assert (len(fitted), y[fitted].sum()) == (default.MAX_FITTED_ROWS, 2000)
    assert_array_equal(np.sort(np.concatenate([fitted, judged])), np.arange(len(y)))


def test_task_settles_a_target_of_few_whole_numbers(loans, load):
    loans["status"] = loans.age // 20
    guessed = load(loans)
    assert guessed.task == "classification"
    assert "taken for classes" in guessed.notes[1]
    assert load(loans, task="regression").task == "regression"


def test_a_target_of_unique_text_is_refused(loans, load):
    with pytest.raises(PermglError, match="too many to be classes"):
        load(loans.assign(status=[f"name {n}" for n in loans.index]))


def test_ignored_columns_are_kept_from_the_model_but_not_from_breakdowns(loans, load):
    problem = load(loans, ignore=("Branch", "age"))
    assert list(problem.model.model.feature_names_in_) == ["region", "loan size"]
    assert problem.aside["branch"].tolist() == loans.branch[problem.row_ids].tolist()
    with pytest.raises(PermglError, match="Did you mean 'region'"):
        load(loans, ignore=("regoin",))


def test_infinity_is_reported_with_its_row(loans, load):
    loans.loc[4, "loan size"] = np.inf
    assert "infinity in 'loan size', first in data row 5" in load(loans).warnings[0]


def test_parquet_types_are_learnt_from_or_set_aside(loans, load, tmp_path):
    rows = len(loans)
    loans.assign(
        count=pd.array([None, *range(1, rows)], "Int64"),
        money=[Decimal(n) / 4 for n in range(rows)],
        time=pd.date_range("2020", periods=rows, tz="Europe/Paris"),
        tags=[["a", "b"]] * rows,
        blob=b"\xff",
    ).to_parquet(tmp_path / "t.parquet")
    problem = load(tmp_path / "t.parquet")
    assert [dtype.kind for dtype in problem.table.X.dtypes[4:]] == ["f", "f", "M"]
    assert "lists or bytes: 'tags', 'blob'" in problem.notes[1]
    with pytest.raises(PermglError, match="neither numbers nor class labels"):
        load(tmp_path / "t.parquet", target="time")


def test_a_column_with_no_value_among_the_fitted_rows_does_no_harm(loans, load):
    row = load(loans).row_ids[0]
    loans.loc[row, "rare"] = 1.0
    assert run(load(loans), Options(repeats=1)).mean[-1] == 0


def test_a_small_table_is_cross_validated_so_that_every_row_is_judged(loans, load):
    loans["status"] = np.random.default_rng(1).permutation(loans.status)
    problem = load(loans)
    assert [fold.fitted for fold in problem.folds] == [128] * 5
    assert "each of 5 folds" in problem.notes[0]
    assert sorted(problem.row_ids) == list(range(160))
    assert_array_equal(problem.table.X.age, loans.age[problem.row_ids])
    assert run(problem, Options(repeats=1, metric="accuracy")).baseline < 0.7
    assert len(load(loans, cv=3).folds) == 3


def test_a_fit_is_cancelled_midway_and_leaves_no_thread(loans, files, monkeypatch):
    started, fit = threading.Event(), default.fit

    def endless(*arguments, **options):
        while True:
            fit(*arguments, **options)
            started.set()

    def progress(stage, done):
        if started.is_set():
            raise Cancelled

    monkeypatch.setattr(default, "fit", endless)
    threads = set(threading.enumerate())
    for cv in (None, "none"):
        started.clear()
        with pytest.raises(Cancelled):
            loading.load(files(loans, cv=cv), progress)
        assert set(threading.enumerate()) <= threads


def test_times_keep_their_own_clock(columns, tmp_path):
    days = pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo")
    pd.DataFrame({"day": days, "status": [0, 1]}).to_parquet(path := tmp_path / "t.parquet")
    assert columns(path)[0].day.tolist() == [pd.Timestamp("2024-01-01"), pd.Timestamp("2024-01-02")]


@pytest.mark.parametrize("first", [2**53, 2**63, 2**70])
def test_long_ids_beside_an_empty_cell_stay_apart(tmp_path, first):
    ids = ["", *(first + row // 3 for row in range(90))]
    lines = [f"{each},{row % 7},{row % 2}\n" for row, each in enumerate(ids)]
    path = tmp_path / "visits.csv"
    path.write_text("".join(["customer,x,status\n", *lines]))
    rows = loading.load_refittable(Files(table=path, target="status", unit="customer"))
    assert sorted(np.bincount(rows.dependence.groups)) == [1, *[3] * 30]
    ungrouped = loading.load(Files(table=path, target="status", unit=None, cv=2))
    assert ungrouped.table.names == ("customer", "x")
