"""The controls above the Qt window's bar chart: the playback buttons, and the choice of metric and
filter.
"""

from collections.abc import Callable
from functools import partial
from html import escape

from PyQt6.QtCore import QEvent, Qt
from PyQt6.QtGui import QKeyEvent
from PyQt6.QtWidgets import QLineEdit, QPushButton, QSizePolicy, QWidget

from permgl.frontends import settings
from permgl.frontends.qt import style
from permgl.frontends.qt.widgets import Choice, Slider, button, column, holding, label, row
from permgl.frontends.session import Session
from permgl.options import Options, declaration
from permgl.report.chart.svg import elide
from permgl.sources import Demo
from permgl.support import theme
from permgl.support.errors import printable

FEATURE_BUTTONS = 3
SCRUB_STEPS = 2000
FEW_FEATURES = 12  # which need no filter

_BUTTON_TEXT_WIDTH = 80


def tip_of(kind: type, name: str, key: str = "") -> str:
    """Return the tooltip for the option `name` of the dataclass `kind`: its declared summary,
    followed by the shortcut `key` in brackets if one is given.
    """
    summary = declaration(kind, name).summary.removesuffix(".")
    return f"{summary} ({key})" if key else summary


def allow(control: QWidget, session: Session, names: list[str], tip: str) -> None:
    """Enable `control` with the tooltip `tip` if the session's options `names` can be changed.
    Otherwise disable it, with the reason as its tooltip.
    """
    reason = session.refusal(*names)
    control.setEnabled(not reason)
    words = reason or tip
    control.setToolTip(f"<p>{escape(words)}</p>" if words else "")


def shows_demo(session: Session) -> bool:
    """Tell whether the result on screen, or before there is one the data being loaded, is a
    built-in example and not a user's table.
    """
    source = session.source if session.run is None else session.run.source
    return isinstance(source, Demo)


class Toggle(QPushButton):
    """A checkable button labelled `text` that switches the importance option `name`, such as
    "conditional", on or off. Its tooltip names the shortcut `key`.
    """

    def __init__(self, session: Session, text: str, name: str, key: str) -> None:
        super().__init__(text)
        self._session = session
        self._name = name
        self._tip = tip_of(Options, name, key)
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(self._toggle)
        session.observe(self._show_option, "asked", "run")

    def _toggle(self) -> None:
        self._session.toggle(self._name)
        self._show_option()  # the request may have been put off

    def _show_option(self) -> None:
        self.setChecked(bool(getattr(self._session.options, self._name)))
        allow(self, self._session, [self._name], self._tip)


class TextField(QLineEdit):
    """A one-line text field that calls `edited(text)` as the user types. Esc empties it, and both
    Esc and Return give up the focus, so that the window's shortcuts work again.
    """

    def __init__(self, name: str, edited: Callable[[str], object]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.textEdited.connect(edited)
        self.returnPressed.connect(self.clearFocus)

    def event(self, event: QEvent | None) -> bool:
        if not (isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape):
            return super().event(event)
        event.accept()  # ahead of the window's own shortcut
        if event.type() == QEvent.Type.KeyPress:
            self.clear()
            self.textEdited.emit("")
            self.clearFocus()
        return True


class Transport(QWidget):
    """The buttons and slider that play, pause and step through the shuffle animation.

    With a built-in example they are always shown, along with buttons that animate one feature's
    shuffle. With a user's table they are hidden unless the animation is playing or part way
    through.
    """

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)  # with none, showing itself would open a window of its own
        self._session = session
        self.features = []
        for rank in range(FEATURE_BUTTONS):
            feature = button("", partial(self._preview, rank), role="feature")
            feature.setCheckable(True)
            feature.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self.features.append(feature)
        self.more = Choice(self._preview)
        self.more.setPlaceholderText("More")
        self.run = button("", session.run_or_pause, "Play or pause (Space)", "main")
        self.back = button("", partial(session.step, False), "Step back a trial (←)")
        self.forward = button("", partial(session.step, True), "Step forward a trial (→)")
        self.end = button("", partial(session.seek, 1), "Skip to the end (End)")
        self.back.setIcon(style.icon("back"))
        self.forward.setIcon(style.icon("forward"))
        self.end.setIcon(style.icon("end"))
        positions = [step / SCRUB_STEPS for step in range(SCRUB_STEPS + 1)]
        self.scrub = Slider("Position", positions, session.seek)
        self.speed = Choice(self._set_speed, [f"{speed:g}×" for speed in settings.SPEEDS])
        self.speed.setToolTip("Speed (− and +)")

        previews = row(label("Preview", "muted"), *self.features, self.more)
        for index in range(FEATURE_BUTTONS):
            previews.setStretch(index + 1, 1)
        self._previews = holding(previews)
        buttons = row(self.run, self.back, self.forward, self.end, stretch=0)
        self.setLayout(column(self._previews, buttons, row(self.scrub, self.speed, stretch=0)))
        session.observe(self._name_features, "run")
        session.observe(self._show_playhead, "run", "frame", "position", "playing")
        session.observe(self._show_playhead, "play_when_ready")
        session.observe(self._show_speed, "speed")

    def _name_features(self) -> None:
        run = self._session.run
        names = [] if run is None else list(map(run.replay.feature_name, run.replay.order))
        self.more.offer(names)
        self.more.setVisible(len(names) > FEATURE_BUTTONS)
        for rank, feature in enumerate(self.features):
            feature.setEnabled(rank < len(names))
            name = names[rank] if rank < len(names) else ""
            feature.setText(elide(name, _BUTTON_TEXT_WIDTH).replace("&", "&&"))
            feature.setAccessibleName(name)
            feature.setToolTip(f"<p>Preview {escape(name)} ({rank + 1})</p>")

    def _show_playhead(self) -> None:
        session = self._session
        midway = 0 < session.position < 1
        teaching = shows_demo(session)
        replaying = session.run is not None and (session.running or session.position < 1)
        self._previews.setVisible(teaching)
        self.setHidden(not (teaching or replaying))
        text = "Resume" if midway else "Run Permutation Test"
        if session.running:
            text = "Pause"
        if self.run.text() != text:
            self.run.setText(text)
            self.run.setIcon(style.icon("pause" if session.running else "play", theme.BACKGROUND))
        self.scrub.point_at(session.position)
        previewed = None
        if session.run is not None and session.previewing and session.frame.trial is not None:
            previewed = session.run.replay.order.index(session.frame.trial.feature)
        for rank, feature in enumerate(self.features):
            feature.setChecked(rank == previewed)

    def _show_speed(self) -> None:
        self.speed.setCurrentIndex(settings.SPEEDS.index(self._session.speed))

    def _preview(self, rank: int) -> None:
        self._session.preview(rank)
        self.more.setCurrentIndex(-1)

    def _set_speed(self, index: int) -> None:
        self._session.speed = settings.SPEEDS[index]


class ChartTools(QWidget):
    """The row of controls above the bar chart: the choice of metric, the filter on feature names,
    and a button that clears the selection of rows or ends a preview.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.metrics = Choice(self._choose_metric)
        self.metrics.setAccessibleName("Metric")
        self.metrics.setMinimumContentsLength(14)
        self.ratio = Toggle(session, "Ratio", "ratio", "R")
        self.filter = TextField("Filter the features", lambda text: session.set_chart(filter=text))
        self.filter.setToolTip("List only the features with this in their names (Ctrl+F)")
        self.back = button("", session.dismiss, "Esc does the same", "selection")
        items = (label("Metric", "muted"), self.metrics, self.ratio, self.filter)
        layout = row(*items, QWidget(), self.back)
        layout.setStretch(len(items), 1)
        self.setLayout(layout)
        session.observe(self._show_metric, "asked", "run")
        session.observe(self._show_filter, "chart")
        session.observe(self._show_way_back, "selection", "frame")

    def _show_metric(self) -> None:
        session = self._session
        run = session.run
        allow(self.metrics, session, ["metric"], tip_of(Options, "metric"))
        self.setEnabled(run is not None)
        self.ratio.setVisible(shows_demo(session) or session.options.ratio)
        if run is None:
            return
        self.metrics.offer([printable(name.removeprefix("negative ")) for name in run.metrics])
        wanted = (session.options.metric or run.result.query.metric)[0]
        offered = list(run.metrics.values())
        self.metrics.setCurrentIndex(offered.index(wanted) if wanted in offered else -1)

    def _show_filter(self) -> None:
        chart = self._session.chart
        count = 0 if chart is None else len(chart.replay.order)
        text = "" if chart is None else chart.filter
        self.filter.setVisible(count > FEW_FEATURES or bool(text))
        self.filter.setPlaceholderText(f"Filter {count:,} features")
        if self.filter.text() != text:
            self.filter.setText(text)

    def _show_way_back(self) -> None:
        session = self._session
        selected = session.selection is not None
        self.back.setText("Clear the Selection" if selected else "Show the Real Rows")
        self.back.setVisible(selected or (session.previewing and not shows_demo(session)))

    def _choose_metric(self, index: int) -> None:
        run = self._session.run
        if run is not None:
            self._session.set_options(metric=(list(run.metrics.values())[index],))
