"""Metrics that score many trials at once. Each declares its traits; `registry` finds it by name."""
