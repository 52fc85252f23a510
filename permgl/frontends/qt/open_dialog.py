"""The Open dialog, in which the user chooses a table file, its target column and perhaps a model
file. Rarer options are in a collapsed section.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFormLayout, QGridLayout, QLayout, QLineEdit, QWidget

from permgl.frontends.qt.dialogs import Background, Form, ask_to_open
from permgl.frontends.qt.widgets import Choice, button, label, row
from permgl.options import declared, name_list
from permgl.sources import Files
from permgl.support import theme
from permgl.support.errors import PermglError, printable

SEVERAL = "Several columns…"
NO_TARGET = "None: see how far the model's predictions move"

_AUTO = "Decide from the table"
_COLUMN_CHOICES = {_AUTO: "auto", "None": "none"}  # the table's columns follow
# The folded options of `Files`, in two columns. Each has a label, and either the values on offer
# or a hint at what to type.
_FOLDED: tuple[dict[str, tuple[str, str | dict[str, Any]]], ...] = (
    {
        "encoding": ("Encoding", "utf-8"),
        "no_header": ("Header", {"Names the columns": False, "None": True}),
        "decimal": ("Decimals", {_AUTO: None, "1,234.5": ".", "1.234,5": ","}),
        "dates": ("Dates", {_AUTO: None, "Day first": "dmy", "Month first": "mdy"}),
        "missing": ("Missing", "Such as -999, or none"),
        "ignore": ("Leave out", "Columns, between commas"),
        "weight": ("Weight", "A column"),
    },
    {
        "task": (
            "Task",
            {_AUTO: None, "Classification": "classification", "Regression": "regression"},
        ),
        "positive": ("Positive", "1, or the later class"),
        "cv": ("Folds", "A number, or none"),
        "unit": ("Unit", _COLUMN_CHOICES),
        "time": ("Time", _COLUMN_CHOICES),
        "offset": ("Offset", "A column, such as log exposure"),
        "trust": ("Trust", "Types in a skops file"),
    },
)
_WIDTH = 580
_LABEL_WIDTH = 60
_FLAG = re.compile(r"(?<![\w-])--([a-z][a-z-]*)")
_FLAGS_IN_BRACKETS = re.compile(r" \(--[^)]*\)")


class _Values(Choice):
    """A drop-down list made from {text: value}, which shows the texts and returns the chosen one's
    value.
    """

    def __init__(self, values: dict[str, Any]) -> None:
        super().__init__(lambda _: None)
        self.set_values(list(values.items()))

    def set_values(self, entries: list[tuple[str, Any]], default: int = 0) -> None:
        """Replace the list with `entries`, pairs of (text, value). The chosen text stays chosen if
        it is still there; otherwise the entry at index `default` is.
        """
        chosen = self.currentText()
        texts = [printable(text) for text, _ in entries]
        self._values = [value for _, value in entries]
        self.offer(texts)
        self.setCurrentIndex(texts.index(chosen) if chosen in texts else default)

    def value(self) -> Any:
        """Return the chosen entry's value, or None if there are no entries."""
        return self._values[self.currentIndex()] if self._values else None


class OpenDialog(Form):
    """The dialog for choosing a table file, its target, a model file and the options for reading
    them. `dropped` are paths to fill in. It is not deleted on closing, so that it can be shown
    again if loading fails.
    """

    def __init__(self, parent: QWidget, dropped: Sequence[Path] = ()) -> None:
        from permgl.io.model_files import MODEL_SUFFIXES
        from permgl.io.table_files import TABLE_SUFFIXES

        super().__init__(parent, "Open a table")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.form.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self._reader = Background(self, self._offer, self.refuse)
        self.table = _text_field("CSV, Parquet, xlsx, JSON, Feather, Stata or SAS")
        self.model = _text_field("None: fit a default model and judge it on unseen rows")
        self.sheet = _Values({})
        self.target = _Values({})
        self.targets = _text_field("Their names, between commas, in the order of the outputs")
        self.caution = label(
            "A joblib, pickle or PyTorch file runs code. Open only those you trust.", "muted"
        )
        self.fields: dict[str, Any] = {"sheet": self.sheet, "target": self.target}
        self.fields["model"] = self.model
        self.folded = self._folded_fields()
        self.more = button("", lambda: self._unfold(self.folded.isHidden()), role="flat")
        self.problem = label(role="warning", wrap=True)

        first = label("Table", "muted")
        first.setMinimumWidth(_LABEL_WIDTH)  # so the folded fields start where the others do
        self.form.addRow(first, self._with_browse(self.table, "table", TABLE_SUFFIXES))
        self.form.addRow(label("Sheet", "muted"), self.sheet)
        self.field("Target", self.target)
        self.form.addRow(label(), self.targets)
        self.field("Model", self._with_browse(self.model, "model", MODEL_SUFFIXES))
        self.form.addRow(label(), self.caution)
        fold = QWidget()
        fold.setLayout(row(self.more, QWidget(), stretch=1))
        self.form.addRow(fold)
        self.form.addRow(self.folded)
        self.form.addRow(self.problem)
        self.finish("Open")
        for wide in (fold, self.folded, self.problem):
            wide.setFixedWidth(_WIDTH)
        for field, option in declared(Files):
            self.fields[field.name].setToolTip(option.summary)

        self._unfold(False)
        self._offer(None)
        self.table.textChanged.connect(self._table_changed)
        self.table.editingFinished.connect(self._table_typed)
        self.fields["encoding"].textChanged.connect(self._read_names)
        for choice in (self.sheet, self.fields["no_header"]):
            choice.activated.connect(self._read_names)
        self.target.currentIndexChanged.connect(self._show_rows)
        self.model.textChanged.connect(self._show_rows)
        # A .json or .txt may be either, and is the model only beside another table.
        tables = sorted(dropped, key=lambda path: path.suffix.lower() in MODEL_SUFFIXES)
        for at, path in enumerate(tables):
            suffix = path.suffix.lower()
            is_model = suffix in MODEL_SUFFIXES and (at > 0 or suffix not in TABLE_SUFFIXES)
            (self.model if is_model else self.table).setText(str(path))

    def source(self) -> Files:
        """Return the dialog's fields as a `Files` data source. Raise PermglError if a field's text
        cannot be parsed.
        """
        chosen = self._chosen(*(name for part in _FOLDED for name in part))
        target = self.targets.text() if self.target.value() is None else self.target.value()
        model = Path(self.model.text()).expanduser() if self.model.text() else None
        return Files(self._path(), target, model, sheet=self.sheet.value(), **chosen)

    def accept(self) -> None:
        """Close the dialog if the text of every field can be parsed, and otherwise show the error
        in it.
        """
        try:
            self.source()
        except PermglError as error:
            self.refuse(str(error))
        else:
            self.refuse("")
            super().accept()

    def refuse(self, message: str) -> None:
        """Show the error `message` in the dialog, and outline each field whose command-line flag,
        such as `--target`, it mentions. "" clears both.
        """
        named = {flag.replace("-", "_") for flag in _FLAG.findall(message)}
        for name, field in self.fields.items():
            field.setStyleSheet(f"border-color: {theme.HIGHLIGHT};" if name in named else "")
        if any(named & part.keys() for part in _FOLDED):
            self._unfold(True)
        self.problem.setText(_FLAGS_IN_BRACKETS.sub("", message))
        self.form.setRowVisible(self.problem, bool(message))

    def reopen(self, message: str) -> None:
        """Open the dialog again with an error message, and focus the first field it names."""
        self.refuse(message)
        self.open()
        marked = [field for field in self.fields.values() if field.styleSheet()]
        first = marked[0] if marked else self.ok
        first.setFocus()

    def _folded_fields(self) -> QWidget:
        """Build and return the collapsible "More options" widget, and add each of its input fields
        to `self.fields`.
        """
        page = QWidget()
        grid = QGridLayout(page)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(9)
        grid.setColumnMinimumWidth(0, _LABEL_WIDTH)
        grid.setColumnMinimumWidth(2, 6)
        for left, part in zip((0, 3), _FOLDED, strict=True):
            grid.setColumnStretch(left + 1, 1)
            for at, (name, (text, offered)) in enumerate(part.items()):
                field = _text_field(offered) if isinstance(offered, str) else _Values(offered)
                field.setAccessibleName(text)
                grid.addWidget(label(text, "muted"), at, left)
                grid.addWidget(field, at, left + 1)
                self.fields[name] = field
        return page

    def _with_browse(self, field: QLineEdit, what: str, suffixes: Sequence[str]) -> QLayout:
        browse = button("Browse…", lambda: ask_to_open(self, what, suffixes, field.setText))
        return row(field, browse, stretch=0)

    def _unfold(self, shown: bool) -> None:
        self.more.setText("− Fewer options" if shown else "+ More options")
        self.form.setRowVisible(self.folded, shown)

    def _show_rows(self) -> None:
        """Show or hide the form's optional rows: the sheet list if there are several sheets, the
        field for several targets if that is chosen, and the caution about pickles if a model is
        named.
        """
        several = self.target.count() > 0 and self.target.value() is None
        self.form.setRowVisible(self.sheet, self.sheet.count() > 1)
        self.form.setRowVisible(self.targets, several)
        self.form.setRowVisible(self.caution, bool(self.model.text()))

    def _path(self) -> Path:
        return Path(self.table.text()).expanduser()

    def _chosen(self, *names: str) -> dict[str, Any]:
        """Return {option name: value} for those of the dialog's fields `names` that are enabled and
        filled in. Typed text is parsed as on the command line; raise PermglError if that fails.
        """
        chosen = {}
        for field, option in declared(Files):
            widget = self.fields[field.name]
            if field.name not in names or not widget.isEnabled():
                continue
            if isinstance(widget, _Values):
                chosen[field.name] = widget.value()
            elif text := widget.text().strip():
                several = isinstance(field.default, tuple)
                parse = option.argparse.get("type", str)
                try:
                    chosen[field.name] = tuple(name_list(text)) if several else parse(text)
                except PermglError as error:
                    flag = f"(--{field.name})"
                    raise PermglError(f"{widget.accessibleName()} {flag}: {error}.") from None
        return chosen

    def _table_changed(self) -> None:
        for choice in (self.sheet, self.target):
            choice.set_values([])
        for name in ("encoding", "no_header"):
            self.fields[name].setEnabled(True)
        self._read_names()

    def _table_typed(self) -> None:
        """When the user finishes typing the table's path and it is a folder (of Parquet files),
        start reading its column names. A file's are read during typing already.
        """
        if self.table.isModified() and self._path().is_dir():
            self.table.setModified(False)
            self._read_names()

    def _read_names(self) -> None:
        """Disable the Open button and, if the table's path exists, start reading its column and
        sheet names in the background.
        """
        from permgl.io.table_files import preview

        self.ok.setEnabled(False)
        self.refuse("")
        self._reader.jobs.cancel()
        # A path passes through many folders as it is typed.
        path = self._path()
        typing = self.table.isModified()
        if self.table.text() and (path.is_file() or (path.is_dir() and not typing)):
            chosen = {"sheet": self.sheet.value(), **self._chosen("encoding", "no_header")}
            self._reader.submit(lambda _: preview(Files(path, **chosen)))

    def _offer(self, found: Any) -> None:
        """Fill the drop-down lists for the sheet and for the target, unit and time columns from
        `found`, a `Preview` of the table file's sheet and column names, and show its reading error
        if it has one. With None or no columns, the Open button is disabled.
        """
        names = found.names if found else []
        sheets = found.sheets if found else []
        columns = [(name, name) for name in names]
        at = sheets.index(found.sheet) if sheets and found.sheet in sheets else 0
        self.sheet.set_values([(name, name) for name in sheets], at)
        others = [(SEVERAL, None), (NO_TARGET, "")] if names else []
        self.target.set_values(columns + others, len(names) - 1)  # most often the last column
        for name in ("unit", "time"):
            self.fields[name].set_values([*_COLUMN_CHOICES.items(), *columns])
        for name in ("encoding", "no_header"):
            self.fields[name].setEnabled(not found or name in found.options)
        self.ok.setEnabled(bool(names))
        self.refuse(found.refusal if found else "")
        self._show_rows()


def _text_field(hint: str) -> QLineEdit:
    field = QLineEdit()
    field.setPlaceholderText(hint)
    return field
