"""Chooses, for every shuffle, the row from which each row takes its values (its donor)."""
