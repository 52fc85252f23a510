"""ONNX models, which ONNX Runtime runs."""

import importlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.responses import DECISION, PREDICT, PROBA
from permgl.models.schema import Origins, Schema, Task
from permgl.support.errors import PermglError
from permgl.support.text.phrases import quoted
from permgl.tables import Table

_BATCH_ROWS = 1 << 15
_TYPES = {"float": "float32", "double": "float64", "string": "str"}  # numpy spells the rest alike


class OnnxAdapter(Adapter):
    """Several inputs of one column each are found by name; any others take the columns in order."""

    libraries = ("onnx", "onnxruntime")
    suffixes = (".onnx",)
    file_format = "ONNX (.onnx)"
    gives_logits = True
    travels = False  # a session cannot be pickled, and has threads of its own

    @cached_property
    def _session(self) -> Any:
        if hasattr(self.model, "run"):
            return self.model
        try:
            return _session(self.model.SerializeToString())
        except ImportError:
            raise PermglError("An ONNX model needs a runtime: pip install onnxruntime") from None

    @property
    def name(self) -> str:
        return "ONNX model"

    def require_model(self) -> None:
        if type(self.model).__name__ not in ("InferenceSession", "ModelProto"):
            super().require_model()
        for each in self._session.get_inputs():
            if len(each.shape) > 2 or not each.type.startswith("tensor"):
                raise PermglError(
                    f"The ONNX model's input {quoted(each.name)} is no table of rows and columns, "
                    f"but a {each.type} of shape {each.shape}. In Python, give a function that "
                    "builds that input from a table and runs the session."
                )

    @property
    def is_bare(self) -> bool:
        """A converted classifier gives labels and then scores; a network gives only numbers."""
        first, *others = self._session.get_outputs()
        return not others or first.type not in ("tensor(int64)", "tensor(string)")

    @property
    def task(self) -> Task | None:
        return None if self.is_bare else "classification"

    @property
    def classes(self) -> np.ndarray | None:
        """Known only where the scores come by label."""
        scores = self._blank_scores
        return np.array(sorted(scores[0])) if isinstance(scores, list) else None

    @property
    def scoring(self) -> Any:
        return None if self.is_bare else "accuracy"

    @cached_property
    def _blank_scores(self) -> Any:
        """A classifier's second output for rows of zeros, if it takes them."""
        if self.is_bare:
            return None
        feed = {
            each.name: np.zeros([_size(n) or 1 for n in each.shape], _dtype(each))
            for each in self._session.get_inputs()
        }
        try:
            return self._session.run(None, feed, _quiet())[1]
        except Exception:  # such as an encoder that refuses unknown levels
            return None

    def has(self, method: str) -> bool:
        if method == PREDICT or self.is_bare:
            return method == PREDICT
        scores = [[1]] if self._blank_scores is None else _as_array(self._blank_scores)
        shares = np.min(scores) >= -1e-4 and abs(np.sum(scores[0]) - 1) < 1e-4
        return method == (PROBA if shares else DECISION)

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        inputs = self._session.get_inputs()
        widths = [_width(each) for each in inputs]
        if len(inputs) > 1 and set(widths) == {1}:
            return tuple(each.name for each in inputs), len(inputs)
        return None, sum(widths) if all(widths) else None

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> None:
        types = [_dtype(e) for e in self._session.get_inputs() for _ in range(_width(e))]
        for origin, dtype in zip(origins, types, strict=False):
            if origin is not None:
                (schema.unlisted if dtype.kind == "U" else schema.numbers).add(origin)

    def respond(self, method: str, X: Any) -> Any:
        inputs, feed = self._session.get_inputs(), self._feed(Table.of(X))
        output = self._session.get_outputs()[method != PREDICT].name
        fixed = _size(inputs[0].shape[0]) if inputs[0].shape else 0
        parts, count = [], X.shape[0]
        for start in range(0, count, fixed or _BATCH_ROWS):
            # A model that was exported for so many rows gets exactly those, the last ones again.
            rows = np.arange(start, start + (fixed or min(_BATCH_ROWS, count - start)))
            batch = {name: values.take(rows, 0, mode="clip") for name, values in feed.items()}
            parts.append(_as_array(self._session.run([output], batch, _quiet())[0]))
        answers = np.concatenate(parts)[:count]
        return answers[:, 1] if method == DECISION and answers.shape[1:] == (2,) else answers

    def _feed(self, table: Table) -> dict[str, np.ndarray]:
        names, count = self.columns()
        if names is not None and set(names) <= set(table.names):
            table = table.select([table.names.index(name) for name in names])
        if count not in (None, len(table.names)):
            raise ValueError(f"it takes {count:,} columns, not {len(table.names):,}")
        feed, start = {}, 0
        for each in self._session.get_inputs():
            stop = start + _width(each) if _width(each) else len(table.names)
            part = (
                table.X if stop - start == len(table.names) else table.select(range(start, stop)).X
            )
            given = np.asarray(part.toarray() if table.is_sparse else part)
            with np.errstate(invalid="ignore"):
                values = given.astype(_dtype(each))
            if values.dtype.kind in "biu" and (values != given).any():
                raise ValueError(f"its input {quoted(each.name)} takes only whole numbers")
            feed[each.name], start = values[:, 0] if len(each.shape) == 1 else values, stop
        return feed

    @classmethod
    def reads(cls, path: Path, start: bytes) -> bool:
        return path.suffix.lower() in cls.suffixes

    @classmethod
    def read(cls, path: Path) -> Any:
        return _session(path)


def _session(source: Path | bytes) -> Any:
    runtime = importlib.import_module("onnxruntime")
    return runtime.InferenceSession(source, providers=["CPUExecutionProvider"])


def _quiet() -> Any:
    """The runtime would print each error as well as raise it."""
    options = importlib.import_module("onnxruntime").RunOptions()
    options.log_severity_level = 4
    return options


def _size(dimension: Any) -> int:
    """Zero where it is left open."""
    return dimension if isinstance(dimension, int) else 0


def _width(tensor: Any) -> int:
    return 1 if len(tensor.shape) == 1 else _size(tensor.shape[1]) if tensor.shape else 0


def _dtype(tensor: Any) -> np.dtype:
    name = tensor.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(_TYPES.get(name, name))


def _as_array(output: Any) -> np.ndarray:
    """Scores that come as a dict for each row get a column for each label, in sorted order."""
    if not isinstance(output, list):
        return np.asarray(output)
    labels = sorted(output[0])
    return np.array([[row[label] for label in labels] for row in output], np.float32)
