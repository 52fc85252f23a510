"""PyTorch's modules, which take a table of numbers as one tensor."""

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
from permgl.support.parallel.threads import spans

_BATCH_ROWS = 1 << 15  # bounds the memory that the hidden layers take
_switching = threading.RLock()  # or one run might restore a mode that another has set


class TorchAdapter(Adapter):
    suffixes = (".pt", ".pth", ".pt2")
    file_format = "PyTorch (.pt, .pth, .pt2)"
    gives_logits = True
    travels = False  # it has threads or a device of its own

    @classmethod
    def supports(cls, model: Any) -> bool:
        """Subclassing `Module` is how these models are written."""
        return any(kind.__module__ == "torch.nn.modules.module" for kind in type(model).__mro__)

    @property
    def _predicts(self) -> bool:
        """Whether it has a `predict` that takes the table itself, and not just a layer so named."""
        return hasattr(type(self.model), PREDICT)

    @property
    def is_bare(self) -> bool:
        return super().is_bare or not self._predicts

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        first = self.model
        while type(first).__name__ == "Sequential" and len(first):
            first = first[0]
        return None, first.in_features if type(first).__name__ == "Linear" else None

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
        """Some rows on the module's device, and in the type of its weights."""
        torch, model = importlib.import_module("torch"), self.model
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
        """All these formats hold pickles, so only a file that is named as one is read."""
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
    """`torch.export` imports Triton if it can, which crashes a process that draws with Mesa."""
    hidden = sys.modules.setdefault("triton", None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if hidden:
            sys.modules.pop("triton", None)


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """Sets each part's mode and restores it. `eval` would not do: an exported module refuses it."""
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
    if not hasattr(tensor, "detach"):
        raise TypeError(
            f"it returned a {type(tensor).__name__}, not one tensor. Give a module whose forward "
            "returns only the predictions"
        )
    half = tensor.is_floating_point() and tensor.element_size() < 4
    return np.asarray((tensor.float() if half else tensor).detach().cpu().numpy())
