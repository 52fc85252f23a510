"""From a result to the chart's bars and words."""

import numpy as np

from permgl.analysis.importances import Importances
from permgl.report.chart import draw
from permgl.report.chart.bars import Bar, Chart
from permgl.text import numbers

WIDTH = 680


def bar(result: Importances, feature: int) -> Bar:
    """A feature with all its trials landed."""
    low, high = result.interval[feature].tolist()
    return Bar(
        result.features[feature],
        tuple(result.drops[feature].tolist()),
        result.repeats,
        (low, high) if np.isfinite(low + high) else None,
        bool(result.indistinct[feature]),
    )


def span(*arrays: np.ndarray) -> tuple[float, float]:
    values = np.concatenate([np.ravel(array) for array in arrays])
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)


def chart(result: Importances, bars: tuple[Bar, ...], footer: str = "") -> Chart:
    kind = "Conditional importance" if result.conditional else "Importance"
    facts = [f"baseline {numbers.short(result.baseline)}"] if result.labelled else []
    if np.isfinite(result.constant):
        facts.append(f"constant guess {numbers.short(result.constant)}")
    if result.positive is not None:
        facts.append(f"positive class {result.positive}")
    facts += [f"{result.rows:,} rows", f"K = {result.repeats}", f"seed {result.seed}"]
    # No-break spaces keep each fact on one line.
    line = " · ".join(fact.replace(" ", "\N{NO-BREAK SPACE}") for fact in facts)
    reach = span(result.drops, result.interval, result.mean - result.std, result.mean + result.std)
    return Chart(
        f"{kind}: {result.measure}", line, bars, reach, result.null, footer, result.warnings
    )


def left_out(count: int) -> str:
    return f"and {count:,} more, none of them larger" if count > 0 else ""


def result_svg(result: Importances, most: int = 20) -> str:
    """The finished chart of the `most` most important features."""
    bars = tuple(bar(result, feature) for feature in result.ranking[:most])
    finished = chart(result, bars, left_out(len(result.features) - most))
    return draw.render(finished, WIDTH, draw.natural_height(finished, WIDTH))
