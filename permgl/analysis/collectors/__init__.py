"""Collectors, each of which gathers one kind of answer from the trials as they pass."""
