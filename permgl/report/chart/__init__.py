"""Draws every chart as SVG text, with no GUI library."""
