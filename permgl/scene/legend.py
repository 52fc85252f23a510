"""The keys to the scene's colours and marks, as SVG."""

import math
from collections.abc import Sequence

from permgl.playback import words
from permgl.playback.cloud import Cloud
from permgl.playback.outputs import UNCHANGED
from permgl.playback.replay import Output
from permgl.report.chart import svg
from permgl.report.chart.names import shortened
from permgl.scene import rates
from permgl.scene.density import FLOOR
from permgl.scene.glyphs import SHAPED
from permgl.scene.layout import FOOTER
from permgl.scene.picture import Picture
from permgl.scene.scatter import Drawn
from permgl.support import theme

Entry = tuple[str, float]  # a drawing that is centred on y = 0, and its width

# The outlines of shaders/shape.frag, after the circle.
_CROSS = [(-1.5, -4.5), (1.5, -4.5), (1.5, -1.5), (4.5, -1.5), (4.5, 1.5), (1.5, 1.5)]
_OUTLINES = (
    [(0, -4.5), (4.6, 3.6), (-4.6, 3.6)],
    [(-3.5, -3.5), (3.5, -3.5), (3.5, 3.5), (-3.5, 3.5)],
    [(0, -4.7), (4.7, 0), (0, 4.7), (-4.7, 0)],
    _CROSS + [(-x, -y) for x, y in _CROSS],
)


def colours(picture: Picture, width: float) -> str:
    """One line, centred on y = 0: the outcomes with their counts, or the steps of change."""
    replay, frame = picture.cloud.replay, picture.frame
    if picture.change is not None:
        return _change_key(picture.cloud, picture.change, width)
    counts = words.counts(replay, frame.trial if frame.landed else None)
    widest = svg.text_width(f"{sum(counts):,}", 13)
    parts, x = [], 0.0
    for count, name, colour in zip(counts, words.outcomes(replay), theme.OUTCOMES, strict=False):
        parts += [svg.circle(x + 5, 0, 4.5, colour), svg.text(x + 15, 4.5, name, 12, theme.MUTED)]
        x += 19 + svg.text_width(name, 12)
        parts.append(svg.text(x, 4.5, f"{count:,}", 12, bold=True))
        x += widest + 14
    return "".join(parts)


def footer(picture: Picture, drawn: Drawn, width: float) -> str:
    """The key to whatever else is on the scatter."""
    cloud, replay, plain = picture.cloud, picture.cloud.replay, picture.change is None
    entries = _curve_key(picture) if isinstance(picture.columns[1], Output) else []
    if drawn.boundary:
        line = "".join(svg.line(x, 0, x + 6, 0, theme.TEXT, 1.5) for x in (0, 10))
        entries.append(svg.keyed(line, 16, words.boundary(replay, picture.columns)))
    if drawn.rates:
        what = words.outcomes(replay)[1] if picture.frame.landed else "wrong"
        entries.append(
            svg.keyed(svg.moved(13, 0, rates.label(0.25)), 26, f"of a cell's rows {what}")
        )
    if drawn.peak:
        entries += _density_key(drawn.peak, words.outcomes(replay)[1] if plain else None)
    if plain and len(cloud.classes) > 1:
        entries.append(_class_key(cloud, drawn.size >= SHAPED))
    if plain and (rule := words.rule(replay)):
        entries.append(_plain(rule))
    key, height = svg.flow(entries, width, 14)
    # A crowded key shrinks until its two lines hold it.
    shrink = 1.0
    while height > 28 and shrink > 0.7:
        shrink -= 0.05
        key, height = svg.flow(entries, width / shrink, 14)
    key = svg.element("g", key, transform=f"scale({shrink:.2f})")
    return svg.document(width, FOOTER, [svg.moved(0, 7 if height > 14 else 14, key)])


def _plain(text: str) -> Entry:
    return svg.keyed("", -5, text)


def _change_key(cloud: Cloud, output: int, width: float) -> str:
    outputs = cloud.outputs
    if outputs.labels_only:
        subject = svg.elide(outputs.subject(output), 120, 12)
        steps = {0: f"no longer {subject}", UNCHANGED: "neither", 6: f"turns into {subject}"}
        dots = ((svg.circle(5, 0, 4.5, theme.CHANGES[step]), text) for step, text in steps.items())
        return svg.flow((svg.keyed(dot, 10, text, 12) for dot, text in dots), math.inf, 0)[0]
    sizes = [f"{edge:,.10g}" for edge in outputs.edges(output)]
    marks = [*(f"−{size}" for size in reversed(sizes)), *(f"+{size}" for size in sizes)]
    step = max(svg.text_width(mark, 10.5) for mark in marks) + 10
    room = max(60, width - step * len(theme.CHANGES) - 10)
    name = svg.elide(f"change in {outputs.name(output)}", room, 12)
    parts = [svg.rect(i * step, -10, step, 8, colour) for i, colour in enumerate(theme.CHANGES)]
    for index, mark in enumerate(marks, 1):
        parts.append(svg.line(index * step, -10, index * step, 1, theme.BACKGROUND))
        parts.append(svg.text(index * step, 10, mark, 10.5, theme.MUTED, "middle"))
    scale = svg.moved(svg.text_width(name, 12) + 8, 0, "".join(parts))
    return svg.text(0, 2, name, 12, theme.MUTED) + scale


def _curve_key(picture: Picture) -> list[Entry]:
    text = words.curve(picture.cloud, picture.columns)
    if picture.cloud.curve(picture.columns) is None:
        return [_plain(text)]
    band = svg.rect(0, -4.5, 16, 9, theme.TEXT, fill_opacity=0.3)
    return [svg.keyed(band + svg.line(0, 0, 16, 0, theme.TEXT, 2), 16, text)]


def _class_key(cloud: Cloud, shaped: bool) -> Entry:
    """Each class in its teal and its red, as one entry, so that no line break parts them."""

    def point(index: int, colour: str) -> str:
        if shaped and index:
            return svg.polygon(_OUTLINES[index - 1], colour)
        return svg.circle(0, 0, 4, colour)

    problem = cloud.replay.problem
    heading = f"true {problem.target}:" if problem.labelled else "unshuffled label:"
    entries = [_plain(svg.elide(heading, 130, 11))]
    labels = tuple(map(str, cloud.classes))
    for index, (label, shades) in enumerate(zip(labels, theme.CLASS_SHADES, strict=False)):
        pair = (svg.moved(5 + 11 * i, 0, point(index, colour)) for i, colour in enumerate(shades))
        entries.append(svg.keyed("".join(pair), 21, shortened(label, labels, 80, 11)))
    return svg.flow(entries, math.inf, 0)[0], sum(width + 12 for _, width in entries) - 12


def _density_key(peak: float, broken: str | None) -> list[Entry]:
    """`broken` is the word for red rows; None where the colours tell the change."""

    def ramp(name: str, stops: Sequence[tuple[str, float]], low: str, high: str) -> Entry:
        gradient = "".join(
            svg.element(
                "stop", offset=i / (len(stops) - 1), stop_color=colour, stop_opacity=opacity
            )
            for i, (colour, opacity) in enumerate(stops)
        )
        start, length = svg.text_width(low, 11) + 4, 16 * len(stops) + 12
        symbol = svg.element("linearGradient", gradient, id=name)
        symbol += svg.text(0, 4, low, 11, theme.MUTED)
        symbol += svg.rect(start, -5.5, length, 11, f"url(#{name})", rx=3)
        if name == "hue":  # the scale is a square root, so its middle is worth naming
            symbol += svg.text(start + length / 2, 3.5, "25%", 9.5, theme.BACKGROUND, "middle")
        return svg.keyed(symbol, start + length, high)

    most = f"{float(f'{peak:.2g}'):,.0f}+ rows a cell (log)"
    if broken is None:
        grey = [(theme.MUTED, FLOOR), (theme.MUTED, 1)]
        return [ramp("rows", grey, "1", most), _plain("a cell mixes its rows' colours")]
    return [
        ramp("rows", [(theme.TEAL, FLOOR), (theme.TEAL, 1)], "1", most),
        ramp("hue", [(colour, 1) for colour in theme.RAMP], "0%", f"100% {broken}"),
        svg.keyed(svg.rect(0, -1.5, 3, 3, theme.RED), 3, f"lone {broken} row"),
    ]
