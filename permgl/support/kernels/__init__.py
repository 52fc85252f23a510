"""The loops that run once for each row and trial, in numpy and compiled."""
