"""Rows that depend on each other: a repeated unit, a time order, or duplicates."""

from permgl.data.dependence.finding import Dependence
from permgl.data.dependence.search import dependence_of

__all__ = ["Dependence", "dependence_of"]
