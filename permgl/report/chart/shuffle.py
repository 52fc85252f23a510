"""A shuffle's grid, before and after: a disc for each cell, coloured by its share of misses."""

import numpy as np

from permgl.analysis.grid import Grid, Side
from permgl.report.chart import svg
from permgl.report.chart.effect import ticks_along
from permgl.support import theme
from permgl.support.text import numbers

WIDTH, MARGIN, GAP, TOP, TALL = 680, 8, 18, 28, 236
# A step of colour starts at each of these shares of misses.
SHARES = 0.0, 0.1, 0.2, 0.35, 0.5


def shuffle_svg(grid: Grid, scores: tuple[str, str]) -> str:
    """Two panels on the same axes, each with its score in words, and a key."""
    up = _ticks(grid.up, TALL)
    labels = max((svg.text_width(label, 10) for _, label in up), default=0)
    left = MARGIN + 20 + labels + 6
    wide = (WIDTH - MARGIN - left - GAP) / 2
    across = _ticks(grid.across, wide)
    longest = max((svg.text_width(label, 10) for _, label in across), default=0)
    slanted = bool(grid.across.levels) and longest > wide / grid.across.cells - 4
    bottom = TOP + TALL + (0.72 * longest + 16 if slanted else 18)
    name = svg.elide(grid.up.name, TALL, 11.5)
    parts = [
        svg.rect(0, 0, WIDTH, bottom + 46, theme.PANEL, rx=8),
        svg.moved(MARGIN + 11, TOP + TALL / 2, svg.text(0, 0, name, 11.5, anchor="middle"), -90),
        *(
            svg.text(left - 5, TOP + TALL * (1 - at) + 3.5, t, 10, theme.MUTED, "end")
            for at, t in up
        ),
    ]
    for stage, title in enumerate(("As they are", "After the shuffle")):
        panel = [
            svg.text(0, TOP - 9, title, 12, bold=True),
            svg.text(wide, TOP - 9, svg.elide(scores[stage], wide - 116), 12, anchor="end"),
            svg.rect(0, TOP, wide, TALL, "none", stroke=theme.LINE),
            *_discs(grid, stage, wide),
        ]
        for at, label in across:
            words = svg.text(0, 0, label, 10, theme.MUTED, "end" if slanted else "middle")
            panel.append(svg.line(at * wide, TOP + TALL, at * wide, TOP + TALL + 3, theme.FAINT))
            panel.append(svg.moved(at * wide + 3 * slanted, TOP + TALL + 14, words, -45 * slanted))
        name = svg.elide(grid.across.name, wide - 70, 11.5) + ", shuffled" * stage
        panel.append(svg.text(wide / 2, bottom + 12, name, 11.5, anchor="middle"))
        parts.append(svg.moved(left + stage * (wide + GAP), 0, "".join(panel)))
    steps = ["under 10%", *(f"{share:.0%}" for share in SHARES[1:-1]), "50% or more"]
    entries = [svg.keyed("", -5, "Rows missed:")]
    entries += [
        svg.keyed(svg.circle(5, 0, 5, c), 10, t) for c, t in zip(theme.RAMP, steps, strict=True)
    ]
    entries.append(svg.keyed("", 6, "Larger discs hold more rows"))
    parts.append(svg.moved(MARGIN, bottom + 35, svg.flow(entries, WIDTH, 14)[0]))
    return svg.document(WIDTH, bottom + 46, parts)


def _discs(grid: Grid, stage: int, wide: float) -> list[str]:
    width, height = wide / grid.across.cells, TALL / grid.up.cells
    largest, discs = 0.52 * min(width, height, 60), []
    full = np.quantile(grid.rows[grid.rows > 0], 0.9)  # a few crowded cells must not dwarf the rest
    for row, column in np.argwhere(grid.rows[stage]).tolist():
        rows, missed = grid.rows[stage, row, column], grid.missed[stage, row, column]
        colour = theme.RAMP[int(np.searchsorted(SHARES, missed / rows, "right")) - 1]
        radius = max(1.8, largest * float(np.sqrt(min(1, rows / full))))
        discs.append(
            svg.circle((column + 0.5) * width, TOP + TALL - (row + 0.5) * height, radius, colour)
        )
    return discs


def _ticks(side: Side, length: float) -> list[tuple[float, str]]:
    """Labels, each with its share of the way along."""
    if side.levels:
        names = (svg.elide(numbers.cell(level), 90, 10) for level in side.levels)
        return [((place + 0.5) / side.cells, name) for place, name in enumerate(names)]
    found = ticks_along(side.low, side.high, length, side.kind)
    shares = (((value - side.low) / (side.high - side.low), label) for value, label in found)
    return [(share, label) for share, label in shares if share < 0.95]  # clear of the next panel
