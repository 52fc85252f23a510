"""Finds out what the machine offers for drawing, and names the cure for what it lacks."""
