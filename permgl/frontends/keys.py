"""Binds the keyboard shortcuts, which all windows share, to their actions. Keys are named as Qt's
shortcuts are, such as "Shift+K".
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from permgl.frontends import settings
from permgl.frontends.session import Session
from permgl.frontends.settings import beside
from permgl.presets import PRESETS


class Controls(Protocol):
    """The object that a keyboard shortcut's action is given. It offers the window's state
    (`session`), its canvas (`scene`) and the `window` itself.
    """

    session: Session
    scene: Any
    window: Any

    def dismiss(self) -> None:
        """Hide the list of shortcuts, and clear the selection and the marked row."""

    def toggle_keys(self) -> None:
        """Show or hide the overlay that lists the keyboard shortcuts."""


@dataclass(frozen=True)
class Binding:
    """One line of the keyboard help, with the shortcuts that it describes. The help shows `label`
    and `meaning`. Pressing one of the `keys`, named like "Shift+K", calls `action` with the
    window's controls and that key's index.
    """

    label: str
    meaning: str
    keys: tuple[str, ...]
    action: Callable[[Controls, int], None]  # is told which of the keys was pressed


def _speed(live: Controls, key: int) -> None:
    live.session.speed = beside(settings.SPEEDS, live.session.speed, key > 0)


def _repeats(live: Controls, key: int) -> None:
    now = live.session.options.repeats
    live.session.set_options(repeats=beside(settings.REPEAT_STRIDES, now, key > 0))


def _rows(live: Controls, key: int) -> None:
    demo = live.session.demo
    if demo and live.session.generated:
        live.session.set_demo(rows=beside(settings.ROW_STRIDES, demo.rows, key > 0))


def _noise(live: Controls, key: int) -> None:
    demo = live.session.demo
    if demo and live.session.generated:
        live.session.set_demo(noise=beside(settings.NOISE_STRIDES, demo.noise, key > 0))


def _preset(live: Controls, key: int) -> None:
    demo = live.session.demo
    if demo:
        names = list(PRESETS)
        live.session.set_demo(preset=names[(names.index(demo.preset) + 1) % len(names)])


def _toggle(live: Controls, key: int) -> None:
    live.session.toggle(("conditional", "groups", "ratio")[key])


def _prediction(live: Controls, key: int) -> None:
    """Handle P (`key` 0), which switches plotting the model's prediction on y on or off, and
    Shift+P (`key` 1), which moves on to the model's next output, such as the next class's
    probability.
    """
    session = live.session
    picture = session.picture()
    if key == 0:
        session.set_look(prediction=not session.look.prediction, output=None)
    elif picture is not None and picture.output is not None:
        session.set_look(output=picture.output + 1)


def _change(live: Controls, key: int) -> None:
    live.session.set_look(change=not live.session.look.change)


def _detailed(live: Controls, key: int) -> None:
    live.session.set_look(detailed=not live.session.look.detailed)


def _selecting(live: Controls, key: int) -> None:
    live.session.selecting = not live.session.selecting


BINDINGS = (
    Binding("Space", "run or pause", ("Space",), lambda live, _: live.session.run_or_pause()),
    Binding("← →", "step a trial", ("Left", "Right"), lambda live, key: live.session.step(key > 0)),
    Binding("End", "skip to the result", ("End",), lambda live, _: live.session.seek(1)),
    Binding("− +", "slower, faster", ("-", "+", "="), _speed),
    Binding(
        "1–9", "preview a feature", tuple("123456789"), lambda live, key: live.session.preview(key)
    ),
    Binding("P", "plot the prediction; with Shift, next class", ("P", "Shift+P"), _prediction),
    Binding("O", "colour by the change in prediction", ("O",), _change),
    Binding("T", "tell true classes and fixed rows apart", ("T",), _detailed),
    Binding("N", "new dataset", ("N",), lambda live, _: live.session.new_dataset()),
    Binding("E", "next preset example", ("E",), _preset),
    Binding("K", "fewer repeats; with Shift, more", ("K", "Shift+K"), _repeats),
    Binding("D", "smaller dataset; with Shift, larger", ("D", "Shift+D"), _rows),
    Binding("L", "less label noise; with Shift, more", ("L", "Shift+L"), _noise),
    Binding("C G R", "conditional, groups, ratio: on or off", ("C", "G", "R"), _toggle),
    Binding("S", "dragging selects rows (or hold Shift)", ("S",), _selecting),
    Binding("Esc", "clear the selection and the pin", ("Escape",), lambda live, _: live.dismiss()),
    Binding(
        "X",
        "stop or restart the run on all rows",
        ("X",),
        lambda live, _: live.session.stop_or_resume(),
    ),
    Binding("Home", "reset the view", ("Home",), lambda live, _: live.scene.reset_view()),
    Binding("F", "full screen", ("F",), lambda live, _: live.window.toggle_full_screen()),
    Binding("?", "this list", ("?",), lambda live, _: live.toggle_keys()),
    Binding("Q", "quit", ("Q",), lambda live, _: live.window.quit()),
)
ACTIONS = {
    key: (binding.action, index) for binding in BINDINGS for index, key in enumerate(binding.keys)
}
LIST = tuple((binding.label, binding.meaning) for binding in BINDINGS)
