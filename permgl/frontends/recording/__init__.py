"""Draws the shuffle animation with no window, and encodes the frames as an MP4, a GIF or a PNG."""
