"""Metrics that score many trials at once. `registry` finds a metric by its scorer's name."""
