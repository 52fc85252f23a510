"""Controls for options: their tooltips, and why one cannot be used just now."""

from html import escape

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QPushButton, QWidget

from permgl.frontends.session import Session
from permgl.options import Options, declaration


def tip_of(kind: type, name: str, key: str = "") -> str:
    """An option's tooltip, from its declaration, with the key that does the same."""
    return declaration(kind, name).summary.removesuffix(".") + (f" ({key})" if key else "")


def allow(control: QWidget, session: Session, names: list[str], tip: str) -> None:
    """Enable a control that changes these options, or disable it with the reason as its tooltip."""
    why = session.refusal(*names)
    control.setEnabled(not why)
    control.setToolTip(f"<p>{escape(why or tip)}</p>" if why or tip else "")


class Toggle(QPushButton):
    """A button that switches an option of the test on or off."""

    def __init__(self, session: Session, text: str, name: str, key: str) -> None:
        super().__init__(text)
        self._session, self._name = session, name
        self._tip = tip_of(Options, name, key)
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(lambda: session.toggle(name))

    def refresh(self) -> None:
        self.setChecked(bool(getattr(self._session.options, self._name)))
        allow(self, self._session, [self._name], self._tip)
