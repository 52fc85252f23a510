"""The demo and its presets."""
