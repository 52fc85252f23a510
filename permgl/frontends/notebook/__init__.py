"""The scene, charts and clips in a notebook's cell."""
