"""Column-wise steps run once. A shuffle then moves each input's block of output columns."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from permgl.engine.calls import ModelError, stock_name
from permgl.engine.evaluators.base import Evaluator, Responses, Shuffle, baseline_of
from permgl.engine.evaluators.columnwise import origins
from permgl.parallel.threads import evenly
from permgl.tables.table import Table

MOST_BYTES = 1 << 30  # of the transformed table; a larger one is transformed batch by batch


def build(model: Any, table: Table, choose: Callable[[Any, Table], Evaluator]) -> "Piped | None":
    """`choose` picks the evaluator for what is left of the pipeline."""
    if stock_name(model) != "Pipeline":
        return None
    sources, done = np.arange(len(table.names)), 0
    for _, step in model.steps[:-1]:
        try:
            outputs = origins(step, sources) if done else _first_origins(step, table)
        except (AttributeError, IndexError, KeyError, ValueError):
            break  # not fitted, fitted on another table, or laid out as in another release
        if outputs is None or not len(outputs):
            break
        sources, done = outputs, done + 1
    rest = model.steps[done][1] if done == len(model.steps) - 1 else model[done:]
    if not done:
        return None if len(model.steps) > 1 else Piped(choose(rest, table), sources, table.rows)
    steps = [step for _, step in model.steps[:done] if step not in (None, "passthrough")]
    if table.rows * len(sources) * 8 > MOST_BYTES:
        sample = _transformed(steps, table.take(evenly(table.rows, 256)).X)
        if sample.kind != "sparse" or sample.X.nnz * 12 * table.rows > MOST_BYTES * sample.rows:
            return None
    transformed = _transformed(steps, table.copy())
    if (transformed.rows, len(transformed.names)) != (table.rows, len(sources)):
        return None
    return Piped(choose(rest, transformed), sources, table.rows)


def _first_origins(step: Any, table: Table) -> np.ndarray | None:
    inputs = np.arange(len(table.names))
    if stock_name(step) == "ColumnTransformer" and table.kind in ("pandas", "polars"):
        # It selects by name, so the table may have other columns, in any order.
        position = {name: index for index, name in enumerate(table.X.columns)}
        names = getattr(step, "feature_names_in_", table.X.columns)
        inputs = np.array([position.get(name, -1) for name in names])
    return origins(step, inputs)


def _transformed(steps: list[Any], X: Any) -> Table:
    try:
        for step in steps:
            X = step.transform(X)
    except Exception as error:
        raise ModelError("The model's preprocessing", error) from error
    return Table.of(X)


class Piped:
    def __init__(self, inner: Evaluator, sources: np.ndarray, rows: int) -> None:
        self.name = f"pipeline + {inner.name}"
        self.reentrant = getattr(inner, "reentrant", False)
        self._inner = inner
        self.baseline = baseline_of(inner, rows)
        self._outputs: dict[int, list[int]] = {}
        for output, source in enumerate(sources.tolist()):
            self._outputs.setdefault(source, []).append(output)

    def respond(self, shuffles: Sequence[Shuffle]) -> Iterator[Responses]:
        blocks = [
            tuple(output for column in shuffle.columns for output in self._outputs.get(column, ()))
            for shuffle in shuffles
        ]
        moved = [Shuffle(b, s.donors) for b, s in zip(blocks, shuffles, strict=True) if b]
        answers = self._inner.respond(moved) if moved else iter(())
        for block, shuffle in zip(blocks, shuffles, strict=True):
            if block:
                yield next(answers)
            else:
                trials = len(shuffle.donors)
                yield {key: known[None].repeat(trials, 0) for key, known in self.baseline.items()}
        yield from answers  # none are left, but reaching the end releases the workers
