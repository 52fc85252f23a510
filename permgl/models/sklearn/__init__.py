"""scikit-learn. It has so many kinds of model that its adapter is split by subject."""

from permgl.models.sklearn import adapter  # noqa: F401
