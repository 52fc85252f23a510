"""SVG elements as text, kept to the subset that browsers and QtSvg draw alike."""

import textwrap
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from html import escape

from permgl.support import theme
from permgl.support.errors import printable
from permgl.support.text.phrases import isolated

FONTS = f"{theme.FONT}, Arial, sans-serif"


def document(width: float, height: float, parts: Iterable[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height:g}" '
        f'viewBox="0 0 {width:g} {height:g}" font-family="{FONTS}">'
        f"{''.join(parts)}</svg>"
    )


def element(tag: str, content: str = "", /, **attributes: float | str) -> str:
    """Underscores in attributes become hyphens. Only `text` and `tip` may carry users' words."""
    pairs = " ".join(
        f'{name.replace("_", "-")}="{value if isinstance(value, str) else round(value, 2)}"'
        for name, value in attributes.items()
    )
    return f"<{tag} {pairs}>{content}</{tag}>"


def text(
    x: float,
    y: float,
    words: str,
    size: float = 12,
    colour: str = theme.TEXT,
    anchor: str = "start",
    bold: bool = False,
) -> str:
    """One line of text whose baseline is at `y`."""
    weight = "bold" if bold else "normal"
    safe = escape(isolated(printable(words)), quote=False)
    return element(
        "text", safe, x=x, y=y, font_size=size, fill=colour, text_anchor=anchor, font_weight=weight
    )


def rect(x: float, y: float, width: float, height: float, fill: str, **more: float | str) -> str:
    return element("rect", x=x, y=y, width=width, height=height, fill=fill, **more)


def line(x1: float, y1: float, x2: float, y2: float, colour: str, width: float = 1) -> str:
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, stroke_width=width)


def circle(x: float, y: float, radius: float, fill: str, **more: float | str) -> str:
    return element("circle", cx=x, cy=y, r=radius, fill=fill, **more)


def polygon(corners: Iterable[tuple[float, float]], fill: str, **more: float | str) -> str:
    points = " ".join(f"{x:.2f},{y:.2f}" for x, y in corners)
    return element("polygon", points=points, fill=fill, **more)


def polyline(points: Iterable[tuple[float, float]], colour: str, width: float = 1) -> str:
    corners = " ".join(f"{x:.2f},{y:.2f}" for x, y in points)
    stroke = {"stroke": colour, "stroke_linejoin": "round", "stroke_linecap": "round"}
    return element("polyline", points=corners, fill="none", stroke_width=width, **stroke)


def tip(x: float, y: float, width: float, height: float, lines: Iterable[str]) -> str:
    """An unseen area over which a browser shows some lines of text."""
    words = escape("\n".join(map(printable, lines)), quote=False)
    box = {"x": x, "y": y, "width": width, "height": height}
    return element("rect", f"<title>{words}</title>", fill="none", pointer_events="all", **box)


def moved(x: float, y: float, content: str, turn: float = 0) -> str:
    return element("g", content, transform=f"translate({x:.2f} {y:.2f}) rotate({turn})")


def _ems(char: str) -> float:
    if unicodedata.east_asian_width(char) in "WF" or char in "mwMW%@…→":
        return 0.95
    if char in " .,:;'|!ijlI()·":
        return 0.27
    return (
        0.66 if char.isupper() else 0.4 if char in "frt-₁₂₃" else 0.5 if char in "csvxyz" else 0.59
    )


@lru_cache(1024)
def text_width(words: str, size: float = 12) -> float:
    """A slightly generous estimate; measuring needs a font engine, which computing never loads."""
    return size * sum(map(_ems, printable(words)))


def elide(words: str, room: float, size: float = 12) -> str:
    """Shorten in the middle, since columns' names often differ only at the end."""
    keep = min(len(words), int(room / (0.27 * size)) + 1)
    short = words
    while keep > 1 and text_width(short, size) > room + 0.01:
        keep -= 1
        short = f"{words[: keep - keep // 3]}…{words[len(words) - keep // 3 :]}"
    return short


def wrap(words: str, room: float, size: float = 12, lines: int = 3) -> list[str]:
    """Break text into at most `lines` lines that fit `room`."""
    per_line = int(len(words) * room / max(1.0, text_width(words, size)))
    return textwrap.wrap(words, max(8, per_line), max_lines=lines, placeholder=" …")


def flow(items: Iterable[tuple[str, float]], room: float, pitch: float) -> tuple[str, float]:
    """Set drawings of known widths like words, wrapping at `room`. Returns them and the height."""
    parts, x, y = [], 0.0, 0.0
    for drawing, width in items:
        if x and x + width > room:
            x, y = 0.0, y + pitch
        parts.append(moved(x, y, drawing))
        x += width + 12
    return "".join(parts), y + pitch if parts else 0


def keyed(symbol: str, width: float, words: str, size: float = 11) -> tuple[str, float]:
    """A key's entry for `flow`: a symbol, centred on y = 0, and its meaning."""
    label = text(width + 5, size * 0.36, words, size, theme.MUTED)
    return symbol + label, width + 5 + text_width(words, size)
