"""Writes SVG elements and fits text, in the subset that browsers and QtSvg draw alike."""

import base64
import re
import textwrap
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from html import escape

from permgl.support import theme
from permgl.support.errors import printable
from permgl.support.text.phrases import isolated

FONTS = f"{theme.FONT}, Arial, sans-serif"
WIDER_FONT = 1.1  # how much wider text may be in a browser that lacks the theme's font

# Users' text has its angle brackets escaped, so it is never inside a tag.
_TAG = re.compile(r"<[^>]*>")
_COLOUR = re.compile(r"#[0-9a-f]{6}")


def document(width: float, height: float, parts: Iterable[str]) -> str:
    """Return a whole SVG document of some size that holds the `parts`."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height:g}" '
        f'viewBox="0 0 {width:g} {height:g}" font-family="{FONTS}">'
        f"{''.join(parts)}</svg>"
    )


def in_light_colours(drawing: str) -> str:
    """Return the SVG text `drawing` with the dark theme's colours replaced by ones for white
    paper.
    """

    def light(colour: re.Match[str]) -> str:
        return theme.LIGHT.get(colour[0], colour[0])

    return _TAG.sub(lambda tag: _COLOUR.sub(light, tag[0]), drawing)


def as_image(drawing: str, description: str = "Chart") -> str:
    """Return an HTML `<img>` that holds the SVG text `drawing` as a data URL.

    A notebook that is not trusted strips SVG elements from its outputs, but keeps such an image.
    """
    data = base64.b64encode(drawing.encode()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{data}" />'


def element(tag: str, content: str = "", /, **attributes: float | str) -> str:
    """Return the markup of an SVG element `tag` around `content`. Underscores in the names of
    `attributes` become hyphens, as in `font-size`.

    Nothing is escaped here, so users' words must go through `text` or `tip`.
    """
    pairs = []
    for name, value in attributes.items():
        written = value if isinstance(value, str) else round(value, 2)
        pairs.append(f'{name.replace("_", "-")}="{written}"')
    return f"<{tag} {' '.join(pairs)}>{content}</{tag}>"


def text(
    x: float,
    y: float,
    words: str,
    size: float = 12,
    colour: str = theme.TEXT,
    anchor: str = "start",
    bold: bool = False,
) -> str:
    """Return SVG for one line of `words`, safely escaped, with its baseline at `y`. `anchor` says
    whether its "start", "middle" or "end" is at `x`.
    """
    weight = "bold" if bold else "normal"
    safe = escape(isolated(printable(words)), quote=False)
    return element(
        "text", safe, x=x, y=y, font_size=size, fill=colour, text_anchor=anchor, font_weight=weight
    )


def rect(x: float, y: float, width: float, height: float, fill: str, **more: float | str) -> str:
    """Return SVG for a rectangle whose top left corner is (`x`, `y`). `more` gives further SVG
    attributes.
    """
    return element("rect", x=x, y=y, width=width, height=height, fill=fill, **more)


def line(x1: float, y1: float, x2: float, y2: float, colour: str, width: float = 1) -> str:
    """Return SVG for a straight line from (`x1`, `y1`) to (`x2`, `y2`)."""
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, stroke_width=width)


def circle(x: float, y: float, radius: float, fill: str, **more: float | str) -> str:
    """Return SVG for a disc centred on (`x`, `y`). `more` gives further SVG attributes."""
    return element("circle", cx=x, cy=y, r=radius, fill=fill, **more)


def polygon(corners: Iterable[tuple[float, float]], fill: str, **more: float | str) -> str:
    """Return SVG for a filled polygon with the (x, y) `corners`. `more` gives further SVG
    attributes.
    """
    points = " ".join(f"{x:.2f},{y:.2f}" for x, y in corners)
    return element("polygon", points=points, fill=fill, **more)


def polyline(points: Iterable[tuple[float, float]], colour: str, width: float = 1) -> str:
    """Return SVG for a line through the (x, y) `points`."""
    corners = " ".join(f"{x:.2f},{y:.2f}" for x, y in points)
    stroke = {"stroke": colour, "stroke_linejoin": "round", "stroke_linecap": "round"}
    return element("polyline", points=corners, fill="none", stroke_width=width, **stroke)


def tip(x: float, y: float, width: float, height: float, lines: Iterable[str]) -> str:
    """Return SVG for an invisible rectangle over which a browser shows `lines` as a tooltip."""
    words = escape("\n".join(map(printable, lines)), quote=False)
    box = {"x": x, "y": y, "width": width, "height": height}
    return element("rect", f"<title>{words}</title>", fill="none", pointer_events="all", **box)


def moved(x: float, y: float, content: str, turn: float = 0) -> str:
    """Return the SVG `content` in a group that is shifted by (`x`, `y`), and rotated clockwise
    about that point by `turn` degrees.
    """
    return element("g", content, transform=f"translate({x:.2f} {y:.2f}) rotate({turn})")


def _ems(char: str) -> float:
    """Return about how wide a character is, as a share of the font's size."""
    if unicodedata.east_asian_width(char) in "WF" or char in "mwMW%@…→":
        return 0.95
    if char in " .,:;'|!ijlI()·":
        return 0.27
    if char.isupper():
        return 0.66
    if char in "frt-₁₂₃":
        return 0.4
    if char in "csvxyz":
        return 0.5
    return 0.59


@lru_cache(1024)
def text_width(words: str, size: float = 12) -> float:
    """Estimate the width in pixels of `words` at font size `size`, erring on the wide side.

    To measure it would need a font engine, which a run without a window never loads.
    """
    return size * sum(map(_ems, printable(words)))


def elide(words: str, room: float, size: float = 12) -> str:
    """Shorten `words` to fit `room` pixels at font size `size`. The ellipsis goes in the middle,
    since names often differ only at the end.
    """
    keep = min(len(words), int(room / (0.27 * size)) + 1)
    short = words
    while keep > 1 and text_width(short, size) > room + 0.01:
        keep -= 1
        short = f"{words[: keep - keep // 3]}…{words[len(words) - keep // 3 :]}"
    return short


def wrap(words: str, room: float, size: float = 12, lines: int = 3) -> list[str]:
    """Break `words` into at most `lines` lines, each about `room` pixels wide at font size `size`.
    Text that does not fit ends in an ellipsis.
    """
    if text_width(words, size) <= room:
        return textwrap.wrap(words, len(words) + 8)
    per_line = int(len(words) * room / max(1.0, text_width(words, size)))
    return textwrap.wrap(words, max(8, per_line), max_lines=lines, placeholder=" …")


def flow(items: Iterable[tuple[str, float]], room: float, pitch: float) -> tuple[str, float]:
    """Lay out `items`, pairs of SVG and its width, from left to right as words in a paragraph
    `room` pixels wide, with lines `pitch` pixels apart. Return the SVG and its height.
    """
    parts = []
    x = 0.0
    y = 0.0
    for drawing, width in items:
        if x and x + width > room:
            x = 0.0
            y += pitch
        parts.append(moved(x, y, drawing))
        x += width + 12
    if not parts:
        return "", 0
    return "".join(parts), y + pitch


def keyed(symbol: str, width: float, words: str, size: float = 11) -> tuple[str, float]:
    """Return one entry of a legend as (SVG, total width): the SVG `symbol`, which is `width` pixels
    wide, followed by the label `words`, centred on y = 0.
    """
    label = text(width + 5, size * 0.36, words, size, theme.MUTED)
    return symbol + label, width + 5 + WIDER_FONT * text_width(words, size)
