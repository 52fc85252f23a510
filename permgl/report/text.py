"""A result as a table for people. Users' text stays text."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from permgl.analysis.curves import Effect
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.importances import MOST_EFFECTS, MOST_REGIONS, Columns
from permgl.support.errors import printable
from permgl.support.text.numbers import cell, number

GLANCE = 20  # features in a repr or a notebook cell
FROM_A_SAMPLE = "These figures come from a random sample of the rows."
_LONGEST_WORDS = 40
_LEVELS_ACROSS = 6
_NO_WIDTH = "Mn", "Me", "Cf"  # marks on a letter, and joiners
_MARK, _DOUBT = "~", "?"


def remarks(result: Evaluation) -> list[str]:
    notes = [f"Note: {printable(note)}" for note in result.notes]
    return notes + [f"Warning: {printable(warning)}" for warning in result.warnings]


def table(result: Evaluation, limit: int | None = None) -> str:
    lines = heading(result)
    for each in (result, *result.others):
        cells, footnotes = cells_of(each, limit)
        lines += [
            "",
            scores(each),
            "",
            *aligned(cells, left=(0, -2) if "effect" in cells[0] else (0,)),
        ]
        lines += ["", *footnotes] if footnotes else []
    return "\n".join(lines)


def heading(result: Evaluation) -> list[str]:
    facts = [f"{result.rows:,} rows", f"K = {result.repeats}", f"seed {result.seed}"]
    facts += [] if result.folds is None else [f"{result.folds.shape[1]} folds"]
    facts += ["conditional shuffles"] if result.conditional else []
    facts += [] if result.positive is None else [f"positive class {printable(result.positive)}"]
    line = ", ".join([*facts, f"evaluator: {result.evaluator}"])
    return [printable(result.title), line] if result.title else [line]


def kind_of(result: Evaluation) -> str:
    return "Conditional importance" if result.conditional else "Importance"


def scores(result: Evaluation) -> str:
    metric = f"Metric: {printable(result.metric_label)}."
    if not result.labelled:
        return metric
    guess = f", constant guess {number(result.constant)}" * has_constant(result)
    return f"{metric} Baseline {number(result.baseline)}{guess}."


def has_constant(result: Evaluation) -> bool:
    """Whether a constant guess is a yardstick. Within one class it is perfect, and so is none."""
    return bool(np.isfinite(result.constant) and result.constant != result.best)


def cells_of(result: Evaluation, limit: int | None) -> tuple[list[list[str]], list[str]]:
    """The table's header and rows, and its footnotes."""
    mean, std, sem = result.mean, result.std, result.sem
    order, uncertain = result.ranking[:limit], result.uncertain
    like = float(np.abs(mean).max())
    cells = [["feature", "loss ratio" if result.ratio else "importance", "std", "sem"]]
    cells[0] += ["95% interval", ""]
    effects = {
        j: result.effect_of(j) for j in result.leading[: min(limit or MOST_EFFECTS, MOST_EFFECTS)]
    }
    described = any(effects.values())
    cells[0] += ["effect", "interaction"] * described
    for index in order:
        low, high = result.interval[index]
        cells.append(
            [
                printable(result.features[index]),
                *(number(values[index], like) for values in (mean, std, sem)),
                span(low, high, like),
                _MARK if result.indistinct[index] else _DOUBT if uncertain[index] else "",
                *(_effect_cells(effects.get(index)) if described else ()),
            ]
        )
    footnotes = []
    if len(order) < len(mean):
        footnotes.append(f"… and {len(mean) - len(order):,} more features; see to_frame()")
    if result.indistinct[order].any():
        footnotes.append(f"{_MARK} cannot be told from {'one' if result.ratio else 'zero'}")
    if effect := next(filter(None, effects.values()), None):
        footnotes.append(printable(f"effect: on the {effect.scale}"))
        footnotes.append("interaction: the share of the effect that depends on other columns")
    if uncertain[order].any():
        footnotes.append(f"{_DOUBT} too uncertain to size: it may be large, or may be chance")
    for index in order:
        name, members = result.features[index], result.members[index]
        if len(members) > 1 and name != " + ".join(members):
            footnotes.append(printable(f"{name}: {', '.join(members)}"))
    return cells, footnotes


def regions(result: Evaluation) -> list[str]:
    """Lines on where the leading features matter much more or less; none if they do not."""
    lines = []
    for feature in result.leading[:MOST_REGIONS]:
        if (found := result.region_table(feature)) and len(found["rule"]):
            measure = measure_of(result, found["metric"][0])
            title = printable(f"Where {result.features[feature]} matters ({measure})")
            lines += ["", title, "", *aligned(region_cells(found))]
    return lines


def region_cells(found: Columns) -> list[list[str]]:
    """A table of `Result.regions` as a header and rows."""
    like = float(np.abs(found["importance"]).max())
    return [["rule", "rows", "importance", "95% interval", "against all rows"]] + [
        [
            printable(rule),
            f"{rows:,}",
            number(importance, like),
            span(low, high, like),
            "" if np.isnan(relative) else f"{relative:z.1f}×",
        ]
        for rule, rows, importance, low, high, relative, _ in zip(*found.values(), strict=True)
    ]


def segments(result: Evaluation, column: str, found: Columns) -> list[str]:
    """A table of `Result.by` as lines: the features down, and a few levels at a time across."""
    count, order = len(result.features), result.ranking
    values, low, high = segment_arrays(found, count)[:, :, order]
    marks = np.where(np.isnan(low), _DOUBT, np.where((low <= 0) & (high >= 0), _MARK, " "))
    metrics, like = found["metric"][::count], float(np.abs(np.nan_to_num(values)).max())
    mixed = len(set(metrics)) > 1
    heads = zip(found["level"][::count], found["rows"][::count], metrics, strict=True)
    levels = [
        [
            *(printable(text) + "  " for text in (cell(level), f"{rows:,}", *[metric] * mixed)),
            *(f"{number(value, like)} {mark}" for value, mark in zip(own, signs, strict=True)),
        ]
        for (level, rows, metric), own, signs in zip(heads, values, marks, strict=True)
    ]
    names = [column, "rows", *["metric"] * mixed, *(result.features[j] for j in order)]
    measure = measure_of(result, " or ".join(dict.fromkeys(metrics)))
    lines = [printable(f"Importance by {column} ({measure})")]
    for start in range(0, len(levels), _LEVELS_ACROSS):
        across = zip(map(printable, names), *levels[start : start + _LEVELS_ACROSS], strict=True)
        lines += ["", *aligned(list(across))]
    meanings = {_MARK: "cannot be told from zero", _DOUBT: "has no interval"}
    footnotes = [f"{mark} {meaning}" for mark, meaning in meanings.items() if mark in marks]
    footnotes += [FROM_A_SAMPLE] * ("sampled" in found)
    return [*lines, "", *footnotes] if footnotes else lines


def segment_arrays(found: Columns, features: int) -> np.ndarray:
    """(3, levels, features): the importances of `Result.by`, and their intervals' two ends."""
    absent = np.full(len(found["rows"]), np.nan)  # the first release's results have no intervals
    columns = [found.get(key, absent) for key in ("importance", "low", "high")]
    return np.reshape(columns, (3, -1, features))


def measure_of(result: Evaluation, label: str) -> str:
    """What an importance within some rows is, under the metric with that label."""
    if label.startswith("negative ") and " or " not in label:
        return f"rise in {label.removeprefix('negative ')}"
    return f"{'drop in ' * result.labelled}{label}"


def span(low: float, high: float, like: float) -> str:
    """An interval, with the decimals that suit `like`."""
    return "n/a" if np.isnan(low) else f"{number(low, like)} to {number(high, like)}"


def aligned(cells: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Rows of cells as lines. All columns but those at `left` are set to the right."""
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lefts = {place % len(widths) for place in left}

    def padded(place: int, text: str) -> str:
        room = " " * (widths[place] - _width(text))
        return text + room if place in lefts else room + text

    return ["  ".join(map(padded, range(len(row)), row)).rstrip() for row in cells]


def _effect_cells(effect: Effect | None) -> list[str]:
    if effect is None:
        return ["", ""]
    share = "" if np.isnan(effect.interaction) else f"{effect.interaction:.0%}"
    words = effect.direction
    words = words if len(words) <= _LONGEST_WORDS else f"{words[: _LONGEST_WORDS - 1]}…"
    return [printable(words), share]


def _width(text: str) -> int:
    """The columns of a terminal that some text takes."""
    spacing = [char for char in text if unicodedata.category(char) not in _NO_WIDTH]
    return len(spacing) + sum(unicodedata.east_asian_width(char) in "WF" for char in spacing)
