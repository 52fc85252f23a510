"""Saves and opens .permgl result files: their schema, their zip container, and migrations from
older formats. Reading one never runs code from it.
"""
