import json
import pickle

import numpy as np
import pandas as pd
import pytest

import permgl
from permgl.cli import main


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    group = rng.choice(["a", "b"], 2400)
    X = pd.DataFrame(rng.normal(size=(2400, 3)), columns=["district", "shop", "income"])
    X[["district", "shop"]] += 1.5 * (group == "b")[:, None]
    X["group"] = pd.Series(group).mask(np.arange(2400) < 7)
    X["coin"] = rng.choice(["heads", "tails"], 2400)
    return X.assign(limit=X.district + X.income + rng.normal(size=2400))


@pytest.fixture(scope="module")
def result(table):
    from sklearn.linear_model import LinearRegression

    model = LinearRegression().fit(table[["district", "shop", "income"]], table.limit)
    model.coef_[1] = 0
    return permgl.explain(model, table.drop(columns="limit"), table.limit, repeats=3)


def test_proxies_name_the_columns_that_carry_one_and_those_relied_on(result, tmp_path):
    proxies = result.proxies("group")
    assert proxies.metric == "roc_auc" and proxies.baseline > 0.85
    assert dict(zip(proxies.features, proxies.matters, strict=True)) == {
        "district": True,
        "shop": True,
        "income": False,
    }
    assert proxies.notes[0].endswith("Of these, the audited model relies on district.")
    assert "Left out 7 rows with no value for 'group'." in proxies.notes

    result.save(tmp_path / "kept.permgl", keep="group")
    np.testing.assert_array_equal(
        permgl.load(tmp_path / "kept.permgl").proxies("group").drops, proxies.drops
    )


def test_an_unrelated_column_has_no_proxies(result):
    assert "do not clearly predict coin" in result.proxies("coin").notes[0]


def test_a_column_of_the_model_is_predicted_from_the_others(result):
    assert result.proxies("shop").features == ("district", "income")


def test_proxies_need_the_column_and_the_rows(result, tmp_path):
    with pytest.raises(permgl.PermglError, match="Did you mean 'group'"):
        result.proxies("grup")
    with pytest.raises(permgl.PermglError, match="Finding proxies needs"):
        pickle.loads(pickle.dumps(result)).proxies("group")
    result.save(tmp_path / "bare.permgl")
    with pytest.raises(permgl.PermglError, match="leaves out 'coin'"):
        permgl.load(tmp_path / "bare.permgl").proxies("coin")


def test_the_command_prints_proxies_and_saves_their_column(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.to_csv("t.csv", index=False)
    command = "run t.csv --target limit --ignore group --repeats 2 --proxies group --save a.permgl"
    assert main([*command.split(), "--report", "a.html"]) == 0
    assert "Proxies for group" in capsys.readouterr().out
    assert "It is carried by" in (tmp_path / "a.html").read_text("utf-8")
    assert main(["run", "a.permgl", "--proxies", "group", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["proxies"]["target"] == "group"
