"""The adapter of ONNX models, which runs them with ONNX Runtime."""

import importlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.ensemble import Ensemble
from permgl.models.onnx_trees import read_trees, tree_attributes
from permgl.models.responses import DECISION, PREDICT, PROBA
from permgl.models.schema import Origins, Schema, Task
from permgl.models.structures import Unsupported
from permgl.support.errors import PermglError
from permgl.support.text.phrases import quoted
from permgl.tables import Table

_BATCH_ROWS = 1 << 15
_TYPES = {"float": "float32", "double": "float64", "string": "str"}  # numpy spells the rest alike


class OnnxAdapter(Adapter):
    """Adapts an ONNX model or an inference session.

    Several inputs of one column each are matched by name. Any others take the columns in order.
    """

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
        # A converted classifier gives labels and then scores. A network gives only numbers.
        first, *others = self._session.get_outputs()
        return not others or first.type not in ("tensor(int64)", "tensor(string)")

    @property
    def task(self) -> Task | None:
        return None if self.is_bare else "classification"

    @property
    def classes(self) -> np.ndarray | None:
        # They are known only where the scores come as a dict by label, or from trees.
        scores = self._blank_scores
        if isinstance(scores, list):
            return np.array(sorted(scores[0]))
        if scores is None or self._trees is None:
            return None
        if "classlabels_int64s" in self._trees:
            return np.array(self._trees["classlabels_int64s"].ints)
        return np.array([label.decode() for label in self._trees["classlabels_strings"].strings])

    @property
    def scoring(self) -> Any:
        return None if self.is_bare else "accuracy"

    @cached_property
    def _blank_scores(self) -> Any:
        """Return an ONNX classifier's class scores for an input of zeros, as an array or a list of
        {label: score}. They reveal its classes and whether it gives probabilities. None means that
        the model is no classifier, or refuses that input.
        """
        if self.is_bare:
            return None
        feed = {}
        for each in self._session.get_inputs():
            shape = [_size(dimension) or 1 for dimension in each.shape]
            feed[each.name] = np.zeros(shape, _dtype(each))
        try:
            return self._run(PROBA, feed)
        except Exception:  # such as an encoder that refuses unknown levels
            return None

    def _run(self, method: str, feed: dict[str, np.ndarray]) -> Any:
        """Run the ONNX session on `feed`, {input name: array}. Return its first output (labels or
        predictions) if `method` is "predict", and else its class scores.
        """
        first, *others = self._session.get_outputs()
        if method == PREDICT:
            return self._session.run([first.name], feed, _quiet())[0]
        # Some exports give each class's score as an output of its own.
        if len(others) > 1 and all(_width(each) == 1 for each in others):
            names = [each.name for each in others]
            return np.column_stack(self._session.run(names, feed, _quiet()))
        return self._session.run([others[0].name], feed, _quiet())[0]

    def has(self, method: str) -> bool:
        if method == PREDICT or self.is_bare:
            return method == PREDICT
        if self._blank_scores is None:
            return method == PROBA
        scores = _as_array(self._blank_scores)
        are_probabilities = scores.min() >= -1e-4 and abs(scores[0].sum() - 1) < 1e-4
        return method == (PROBA if are_probabilities else DECISION)

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        inputs = self._session.get_inputs()
        widths = [_width(each) for each in inputs]
        if len(inputs) > 1 and set(widths) == {1}:
            return tuple(each.name for each in inputs), len(inputs)
        return None, sum(widths) if all(widths) else None

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> None:
        types = []
        for each in self._session.get_inputs():
            types += [_dtype(each)] * _width(each)
        for origin, dtype in zip(origins, types, strict=False):
            if origin is None:
                continue
            if dtype.kind == "U":
                schema.unlisted.add(origin)
            else:
                schema.numbers.add(origin)

    def respond(self, method: str, X: Any) -> Any:
        feed = self._feed(Table.of(X))
        shape = self._session.get_inputs()[0].shape
        fixed = _size(shape[0]) if shape else 0
        count = X.shape[0]
        parts = []
        for start in range(0, count, fixed or _BATCH_ROWS):
            # A model with a fixed batch size gets full batches, padded with the last row.
            rows = np.arange(start, start + (fixed or min(_BATCH_ROWS, count - start)))
            batch = {name: values.take(rows, 0, mode="clip") for name, values in feed.items()}
            parts.append(_as_array(self._run(method, batch)))
        answers = np.concatenate(parts)[:count]
        if method == DECISION and answers.shape[1:] == (2,):
            return answers[:, 1]
        return answers

    def _feed(self, table: Table) -> dict[str, np.ndarray]:
        """Return {input name: array} for the ONNX session, holding the table's columns cast to each
        input's type. Raise `ValueError` if their number is wrong, or an integer input would get
        fractions.
        """
        names, count = self.columns()
        if names is not None and set(names) <= set(table.names):
            table = table.select([table.names.index(name) for name in names])
        if count not in (None, len(table.names)):
            raise ValueError(f"it takes {count:,} columns, not {len(table.names):,}")
        feed = {}
        start = 0
        for each in self._session.get_inputs():
            stop = start + _width(each) if _width(each) else len(table.names)
            part = table.X
            if stop - start != len(table.names):
                part = table.select(range(start, stop)).X
            given = np.asarray(part.toarray() if table.is_sparse else part)
            with np.errstate(invalid="ignore"):
                values = given.astype(_dtype(each))
            if values.dtype.kind in "biu" and (values != given).any():
                raise ValueError(f"its input {quoted(each.name)} takes only whole numbers")
            feed[each.name] = values[:, 0] if len(each.shape) == 1 else values
            start = stop
        return feed

    @cached_property
    def _trees(self) -> dict[str, Any] | None:
        """Return the attributes of the model's tree ensemble, as {name: protobuf}, or None if the
        model computes anything else.
        """
        session = self._session
        try:
            return tree_attributes(session._model_bytes or Path(session._model_path).read_bytes())
        except (AttributeError, OSError):  # a session outlives its file
            return None

    @property
    def _has_one_thread(self) -> bool:
        """Tell whether the ONNX session computes each call on a single thread."""
        return bool(self._session.get_session_options().intra_op_num_threads == 1)

    @property
    def is_trusted(self) -> bool:
        return self._has_one_thread and self._trees is not None

    @property
    def tree_count(self) -> int:
        return self._trees["nodes_treeids"].ints[-1] + 1 if self._trees else 0

    def structure(self, table: Table) -> Ensemble:
        if self._trees is None:
            raise Unsupported("it is not just an ensemble of trees, or onnx is not installed")
        if not self._has_one_thread:
            raise Unsupported(
                "on several threads a session adds its trees in another order. Give the result of "
                "onnx.load, or a session with intra_op_num_threads=1"
            )
        (given,) = self._session.get_inputs()
        if _dtype(given) != np.float32 or _width(given) not in (0, len(table.names)):
            raise Unsupported("its input is not the table's columns in single precision")
        return read_trees(self._trees, self.classes)

    @classmethod
    def reads(cls, path: Path, start: bytes) -> bool:
        return path.suffix.lower() in cls.suffixes

    @classmethod
    def read(cls, path: Path) -> Any:
        return _session(path)


def _session(source: Path | bytes) -> Any:
    """Open an ONNX model, from its file's path or its bytes, as an `InferenceSession` on the
    CPU.
    """
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.log_severity_level = 3  # some exports would cause a warning in every call
    # Several threads would share out the trees, so that the last bits depended on their number.
    if tree_attributes(source if isinstance(source, bytes) else source.read_bytes()):
        options.intra_op_num_threads = 1
    return runtime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def _quiet() -> Any:
    """Return `RunOptions` that keep ONNX Runtime from printing an error as well as raising it."""
    options = importlib.import_module("onnxruntime").RunOptions()
    options.log_severity_level = 4
    return options


def _size(dimension: Any) -> int:
    """Return the size of a tensor's dimension, or 0 if it is left open."""
    return dimension if isinstance(dimension, int) else 0


def _width(tensor: Any) -> int:
    """Return how many columns an ONNX session's input or output `tensor` has, or 0 if its shape
    leaves that open.
    """
    if not tensor.shape:
        return 0
    return 1 if len(tensor.shape) == 1 else _size(tensor.shape[1])


def _dtype(tensor: Any) -> np.dtype:
    name = tensor.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(_TYPES.get(name, name))


def _as_array(output: Any) -> np.ndarray:
    """Return an ONNX session's `output` as an array. A list with a {label: score} for each row
    becomes (rows, classes), in the sorted labels' order.
    """
    if not isinstance(output, list):
        return np.asarray(output)
    labels = sorted(output[0])
    return np.array([[row[label] for label in labels] for row in output], np.float32)
