"""The Open dialog offers what the command does."""

import numpy as np
import pandas as pd
import pytest

from permgl.frontends.qt.open_dialog import SEVERAL, OpenDialog
from permgl.options import declared
from permgl.sources import Files


@pytest.fixture
def table():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["°C", "b"])
    return frame.assign(y=frame.b * 2)


def opened(app, path):
    app.window.menus.open_table([path])
    dialog = app.dialog(OpenDialog)
    app.qtbot.waitUntil(lambda: dialog.ok.isEnabled() or dialog.problem.isVisible())
    return dialog


def marked(dialog):
    return [name for name, field in dialog.fields.items() if field.styleSheet()]


def test_each_refusal_opens_the_field_that_settles_it(app, table, tmp_path):
    table.loc[:9, "y"] = -999
    table.to_csv(tmp_path / "t.csv", index=False, encoding="cp1252")
    dialog = opened(app, tmp_path / "t.csv")
    assert dialog.folded.isVisible() and marked(dialog) == ["encoding"]
    dialog.fields["encoding"].setText("cp1252")
    app.qtbot.waitUntil(dialog.ok.isEnabled)

    dialog.fields["cv"].setText("many")
    app.click(dialog.ok)
    assert dialog.isVisible() and marked(dialog) == ["cv"]
    dialog.fields["cv"].setText("2")
    app.click(dialog.ok)
    assert dialog.isVisible() and marked(dialog) == ["missing"]
    assert "-999" in dialog.problem.text() and "--" not in dialog.problem.text()

    dialog.fields["missing"].setText("-999")
    app.click(dialog.ok)
    assert not dialog.isVisible()
    assert (app.result.features, app.result.rows) == (("°C", "b"), 110)


def test_every_option_reaches_the_source(app, table, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        table.to_excel(book, sheet_name="first", index=False)
        table.to_excel(book, sheet_name="bare", index=False, header=False)
    dialog = opened(app, path)
    assert dialog.fields.keys() == {field.name for field, _ in declared(Files)}
    assert dialog.folded.isHidden() and dialog.source() == Files(path, "y", sheet="first")

    app.choose(dialog.sheet, "bare")
    app.qtbot.waitUntil(lambda: marked(dialog) == ["no_header"])
    app.choose(dialog.fields["no_header"], "None")
    app.qtbot.waitUntil(dialog.ok.isEnabled)
    for name, text in {"target": SEVERAL, "unit": "column_1", "time": "None"}.items():
        app.choose(dialog.fields[name], text)
    assert dialog.targets.isVisible()
    dialog.targets.setText("column_3, column_2")
    dialog.fields["ignore"].setText("a, b")
    source = dialog.source()
    assert (source.target, source.sheet, source.no_header) == ("column_3, column_2", "bare", True)
    assert (source.unit, source.time, source.ignore) == ("column_1", "none", ("a", "b"))
