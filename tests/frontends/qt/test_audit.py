"""A user's own table, from the window alone."""

import pickle
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QLabel
from sklearn.linear_model import LinearRegression, LogisticRegression

from permgl.frontends import live, runs
from permgl.options import Options, declaration
from permgl.playback.picking import Rectangle
from permgl.playback.points import View
from permgl.scene import supply
from permgl.sources import Files, Given
from permgl.support.limits import MAX_REPEATS


class Counted:
    """A model in which `rate` matters only for long loans."""

    calls = 0

    def __call__(self, X):
        self.calls += 1
        return 3 * X.rate * (X.term == "long") + X.income


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 12))).add_prefix("noise_")
    X["rate"], X["income"] = rng.normal(size=(2, 900))
    X["term"] = pd.Categorical(rng.choice(["long", "short"], 900))
    return Given(Counted(), X, Counted()(X) + rng.normal(size=900) / 2)


def facts(chart):
    return chart.facts.replace("\N{NO-BREAK SPACE}", " ")


def test_it_opens_on_the_real_rows_with_replay_one_key_away(drive, loans):
    app = drive(loans)
    assert app.frame.trial is None and all(bar.finished for bar in app.chart.bars)
    assert app.chart.bars[0].trend.words == "rises" and not app.chart.trials
    app.window.menus.trials.trigger()
    app.settle()
    assert app.chart.trials and not app.transport.isVisible()
    app.window.live.press("Space")
    assert app.session.playing and app.session.picture().frame.done == 0
    app.qtbot.waitUntil(app.transport.isVisible)
    app.click(app.transport.end)
    assert app.frame.trial is None and not app.transport.isVisible()


def test_the_metric_and_the_ratio_change_without_the_model(drive, loans):
    app = drive(loans)
    app.open("Notes")  # the Feature page asks the model for pairs
    first, calls = app.result, loans.model.calls
    app.choose(app.tools.metrics, "mean absolute error")
    assert not app.tools.ratio.isVisible()
    app.window.menus.ratio.trigger()
    app.settle()
    wanted = first.rescore("neg_mean_absolute_error", ratio=True)
    assert app.chart.title == "Importance: loss ratio (mean absolute error)"
    assert app.chart.bars[0].mean == pytest.approx(wanted.mean.max())
    app.click(app.tools.ratio)
    app.choose(app.tools.metrics, "R²")
    assert app.result.drops is first.drops and loans.model.calls == calls


def test_a_model_of_labels_is_offered_no_metric_of_scores(drive, loans):
    app = drive(
        Given(lambda X: np.where(X.rate > 0, "a", "b"), loans.X, np.where(loans.y > 0, "a", "b"))
    )
    assert "F1" in app.session.run.metrics and "ROC AUC" not in app.session.run.metrics


def test_a_large_study_answers_first_from_a_labelled_sample(drive, loans, monkeypatch):
    monkeypatch.setattr("permgl.frontends.session.AT_ONCE", 9000)
    app = drive(loans)
    for ask in (
        lambda: app.session.set_options(metric="neg_mean_squared_error"),
        lambda: app.session.select(Rectangle((0, 1), View(-1, 2, -1, 2))),
    ):
        ask()
        first = app.session.chart.at(app.frame, 0, 1)
        assert (
            "a random sample of 300 of 900 rows" in facts(first) and "squared error" in first.title
        )
        app.window.wake()
        app.settle()
        assert "· 900 rows" in facts(app.chart) and "squared error" in app.chart.title


def test_clicking_a_region_selects_its_rows(drive, loans):
    app, long = drive(loans), (loans.X.term == "long").to_numpy()
    app.click_bar(app.dock.chart, app.chart.names.index("rate"))
    shown, regions = app.card("Where rate").chart, app.result.regions("rate")
    assert shown.all_names == tuple(regions.rule) and shown.all_names[0] == "term = long"
    before = np.mean((loans.y - loans.model(loans.X))[long] ** 2)
    after = before + np.array([regions.low[0], regions.high[0]])
    assert shown.bars[0].interval == pytest.approx(np.sqrt(after) - np.sqrt(before))
    assert "root mean squared error" in facts(shown)
    app.click_bar(app.card("Where rate"), 0)
    within = app.result.within(long)
    assert app.chart.title == "Where term = long: drop in R²"
    assert f"baseline {within.baseline:.3f}" in facts(app.chart)
    assert sorted(app.scene.picture.cloud.trace.rows) == np.flatnonzero(long).tolist()
    app.choose(app.tools.metrics, "mean absolute error")
    assert app.chart.title.startswith("Where term = long")
    assert app.card("Where rate").chart.bars[0].active
    app.click(app.tools.back)
    assert app.chart.title.startswith("Importance") and app.scene.picture.cloud.size == 900


def test_a_segment_without_the_metric_names_the_one_that_it_has(drive, loans):
    X, y = loans.X[["rate", "income"]], loans.y > 0
    band = np.where(y & (X.rate > 1), "sure", "open")
    app = drive(Given(LogisticRegression().fit(X, y), X.assign(band=band), y))
    app.open("Segments")
    app.choose(app.pages.segments.split, "band")
    shown = app.card("How much").chart
    assert "drop in ROC AUC" in facts(shown) and shown.bars[0].interval
    assert shown.bars[1].instead[0] == "no ROC AUC here" and "Brier" in shown.bars[1].instead[1]
    app.click_bar(app.card("How much"), 1)
    assert app.chart.title == "Where band is sure: drop in negative Brier score"
    assert all(bar.mark is None for bar in app.chart.bars)


def test_the_models_performance_comes_first_among_the_segments(drive, loans):
    app = drive(loans)
    app.open("Segments")
    app.choose(app.pages.segments.split, "term")
    performance, importance = app.pages.segments.cards.cards
    levels, scores = app.result.performance("term")[["level", "score"]].to_numpy().T
    assert (
        [line[0] for line in performance.table[1:]]
        == list(levels)
        == list(importance.chart.all_names)
    )
    assert float(performance.table[1][2]) == pytest.approx(scores[0], abs=1e-3)


def test_a_segment_with_no_weight_has_no_bar(drive, loans):
    app = drive(replace(loans, sample_weight=(loans.X.term == "long") * 1.0))
    app.open("Segments")
    app.choose(app.pages.segments.split, "term")
    assert [bar.instead for bar in app.card("How much").chart.bars] == [(), ("no row to score",)]


def test_clicking_a_worst_row_pins_it(drive, loans):
    app = drive(loans)
    app.open("Rows")
    app.click_bar(app.card("hurts most"), 0)
    top = app.result.features[app.result.ranking[0]]
    worst = app.result.worst_rows(1).set_index("feature").row[top]
    assert app.scene.picture.cloud.trace.rows[app.session.pinned] == worst


def test_an_empty_selection_says_so(drive, loans):
    app = drive(loans)
    app.session.select(Rectangle((0, 1), View(5, 6, 5, 6)))
    app.window.wake()
    app.settle()
    assert "no row" in app.chart.footer and app.chart.title.startswith("Importance")


def test_the_filter_takes_letters_that_are_otherwise_keys(drive, loans):
    app = drive(loans)
    QTest.keyClicks(app.tools.filter, "INC")
    app.settle()
    app.click_bar(app.dock.chart, 0)
    assert app.chart.names == ("income",) and app.frame.trial.feature == 13
    QTest.keyClicks(app.tools.filter, "q")
    app.settle()
    assert not app.chart.bars and "No feature" in app.chart.footer
    assert not app.dock.chart.grab().isNull()
    QTest.keyClick(app.tools.filter, Qt.Key.Key_Escape)
    app.settle()
    assert len(app.chart.names) == 15 and not app.tools.filter.text()


def test_the_banner_leads_with_a_leak_and_its_button_refits_without_it(drive, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(size=400).round(3).astype(object)})
    table["price"] = table["size"].astype(float) + rng.normal(size=400)
    table["tax"], table.loc[7, "size"] = table.price / 5, "dunno"
    table.to_csv(tmp_path / "t.csv", index=False)
    app = drive(Files(tmp_path / "t.csv", "price", cv="none"))
    banner = app.window.banner
    assert "'tax' alone" in banner.text.text() and banner.next.text() == "1 more"
    app.click(banner.cures[0])
    assert app.result.features == ("size",) and "(was 0.9" in facts(app.chart)
    assert "dunno" in banner.text.text() and not banner.cures[0].isVisible()
    app.click(banner.dismiss)
    assert not banner.isVisible() and "dunno" in app.pages.notes.toPlainText()
    app.open("Columns")
    page = app.pages.columns
    assert page.columns.ticked == ["tax"] and not page.leave_out.isEnabled()
    app.click(page.put_back)
    assert app.result.features == ("size", "tax")
    page.columns.item(1).setCheckState(Qt.CheckState.Checked)
    app.click(page.leave_out)
    assert app.result.features == ("tax",)


def test_a_warning_is_a_string_with_syntax_and_the_window_has_a_button_instead(app):
    app.choose(app.setup.preset, "Correlated twin")
    (warning,), banner = pickle.loads(pickle.dumps(app.result)).warnings, app.window.banner
    assert warning == app.result.warnings[0] and "--group auto" in warning and warning.cures
    assert "auto" not in banner.text.text() + app.pages.notes.toPlainText()
    app.click(banner.cures[0])
    assert app.result.members[0] == ("x1", "x2") and not banner.isVisible()


def test_without_a_model_what_needs_it_is_disabled_with_the_reason(drive, loans, monkeypatch):
    app = drive(loans)
    setup = app.setup
    leave_out = app.pages.columns.leave_out
    assert not leave_out.isEnabled() and "fit" in leave_out.toolTip()
    assert declaration(Options, "conditional").summary[:-1] in setup.conditional.toolTip()
    assert setup.repeats.values[-1] == MAX_REPEATS
    app.session.run = replace(app.session.run, problem=None)
    monkeypatch.delattr(runs, "run")
    app.choose(app.tools.metrics, "mean squared error")
    assert app.result.metric == "neg_mean_squared_error"
    for control in (setup.repeats, setup.conditional, setup.groups):
        assert not control.isEnabled() and "needs the model" in control.toolTip()
    app.session.set_options(repeats=5)
    assert "needs the model" in app.session.error and not app.session.busy


def test_software_drawing_leaves_time_to_a_run_in_the_background(drive, loans, monkeypatch):
    app = drive(loans)
    monkeypatch.setattr(live, "SPARING", 100)
    app.window.live._in_software = True
    app.window.live.press("Space")
    assert app.window.live.tick() <= 0.01
    done = threading.Event()
    app.session.jobs.submit(lambda progress: done.wait(30) and None)
    try:
        assert app.window.live.tick() > 50
    finally:
        done.set()


def test_more_rows_replace_the_picture_only_once_their_points_are_ready(drive, monkeypatch):
    app = drive()
    before = app.scene.picture.cloud
    go_on, gather, gathered = threading.Event(), supply._gather, []

    def slowly(picture):
        gathered.append((picture.cloud, picture.frame.trial))
        go_on.wait(30)
        return gather(picture)

    monkeypatch.setattr(supply, "_gather", slowly)
    monkeypatch.setattr(runs, "quick_rows", lambda problem, options: None)
    try:
        app.session.set_demo(rows=100_000)
        app.qtbot.waitUntil(lambda: app.session.run.cloud.size == 100_000, timeout=60_000)
        app.qtbot.waitUntil(lambda: (app.session.run.cloud, None) in gathered, timeout=30_000)
        assert app.scene.picture.cloud is before
    finally:
        go_on.set()
    app.settle()
    assert app.scene.picture.cloud is app.session.run.cloud
    assert gathered.count((app.session.run.cloud, None)) == 1


def test_a_sample_is_labelled_and_can_be_kept_or_completed(drive, loans, monkeypatch):
    app, go_on, run = drive(), threading.Event(), runs.run
    monkeypatch.setattr(runs, "quick_rows", lambda problem, options: 200)

    def slow_on_all_rows(problem, options, progress, **named):
        while not (options.max_rows or go_on.wait(0.002)):
            progress("Scoring shuffles", 0.5)
        return run(problem, options, progress, **named)

    monkeypatch.setattr(runs, "run", slow_on_all_rows)
    notice = app.dock.notice
    try:
        app.session.open(loans)
        app.qtbot.waitUntil(notice.isVisible, timeout=30_000)
        assert "a random sample of 200 of 900 rows" in notice.text.text()
        assert "a random sample of 200 of 900 rows" in facts(app.chart)
        app.click(notice.action)
    finally:
        go_on.set()
    assert app.result.rows == 200 and notice.action.text() == "Run on All Rows"
    app.scene.panels[0].view = View(0.4, 0.7, 0.4, 0.7)
    left = app.scene.picture.cloud.axis(app.session.axes[0]).value(0.4)
    app.click(notice.action)
    assert app.result.rows == 900 and not notice.isVisible()
    axis = app.scene.picture.cloud.axis(app.session.axes[0])
    assert axis.value(app.scene.views[0].left) == pytest.approx(left, abs=1e-3)


def test_the_old_tables_controls_are_disabled_while_another_loads(app, loans, monkeypatch):
    go_on, load = threading.Event(), runs.load
    monkeypatch.setattr(runs, "load", lambda *given: go_on.wait(30) and load(*given))
    try:
        app.session.open(loans)
        app.qtbot.waitUntil(lambda: not app.tools.metrics.isEnabled())
        assert not app.setup.repeats.isEnabled() and not app.transport.run.isEnabled()
    finally:
        go_on.set()
    app.settle()
    assert app.result.metric == "r2" and app.tools.metrics.isEnabled()


def test_a_feature_shows_its_effect_partners_and_regions_and_a_pair_is_plotted(drive, loans):
    app = drive(loans)
    app.click_bar(app.dock.chart, app.chart.names.index("term"))
    assert [title.split()[0] for title in app.titles()] == ["The", "What", "Where"]
    partners = app.card("together with")
    assert partners.chart.all_names == ("rate",)
    assert partners.chart.bars[0].mean == pytest.approx(100 * app.result.pairs().strength[0])
    app.click_bar(partners, 0)
    picture = app.scene.picture
    assert [picture.cloud.name(column) for column in picture.columns] == ["term", "rate"]
    assert picture.frame.trial is None and picture.shading and partners.chart.bars[0].active


def test_a_mistake_a_typed_number_and_a_point_each_get_their_explanation(drive, loans):
    app = drive(loans)
    app.open("Rows")
    app.click_bar(app.card("worst mistakes"), 0)
    worst = app.result.mistakes(1).row[0]
    assert app.titles()[0] == f"Why row {worst} got its prediction"
    app.pages.rows.number.clear()
    QTest.keyClicks(app.pages.rows.number, "12\r")
    app.settle()
    assert app.scene.picture.cloud.trace.rows[app.session.pinned] == 12
    assert str(loans.X.term[12]) in app.card("Why row 12").card.drawing(600)
    QTest.keyClicks(app.pages.rows.number, "34\r")
    app.settle()
    assert "1,234" in app.pages.rows.cards.cards[0].text and app.session.pinned is None
    app.open("Notes")
    app.session.pin(5)
    app.settle()
    assert app.pages.current == "Rows" and f"row {app.session.row} " in app.titles()[0]


def test_one_button_finds_the_columns_that_can_go_and_another_leaves_them_out(drive, loans):
    X = loans.X[["noise_0", "rate", "noise_1", "income"]]
    app = drive(Given(LinearRegression().fit(X, loans.y), X, loans.y))
    page = app.pages.columns
    app.open("Columns")
    middle = page.columns.visualItemRect(page.columns.item(0)).center().y()
    for across, ticked in ((12, ["rate"]), (12, []), (80, ["rate"])):  # on its box, and its name
        QTest.mouseClick(
            page.columns.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(across, middle)
        )
        assert page.columns.ticked == ticked
    app.click(page.search)
    assert app.titles()[0].startswith("2 of 4 columns")
    assert sorted(page.columns.ticked) == ["noise_0", "noise_1"]
    app.click(page.leave_out)
    assert app.result.features == ("rate", "income") and app.titles()[1].startswith("2 of 4")
    assert app.titles()[0] == "Fitted again without 2 columns"
    app.click(page.put_back)
    assert len(app.result.features) == 4 and app.titles()[0].startswith("2 of 4")
    assert app.session.source.cv is None and not page.columns.ticked


def test_a_right_to_left_name_is_isolated_once_from_the_words_around_it(drive, loans):
    X = loans.X[["rate", "income"]].rename(columns={"rate": "ריבית"})
    app = drive(Given(LinearRegression().fit(X, loans.y), X, loans.y))
    texts = [each.text() for each in app.pages.feature.cards.widget().findChildren(QLabel)]
    naming = [text for text in texts if "ריבית" in text]
    assert len(naming) == 3 and all("\u2068ריבית\u2069" in text for text in naming)
    assert not any("\\u" in text for text in texts)


def test_the_tabs_keep_their_place(drive, loans):
    app, places = drive(loans), set()
    for name in ("Segments", "Rows", "Columns", "Setup", "Notes", "Feature"):
        app.open(name)
        places.add(app.pages.tabs["Notes"].mapTo(app.window, QPoint(0, 0)).y())
    assert len(places) == 1


def test_the_dock_grows_with_the_window_and_remembers_a_drag(drive, loans):
    app = drive(loans)
    assert app.dock.width() == 678
    edge = QPoint(app.dock.x() - 3, 300)
    QTest.mousePress(app.window, Qt.MouseButton.LeftButton, pos=edge)
    QTest.mouseMove(app.window, edge + QPoint(166, 0))
    app.qtbot.waitUntil(lambda: app.dock.width() == 512)
    QTest.mouseRelease(app.window, Qt.MouseButton.LeftButton, pos=edge + QPoint(166, 0))
    later = drive(loans)
    assert later.dock.width() == 512
    later.window.resize(1920, 1080)
    later.qtbot.waitUntil(lambda: later.dock.width() == 768)
    assert later.tools.metrics.font().pixelSize() == 15
