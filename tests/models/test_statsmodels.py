import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import permgl
from permgl import PermglError

sm = pytest.importorskip("statsmodels.api")
smf = sm.formula


@pytest.fixture
def noisy(X, rng):
    return 2 * X.a + X.b + rng.normal(size=300)


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_the_constant_may_be_in_the_table_or_not(form, X, noisy, from_files):
    model = sm.OLS(noisy + 5, form(sm.add_constant(X))).fit()
    for table in X, sm.add_constant(X), X.to_numpy(), sm.add_constant(X.to_numpy()):
        assert permgl.explain(model, table, noisy + 5).baseline == pytest.approx(model.rsquared)
    assert from_files(model, X.assign(y=noisy + 5)).baseline == pytest.approx(model.rsquared)
    assert permgl.permutation_importance(model, X, noisy + 5).importances_mean[0] > 1
    with pytest.raises(PermglError, match="3 columns beside its constant"):
        permgl.explain(model, np.c_[np.arange(300), X], noisy)


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
def test_a_formula_gets_its_columns_and_levels(engine, X, rng, noisy, from_files, monkeypatch):
    pytest.importorskip(engine)
    monkeypatch.setattr("statsmodels.formula.options.formula_engine", engine)
    frame = X.assign(C1=1, shop=rng.choice(["1", "2", "NA"], 300), floor=rng.integers(1, 4, 300))
    frame["loan size"] = rng.uniform(1, 2, 300)
    frame["y"] = noisy + 2 * (frame.shop == "2") + (frame.floor == 2)
    model = smf.ols('y ~ center(a) + b:np.log(Q("loan size")) + shop + C(floor)', frame).fit()
    result = from_files(model, frame.iloc[:, ::-1])
    assert result.features == ("a", "b", "shop", "floor", "loan size")
    assert result.baseline == pytest.approx(model.rsquared)
    typed = frame.astype({"shop": pd.CategoricalDtype(["NA", "2", "1"])}).set_axis([0] * 300)
    assert permgl.explain(model, typed, frame.y.to_numpy()).baseline == pytest.approx(
        model.rsquared
    )


@pytest.mark.parametrize("labels", [("no", "yes"), ("yes", "no"), (False, True), (0, 1)])
def test_which_level_a_binomial_predicts(labels, X, noisy, from_files):
    frame = X.assign(y=np.array(labels)[(noisy > 0) * 1])
    model = smf.glm("y ~ a + b", frame, family=sm.families.Binomial()).fit()
    area = roc_auc_score(noisy > 0, model.fittedvalues)
    for result in from_files(model, frame), permgl.explain(model, X, frame.y):
        assert result.baseline == pytest.approx(max(area, 1 - area))
        assert result["accuracy"].baseline > 0.8


def test_several_classes_keep_their_order(X, noisy):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    y = pd.cut(noisy, [-99, -1, 1, 99], labels=["low", "mid", "high"])
    ordered = OrderedModel(y, X).fit(method="bfgs", disp=0)
    for model, design in (ordered, X), (sm.MNLogit(y, sm.add_constant(X)).fit(disp=0), None):
        shares = np.asarray(model.predict(design))
        result = permgl.explain(model, X, y, metric=["accuracy", "neg_log_loss"])
        assert result.baseline == (shares.argmax(axis=1) == y.cat.codes).mean()
        assert result["neg_log_loss"].baseline == pytest.approx(model.llf / 300)


def test_a_transformed_response_is_scored_on_its_own_scale(X, noisy, from_files):
    frame = X.assign(y=np.exp(noisy / 4), size=np.exp(X.c) + 9)
    model = smf.ols("np.log(y) ~ a + b", frame).fit()
    for result in from_files(model, frame), permgl.explain(model, X, np.log(frame.y)):
        assert result.baseline == pytest.approx(model.rsquared)
    model = smf.ols("I(y / size) ~ a + b", frame).fit()
    assert permgl.explain(model, X, frame.y / frame["size"]).baseline == pytest.approx(
        model.rsquared
    )
    with pytest.raises(PermglError, match=r"predicts I\(y / size\)"):
        from_files(model, frame)


@pytest.mark.parametrize("kind", ["exposure", "offset"])
def test_an_exposure_is_found_in_the_training_table(kind, X, rng, from_files):
    X["years"] = rng.uniform(0.5, 3, 300)
    frame = X.assign(y=rng.poisson(X.years * np.exp(0.7 * X.a)).clip(0, 1))
    settings = {kind: X.years if kind == "exposure" else np.log(X.years)}
    model = smf.glm("y ~ a + b", frame, family=sm.families.Poisson(), **settings).fit()
    result = from_files(model, frame)
    assert result.features == ("a", "b", "years")
    assert result.baseline == pytest.approx(r2_score(frame.y, model.fittedvalues))
    with pytest.raises(PermglError, match=f"{kind}=X"):
        permgl.explain(sm.Poisson(frame.y, X[["a"]], **settings).fit(disp=0), X, frame.y)


def test_other_parameters_are_no_columns(X, rng):
    y = rng.negative_binomial(2, 1 / (1 + np.exp(X.a)))
    model = sm.NegativeBinomial(y, sm.add_constant(X.to_numpy())).fit(disp=0)
    assert permgl.explain(model, X, y).baseline == pytest.approx(r2_score(y, model.predict()))


def test_what_cannot_be_scored_says_what_it_is(X, noisy):
    for model, message in (
        (sm.OLS(noisy, X), "results of its fit method"),
        (sm.tsa.AutoReg(noisy, 1, exog=X).fit(), "time series"),
        (sm.PHReg(np.exp(noisy), X).fit(), "survival model"),
    ):
        with pytest.raises(PermglError, match=message):
            permgl.explain(model, X, np.exp(noisy))


def test_results_without_their_data(X, noisy):
    model = sm.OLS(noisy, sm.add_constant(X)).fit()
    wanted = model.rsquared
    model.remove_data()
    assert permgl.explain(model, X, noisy).baseline == pytest.approx(wanted)


def test_the_predict_method_and_the_drop_in_know_the_level_and_the_scale(X, noisy):
    rows = X.assign(label=np.where(noisy > 0, "yes", "no"), price=np.exp(noisy))
    binomial = smf.glm("label ~ a + b + c", rows, family=sm.families.Binomial()).fit()
    logged = smf.ols("np.log(price) ~ a + b + c", rows).fit()
    for model, y, metric in (binomial, rows.label, "roc_auc"), (logged, rows.price, "r2"):
        wanted = permgl.explain(model, X, y, repeats=5).drops
        np.testing.assert_allclose(permgl.explain(model.predict, X, y, repeats=5).drops, wanted)
        found = permgl.permutation_importance(model, X, y, scoring=metric, random_state=0)
        np.testing.assert_allclose(found.importances, wanted, atol=1e-12)


@pytest.mark.filterwarnings("ignore")
def test_a_zero_inflated_model_gets_its_second_table_or_is_refused(X, rng):
    y = rng.poisson(np.exp(1.5 + 0.2 * X.a)) * (rng.random(300) > 1 / (1 + np.exp(-3 * X.b)))
    table = sm.add_constant(X)
    kind = sm.ZeroInflatedPoisson
    for model in (
        kind(y, table, exog_infl=table[["b", "const"]]),
        kind(y, table.to_numpy(), exog_infl=table.to_numpy()),
        kind(y, table),
        kind.from_formula("y ~ a", X.assign(y=y), exog_infl=table[["const", "b"]]),
    ):
        fitted = model.fit(disp=0)
        baseline = permgl.explain(fitted, X, y, repeats=1).baseline
        assert baseline == pytest.approx(r2_score(y, fitted.predict()))
    with pytest.raises(PermglError, match="exog_infl=X"):
        permgl.explain(kind(y, table[["const", "a"]], exog_infl=X[["b"]]).fit(disp=0), X, y)


def test_linear_models_take_the_shortcut(X, noisy):
    frame = X.assign(y=noisy, count=np.round(np.exp(noisy / 3)), flag=(noisy > 0) * 1)
    for model, target in (
        (sm.OLS(noisy, sm.add_constant(X)).fit(), "y"),
        (sm.NegativeBinomial(frame["count"], sm.add_constant(X.to_numpy())).fit(disp=0), "count"),
        (smf.logit("flag ~ c + a", frame).fit(disp=0), "flag"),
        (smf.glm("count ~ b + a - 1", frame, family=sm.families.Poisson()).fit(), "count"),
    ):
        quick = permgl.explain(model, X, frame[target], repeats=2)
        slow = permgl.explain(model, X, frame[target], repeats=2, evaluator="model")
        assert quick.evaluator.endswith("linear")
        np.testing.assert_allclose(quick.drops, slow.drops, atol=1e-10)


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
@pytest.mark.parametrize(
    ("terms", "evaluator"),
    [
        ("C(shop) + a + I(a**2) + np.exp(b)", "pipeline + linear"),
        ("shop + bs(a, df=4) + center(b) + Q('the c') - 1", "pipeline + linear"),
        ("a * b", "generic"),
        ("I(a * b)", "generic"),
        ("a + np.cumsum(b)", "generic"),
    ],
)
def test_a_formula_takes_the_shortcut_if_each_term_reads_one_cell(
    terms, evaluator, engine, X, noisy, rng, monkeypatch
):
    pytest.importorskip(engine)
    options = getattr(pytest.importorskip("statsmodels.formula"), "options", None)
    if options is None:
        pytest.skip("statsmodels is before 0.15")
    monkeypatch.setattr(options, "formula_engine", engine)
    X = X.rename(columns={"c": "the c"}).assign(shop=rng.choice(["a", "b", "z"], 300))
    y = noisy + (X.shop == "z") + X["the c"]
    model = smf.ols(f"y ~ {terms}", X.assign(y=y)).fit()
    quick = permgl.explain(model, X, y, repeats=2)
    slow = permgl.explain(model, X, y, repeats=2, evaluator="model")
    assert quick.evaluator == evaluator
    assert not any("disagreed" in note for note in quick.notes)
    np.testing.assert_allclose(quick.drops, slow.drops, atol=1e-10)


def test_a_term_that_reads_other_rows_only_at_a_rare_gap_takes_no_shortcut(rng):
    X = pd.DataFrame(rng.normal(size=(5000, 4)), columns=list("abcd"))
    y = X @ [3, 3, 3, 1] + rng.normal(size=5000)
    X.loc[2001, "d"] = np.nan
    model = smf.ols("y ~ a + b + c + I(d.ffill())", X.assign(y=y)).fit()
    quick = permgl.explain(model, X, y, repeats=2)
    slow = permgl.explain(model, X, y, repeats=2, evaluator="model")
    np.testing.assert_allclose(quick.drops, slow.drops, atol=1e-10)
