"""Shows the interactive plot, a still chart or a recorded video in the output of a Jupyter cell."""
