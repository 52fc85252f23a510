"""Questions that are answered from stored arrays, with no model."""
