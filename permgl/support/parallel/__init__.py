"""Spreading work over threads, processes and clusters."""
