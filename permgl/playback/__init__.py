"""What to draw at a given time, as plain arrays and values."""
