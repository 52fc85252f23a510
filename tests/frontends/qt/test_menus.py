import json
import os
from xml.etree import ElementTree

import av
import joblib
import numpy as np
import pandas as pd
import pytest
from PyQt6.QtCore import QMimeData, QPointF, Qt, QUrl
from PyQt6.QtGui import QAction, QDropEvent, QImage
from PyQt6.QtWidgets import QFileDialog, QLineEdit, QMessageBox
from sklearn.linear_model import LogisticRegression

import permgl
from permgl.frontends.qt import studies
from permgl.frontends.qt.open_dialog import NO_TARGET, OpenDialog
from permgl.frontends.qt.recorder import RecordDialog
from permgl.playback import timeline
from permgl.playback.points import View
from permgl.result import evaluation_of
from permgl.sources import Demo, Files
from permgl.support.theme import TEAL


def pick(app, text):
    (action,) = (a for a in app.window.findChildren(QAction) if text in a.text().replace("&", ""))
    action.trigger()


def save_as(app, path):
    dialog = app.dialog(QFileDialog)
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    dialog.accept()
    app.settle()


@pytest.fixture
def files(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["<b>&", "noise"])
    table.insert(0, "sick", np.where(table["<b>&"] > 0, "yes", "no"))
    table.to_csv(tmp_path / "t.csv", index=False)
    joblib.dump(LogisticRegression().fit(table.iloc[:, 1:], table["sick"]), tmp_path / "m.joblib")
    return tmp_path / "t.csv", tmp_path / "m.joblib"


def confirm(app, target):
    dialog = app.dialog(OpenDialog)
    app.qtbot.waitUntil(dialog.ok.isEnabled)
    dialog.target.setCurrentText(target)
    app.click(dialog.ok)


def test_a_dropped_table_and_model_open(app, files):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in files])
    plain = (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    app.window.dropEvent(QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, data, *plain))
    confirm(app, "sick")
    assert (app.result.features, app.result.rows) == (("<b>&", "noise"), 200)
    assert "<b>&" in app.titles()[0] and not app.setup.rows.isVisible()
    pick(app, "Open the Demo")
    app.settle()
    assert app.result.rows == 20_000 and app.setup.rows.isVisible()


def test_a_model_opens_with_no_target(app, files):
    pick(app, "Open Table")
    dialog = app.dialog(OpenDialog)
    dialog.table.setText(str(files[0]))
    dialog.model.setText(str(files[1]))
    confirm(app, NO_TARGET)
    assert app.result.metric_label == "mean change in probability"
    assert app.chart.title == "Importance: mean change in probability"
    assert "no target" in app.tools.metrics.toolTip() and not app.tools.ratio.isEnabled()


def test_the_open_dialog_settles_what_a_table_leaves_open(app, files):
    pick(app, "Open Table")
    dialog = app.dialog(OpenDialog)
    dialog.table.setText(str(files[0]))
    dialog.fields["positive"].setText("no")
    dialog.fields["dates"].setCurrentText("Day first")
    confirm(app, "sick")
    assert (app.result.positive, app.session.run.source.dates) == ("no", "dmy")
    assert app.result.folds.shape[1] == 5  # a default model was fitted


def test_a_refusal_reopens_the_dialog_and_the_view_lives_on(app, files):
    pick(app, "Open Table")
    dialog = app.dialog(OpenDialog)
    dialog.table.setText(str(files[0]))
    dialog.model.setText(str(files[1]))
    confirm(app, "<b>&")
    assert dialog.isVisible() and dialog.folded.isHidden()
    assert "<b>&" in dialog.problem.text()
    assert dialog.problem.textFormat() == Qt.TextFormat.PlainText
    dialog.reject()
    app.click(app.setup.new_dataset)
    assert app.result.features == ("x1", "x2", "x3")


def test_exports_and_a_screenshot(app, tmp_path):
    names = {
        "a.svg": "Light Chart",
        "a.png": "Export Chart",
        "a.csv": "Numbers",
        "a.json": "Numbers",
    }
    for name, entry in {**names, "shot.png": "Screenshot"}.items():
        pick(app, entry)
        save_as(app, tmp_path / name)
    assert f"{app.result.mean[0]:.3f}" in ElementTree.parse(tmp_path / "a.svg").getroot().itertext()
    assert QImage(str(tmp_path / "a.png")).width() == 1360
    assert pd.read_csv(tmp_path / "a.csv")["mean"].tolist() == pytest.approx(app.result.mean)
    assert json.loads((tmp_path / "a.json").read_text())["rows"] == 500
    assert QImage(str(tmp_path / "shot.png")).size() == app.window.size()


def record(app, path, seconds):
    pick(app, "Record Video")
    dialog = app.dialog(RecordDialog)
    dialog.seconds.setValue(seconds)
    dialog.frame_size.setCurrentIndex(0)
    dialog.ok.click()
    save_as(app, path)
    return app.window.menus.recorder


def test_a_video_is_recorded_with_the_present_camera(app, tmp_path, near):
    app.scene.panels[0].view = View(0, 3, 0, 1)
    recorder = record(app, tmp_path / "a.mp4", 1)
    app.click(app.transport.end)
    app.qtbot.waitUntil(lambda: recorder.text.text() == "Saved a.mp4", timeout=60_000)
    with av.open(str(tmp_path / "a.mp4")) as container:
        teal = near(next(container.decode(video=0)).to_ndarray(format="rgb24"), TEAL)[70:340]
    assert teal[:, :240].sum() > 500 and not teal[:, 240:550].any()


def test_a_recording_can_be_cancelled(app, tmp_path):
    recorder = record(app, tmp_path / "a.mp4", 600)
    app.qtbot.waitUntil(lambda: bool(os.listdir(tmp_path)), timeout=60_000)
    app.click(recorder.cancel)
    app.qtbot.waitUntil(lambda: not os.listdir(tmp_path))
    assert not recorder.isVisible()


def test_the_record_dialog_starts_at_the_recorders_own_length(drive):
    app = drive(repeats=1)
    pick(app, "Record Video")
    own = timeline.clip((0, 1, 2), 1, 0, None).duration
    assert app.dialog(RecordDialog).seconds.value() == round(own) < timeline.LONGEST_DEFAULT


def test_importance_by_class_and_the_worst_rows_are_saved(app, tmp_path):
    app.open("Rows")
    app.click(app.pages.rows.save)
    save_as(app, tmp_path / "rows.csv")
    app.open("Segments")
    app.choose(app.pages.segments.split, "label")
    app.click(app.pages.segments.save)
    save_as(app, tmp_path / "levels.csv")
    bars = app.card("How much").chart.bars
    first = pd.read_csv(tmp_path / "levels.csv").query("feature == 'x1'")
    assert [bar.mean for bar in bars] == pytest.approx(list(first.importance))
    assert len(pd.read_csv(tmp_path / "rows.csv").query("feature == 'x1'")) == 10


@pytest.fixture
def audit(drive, files):
    """A window on a table with two columns that its model does not take."""
    table, model = files
    pd.read_csv(table).assign(ward=np.resize([1, 2], 200), name="secret").to_csv(table, index=False)
    return drive(Files(table, "sick", model))


def test_a_saved_study_reopens_from_the_recent_files(audit, drive, files, tmp_path):
    pick(audit, "Save Study")
    dialog = audit.dialog(studies.SaveDialog)
    assert "holds the table's rows" in dialog.warning.text()
    dialog.columns.item(0).setCheckState(Qt.CheckState.Checked)
    dialog.ok.click()
    save_as(audit, tmp_path / "a&b.permgl")
    audit.settle()
    assert list(evaluation_of(permgl.load(tmp_path / "a&b.permgl")).study.rows.aside) == ["ward"]

    later = drive()
    study, table = later.window.menus.studies.recent.actions()[:2]
    assert study.text().startswith("a&&b.permgl") and table.text().startswith("t.csv with m.joblib")
    for path in files:
        path.unlink()
    study.trigger()
    later.settle()
    assert later.result.to_json() == audit.result.to_json()
    # With the oldest Qt and VisPy, the edges of letters differ a little from window to window.
    np.testing.assert_allclose(later.pixels(), audit.pixels(), atol=8)
    assert not later.setup.repeats.isEnabled() and "model" in later.setup.repeats.toolTip()
    later.session.set_options(metric=("f1",))
    later.window.wake()
    later.settle()
    assert later.result.metric == "f1"


def test_a_damaged_study_is_refused_and_the_run_stays(app, tmp_path):
    (tmp_path / "a.permgl").write_text("no zip")
    pick(app, "Open Study")
    save_as(app, tmp_path / "a.permgl")
    assert "damaged" in app.dialog(QMessageBox).text()
    assert isinstance(app.session.run.source, Demo)


def test_the_report_has_the_segments_on_show(audit, tmp_path):
    audit.open("Segments")
    audit.choose(audit.pages.segments.split, "ward")
    pick(audit, "Export Report")
    save_as(audit, tmp_path / "a.html")
    audit.settle()
    assert "by ward" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_a_second_study_opens_beside_the_first(audit, files, tmp_path):
    X = pd.read_csv(files[0])
    model = joblib.load(files[1])
    permgl.explain(model, X.assign(**{"<b>&": -X["<b>&"]}), X.sick).save(tmp_path / "new.permgl")
    pick(audit, "Compare with")
    save_as(audit, tmp_path / "new.permgl")
    page = audit.pages.comparison
    assert audit.pages.current == "Compare" and not audit.dock.chart.isVisible()
    assert page.bars.isVisible() and "this study" in page.bars.cards[0].drawing(600)
    assert "<b>&" in page.cards.cards[0].text
    audit.click(page.close_button)
    assert audit.dock.chart.isVisible() and audit.pages.tabs["Compare"].isHidden()


def test_a_slow_run_is_not_discarded_unasked(audit, monkeypatch, tmp_path):
    monkeypatch.setattr(studies, "SLOW", 0)
    audit.session.set_options(metric=("f1",))  # this keeps the run
    audit.window.wake()
    audit.settle()
    assert audit.result.metric == "f1"
    assert not audit.window.close()
    audit.dialog(studies.DiscardDialog).reject()

    audit.session.set_options(repeats=3)
    audit.click(audit.dialog(studies.DiscardDialog).discard)
    assert audit.result.repeats == 3

    pick(audit, "Open the Demo")
    audit.dialog(studies.DiscardDialog).ok.click()
    audit.dialog(studies.SaveDialog).ok.click()
    save_as(audit, tmp_path / "a.permgl")
    audit.settle()
    assert isinstance(audit.session.run.source, Demo)
    assert permgl.load(tmp_path / "a.permgl").repeats == 3
