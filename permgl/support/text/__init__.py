"""Helpers for text: matching users' names, parsing dates, and writing values into sentences."""
