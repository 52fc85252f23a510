"""The errors that permgl raises on purpose, and how users' text is made safe to show."""

import unicodedata


class PermglError(ValueError):
    """A mistake that the user can mend. The message names the cause and the cure."""


def printable(text: object) -> str:
    """Spell out control characters, so that a name can steer neither a terminal nor XML."""
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Cn") else char
        for char in str(text)
    )
