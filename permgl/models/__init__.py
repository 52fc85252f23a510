"""One adapter for each model library, so that no other package tells one library from another.

Importing a library's file registers its adapter with `Adapter.of`. No file imports its library
until it is given one of that library's models.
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
