"""The adapter of PyTorch's modules, which take a table of numbers as one tensor."""

import importlib
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.responses import PREDICT
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import spans
from permgl.support.text.phrases import counted

_BATCH_ROWS = 1 << 15  # bounds the memory that the hidden layers take
_switching = threading.RLock()  # keeps one run from restoring a mode that another has set


class TorchAdapter(Adapter):
    """Adapts any `torch.nn.Module`, and exported programs."""

    suffixes = (".pt", ".pth", ".pt2")
    file_format = "PyTorch (.pt, .pth, .pt2)"
    gives_logits = True
    travels = False  # it has threads or a device of its own

    @classmethod
    def supports(cls, model: Any) -> bool:
        # Unlike in other libraries, users' own subclasses are the usual models.
        return any(kind.__module__ == "torch.nn.modules.module" for kind in type(model).__mro__)

    @property
    def _predicts(self) -> bool:
        """Tell whether the module has a `predict` method, as opposed to a layer of that name."""
        return hasattr(type(self.model), PREDICT)

    @property
    def is_bare(self) -> bool:
        return super().is_bare or not self._predicts

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        first = self.model
        while type(first).__name__ == "Sequential" and len(first):
            first = first[0]
        if type(first).__name__ == "Linear":
            return None, first.in_features
        return None, None

    def require_model(self) -> None:
        super().require_model()
        rows = self._fixed_batch_size()
        if rows is not None:
            raise PermglError(
                f"The program was exported for batches of exactly {counted(rows, 'row')}. Export "
                "it again for any number, from an example of at least two rows: torch.export.export"
                '(model, (example,), dynamic_shapes=({0: torch.export.Dim("rows")},)).'
            )

    def _fixed_batch_size(self) -> int | None:
        """Return the one number of rows that a `torch.export` program was exported for, or None if
        the model takes any number.
        """
        if not hasattr(self.model, "range_constraints"):
            return None
        for node in self.model.graph.nodes:
            if node.op == "placeholder":
                shape = getattr(node.meta.get("val"), "shape", ())
                return shape[0] if shape and isinstance(shape[0], int) else None
        return None

    def as_data(self, values: Any) -> Any:
        return _as_array(values) if hasattr(values, "detach") else values

    def respond(self, method: str, X: Any) -> Any:
        torch = importlib.import_module("torch")
        with _evaluating(self.model), torch.no_grad():
            if self._predicts:
                return self.as_data(super().respond(method, X))
            X = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
            batches = (self._tensor(X[rows]) for rows in spans(X.shape[0], _BATCH_ROWS))
            return np.concatenate([_as_array(self.model(batch)) for batch in batches])

    def _tensor(self, rows: Any) -> Any:
        """Return some rows as a tensor on the module's device, in the type of its weights."""
        torch = importlib.import_module("torch")
        model = self.model
        rows = rows.toarray() if hasattr(rows, "toarray") else rows
        weights = (w for w in chain(model.parameters(), model.buffers()) if w.is_floating_point())
        like = next(weights, torch.empty(0))
        embeds = any(type(part).__name__.startswith("Embedding") for part in model.modules())
        if embeds and rows.dtype.kind in "iu":
            return torch.from_numpy(rows.astype(np.int64)).to(like.device)
        exact = np.float64 if like.dtype == torch.float64 else np.float32
        return torch.from_numpy(rows.astype(exact, order="C")).to(like.device, like.dtype)

    @classmethod
    def reads(cls, path: Path, start: bytes) -> bool:
        # All these formats hold pickles, so only a file with one of their suffixes is read.
        return path.suffix.lower() in cls.suffixes

    @classmethod
    def read(cls, path: Path) -> Any:
        torch = importlib.import_module("torch")
        if path.suffix.lower() == ".pt2":
            ZipFile(path).close()  # PyTorch would print a traceback for a damaged archive
            with without_triton():
                return torch.export.load(path).module()
        with warnings.catch_warnings(action="ignore"):  # that it hands TorchScript to `jit.load`
            device = None if torch.cuda.is_available() else "cpu"
            return torch.load(path, map_location=device, weights_only=False)


@contextmanager
def without_triton() -> Iterator[None]:
    """Keep Triton from being imported within this block.

    `torch.export` imports it if it can, which crashes a process that draws with Mesa.
    """
    hidden = sys.modules.setdefault("triton", None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if hidden:
            sys.modules.pop("triton", None)


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """Put a module in evaluation mode within this block, and restore each part's mode after it.

    `module.eval()` would not do, because an exported module refuses it.
    """
    with _switching:
        training = [part for part in module.modules() if getattr(part, "training", False)]
        for part in training:
            part.training = False
        try:
            yield
        finally:
            for part in training:
                part.training = True


def _as_array(tensor: Any) -> np.ndarray:
    """Return a tensor as a numpy array, in at least single precision."""
    if not hasattr(tensor, "detach"):
        raise TypeError(
            f"it returned a {type(tensor).__name__}, not one tensor. Give a module whose forward "
            "returns only the predictions"
        )
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    return np.asarray(tensor.detach().cpu().numpy())
