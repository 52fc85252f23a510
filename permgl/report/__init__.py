"""Presents results as text, JSON, CSV, HTML and charts."""
