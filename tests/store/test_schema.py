"""The schema is literal and strict, and all that earlier releases stored opens whole."""

import copy
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import permgl
from permgl.playback.cloud import Cloud
from permgl.playback.replay import Replay, Trial
from permgl.result import evaluation_of
from permgl.store import schema

RELEASED = Path(__file__).with_name("released")
ANSWERS = json.loads((RELEASED / "ddca3aa" / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_study_of_format_1_opens_whole_and_can_be_saved_again(name, reopened):
    expected = ANSWERS[name]
    old = permgl.load(RELEASED / "ddca3aa" / f"{name}.permgl")
    for result in (old, reopened(old)):
        assert list(result.features) == expected["features"]
        assert list(result.metrics) == expected["metrics"]
        assert_allclose(result.drops, expected["drops"])
        assert np.isfinite(result.sensitivity).all() or evaluation_of(result).study.sampled
        if "folds" in expected:
            assert_allclose(result.folds, expected["folds"])
        if "first_60_rows" in expected:
            assert_allclose(result.within(np.arange(60)).mean, expected["first_60_rows"], atol=1e-6)
        if "by_site" in expected:
            assert_allclose(result.by("site").importance, expected["by_site"], atol=1e-6)
        assert expected["features"][0] in result.to_html()
        assert Replay.of_result(evaluation_of(result)).shown == result.rows


@pytest.mark.parametrize("name", ["two-classes", "three-classes", "amounts"])
def test_a_large_study_of_format_1_plays_every_row_with_its_own_predictions(name):
    """Each file kept only a sample whole. Its model is `score`, below, or a function of it."""
    result = evaluation_of(permgl.load(RELEASED / "ddca3aa" / f"sampled-{name}.permgl"))
    cloud = Cloud(Replay.of_result(result))
    assert result.study.sampled and cloud.size == 300
    trial = Trial(1, 1)
    shown = slice(len(cloud.trace.predicted_at))
    X = result.study.rows.table.X
    score = X[cloud.trace.sources(None, shown), 0] + X[cloud.trace.sources(trial, shown), 1]
    plotted = cloud.predictions.values(0, trial, shown)
    if name == "amounts":
        assert_allclose(plotted, score, atol=1e-5)
        return
    # The first class is plotted in both files, and is the less likely the higher the score.
    others = np.exp(score) + (np.exp(2 * score) if name == "three-classes" else 0)
    assert_allclose(plotted, 1 / (1 + others), atol=1e-5)
    if name == "two-classes":
        y = result.study.rows.y[cloud.trace.sources(None, shown)]
        assert_array_equal(cloud.trace.missed(trial, shown), (score > 0) != y)


@pytest.mark.parametrize("release", ["a74f2ca", "ddca3aa"])
def test_released_json_and_pickles_open_whole(release):
    path = RELEASED / release / "result.json"
    expected = json.loads(path.read_text())
    unpickled = pickle.loads(path.with_suffix(".pkl").read_bytes())
    for result in (permgl.load(path), unpickled, pickle.loads(pickle.dumps(unpickled))):
        for metric in expected["metrics"]:
            assert_allclose(result[metric["name"]].drops, [f["drops"] for f in metric["features"]])
        for column, records in expected["by"].items():
            assert_allclose(result.by(column).importance, [each["importance"] for each in records])
        assert len(result.worst_rows()) == len(expected["worst_rows"])
        for name, effect in expected.get("effects", {}).items():
            assert_allclose(
                result.effect(name).prediction, [p["prediction"] for p in effect["curve"]]
            )


@pytest.fixture(scope="module")
def audit(renters):
    model, X, y = renters
    rows = np.arange(400)
    options = {"by": "branch", "worst_rows": 1, "sample_weight": 1 + rows % 2, "unit": rows // 2}
    return permgl.explain(model, X[:400], y[:400], repeats=2, cv=2, **options)


def objects_in(value):
    """Every dict of a document that belongs to the schema, and not to the user's data."""
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)
    elif isinstance(value, dict):
        yield value
        for key, item in value.items():
            if key not in ("table", "options", "versions", "keywords", "changes"):
                yield from objects_in(item)


def test_every_key_is_spelled_out_in_the_schema_and_no_class_is_named(audit, tmp_path):
    evaluation = evaluation_of(audit)
    source = Path(schema.__file__).read_text("utf-8")
    for each in objects_in(schema.write(evaluation.study, evaluation.query)):
        assert [key for key in each if f'"{key}"' not in source] == []
    audit.save(tmp_path / "a.permgl")
    text = zipfile.ZipFile(tmp_path / "a.permgl").read("study.json").decode()
    assert '"type": "frame"' in text and not any(f'"type": "{c}' in text for c in "RSPTEO")
    assert pickle.dumps(audit).count(b"permgl.") == 1  # `Result` itself


def test_a_missing_or_unknown_key_or_an_array_of_another_size_is_refused(audit):
    evaluation = evaluation_of(audit)
    document = schema.write(evaluation.study, evaluation.query)
    schema.read(document)
    for each in objects_in(document):
        whole = copy.copy(each)
        damaged = [whole | {"surplus": 1}]
        for key, value in whole.items():
            damaged.append({other: whole[other] for other in whole if other != key})
            if isinstance(value, np.ndarray) and key != "classes":
                damaged.append(whole | {key: value[:-1]})
        for version in damaged:
            each.clear()
            each.update(version)
            with pytest.raises(ValueError, match="study"):
                schema.read(document)
        each.clear()
        each.update(whole)


@pytest.mark.parametrize(("part", "key"), [("swaps", "donors"), ("rows", "units")])
def test_a_position_outside_the_table_is_refused(audit, part, key):
    evaluation = evaluation_of(audit)
    document = schema.write(evaluation.study, evaluation.query)
    document["trials"][part][key] = document["trials"][part][key] + 10**9
    with pytest.raises(ValueError, match=key):
        schema.read(document)


def test_asking_a_result_changes_neither_its_file_nor_its_report(renters, tmp_path):
    result = permgl.explain(*renters, repeats=2)
    result.save(tmp_path / "before.permgl")
    report = result.to_html()
    result["accuracy"].by("branch")
    result.by("branch")
    result.rescore("f1").regions("age")
    result.save(tmp_path / "after.permgl")
    assert (tmp_path / "after.permgl").read_bytes() == (tmp_path / "before.permgl").read_bytes()
    assert result.to_html() == report and "north" not in report
    assert "north" in result.to_html(by="branch")
    with pytest.raises(AttributeError):
        result.baseline = 1


def test_a_temporary_file_is_private_from_the_start(tmp_path):
    from permgl.support.writing import replacing

    path = tmp_path / "private.txt"
    path.touch(0o600)
    with replacing(path) as temporary:
        assert temporary.stat().st_mode == path.stat().st_mode
