"""Finds rows that are not independent: repeated rows of one entity (such as a customer), a time
series, or duplicates.

A finding changes the split and the intervals, so it needs strong evidence. Weaker evidence changes
nothing and gives a warning that names the option.
"""

from permgl.data.dependence.finding import Dependence
from permgl.data.dependence.search import dependence_of

__all__ = ["Dependence", "dependence_of"]
