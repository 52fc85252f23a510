"""Draws the scene with no window, and encodes the frames as a clip or a picture."""
