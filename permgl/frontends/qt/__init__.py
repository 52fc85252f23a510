"""The explorer window."""
