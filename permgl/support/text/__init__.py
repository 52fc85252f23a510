"""Matching users' names and values, and writing them and numbers into sentences."""
