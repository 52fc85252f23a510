"""Draws the legends of the scatter's colours, lines and symbols, as SVG."""

import math

from permgl.playback import words
from permgl.playback.cloud import Cloud
from permgl.playback.mean_prediction import Shading
from permgl.playback.picture import Picture
from permgl.playback.replay import Output
from permgl.playback.row_predictions import UNCHANGED
from permgl.report.chart import svg
from permgl.report.chart.names import shortened
from permgl.scene import rates
from permgl.scene.layout import FOOTER
from permgl.scene.scatter import FLOOR, SHAPED, Drawn
from permgl.support import theme

Entry = tuple[str, float]  # a drawing that is centred on y = 0, and its width

HINT = "Drag to move, scroll to zoom"
LINE = 14  # the height of a line of the footer
GAP = 12  # between entries, as `svg.flow` sets them

# The outlines of shaders/shape.frag, after the circle.
_HALF_CROSS = [(-1.5, -4.5), (1.5, -4.5), (1.5, -1.5), (4.5, -1.5), (4.5, 1.5), (1.5, 1.5)]
_OUTLINES = (
    [(0, -4.5), (4.6, 3.6), (-4.6, 3.6)],
    [(-3.5, -3.5), (3.5, -3.5), (3.5, 3.5), (-3.5, 3.5)],
    [(0, -4.7), (4.7, 0), (0, 4.7), (-4.7, 0)],
    _HALF_CROSS + [(-x, -y) for x, y in _HALF_CROSS],
)


def colour_key(picture: Picture, width: float) -> str:
    """Return the legend of the points' colours as one line of SVG, centred on y = 0 and at most
    `width` wide: each outcome (right, broken and so on) with its number of rows or, when points are
    coloured by the change in prediction, that colour scale.
    """
    if picture.change is not None:
        return _change_key(picture.cloud, picture.change, width)
    parts = []
    x = 0.0
    for outcome, name, count in words.tally(picture):
        number = f"{count:,}"
        parts.append(svg.circle(x + 5, 0, 5, picture.outcome_colours[outcome]))
        parts.append(svg.text(x + 16, 4.5, number, 13, bold=True))
        x += 20 + svg.text_width(number, 13)
        parts.append(svg.text(x, 4.5, name, 13, theme.MUTED))
        x += svg.text_width(name, 13) + 16
    return _scaled("".join(parts), min(1, width / max(1, x - 16)))


def footer(picture: Picture, drawn: Drawn, width: float) -> str:
    """Return the SVG legend under the plots, `width` layout units wide, for the scatter's curves,
    shading and symbols, with a hint on using the mouse. `drawn` says how the points were rendered.
    """
    entries = _entries(picture, drawn)
    if picture.hint:
        entries.append(("", svg.text_width(HINT, 11)))  # keeps room for it on the last line
    widest = max((entry[1] for entry in entries), default=0)
    # A crowded key shrinks until two lines hold it.
    for shrink in (1, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7):
        room = width / shrink
        key, height = svg.flow(entries, room, LINE)
        if height <= 2 * LINE and widest <= room:
            break
    if picture.hint:
        key += svg.text(room, height - LINE + 4, HINT, 11, theme.MUTED, "end")
    top = 8 if height > LINE else FOOTER - 16
    return svg.document(width, FOOTER, [svg.moved(0, top, _scaled(key, shrink))])


def _entries(picture: Picture, drawn: Drawn) -> list[Entry]:
    """Return the legend entries under the scatter: one for each curve, shading, symbol or colour
    scale in use, and perhaps the rule by which a row counts as wrong.
    """
    cloud = picture.cloud
    by_outcome = picture.change is None
    entries = []
    if isinstance(picture.columns[1], Output):
        entries.append(_effect_key(picture))
    if picture.shading:
        entries.append(_shading_key(picture.shading))
    if picture.frame.followed:
        stem = svg.line(0, 0, 10, 0, theme.TEXT, 1.5)
        ring = svg.circle(14, 0, 4, "none", stroke=theme.TEXT, stroke_width=1.5)
        entries.append(svg.keyed(stem + ring, 19, "an example row, moved from its real value"))
    if drawn.boundary:
        dashes = svg.line(0, 0, 6, 0, theme.TEXT, 1.5) + svg.line(10, 0, 16, 0, theme.TEXT, 1.5)
        entries.append(svg.keyed(dashes, 16, words.boundary(cloud.replay, picture.columns)))
    if drawn.rates:
        example = svg.moved(13, 0, rates.label(0.25))
        entries.append(svg.keyed(example, 26, words.rate(picture)))
    if drawn.peak:
        colour = theme.TEAL if by_outcome else theme.MUTED
        most = f"{float(f'{drawn.peak:.2g}'):,.0f}+ rows to a dot"
        entries.append(_ramp("rows", [(colour, FLOOR), (colour, 1)], "1", most))
    if picture.by_class and len(cloud.classes) > 1:
        entries.append(_class_key(cloud, drawn.size >= SHAPED))
    rule = words.rule(cloud.replay)
    if by_outcome and rule:
        entries.append(_plain(rule))
    return entries


def _scaled(drawing: str, factor: float) -> str:
    return svg.element("g", drawing, transform=f"scale({factor:.3f})")


def _joined(entries: list[Entry]) -> Entry:
    """Join several (SVG, width) legend entries side by side into one, so that they share a line."""
    width = sum(entry[1] + GAP for entry in entries) - GAP
    return svg.flow(entries, math.inf, 0)[0], width


def _plain(text: str) -> Entry:
    """Return an (SVG, width) legend entry that has only `text`, and no symbol."""
    return svg.keyed("", -5, text)


def _ramp(name: str, stops: list[tuple[str, float]], low: str, high: str) -> Entry:
    """Return a legend entry with a gradient bar between two (colour, opacity) `stops`, labelled
    `low` and `high` at its ends. `name` is the gradient's SVG id.
    """
    gradient = ""
    for offset, (colour, opacity) in enumerate(stops):
        gradient += svg.element("stop", offset=offset, stop_color=colour, stop_opacity=opacity)
    start = svg.text_width(low, 11) + 4
    symbol = svg.element("linearGradient", gradient, id=name)
    symbol += svg.text(0, 4, low, 11, theme.MUTED)
    symbol += svg.rect(start, -5.5, 48, 11, f"url(#{name})", rx=3)
    return svg.keyed(symbol, start + 48, high)


def _change_key(cloud: Cloud, output: int, width: float) -> str:
    """Return an SVG legend, at most `width` wide, of the colours that show how far a shuffle
    lowered or raised each row's prediction of the model output with index `output`.
    """
    predictions = cloud.predictions
    if predictions.labels_only:
        subject = svg.elide(predictions.subject(output), 120, 12)
        meanings = {0: f"no longer {subject}", UNCHANGED: "neither", 6: f"turns into {subject}"}
        entries = []
        for step, meaning in meanings.items():
            entries.append(svg.keyed(svg.circle(5, 0, 4.5, theme.CHANGES[step]), 10, meaning, 12))
        return svg.flow(entries, math.inf, 0)[0]

    sizes = [f"{edge:,.10g}" for edge in predictions.edges(output)]
    marks = [f"−{size}" for size in reversed(sizes)] + [f"+{size}" for size in sizes]
    pitch = max(svg.text_width(mark, 10.5) for mark in marks) + 10
    parts = []
    for index, colour in enumerate(theme.CHANGES):
        parts.append(svg.rect(index * pitch, -10, pitch, 8, colour))
    for index, mark in enumerate(marks, 1):
        parts.append(svg.line(index * pitch, -10, index * pitch, 1, theme.BACKGROUND))
        parts.append(svg.text(index * pitch, 10, mark, 10.5, theme.MUTED, "middle"))
    room = max(60, width - pitch * len(theme.CHANGES) - 10)
    name = svg.elide(f"change in {predictions.name(output)}", room, 12)
    scale = svg.moved(svg.text_width(name, 12) + 8, 0, "".join(parts))
    return svg.text(0, 2, name, 12, theme.MUTED) + scale


def _effect_key(picture: Picture) -> Entry:
    """Return the (SVG, width) legend entry for the mean-prediction curve, or one that says why
    there is no curve.
    """
    text = words.effect_line(picture.cloud, picture.columns)
    if picture.cloud.effect_line(picture.columns) is None:
        return _plain(text)
    band = svg.rect(0, -4.5, 16, 9, theme.TEXT, fill_opacity=0.3)
    return svg.keyed(band + svg.line(0, 0, 16, 0, theme.TEXT, 2), 16, text)


def _shading_key(shading: Shading) -> Entry:
    """Return the (SVG, width) legend entry for the scatter's background: the colour scale of the
    mean prediction, and the line at a probability of 50% if there is one.
    """
    stops = [(colour, 1.0) for colour in theme.SURFACE]
    meaning = f"{svg.elide(shading.name, 260, 11)}, averaged over the other columns:"
    entries = [_plain(meaning), _ramp("surface", stops, shading.low, shading.high)]
    if len(shading.contour):
        entries.append(svg.keyed(svg.line(0, 0, 16, 0, theme.TEXT, 1.5), 16, shading.cut))
    return _joined(entries)


def _class_key(cloud: Cloud, shaped: bool) -> Entry:
    """Return an (SVG, width) legend entry with two sample points for each true class: in the
    class's shade of teal (predicted rightly), and in its shade of red (made wrong by a shuffle). If
    `shaped`, each class also has its own marker shape.
    """

    def point(index: int, colour: str) -> str:
        if shaped and index:
            return svg.polygon(_OUTLINES[index - 1], colour)
        return svg.circle(0, 0, 4, colour)

    replay = cloud.replay
    heading = f"true {replay.problem.target}:" if replay.problem.labelled else "unshuffled label:"
    entries = [_plain(svg.elide(heading, 130, 11))]
    labels = tuple(map(str, cloud.classes))
    for index, label in enumerate(labels):
        teal, red = theme.CLASS_SHADES[index]
        pair = svg.moved(5, 0, point(index, teal)) + svg.moved(16, 0, point(index, red))
        entries.append(svg.keyed(pair, 21, shortened(label, labels, 80, 11)))
    return _joined(entries)
