"""Chooses, for every trial, the donor row from which each row takes its values."""
