"""The tabbed pages under the bar chart in the Qt window: Feature, Segments, Rows, Columns, Setup,
Notes and Compare.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QRegularExpression, Qt, pyqtSignal
from PyQt6.QtGui import QRegularExpressionValidator, QShowEvent
from PyQt6.QtWidgets import (
    QFormLayout,
    QLayout,
    QPlainTextEdit,
    QScrollArea,
    QStackedWidget,
    QWidget,
)

from permgl.data.remarks import in_plain_words, most_serious_first
from permgl.frontends import cards, settings
from permgl.frontends.cards import Card, Cards, FeaturePair, Target
from permgl.frontends.jobs import Jobs, Steps
from permgl.frontends.qt.charts import CardList
from permgl.frontends.qt.controls import TextField, Toggle, allow, shows_demo, tip_of
from permgl.frontends.qt.dialogs import Background, ask_to_save
from permgl.frontends.qt.widgets import Checklist, Choice, Slider, button, column, label, row
from permgl.frontends.runs import Run, same_table
from permgl.frontends.session import Rule, Session
from permgl.options import Options
from permgl.presets import PRESETS
from permgl.report import frames
from permgl.sources import Demo, Source
from permgl.support import writing
from permgl.support.errors import printable
from permgl.support.text.phrases import isolated

_TRIED_COLUMNS = 20


class CardPage(QWidget):
    """The base class of a tabbed page that shows cards (blocks of text and charts) computed on a
    background thread. They are recomputed when their inputs change, but only while the page is
    visible.

    A subclass returns the computation from `steps`, and its inputs from `subject`.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._run: Run | None = None  # that the cards are about
        self._subject: Hashable = None
        self.cards = CardList(self._choose)
        self.status = label(role="muted")
        self.status.setContentsMargins(12, 0, 8, 4)
        self.status.hide()
        self.background = Background(self, self._present, self._fail, self._show_progress)
        self.background.timeout.connect(self._hide_progress)
        self._layout = column(self.cards, self.status, stretch=0)
        self._layout.setContentsMargins(0, 8, 0, 0)
        self.setLayout(self._layout)
        session.observe(self._highlight, "selection", "row", "axes")

    def subject(self) -> Hashable:
        """Return the user's choices that this page's content depends on, such as the inspected
        feature. The content is recomputed when this value changes.
        """
        return None

    def steps(self, run: Run) -> Steps:
        """Return the function that computes this page's content for the result `run`. It is called
        on a background thread with a progress callback, and yields ever more complete tuples of
        cards.
        """
        raise NotImplementedError

    def add_controls(self, controls: QLayout) -> None:
        """Put the layout `controls`, a row of buttons and fields, at the top of the page."""
        controls.setContentsMargins(12, 0, 8, 0)
        self._layout.insertLayout(0, controls)

    def update_cards(self) -> None:
        """Start recomputing the page's content in the background, if the page is visible and the
        result or the user's choices have changed. Content from an earlier result is cleared at
        once.
        """
        run = self._session.run
        if self._run is not None and self._run is not run:
            self._run = None
            self.background.jobs.cancel()
            self._present(())
        if run is None or not self.isVisible():
            return
        if self._run is None or self._subject != self.subject():
            self._run = run
            self._subject = self.subject()
            self.background.submit_steps(self.steps(run))

    def showEvent(self, event: QShowEvent | None) -> None:
        self.update_cards()

    def _present(self, shown: Cards) -> None:
        self.cards.present(shown)
        self._highlight()

    def _fail(self, message: str) -> None:
        self.cards.present((Card("", message),))

    def _show_progress(self, jobs: Jobs) -> None:
        self.status.setText(jobs.status)
        self.status.setVisible(jobs.progress.seconds_left is not None or not self.cards.cards)

    def _hide_progress(self) -> None:
        if not self.background.jobs.busy:
            self.status.hide()

    def _highlight(self) -> None:
        for drawing in self.cards.drawings:
            drawing.highlight(self._is_active)

    def _is_active(self, target: Target) -> bool:
        """Tell whether `target`, the thing that a bar stands for, is in use: a group of rows that
        is selected, a pair of features that is on x and y, or the row being inspected.
        """
        session = self._session
        if isinstance(target, Rule):
            return session.selection is not None and session.selection.name == target.name
        if isinstance(target, FeaturePair) and session.run is not None:
            return set(map(session.run.replay.feature_of, session.axes[:2])) == set(target)
        return target == session.row

    def _choose(self, target: Target) -> None:
        """Act on a click on a bar in this page's charts. `target` is what the bar stands for: a
        group of rows to select, a pair of features to plot, or the position of a row to inspect.
        Clicking a selected group or inspected row again deselects it.
        """
        session = self._session
        again = self._is_active(target)
        if isinstance(target, Rule):
            session.select(None if again else target)
            if session.demo is None:
                session.show_real_rows()
        elif isinstance(target, FeaturePair):
            session.show_pair(*target)
        else:
            session.look_into_row(None if again else target)


class FeaturePage(CardPage):
    """The page on the chosen feature: its effect curve, the features it interacts with, and the
    subsets of rows in which it matters more or less.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        session.observe(self.update_cards, "run", "feature")

    def subject(self) -> Hashable:
        return self._session.feature

    def steps(self, run: Run) -> Steps:
        assert self._session.feature is not None
        return partial(cards.about_feature, run, self._session.feature)


class SegmentsPage(CardPage):
    """The tabbed page that splits the rows into groups by a column of the user's choice, and shows
    the model's score and the inspected feature's importance in each group.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.column: str | None = None  # by which the rows are split
        self._columns: list[str] = []
        self.split = Choice(self._choose_column)
        self.split.setAccessibleName("Split the rows by")
        self.save = button("Save CSV…", self._save, "Save every feature's importance by segment")
        controls = (label("Split the rows by", "muted"), self.split, self.save)
        self.add_controls(row(*controls, stretch=1))
        session.observe(self._offer_columns, "run")
        session.observe(self.update_cards, "run", "feature")

    def subject(self) -> Hashable:
        return self._session.feature, self.column

    def steps(self, run: Run) -> Steps:
        assert self._session.feature is not None and self.column is not None
        return partial(cards.about_segments, run, self._session.feature, self.column)

    def _offer_columns(self) -> None:
        """Fill the drop-down list of columns to split the rows by: the model's inputs in order of
        importance, then the table's other columns. If none of them is chosen, choose the first
        categorical one among the most important few, or else the most important.
        """
        if self._session.run is None:
            return
        replay = self._session.run.replay
        ranked = [replay.problem.table.names[position] for position in replay.columns]
        self._columns = list(dict.fromkeys([*ranked, *replay.problem.column_names]))
        self.split.offer([replay.on_screen(name) for name in self._columns])
        if self.column not in self._columns:
            # Groups of rows are most often those of a category.
            leading = replay.columns[:_TRIED_COLUMNS]
            first = next(filter(replay.is_category, leading), leading[0])
            self.column = replay.problem.table.names[first]
        self.split.setCurrentIndex(self._columns.index(self.column))

    def _choose_column(self, index: int) -> None:
        self.column = self._columns[index]
        self.update_cards()

    def _save(self) -> None:
        run = self._session.run
        name = self.column
        if run is None or name is None:
            return

        def save(path: Path) -> None:
            table = run.result.ask(by=(name,), worst_rows=0).levels[name]
            writing.save_text(frames.csv_text(frames.of(table)), path)

        ask_to_save(self, run.file_name("segments"), (".csv",), save)


class RowsPage(CardPage):
    """The tabbed page that explains one row's prediction, and lists the model's worst mistakes and
    the rows that shuffling the inspected feature hurts most.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.number = TextField("Row number", lambda text: None)
        self.number.setPlaceholderText("Type its number, or click a point or a row below")
        self.number.setValidator(QRegularExpressionValidator(QRegularExpression(r"[0-9,]{0,13}")))
        self.number.returnPressed.connect(self._explain_typed)
        self.save = button("Save CSV…", self._save, "Save the rows that each feature hurts most")
        self.add_controls(row(label("Explain row", "muted"), self.number, self.save, stretch=1))
        session.observe(self._show_number, "row")
        session.observe(self.update_cards, "run", "feature", "row")

    def subject(self) -> Hashable:
        return self._session.feature, self._session.row

    def steps(self, run: Run) -> Steps:
        assert self._session.feature is not None
        return partial(cards.about_rows, run, self._session.feature, self._session.row)

    def _show_number(self) -> None:
        number = self._session.row
        self.number.setText("" if number is None else f"{number:,}")

    def _explain_typed(self) -> None:
        digits = self.number.text().replace(",", "")
        self._session.look_into_row(int(digits) if digits else None)

    def _save(self) -> None:
        run = self._session.run
        if run is None:
            return

        def save(path: Path) -> None:
            table = run.result.ask(by=(), worst_rows=cards.LISTED_ROWS).worst
            assert table is not None
            writing.save_text(frames.csv_text(frames.of(table)), path)

        ask_to_save(self, run.file_name("worst-rows"), (".csv",), save)


class ColumnsPage(QWidget):
    """The tabbed page on which the user ticks columns and refits the model without them, or runs
    feature selection to have the unneeded ones ticked.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._source: Source | None = None  # whose columns are listed
        self._found: Cards = ()  # the last search's report, or else what a search is for
        self.columns = Checklist()
        self.columns.setAccessibleName("The columns to leave out")
        self.columns.itemChanged.connect(self._enable)
        self.leave_out = button("", self._leave_out)
        self.put_back = button("Put All Back", self._put_back, "Untick all, and undo Leave Out")
        self.search = button("", self._search_or_stop)
        self.cards = CardList(lambda target: None)
        self.status = label(role="muted", wrap=True)
        self.background = Background(self, self._present, self._fail, self._show_progress)
        self.background.timeout.connect(self._enable)

        actions = row(self.leave_out, self.put_back)
        ticking = column(label("Tick to leave out", "muted"), self.columns, actions, stretch=1)
        searching = row(self.search, self.status, stretch=1, spacing=10)
        searching.setContentsMargins(12, 0, 8, 0)
        layout = row(ticking, column(searching, self.cards, stretch=1), spacing=0)
        layout.setStretch(0, 3)
        layout.setStretch(1, 5)
        layout.setContentsMargins(12, 8, 0, 8)
        self.setLayout(layout)
        session.observe(self._follow_source, "run")
        session.observe(self._enable, "run", "asked")

    def _follow_source(self) -> None:
        """Update this page when the result on screen has a different table or set of columns:
        refill the checklist of columns, and cancel any feature selection under way. If the table
        itself is different, also clear the report of the last feature selection.
        """
        run = self._session.run
        if run is None or run.source is self._source:
            return
        if self._source is None or not same_table(self._source, run.source):
            self._found = (cards.ABOUT_COLUMNS,)
        self.background.jobs.cancel()
        self._source = run.source
        self._present((self._found, ()))

    def _tick(self, more: Sequence[str]) -> None:
        """Refill the checklist with the columns left out of the model, then the rest by importance.
        Tick the left-out ones and those named in `more`.
        """
        session = self._session
        assert session.run is not None
        replay = session.run.replay
        ranked = [replay.problem.table.names[position] for position in replay.columns]
        names = list(dict.fromkeys([*getattr(session.run.source, "ignore", ()), *ranked]))
        self.columns.offer(names, [*session.left_out, *more])

    def _enable(self) -> None:
        session = self._session
        ticked = self.columns.ticked
        allow(self.leave_out, session, ["ignore"], "Fit the model again without the ticked columns")
        self.leave_out.setText(f"Leave Out {len(ticked):,}" if ticked else "Leave Out")
        if set(ticked) == set(session.left_out) or len(ticked) in (0, self.columns.count()):
            self.leave_out.setEnabled(False)
        self.put_back.setEnabled(bool(ticked or session.left_out) and not session.refusal("ignore"))
        allow(self.search, session, ["ignore"], "Find a small set of columns that scores as well")
        searching = self.background.jobs.busy
        self.search.setText("Stop" if searching else "Find Columns That Can Go")
        if not searching:
            self.status.setText(session.refusal("ignore"))

    def _leave_out(self) -> None:
        self._session.leave_out(*self.columns.ticked)

    def _put_back(self) -> None:
        self._session.put_back()
        self._tick(())
        self._enable()

    def _search_or_stop(self) -> None:
        if self.background.jobs.busy:
            self.background.jobs.cancel()
        elif self._session.run is not None:
            self.background.submit(partial(cards.search_columns, self._session.run))
        self._enable()

    def _present(self, found: tuple[Cards, Sequence[str]]) -> None:
        assert self._session.run is not None
        self._found, dropped = found
        self.cards.present((*cards.about_refit(self._session.run), *self._found))
        self._tick(dropped)

    def _fail(self, message: str) -> None:
        self.cards.present((Card("The search failed", message),))

    def _show_progress(self, jobs: Jobs) -> None:
        self.status.setText(jobs.status)


class ComparePage(CardPage):
    """The tabbed page that says how the importances on screen differ from those of a saved result.
    Its widget `bars` charts both, and takes the main bar chart's place while the page is open.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.bars = CardList(lambda target: None)
        self.bars.setObjectName("card")
        self.close_button = button("Close the Comparison", self._close)
        self.swap = button("Swap the Order", self.update_cards, "Findings take the first as given")
        self.swap.setCheckable(True)
        self.add_controls(row(QWidget(), self.swap, self.close_button, stretch=0))
        session.observe(self.update_cards, "run", "other")

    def subject(self) -> Hashable:
        return self._session.other, self.swap.isChecked()

    def steps(self, run: Run) -> Steps:
        other = self._session.other
        if other is None:
            return lambda progress: [()]
        return partial(cards.about_comparison, run, other, self.swap.isChecked())

    def _present(self, shown: Cards) -> None:
        self.bars.present(shown[:1])
        super()._present(shown[1:])

    def _fail(self, message: str) -> None:
        self._present((Card("", "There are no bars to compare."), Card("", message)))

    def _close(self) -> None:
        self._session.other = None


class SetupPage(QScrollArea):
    """The tabbed page of settings: the number of repeats, the way of shuffling, the plotted columns
    and, for a built-in example, its preset, size and noise.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._columns: list[int] = []  # as the axes' lists have them
        self.preset = Choice(self._choose_preset, [preset.title for preset in PRESETS.values()])
        self.preset.setToolTip(tip_of(Demo, "preset"))
        self.new_dataset = button("New Dataset", session.new_dataset, "Draw new rows (N)")
        self.rows = Slider("Dataset size", settings.ROWS, lambda n: session.set_demo(rows=n))
        self.rows.setToolTip(tip_of(Demo, "rows", "D"))
        self.noise = Slider("Label noise", settings.NOISE, lambda p: session.set_demo(noise=p))
        self.noise.setToolTip(tip_of(Demo, "noise", "L"))
        self.repeats = Slider(
            "Repeats K", settings.REPEATS, lambda k: session.set_options(repeats=k)
        )
        self.conditional = Toggle(session, "Conditional", "conditional", "C")
        self.groups = Toggle(session, "Group related", "groups", "G")
        self.axes = []
        for place, name in enumerate(("Across", "Up", "Histogram")):
            self.axes.append(Choice(partial(self._choose_axis, place)))
            self.axes[-1].setAccessibleName(name)
            self.axes[-1].setToolTip(name)

        self.form = QWidget()
        self.form.setObjectName("cards")
        self._form = QFormLayout(self.form)
        self._form.setContentsMargins(12, 8, 12, 8)
        self._form.setVerticalSpacing(4)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._values = {slider: label(role="value") for slider in self._sliders}
        self._preset_row = self._add("Preset", row(self.preset, self.new_dataset, stretch=0))
        self._generated_rows = [self._add_slider(self.rows), self._add_slider(self.noise)]
        self._add_slider(self.repeats)
        self._add("Shuffle", row(self.conditional, self.groups))
        self._add("Axes", row(*self.axes))
        self.setWidget(self.form)
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        session.observe(self._show_options, "asked", "run")
        session.observe(self._show_axes, "run", "axes")

    @property
    def _sliders(self) -> tuple[Slider, ...]:
        return self.rows, self.noise, self.repeats

    def _add(self, name: str, content: QLayout) -> QLayout:
        self._form.addRow(label(name, "muted"), content)
        return content

    def _add_slider(self, slider: Slider) -> QLayout:
        value = self._values[slider]
        value.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        return self._add(slider.accessibleName(), row(slider, value, stretch=0))

    def _show_options(self) -> None:
        session = self._session
        demo = session.demo
        self._form.setRowVisible(self._preset_row, demo is not None)
        for each in self._generated_rows:
            self._form.setRowVisible(each, session.generated)
        self._point(self.repeats, session.options.repeats, f"{session.options.repeats:,}")
        allow(self.repeats, session, ["repeats"], tip_of(Options, "repeats", "K"))
        if demo is not None:
            self.preset.setCurrentIndex(list(PRESETS).index(demo.preset))
            self._point(self.rows, demo.rows, f"{demo.rows:,}")
            self._point(self.noise, demo.noise, f"{demo.noise:.0%}")

    def _point(self, slider: Slider, value: float, text: str) -> None:
        slider.point_at(value)
        self._values[slider].setText(text)

    def _show_axes(self) -> None:
        if self._session.run is None:
            return
        replay = self._session.run.replay
        self._columns = [*replay.columns, replay.target_column]
        names = [replay.column_name(position) for position in self._columns]
        for choice, shown in zip(self.axes, self._session.axes, strict=True):
            choice.offer(names)
            choice.setCurrentIndex(self._columns.index(shown))

    def _choose_preset(self, index: int) -> None:
        self._session.set_demo(preset=list(PRESETS)[index])

    def _choose_axis(self, place: int, index: int) -> None:
        self._session.set_axis(place, self._columns[index])


class NotesPage(QPlainTextEdit):
    """The tabbed page that lists, as plain text, the result's warnings and its notes on what was
    done to the input.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setReadOnly(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        session.observe(self._write, "run")

    def _write(self) -> None:
        if self._session.run is None:
            return
        result = self._session.run.result
        warnings = map(in_plain_words, most_serious_first(result.warnings))
        lines = [f"Warning: {warning}" for warning in warnings]
        lines += map(in_plain_words, result.notes)
        lines.append(f"Evaluator: {result.evaluator}.")
        self.setPlainText("\n".join(f"• {isolated(printable(line))}" for line in lines))


class Pages(QWidget):
    """The tab bar and the stack of pages (Feature, Segments, Rows and so on) under the bar chart.
    `opened` is emitted with a page's name when it is shown.
    """

    opened = pyqtSignal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.current = ""
        self.feature = FeaturePage(session)
        self.segments = SegmentsPage(session)
        self.rows = RowsPage(session)
        self.columns = ColumnsPage(session)
        self.comparison = ComparePage(session)
        self.setup = SetupPage(session)
        self.notes = NotesPage(session)
        self._pages: dict[str, QWidget] = {
            "Feature": self.feature,
            "Segments": self.segments,
            "Rows": self.rows,
            "Columns": self.columns,
            "Setup": self.setup,
            "Notes": self.notes,
            "Compare": self.comparison,
        }
        self._stack = QStackedWidget()
        self._stack.setObjectName("card")
        self.tabs = {}
        for name, page in self._pages.items():
            self.tabs[name] = button(name, partial(self.open, name), role="tab")
            self.tabs[name].setCheckable(True)
            self._stack.addWidget(page)
        tabs = row(*self.tabs.values(), QWidget(), stretch=len(self.tabs), spacing=0)
        self.setLayout(column(tabs, self._stack, stretch=1, spacing=3))
        session.observe(self._offer_tabs, "run", "other")
        session.observe(self._turn_to_row, "row")
        session.observe(self._turn_to_comparison, "other")

    def open(self, name: str) -> None:
        """Show the page whose tab is called `name`, such as "Feature", and emit `opened`."""
        self.current = name
        self._stack.setCurrentWidget(self._pages[name])
        for each, tab in self.tabs.items():
            tab.setChecked(each == name)
        self.opened.emit(name)

    def turn_to_feature(self) -> None:
        """Open the Feature page after a bar was clicked. Do nothing on a built-in example, or if
        the Segments or Rows page is open, as those show the clicked feature too.
        """
        if self.current not in ("Segments", "Rows") and not shows_demo(self._session):
            self.open("Feature")

    def height_for_setup(self) -> int:
        """Return the height in pixels that this widget needs to show the Setup page without
        scrolling.
        """
        return self.tabs["Setup"].sizeHint().height() + self.setup.form.sizeHint().height() + 6

    def _offer_tabs(self) -> None:
        self.tabs["Columns"].setHidden(shows_demo(self._session))
        self.tabs["Compare"].setHidden(self._session.other is None)

    def _turn_to_row(self) -> None:
        if self._session.row is not None and not shows_demo(self._session):
            self.open("Rows")

    def _turn_to_comparison(self) -> None:
        if self._session.other is not None:
            self.open("Compare")
        elif self.current == "Compare":
            self.open("Feature")
