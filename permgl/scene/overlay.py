"""The scene's captions, legends and cards, as SVG."""

from collections.abc import Sequence

from permgl import theme
from permgl.playback import words
from permgl.playback.cloud import Cloud
from permgl.report.chart import svg
from permgl.scene.density import FLOOR
from permgl.scene.glyphs import SHAPED
from permgl.scene.layout import FOOTER, HEADER
from permgl.scene.picture import Picture
from permgl.scene.scatter import Drawn

# The outlines of shaders/shape.frag, after the circle.
_CROSS = [(-1.5, -4.5), (1.5, -4.5), (1.5, -1.5), (4.5, -1.5), (4.5, 1.5), (1.5, 1.5)]
_OUTLINES = (
    [(0, -4.5), (4.6, 3.6), (-4.6, 3.6)],
    [(-3.5, -3.5), (3.5, -3.5), (3.5, 3.5), (-3.5, 3.5)],
    [(0, -4.7), (4.7, 0), (0, 4.7), (-4.7, 0)],
    _CROSS + [(-x, -y) for x, y in _CROSS],
)


def header(picture: Picture, width: float) -> str:
    """The caption, the score, a sentence, and the legend with its counts."""
    study, frame = picture.cloud.study, picture.frame
    score = words.score(study, frame)
    room = width - svg.text_width(score, 16) - 16
    title = svg.elide(words.title(study, frame, picture.previewing), room, 19.5)
    parts = [svg.text(0, 29, title, 18, bold=True), svg.text(width, 29, score, 15, anchor="end")]
    lines = svg.wrap(words.explanation(study, frame, picture.previewing), width, 12.5, 2)
    for index, line in enumerate(lines):
        baseline = 52 if len(lines) == 1 else 47 + 15 * index
        parts.append(svg.text(0, baseline, line, 12.5, theme.MUTED))
    counts = words.counts(study, frame.trial if frame.landed else None)
    widest = svg.text_width(f"{sum(counts):,}", 13)
    x = 0.0
    for count, name, colour in zip(counts, words.outcomes(study), theme.OUTCOMES, strict=False):
        parts.append(svg.circle(x + 5, 76, 4.5, colour))
        parts.append(svg.text(x + 15, 80.5, name, 12, theme.MUTED))
        x += 19 + svg.text_width(name, 12)
        parts.append(svg.text(x, 80.5, f"{count:,}", 12, bold=True))
        x += widest + 14
    return svg.document(width, HEADER, parts)


def footer(picture: Picture, drawn: Drawn, boundary: bool, width: float) -> str:
    """The key to whatever else is on the scatter."""
    cloud, study = picture.cloud, picture.cloud.study
    rule = study.trace.miss_rule
    miss = "wrong" if study.result.labelled else "moved"
    entries = [svg.keyed("", -5, f"counted as {miss}: {rule}")] if rule else []
    entries += _density_key(drawn.peak) if drawn.peak else []
    entries += _class_key(cloud, drawn.size >= SHAPED) if len(cloud.classes) > 1 else []
    if boundary:
        others = (c for c in range(study.target_column) if c not in picture.columns)
        held = ", ".join(f"{study.column_name(column)} = 0" for column in others)
        line = "".join(svg.line(x, 0, x + 6, 0, theme.TEXT, 1.5) for x in (0, 10))
        entries.append(svg.keyed(line, 16, f"model's boundary, {held} slice"))
    key, height = svg.flow(entries, width, 14)
    return svg.document(width, FOOTER, [svg.moved(0, 7 if height > 14 else 14, key)])


def _class_key(cloud: Cloud, shaped: bool) -> list[tuple[str, float]]:
    """Each class in its teal and its red."""

    def point(index: int, colour: str) -> str:
        if shaped and index:
            return svg.polygon(_OUTLINES[index - 1], colour)
        return svg.circle(0, 0, 4, colour)

    which = "true" if cloud.study.result.labelled else "unshuffled"
    entries = [svg.keyed("", -5, svg.elide(f"{which} {cloud.study.problem.target}:", 130, 11))]
    for index, (label, shades) in enumerate(zip(cloud.classes, theme.CLASS_SHADES, strict=False)):
        pair = (svg.moved(5 + 11 * i, 0, point(index, colour)) for i, colour in enumerate(shades))
        entries.append(svg.keyed("".join(pair), 21, svg.elide(str(label), 80, 11)))
    return entries


def _density_key(peak: float) -> list[tuple[str, float]]:
    def ramp(
        name: str, stops: Sequence[tuple[str, float]], low: str, high: str
    ) -> tuple[str, float]:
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
    return [
        ramp("rows", [(theme.TEAL, FLOOR), (theme.TEAL, 1)], "1", most),
        ramp("hue", [(colour, 1) for colour in theme.RAMP], "0%", "100% broken"),
        svg.keyed(svg.rect(0, -1.5, 3, 3, theme.RED), 3, "lone broken row"),
    ]


def sampling(picture: Picture, drawn: Drawn) -> str:
    """Says so whenever the scatter shows fewer rows than were scored."""
    shown, rows = picture.cloud.size, picture.cloud.study.result.rows
    remarks = [f"showing {shown:,} of {rows:,} rows"] if shown < rows else []
    if drawn.share < 1:
        remarks.append(f"sample of {100 * drawn.share:.2g}%" if drawn.share < 0.99 else "sample")
    return " · ".join(remarks)


def card(lines: Sequence[str], dot: str | None = None, size: float = 12) -> str:
    """Lines of text on a raised card. With a `dot` of colour, the first is a heading."""
    lines = [svg.elide(line, 520, size) for line in lines]
    width = max(svg.text_width(line, size) for line in lines) + (40 if dot else 20)
    height = 1.45 * size * len(lines) + 11
    parts = [_plate(width, height)]
    for index, line in enumerate(lines):
        heading = bool(dot) and index == 0
        baseline = 5.5 + 1.45 * size * index + 1.08 * size
        parts.append(svg.text(24 if heading else 10, baseline, line, size, bold=heading))
    if dot:
        parts.append(svg.circle(14, 5.5 + 0.72 * size, 4.5, dot))
    return svg.document(round(width), round(height), parts)


def key_list(keys: Sequence[tuple[str, str]]) -> str:
    width, height = 400, 54 + 21 * len(keys)
    parts = [_plate(width, height), svg.text(20, 30, "Keys", 15, bold=True)]
    for index, (key, meaning) in enumerate(keys):
        parts.append(svg.text(104, 54 + 21 * index, key, 12.5, theme.HIGHLIGHT, "end", bold=True))
        parts.append(svg.text(118, 54 + 21 * index, meaning, 12.5))
    return svg.document(width, height, parts)


def ring(colour: str) -> str:
    outline = svg.circle(11, 11, 8, "none", stroke=theme.BACKGROUND, stroke_width=5)
    inner = svg.circle(11, 11, 8, "none", stroke=theme.TEXT, stroke_width=2)
    return svg.document(22, 22, [outline, inner, svg.circle(11, 11, 3.5, colour)])


def _plate(width: float, height: float) -> str:
    inner = (0.5, 0.5, round(width) - 1, round(height) - 1)
    return svg.rect(*inner, theme.RAISED, rx=6, stroke=theme.LINE, fill_opacity=0.96)


def notice(message: str) -> str:
    return card(svg.wrap(message, 480, 13, 8), size=13)
