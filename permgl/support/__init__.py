"""Helpers that every layer may use: errors, limits, progress, words, threads and kernels."""
