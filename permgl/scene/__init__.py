"""Draws one frame of the shuffle animation with VisPy: a scatter plot, a histogram and their text.

What to draw comes from `permgl.playback`. Nothing here opens a window or times the animation.
"""
