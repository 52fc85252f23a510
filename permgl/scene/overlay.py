"""The scene's captions and cards, as SVG."""

from collections.abc import Sequence

from permgl.playback import words
from permgl.report.chart import svg
from permgl.scene import legend
from permgl.scene.layout import HEADER
from permgl.scene.picture import Picture
from permgl.scene.scatter import Drawn
from permgl.support import theme


def header(picture: Picture, width: float) -> str:
    """The caption, the scores, a sentence, and the key to the colours."""
    replay, frame = picture.cloud.replay, picture.frame
    score, *others = words.scores(replay, frame)
    room = width - svg.text_width(score, 16) - 16
    title = svg.elide(words.title(replay, frame, picture.previewing), room, 19.5)
    parts = [svg.text(0, 29, title, 18, bold=True), svg.text(width, 29, score, 15, anchor="end")]
    second = others[0] if others else ""
    parts.append(svg.text(width, 49, second, 12.5, theme.MUTED, "end"))
    sentence = words.explanation(picture.cloud, frame, picture.columns, picture.previewing)
    # The room does not depend on the digits, so that the sentence keeps its breaks.
    taken = (
        svg.text_width(f"{replay.result.others[0].metric_label} 0.000 → 0.000", 13) if others else 0
    )
    lines = svg.wrap(sentence, width - taken - 16 * bool(others), 12.5, 2)
    for index, line in enumerate(lines):
        baseline = 49 if len(lines) == 1 else 47 + 15 * index
        parts.append(svg.text(0, baseline, line, 12.5, theme.MUTED))
    return svg.document(width, HEADER, [*parts, svg.moved(0, 76, legend.colours(picture, width))])


def sampling(picture: Picture, drawn: Drawn) -> str:
    """Says so whenever the scatter shows fewer rows than were scored."""
    shown, rows = picture.shown.size, picture.cloud.replay.result.rows
    remarks = [f"showing {shown:,} of {rows:,} rows"] if shown < rows else []
    if picture.shown is not picture.cloud:
        remarks[0] += ", whose predictions were kept"
    if picture.look.reads_predictions and picture.output is None:
        remarks.append("the labels of several outputs cannot be plotted")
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
