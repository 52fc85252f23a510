"""The errors that permgl raises on purpose, and how users' text is made safe to show."""

import unicodedata

# These change the direction of the text that follows, so that a line reads other than it is.
_DIRECTION_CONTROLS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
# Controls, lone surrogates, unassigned characters, and separators of lines and paragraphs.
_UNPRINTABLE = ("Cc", "Cs", "Cn", "Zl", "Zp")


class PermglError(ValueError):
    """An error that the user can fix. Its message names the cause and the fix."""


class ModelError(PermglError):
    """An error raised by the user's model or scorer. `original` holds it, also after pickling."""

    def __init__(
        self,
        what: str,
        original: Exception,
        cure: str = "Check that the table is in the form that the model was fitted on.",
    ) -> None:
        super().__init__(what, original, cure)
        self.original = original

    def __str__(self) -> str:
        what, original, cure = self.args
        reason = printable(" ".join(str(original).split())).rstrip(".")
        return f"{what} failed with {type(original).__name__}: {reason}. {cure}"


def printable(text: object) -> str:
    """Escape control characters, so that text is safe to print in a terminal or put in XML."""
    return "".join(map(_escaped, str(text)))


def _escaped(char: str) -> str:
    if char in _DIRECTION_CONTROLS or unicodedata.category(char) in _UNPRINTABLE:
        return ascii(char)[1:-1]
    return char
