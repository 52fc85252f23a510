"""The adapter of scikit-learn, with one file for each family of its models."""

from permgl.models.sklearn import estimators  # noqa: F401
