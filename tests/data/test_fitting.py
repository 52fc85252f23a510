"""A table is fitted to its model, in memory as from a file."""

import tracemalloc

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from permgl import PermglError
from permgl.data.align import align
from permgl.sources import Given

CODED = ["branch", "region"]


def fit_to_model(*arguments, **options):
    return align(Given(*arguments, **options))


@pytest.fixture
def X(loans):
    return loans.drop(columns="status")


def assert_same_predictions(problem, X):
    assert_array_equal(
        problem.model.model.predict_proba(problem.table.X), problem.model.model.predict_proba(X)
    )


def encoded(*before, columns=CODED, remainder="drop"):
    branch = make_pipeline(*before, OneHotEncoder(handle_unknown="ignore"))
    encode = make_column_transformer((branch, columns), remainder=remainder)
    return make_pipeline(encode, LogisticRegression())


def unchanged(X):
    return X


def months(X):
    return X.apply(lambda column: column.dt.month)


def months_of_text(X):
    return X.apply(lambda column: column.str[5:7].astype(int))


def test_a_fitting_table_is_neither_copied_nor_remarked_on(X, loans, pipeline):
    problem = fit_to_model(pipeline, X, loans.status)
    assert problem.table.X is X
    assert problem.notes == problem.warnings == ()
    assert (problem.task, problem.target, problem.positive) == ("classification", "status", "good")


def test_checking_an_array_takes_far_less_memory_than_the_array():
    X = np.random.default_rng(0).normal(size=(50_000, 40))
    y = (X[:, 0] > 0).astype(int)
    model = LogisticRegression().fit(X[:100], y[:100])
    tracemalloc.start()
    problem = fit_to_model(model, X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert problem.table.X is X
    assert peak < X.nbytes / 10


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.table])
def test_columns_are_put_in_order_and_extra_ones_set_aside(frame, X, loans):
    numbers = X[["loan size", "age"]]
    model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(numbers, numbers.age)
    problem = fit_to_model(model, frame(X.iloc[:, ::-1]), X.age)
    assert problem.table.names == ("loan size", "age")
    assert_array_equal(problem.table.X.to_numpy(), numbers)
    assert problem.aside["branch"].tolist() == X.branch.tolist()
    assert "does not take them: 'region', 'branch'" in problem.notes[1]


def test_a_bound_method_takes_the_columns_of_its_model(X, loans, pipeline):
    problem = fit_to_model(pipeline.predict_proba, X.iloc[:, ::-1], loans.status)
    assert problem.table.names == tuple(X.columns)


def test_missing_columns_are_refused_by_name(X, loans, pipeline, load):
    with pytest.raises(PermglError, match=r"needs: 'region'\. Did you mean 'regoin'"):
        fit_to_model(pipeline, X.rename(columns={"region": "regoin"}), loans.status)
    with pytest.raises(PermglError, match="needs: 'branch', 'age'"):
        load(loans.drop(columns=["branch", "age"]), pipeline)


def test_a_column_that_the_model_drops_may_be_absent_or_the_target(loans, load):
    problem = load(loans.drop(columns="age"), encoded().fit(loans, loans.status))
    assert problem.table.names == ("branch", "region", "loan size")
    assert_same_predictions(problem, loans)


def test_an_input_of_the_model_is_neither_target_nor_ignored(loans, pipeline, load):
    with pytest.raises(PermglError, match="takes 'age' as an input, so it cannot be the target"):
        load(loans, pipeline, target="age")
    with pytest.raises(PermglError, match="cannot be ignored"):
        load(loans, pipeline, ignore=("age",))


def test_without_names_the_count_is_checked_and_the_order_assumed(loans, load):
    numbers = loans[["loan size", "age"]].to_numpy()
    model = LogisticRegression().fit(numbers, loans.status)
    with pytest.raises(PermglError, match="takes 2 columns and the table has 4"):
        load(loans, model)
    problem = load(loans, model, ignore=tuple(CODED))
    assert_array_equal(problem.table.X, numbers)
    assert problem.table.names == ("loan size", "age")
    assert "order was assumed" in problem.notes[-1]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_an_unnamed_table_gets_the_names_of_the_model(form, X):
    numbers = X[["loan size", "age"]]
    problem = fit_to_model(LinearRegression().fit(numbers, X.age), form(numbers.to_numpy()), X.age)
    assert problem.table.names == ("loan size", "age")
    assert "order was assumed" in problem.notes[0]


MODELS = {
    "imputer first": lambda: encoded(SimpleImputer(strategy="most_frequent")),
    "by position": lambda: encoded(columns=[0, 1]),
    "by slice": lambda: encoded(columns=slice("branch", "region")),
    "search": lambda: GridSearchCV(encoded(), {}, cv=2),
    "calibrated": lambda: CalibratedClassifierCV(encoded(), cv=2),
    "custom step first": lambda: make_pipeline(FunctionTransformer(unchanged), *encoded()),
    "boosting": lambda: HistGradientBoostingClassifier(max_iter=5, categorical_features=CODED),
}


@pytest.mark.parametrize("kind", MODELS)
def test_codes_and_levels_survive_a_file_whatever_holds_the_encoder(kind, X, loans, load):
    problem = load(loans, MODELS[kind]().fit(X, loans.status))
    assert problem.table.X[CODED].to_dict("list") == X[CODED].to_dict("list")
    assert_same_predictions(problem, X)


def test_a_frame_that_pandas_misread_is_mended_and_the_callers_left_alone(X, loans, pipeline):
    misread = X.assign(branch=X.branch.astype(int), region=X.region.replace("NA", np.nan))
    misread.index = misread.index[::-1]
    before = misread.copy()
    problem = fit_to_model(pipeline, misread, loans.status.to_numpy())
    assert_same_predictions(problem, X)
    assert len(problem.notes) == 2
    pd.testing.assert_frame_equal(misread, before)


def test_a_polars_frame_is_mended_too(X, loans, pipeline):
    misread = pl.from_pandas(X.assign(branch=X.branch.astype(int)))
    assert_same_predictions(fit_to_model(pipeline, misread, loans.status), X)


def test_two_levels_lost_to_one_missing_value_are_reported(X, loans, pipeline):
    misread = X.assign(region=X.region.replace(["NA", "None"], np.nan))
    [warning] = fit_to_model(pipeline, misread, loans.status).warnings
    assert "never the level 'NA', 'None'" in warning


def test_na_is_missing_for_a_model_that_has_no_such_level(X, loans, load):
    X["region"] = X.region.replace({"NA": np.nan, "None": "Na"})
    model = encoded().fit(X, loans.status)
    problem = load(X.assign(status=loans.status).to_csv(index=False, na_rep="NA"), model)
    assert_same_predictions(problem, X)
    assert problem.warnings == ()


def test_unseen_levels_are_reported_and_not_matched_to_another_code(loans, pipeline, load):
    loans.loc[:2, "branch"] = "01"
    problem = load(loans, pipeline)
    assert problem.table.X.branch[0] == "01"
    assert problem.warnings == (
        "Column 'branch' has levels that the model never saw, in 3 rows: '01'.",
    )


def test_a_column_with_no_known_level_is_refused(X, loans, pipeline):
    with pytest.raises(
        PermglError, match=r"'branch' has no level .* 'x', and the model knows '001'"
    ):
        fit_to_model(pipeline, X.assign(branch="x"), loans.status)


def test_free_text_stays_text_even_where_it_is_empty_or_a_number(loans, load):
    loans["note"] = np.resize(["late again", "", "None", "404"], len(loans))
    words = make_column_transformer((CountVectorizer(), "note"))
    model = make_pipeline(words, LogisticRegression()).fit(loans[["note"]], loans.status)
    assert load(loans, model).table.X.note.tolist() == loans.note.tolist()


@pytest.mark.parametrize("step", [months, months_of_text])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y"])
def test_custom_code_gets_dates_in_a_form_that_it_takes(step, form, load):
    days = pd.Series(pd.date_range("2024-01-01", periods=40, freq="9D"))
    known = days if step is months else days.dt.strftime("%Y-%m-%d")
    model = make_pipeline(FunctionTransformer(step), LinearRegression())
    model.fit(pd.DataFrame({"day": known}), days.dt.month)
    problem = load(pd.DataFrame({"day": days.dt.strftime(form), "status": days.dt.month}), model)
    assert model.score(problem.table.X, problem.y) == pytest.approx(1)


def test_text_where_the_model_takes_a_number_is_refused_with_its_row(loans, pipeline, load):
    loans["age"] = loans.age.astype(str).mask(loans.index == 130, "#DIV/0!")
    with pytest.raises(PermglError, match="'age' holds '#DIV/0!' in data row 131"):
        load(loans, pipeline)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "missing"), (np.inf, "infinite")])
def test_gaps_that_the_model_cannot_take_are_named(value, word, loans, load):
    model = LogisticRegression().fit(loans[["loan size", "age"]], loans.status)
    loans.loc[7, "loan size"] = value
    with pytest.raises(PermglError, match=f"{word}.* 'loan size', first in data row 8"):
        load(loans, model)
