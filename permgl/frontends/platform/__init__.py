"""What the machine offers for drawing, and the cure for what it lacks."""
