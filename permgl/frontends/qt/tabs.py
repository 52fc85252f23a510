"""The bottom of the dock: the data, the kind of test, the axes and the notes."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFormLayout, QLayout, QPlainTextEdit, QTabWidget, QWidget

from permgl.errors import printable
from permgl.frontends import settings
from permgl.frontends.qt.widgets import Choice, Slider, button, label, row
from permgl.frontends.session import Session
from permgl.playback.study import Study
from permgl.presets import PRESETS

NOTES_HEIGHT = 124


class Tabs(QTabWidget):
    def __init__(
        self, session: Session, press: Callable[[str], None], breakdown: Callable[[], None]
    ) -> None:
        super().__init__()
        self._session = session
        self._study: Study | None = None

        titles = [preset.title for preset in PRESETS.values()]
        self.preset = Choice(lambda index: session.set_demo(preset=list(PRESETS)[index]), titles)
        self.new_dataset = button(
            "New Dataset", session.new_dataset, "Draw new rows from the same rule (N)"
        )
        self.repeats = Slider(
            "Repeats K", settings.REPEATS, lambda k: session.set_options(repeats=k)
        )
        self.rows = Slider("Dataset size", settings.ROWS, lambda n: session.set_demo(rows=n))
        self.noise = Slider("Label noise", settings.NOISE, lambda p: session.set_demo(noise=p))
        self._values = {slider: label() for slider in (self.repeats, self.rows, self.noise)}
        for value in self._values.values():
            value.setFixedWidth(76)
            value.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._setup = self._page(
            "Setup",
            ("Preset", row(self.preset, self.new_dataset, stretch=0)),
            *((s.accessibleName(), row(s, value, stretch=0)) for s, value in self._values.items()),
        )

        self.conditional = button(
            "Conditional", partial(press, "C"), "Swap values only among similar rows (C)"
        )
        self.groups = button(
            "Group related", partial(press, "G"), "Shuffle related columns together (G)"
        )
        self.ratio = button(
            "As a ratio", partial(press, "R"), "Shuffled loss over baseline loss (R)"
        )
        self.select = button(
            "Select rows", partial(press, "S"), "Drag a rectangle, or hold Shift (S)"
        )
        for toggle in (self.conditional, self.groups, self.ratio, self.select):
            toggle.setCheckable(True)
        self.breakdown = button(
            "By class or column…", breakdown, "Also lists the rows that break most"
        )
        self._page(
            "Analysis",
            ("Shuffle", row(self.conditional, self.groups)),
            ("Report", row(self.ratio)),
            ("Where", row(self.select, self.breakdown)),
        )

        self.axes = [Choice(partial(session.set_axis, place)) for place in range(3)]
        self._page("Axes", *zip(("Across", "Up", "Rail"), map(row, self.axes), strict=True))

        self.notes = QPlainTextEdit()
        self.notes.setReadOnly(True)
        self.notes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.addTab(self.notes, "Notes")
        self.currentChanged.connect(self._fit)

    def refresh(self) -> None:
        session, options, demo = self._session, self._session.options, self._session.demo
        for index, shown in ((0, demo is not None), (2, session.generated), (3, session.generated)):
            if self._setup.isRowVisible(index) != shown:
                self._setup.setRowVisible(index, shown)
        self._fit()
        self._show(self.repeats, options.repeats, f"{options.repeats:,}")
        if demo is not None:
            self.preset.setCurrentIndex(list(PRESETS).index(demo.preset))
            self._show(self.rows, demo.rows, f"{demo.rows:,}")
            self._show(self.noise, demo.noise, f"{demo.noise:.0%}")
        self.conditional.setChecked(options.conditional)
        self.groups.setChecked(bool(options.groups))
        self.ratio.setChecked(options.ratio)
        self.select.setChecked(session.selecting)
        self.breakdown.setEnabled(session.run is not None)
        if session.run is not None and (study := session.run.cloud.study) is not self._study:
            self._study = study
            names = [study.column_name(c) for c in range(study.target_column + 1)]
            for choice in self.axes:
                choice.offer(names)
            remarks = [f"Warning: {warning}" for warning in study.result.warnings]
            remarks += [*study.result.notes, f"Evaluator: {study.result.evaluator}."]
            self.notes.setPlainText("\n".join(f"• {printable(remark)}" for remark in remarks))
        for choice, column in zip(self.axes, session.axes, strict=True):
            choice.setCurrentIndex(column)

    def _fit(self) -> None:
        """Take only the height that the open page needs, and leave the rest to the chart."""
        page, bar = self.currentWidget(), self.tabBar()
        if page and bar:
            needed = NOTES_HEIGHT if page is self.notes else page.sizeHint().height()
            self.setFixedHeight(needed + bar.sizeHint().height())

    def _show(self, slider: Slider, value: float, text: str) -> None:
        slider.point_at(value)
        self._values[slider].setText(text)

    def _page(self, title: str, *rows: tuple[str, QLayout]) -> QFormLayout:
        page, form = QWidget(), QFormLayout()
        form.setContentsMargins(12, 8, 12, 8)
        form.setVerticalSpacing(5)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for name, content in rows:
            form.addRow(label(name, "muted"), content)
        page.setLayout(form)
        self.addTab(page, title)
        return form
