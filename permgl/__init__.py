"""Permutation feature importance for fitted models: `explain` computes it, and `show` animates
it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from permgl.support.errors import PermglError
from permgl.version import __version__ as __version__

if TYPE_CHECKING:
    from permgl.api import explain, record, select, show
    from permgl.comparing import Comparison, compare
    from permgl.engine.dropin import permutation_importance
    from permgl.result import Result, load
    from permgl.selecting import Selection
    from permgl.selector import PermutationSelector

__all__ = [
    "Comparison",
    "PermglError",
    "PermutationSelector",
    "Result",
    "Selection",
    "compare",
    "explain",
    "load",
    "permutation_importance",
    "record",
    "select",
    "show",
]

# Each is imported on first use, so that importing permgl costs nothing.
_HOMES = {
    "explain": "permgl.api",
    "show": "permgl.api",
    "record": "permgl.api",
    "permutation_importance": "permgl.engine.dropin",
    "Result": "permgl.result",
    "load": "permgl.result",
    "compare": "permgl.comparing",
    "Comparison": "permgl.comparing",
    "select": "permgl.api",
    "Selection": "permgl.selecting",
    "PermutationSelector": "permgl.selector",
}

if not TYPE_CHECKING:  # a type checker would otherwise accept any misspelled name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'permgl' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
