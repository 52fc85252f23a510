"""Saved studies: the same answers with no model, no spare data, and clear refusals."""

import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.metrics import fbeta_score, make_scorer

import permgl
from permgl import PermglError
from permgl.engine.run import result_of
from permgl.options import Options
from permgl.playback.replay import Replay
from permgl.result import evaluation_of
from permgl.sources import Demo
from permgl.store import archive
from permgl.support.progress import silent

FILES = Path(__file__).with_name("files")


def assert_same(found, result):
    assert found.to_json() == result.to_json()
    assert [vars(each) for each in found.warnings if type(each) is not str] == [
        vars(each) for each in result.warnings if type(each) is not str
    ]
    assert found.to_html() == result.to_html()
    one, other = (Replay.of_result(evaluation_of(each)).trace for each in (found, result))
    np.testing.assert_equal(tuple(one.outcomes), tuple(other.outcomes))
    np.testing.assert_equal(vars(one.predictions), vars(other.predictions))
    assert_array_equal(one.order, other.order)


def demo(preset="basic", playback=False):
    return permgl.Result(result_of(Demo(preset, 2000), Options(repeats=2), silent, playback))


@pytest.mark.parametrize(
    "options",
    [
        {"by": "branch", "worst_rows": 2, "sample_weight": np.linspace(1, 2, 1500)},
        {"conditional": True, "ratio": True, "max_rows": 400},
        {"groups": {"both": ["debt", "age"]}, "metric": ["neg_log_loss", "f1"]},
        {"cv": 2, "unit": np.arange(1500) // 3},
        {"metric": make_scorer(fbeta_score, beta=2, pos_label="good")},
    ],
)
def test_a_reopened_study_gives_the_same_answers(renters, reopened, options):
    result = permgl.explain(*renters, repeats=2, **options)
    found = reopened(result)
    assert_same(found, result)
    assert_frame_equal(found.by("home"), result.by("home"))
    assert_array_equal(found["accuracy"].interval, result["accuracy"].interval)
    assert_same(reopened(found), result)


def test_a_warning_keeps_its_cure(reopened):
    result = demo("twin")
    assert result.warnings[0].cures
    assert_same(reopened(result), result)


def test_a_study_with_no_target_reopens(renters, reopened):
    result = permgl.explain(*renters[:2], repeats=2)
    assert_same(reopened(result), result)


def test_a_windows_study_plays_every_row_as_before(reopened, monkeypatch):
    monkeypatch.setattr("permgl.engine.keeper.BUDGET_BYTES", 5000)
    result = demo(playback=True)
    found = reopened(result)
    assert (
        evaluation_of(found).study.sampled and Replay.of_result(evaluation_of(found)).shown == 2000
    )
    assert_same(found, result)


def test_the_users_own_scorer_keeps_its_numbers(renters, reopened):
    result = permgl.explain(*renters, repeats=2, metric=lambda m, X, y: (m.predict(X) == y).mean())
    found = reopened(result)
    assert_same(found, result)
    with pytest.raises(PermglError, match="needs the model"):
        found.rescore(ratio=True)


def test_the_file_holds_only_the_columns_that_are_used(result, reopened, tmp_path):
    with pytest.raises(PermglError, match="leaves out 'branch'"):
        reopened(result).by("branch")
    expected = result.by("branch")
    with pytest.raises(PermglError, match="leaves out 'branch'"):  # asking changed nothing
        reopened(result).by("branch")
    result.save(tmp_path / "a.permgl", keep="branch")
    assert_frame_equal(reopened(permgl.load(tmp_path / "a.permgl")).by("branch"), expected)
    content = (tmp_path / "a.permgl").read_bytes()
    assert b"north" in content and b"secret" not in content and b"person" not in content


def test_a_column_set_aside_stays_if_a_region_names_it(renters, reopened):
    model, X, y = renters
    result = permgl.explain(model, X.assign(zone=(X.age // 25).astype(str)), y, repeats=2)
    found = reopened(result)
    rules = " ".join(rule for name in result.features for rule in result.regions(name).rule)
    assert ("zone" in rules) == ("zone" in evaluation_of(found).study.rows.aside)
    for name in result.features:
        assert_frame_equal(found.regions(name), result.regions(name))


@pytest.mark.parametrize("shown", [None, 150])
def test_the_file_holds_only_the_rows_that_are_used(reopened, monkeypatch, shown):
    monkeypatch.setattr("permgl.engine.keeper.BUDGET_BYTES", 20_000)
    monkeypatch.setattr("permgl.engine.keeper.rows_played", lambda n, *_: min(n, shown or n))
    result = demo(playback=bool(shown))
    study, own = evaluation_of(reopened(result)).study, evaluation_of(result).study
    parts = [(study.swaps, own.swaps)]
    if shown:
        parts.append((study.shown.swaps, own.shown.swaps))
    used = np.unique(np.concatenate([np.append(p.recipients, p.donors) for p, _ in parts]))
    assert len(used) == study.rows.table.rows < 2000
    for part, before in parts:
        for key in ("recipients", "donors"):
            assert_array_equal(
                study.rows.table.column(0)[getattr(part, key)],
                own.rows.table.column(0)[getattr(before, key)],
            )


def test_the_file_records_where_it_came_from(result, reopened):
    origin = reopened(result).origin
    assert (origin.model, origin.shape) == ("HistGradientBoostingClassifier", (1500, 3))
    assert origin.options["repeats"] == 4 and origin.versions["permgl"] == permgl.__version__
    assert origin == result.origin


def test_opening_loads_no_model_library(tmp_path):
    X = np.random.default_rng(0).normal(size=(50, 2))
    permgl.explain(LinearRegression().fit(X, X[:, 0]), X, X[:, 0]).save(tmp_path / "a.permgl")
    script = """
import sys, permgl
from permgl.playback.replay import Replay
from permgl.store.study_file import load
Replay.of_result(load("a.permgl"))
assert not {"sklearn", "pandas", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def test_large_arrays_are_mapped_and_outlive_a_save_over_their_file(result, reopened, monkeypatch):
    monkeypatch.setattr(archive, "MAPPED_BYTES", 1000)
    found = reopened(result)
    assert not any(
        values.flags.owndata for values in evaluation_of(found).study.predictions.trials.values()
    )
    if sys.platform != "win32":  # which refuses to replace a mapped file
        reopened(found["accuracy"])
    assert_same(found, result)


def test_a_private_file_stays_private(result, tmp_path):
    (path := tmp_path / "private.permgl").touch(0o600)
    mode = path.stat().st_mode
    result.save(path)
    assert path.stat().st_mode == mode


def test_a_failed_save_harms_no_file(result, tmp_path, monkeypatch):
    def fill_the_disk(path, *_):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "a.permgl").write_bytes(b"old")
    monkeypatch.setattr(archive, "write", fill_the_disk)
    with pytest.raises(PermglError, match="No space left"):
        result.save(tmp_path / "a.permgl")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def npy(array, **how):
    np.save(stream := io.BytesIO(), array, **how)
    return stream.getvalue()


def rewritten(change, compression=zipfile.ZIP_STORED):
    """The file of format 1, with `change` applied to its document and its other parts."""
    with zipfile.ZipFile(FILES / "format-1.permgl") as old:
        parts = {name: old.read(name) for name in old.namelist()}
    document = json.loads(parts["study.json"])
    change(document, parts)
    with zipfile.ZipFile(stream := io.BytesIO(), "w", compression) as new:
        for name, content in (parts | {"study.json": json.dumps(document)}).items():
            new.writestr(name, content)
    return stream.getvalue()


def first_array(content):
    return rewritten(lambda _, parts: parts.update({"arrays/0.npy": content}))


def stray_rows(document, parts):
    name = f"arrays/{document['result']['of']['study']['of']['rows']['of']}.npy"
    parts[name] = npy(np.load(io.BytesIO(parts[name])) + 1)


def flipped(content):
    at = content.index(b"\x93NUMPY") + 130
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: b"", "damaged"),
        (lambda content: content[:-500], "damaged"),
        (lambda _: pickle.dumps({}), "damaged"),
        (flipped, "CRC"),
        (lambda _: rewritten(lambda document, _: document.update(format=3)), "Upgrade permgl"),
        (lambda _: rewritten(lambda document, _: document.update(result=1)), "damaged"),
        (lambda _: rewritten(lambda *_: None, zipfile.ZIP_DEFLATED), "compressed"),
        (lambda _: rewritten(stray_rows), "recipients does not fit"),
        (lambda _: first_array(npy(np.array([os.getcwd], object), allow_pickle=True)), "damaged"),
        (
            lambda _: first_array(
                npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")
            ),
            "size",
        ),
    ],
)
def test_a_bad_file_is_refused(tmp_path, damage, message):
    (tmp_path / "a.permgl").write_bytes(damage((FILES / "format-1.permgl").read_bytes()))
    with pytest.raises(PermglError, match=message):
        permgl.load(tmp_path / "a.permgl")


def test_an_absent_or_oversized_file_is_refused(monkeypatch):
    with pytest.raises(PermglError, match="No such file"):
        permgl.load("absent.permgl")
    monkeypatch.setattr(archive, "MOST_DOCUMENT_BYTES", 100)
    with pytest.raises(PermglError, match="over 1 GB"):
        permgl.load(FILES / "format-1.permgl")


def test_format_1_still_opens():
    """It is of 200 rows of the `renters` fixture, by branch."""
    result = permgl.load(FILES / "format-1.permgl")
    assert result.features == ("debt", "home", "age") and result.positive == "bad"
    assert_allclose(result.rescore("roc_auc").drops, result.drops, atol=1e-12)
    assert set(result.by("branch").level) == {"north", "south"}
    assert (
        evaluation_of(result).effect_of(0).direction == "rises"
        and Replay.of_result(evaluation_of(result)).shown == 200
    )
    assert result.origin.model in result.to_html()


def assert_holds(found, expected):
    if isinstance(expected, dict | list):
        assert len(found) >= len(expected)
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_holds(found[key], expected[key])
    else:
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected)


@pytest.mark.parametrize(
    "read", [permgl.load, lambda _: pickle.loads((FILES / "released.pkl").read_bytes())]
)
def test_the_released_json_and_pickle_load_whole(read, reopened):
    result, document = read(FILES / "released.json"), (FILES / "released.json").read_text()
    assert_holds(json.loads(result.to_json()), json.loads(document))
    assert reopened(result).to_json() == result.to_json()
    assert result.metric_label == "R²" and len(result.by("sex")) == 20
    assert "Worst rows" in result.to_html() and "image/svg" in result._repr_html_()
    assert not permgl.compare([result, result]).to_frame().difference.any()


def test_todays_json_keeps_effects_and_regions(result, tmp_path):
    (tmp_path / "a.json").write_text(result.to_json())
    found = permgl.load(tmp_path / "a.json")
    assert found.to_text() == result.to_text()
    for name in result.features:
        assert_frame_equal(found.effect(name), result.effect(name))
        assert found.regions(name).rule.tolist() == result.regions(name).rule.tolist()
    assert "home = rent" in found.to_html()
    with pytest.raises(PermglError, match=r"JSON and .* leave out"):
        permgl.show(found)


def test_the_marks_of_an_old_report_become_verdicts():
    path = FILES.parent / "released" / "ddca3aa" / "result.json"
    stored = json.loads(path.read_text())["metrics"][0]["features"]
    result = permgl.load(path)
    assert np.isnan(result.p_values).all() and np.isnan(result.sensitivity).all()
    for feature, verdict in zip(stored, result.verdicts, strict=True):
        if feature["indistinct"] or feature["uncertain"]:
            assert verdict == "unclear"
        else:
            assert verdict == ("helps" if feature["mean"] > result.null else "harms")
