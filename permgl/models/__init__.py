"""One adapter for each model library. Nothing outside this package knows one library from another.

Importing a library's file registers its adapter with `Adapter.of`. None of them imports its library
until it is handed one of that library's models.
"""

from permgl.models import (  # noqa: F401
    catboost,
    lightgbm,
    onnx,
    sklearn,
    statsmodels,
    survival,
    torch,
    transformers,
    xgboost,
)
from permgl.models.adapter import Adapter

__all__ = ["Adapter"]
