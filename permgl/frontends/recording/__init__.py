"""What runs in the recording process: drawing with no window, and encoding."""
