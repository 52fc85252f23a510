"""Saved studies: their schema, their file, and migrations. Reading one never runs code from it."""
