"""The colours and the typeface shared by the scene, the chart and the widgets."""

BACKGROUND = "#0c1117"
PANEL = "#141b24"
RAISED = "#202a37"
LINE = "#2c3848"
TEXT = "#e8eef5"
MUTED = "#97a5b7"
FAINT = "#66758a"
ACCENT = "#5b9cf5"
HIGHLIGHT = "#f5c451"

# Teal is much lighter than red, so the two differ without colour vision too.
TEAL = "#4fdcc8"
RED = "#f0384a"
VIOLET = "#a796ff"
GREY = "#5d6878"
MAGENTA = "#f03fd8"  # rows that are predicted wrongly while nothing is shuffled

# The colours of rows that a shuffle leaves right, breaks, fixes and leaves wrong.
OUTCOMES = (TEAL, RED, VIOLET, GREY)

# The teal and the red of each true class, where there are two to five.
CLASS_SHADES = (
    ("#1592a8", "#e02848"),
    ("#60eccc", "#ff6e70"),
    ("#c0fbdf", "#ffb3b0"),
    ("#1e9c78", "#b5402a"),
    ("#5cc0f5", "#ff6fa5"),
)

# Evenly spaced hues from teal to red.
RAMP = (TEAL, "#8fdc78", "#e9b63f", "#f2663c", RED)

# The background for the lowest mean prediction and for the highest: dark forms of blue and orange.
SURFACE = ("#152c52", "#4f3b1c")

# A prediction's change in seven steps, from a large fall to a large rise.
CHANGES = ("#8fd0ff", "#3d93f5", "#4a6ea8", "#5d6470", "#a87c48", "#f08c22", "#ffd36b")

# What each colour of a chart becomes on paper and in the report.
LIGHT = {
    BACKGROUND: "#ffffff",
    PANEL: "#ffffff",
    RAISED: "#eef2f7",
    LINE: "#e2e8f0",
    TEXT: "#17202b",
    MUTED: "#556274",
    FAINT: "#9aa7b8",
    ACCENT: "#3b7fe0",
    HIGHLIGHT: "#b26a00",
    TEAL: "#0f9a8a",
    RED: "#d02438",
    VIOLET: "#6f56d9",
    GREY: "#b4bdc9",
    MAGENTA: "#b81fa3",
}

FONT = "Open Sans"


def rgb(colour: str) -> tuple[float, float, float]:
    """Convert a "#rrggbb" colour to three numbers from 0 to 1."""
    red, green, blue = bytes.fromhex(colour[1:])
    return red / 255, green / 255, blue / 255
