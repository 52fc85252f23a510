"""Draws a `Picture` with VisPy. Nothing here opens a window or reads the clock for playback."""
